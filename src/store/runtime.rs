//! The bridge between the async clients and the blocking rest of the tap.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use super::Body;
use super::retry::temporary;

/// Pieces that a download may be ahead of its reader.
const READ_AHEAD: usize = 16;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("the system can start two threads")
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

pub fn spawn(work: impl Future<Output: Send> + Send + 'static) {
    RUNTIME.spawn(work);
}

/// Runs one request, which counts as stalled after `timeout`.
pub fn request<T>(timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(async { tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(stalled(timeout))) })
}

fn stalled(timeout: Duration) -> anyhow::Error {
    temporary(format!("the server was silent for {} s (storage.timeout_seconds)", timeout.as_secs()))
}

/// A stream that is read ahead in the background.
pub struct Streamed {
    pieces: mpsc::Receiver<Result<Bytes>>,
    current: Bytes,
}

impl Streamed {
    /// The timeout covers only waits for the server, never waits for a slow reader.
    pub fn new(timeout: Duration, stream: impl Stream<Item = Result<Bytes>> + Send + 'static) -> Self {
        let (sender, pieces) = mpsc::channel(READ_AHEAD);
        RUNTIME.spawn(async move {
            let mut stream = std::pin::pin!(stream);
            while let Some(piece) =
                tokio::time::timeout(timeout, stream.next()).await.unwrap_or_else(|_| Some(Err(stalled(timeout))))
            {
                let failed = piece.is_err();
                if sender.send(piece).await.is_err() || failed {
                    break;
                }
            }
        });
        Self { pieces, current: Bytes::new() }
    }

    /// Waits until `current` has bytes, or the stream has ended.
    fn fill(&mut self) -> Result<()> {
        while self.current.is_empty()
            && let Some(piece) = self.pieces.blocking_recv()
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

    fn finish(&mut self) -> Result<()> {
        self.fill()
    }
}
