//! Decodes a packed file on a thread of its own, while the files before it are still being read.
//!
//! One decoder keeps only one core busy, and rows must leave in order. So what is decoded early waits in a
//! spool. When the file's turn comes its reader gets the spool, and then the decoder to go on with.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use anyhow::Result;

use super::spool::Spooler;
use super::{Input, Stream};
use crate::base::panics::contain;

/// A longer spool moves to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;
const LONGEST_SPOOL: u64 = 256 << 20;
const BLOCK_BYTES: usize = 128 << 10;

/// Dropping it stops the thread.
pub struct DecodingAhead {
    stop: StopOnDrop,
    thread: JoinHandle<Result<Input>>,
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl DecodingAhead {
    pub fn start(open: impl FnOnce() -> Result<Input> + Send + 'static) -> io::Result<Self> {
        let is_due = Arc::new(AtomicBool::new(false));
        let stop = StopOnDrop(Arc::clone(&is_due));
        let decode = move || {
            let mut input = open()?;
            let mut content = input.take_content()?;
            content.stream = spool(content.stream, &is_due)?;
            Ok(Input { content: Some(content), ..input })
        };
        Ok(Self { stop, thread: std::thread::Builder::new().spawn(|| contain(decode))? })
    }

    /// The file from its first byte, however far decoding has come.
    pub fn take_over(self) -> Result<Input> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Reads ahead until the file is due. The stream that it returns gives just what `stream` would have given.
fn spool(mut stream: Stream, is_due: &AtomicBool) -> Result<Stream> {
    let mut spool = Spooler::new(MEMORY_BYTES);
    let mut block = vec![0; BLOCK_BYTES];
    let rest: Stream = loop {
        if is_due.load(Ordering::Relaxed) || spool.len() >= LONGEST_SPOOL {
            break stream;
        }
        let count = match stream.read(&mut block) {
            Ok(0) => break Box::new(io::empty()),
            Ok(count) => count,
            Err(error) => break Box::new(Failing(Some(error))),
        };
        // With no room for a spool, the file is only slower.
        if spool.push(&block[..count]).is_err() {
            block.truncate(count);
            break Box::new(Cursor::new(block).chain(stream));
        }
    };
    Ok(Box::new(spool.finish().whole()?.chain(rest)))
}

/// Gives an error at the place where the decoder met it.
pub(super) struct Failing(pub Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::Error::other("it could not be read")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_and_then_the_error_come_through_a_spool_on_disk() {
        let bytes: Vec<u8> = (0..MEMORY_BYTES as u32 / 3).flat_map(u32::to_le_bytes).collect();
        for is_due in [false, true] {
            let source = Cursor::new(bytes.clone()).chain(Failing(Some(io::Error::other("cut off"))));
            let mut read = Vec::new();
            let outcome = spool(Box::new(source), &AtomicBool::new(is_due)).unwrap().read_to_end(&mut read);
            assert!(read == bytes && outcome.unwrap_err().to_string() == "cut off");
        }
    }
}
