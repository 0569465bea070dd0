//! The bridge between the async clients and the blocking rest of the tap.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Body;
use super::retry::{SILENCE, Temporary};
use crate::base::interrupt;
use crate::base::parallel::lock;

/// Pieces that a download may be ahead of its reader.
const READ_AHEAD: usize = 16;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("the system can start two threads")
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

pub fn handle() -> tokio::runtime::Handle {
    RUNTIME.handle().clone()
}

pub fn spawn(work: impl Future<Output: Send> + Send + 'static) {
    RUNTIME.spawn(work);
}

/// As [`block_on`], but a signal ends the wait.
pub fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(async {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(interrupt::POLLING, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => interrupt::check()?,
            }
        }
    })
}

/// Tells a stall from a slow link, on which a request waits long behind others: only a silence on all of a
/// store's requests counts.
#[derive(Clone, Debug)]
pub struct StallWatch {
    timeout: Duration,
    last_heard: Arc<Mutex<Instant>>,
}

impl StallWatch {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, last_heard: Arc::new(Mutex::new(Instant::now())) }
    }

    /// For requests to which a server is rightly silent for longer.
    pub fn times(&self, factor: u32) -> Self {
        Self { timeout: self.timeout * factor, ..self.clone() }
    }

    /// Waits for something that the server sends.
    pub async fn receive<T>(&self, work: impl Future<Output = T>) -> Result<T, Temporary> {
        let (mut work, mut since) = (std::pin::pin!(work), Instant::now());
        loop {
            let outcome = tokio::time::timeout_at(since + self.timeout, &mut work).await;
            let mut last_heard = lock(&self.last_heard);
            match outcome {
                Ok(received) => {
                    *last_heard = Instant::now();
                    return Ok(received);
                }
                Err(_) if *last_heard > since => since = *last_heard,
                Err(_) => return Err(Temporary::new(SILENCE)),
            }
        }
    }

    /// The time between two pieces counts only once the next is asked for, so a slow reader is no stall.
    pub fn pieces<S>(&self, stream: S) -> impl Stream<Item = Result<Bytes>> + use<S>
    where
        S: Stream<Item = Result<Bytes>>,
    {
        futures_util::stream::try_unfold((self.clone(), Box::pin(stream)), async |(watch, mut stream)| {
            Ok(watch.receive(stream.next()).await?.transpose()?.map(|piece| (piece, (watch, stream))))
        })
    }
}

/// A stream that is read ahead in the background.
pub struct Streamed {
    pieces: mpsc::Receiver<Result<Bytes>>,
    current: Bytes,
}

impl Streamed {
    pub fn new(stream: impl Stream<Item = Result<Bytes>> + Send + 'static) -> Self {
        let (sender, pieces) = mpsc::channel(READ_AHEAD);
        RUNTIME.spawn(async move {
            let mut stream = std::pin::pin!(stream);
            while let Some(piece) = stream.next().await {
                let failed = piece.is_err();
                if sender.send(piece).await.is_err() || failed {
                    break;
                }
            }
        });
        Self { pieces, current: Bytes::new() }
    }

    /// For a server that sends a file from the top, whatever was asked for.
    pub fn skip(mut self, mut bytes: u64) -> Result<Self> {
        while bytes > 0 {
            self.fill()?;
            let count = bytes.min(self.current.len() as u64);
            if count == 0 {
                break;
            }
            self.current.advance(count as usize);
            bytes -= count;
        }
        Ok(self)
    }

    /// Waits until `current` has bytes, or the stream has ended.
    fn fill(&mut self) -> Result<()> {
        while self.current.is_empty()
            && let Some(piece) = wait(async { Ok(self.pieces.recv().await) })?
        {
            self.current = piece?;
        }
        Ok(())
    }
}

impl Body for Streamed {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.fill()?;
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }

    fn finish(&mut self) {
        self.fill().ok();
    }
}
