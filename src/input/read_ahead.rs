//! Reads a file on a thread of its own, ahead of its reader.
//!
//! The thread opens the file, which may mean fetching it, and may go on to take off its wrappers. What it decodes
//! before the file's turn waits in a spool. From then on it stays a few blocks ahead, since decoding and cutting are
//! each serial and would else add up.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::spool::Spooler;
use super::{Input, Stream};
use crate::base::file_error::FileError;
use crate::base::panics::{contain, contain_library};

/// A longer spool moves to a temporary file.
const SPOOL_IN_MEMORY: usize = 4 << 20;
const LONGEST_SPOOL: u64 = 256 << 20;
const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_AHEAD: usize = 8;

/// An empty block is the end of the file.
type Block = io::Result<Vec<u8>>;

/// Dropping it, or the input that it gives, stops the thread.
pub struct ReadAhead {
    is_due: Arc<AtomicBool>,
    input: Receiver<Result<Input>>,
}

impl ReadAhead {
    pub fn start(open: impl FnOnce() -> Result<Input> + Send + 'static, decodes: bool) -> io::Result<Self> {
        let (is_due, (answer, input)) = (Arc::new(AtomicBool::new(false)), crossbeam_channel::bounded(1));
        let read_ahead = Self { is_due: Arc::clone(&is_due), input };
        std::thread::Builder::new().spawn(move || match contain(open) {
            Ok(input) if decodes => decode(input, &is_due, &answer),
            opened => drop(answer.send(opened)),
        })?;
        Ok(read_ahead)
    }

    /// The file from its first byte, however far the thread has come.
    pub fn wait(self) -> Result<Input> {
        self.is_due.store(true, Ordering::Relaxed);
        self.input.recv().context("the thread that reads it has stopped")?
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.is_due.store(true, Ordering::Relaxed);
    }
}

fn decode(mut input: Input, is_due: &AtomicBool, answer: &Sender<Result<Input>>) {
    let mut content = match contain_library(|| input.take_content()) {
        Ok(content) => content,
        Err(error) => return drop(answer.send(Err(error))),
    };
    let stream = std::mem::replace(&mut content.stream, Box::new(io::empty()));
    pass_on(stream, is_due, |stream| {
        content.stream = stream;
        answer.send(Ok(Input { content: Some(content), ..input })).ok();
    });
}

/// Spools until the file is due, and then hands over a stream that gives just what `stream` would have given.
fn pass_on(stream: Stream, is_due: &AtomicBool, hand_over: impl FnOnce(Stream)) {
    let (mut blocks, mut spool) = (Blocks { stream: Some(stream), error: None }, Spooler::new(SPOOL_IN_MEMORY));
    let mut block = blocks.next();
    while let Ok(bytes) = &block
        && !bytes.is_empty()
        && !is_due.load(Ordering::Relaxed)
        && spool.len() < LONGEST_SPOOL
        // With no room for a spool, the file is only slower.
        && spool.push(bytes).is_ok()
    {
        block = blocks.next();
    }
    let (sender, receiver) = crossbeam_channel::bounded(BLOCKS_AHEAD);
    let rest = BlockReader { blocks: receiver, block: Cursor::default(), has_ended: false };
    match spool.finish().whole() {
        Ok(spooled) => hand_over(Box::new(spooled.chain(rest))),
        Err(error) => {
            block = Err(FileError::from(error).into());
            hand_over(Box::new(rest));
        }
    }
    loop {
        let is_last = !block.as_ref().is_ok_and(|bytes| !bytes.is_empty());
        if sender.send(block).is_err() || is_last {
            return;
        }
        block = blocks.next();
    }
}

/// Cuts a stream into blocks. The bytes before any damage come first, and then its error.
struct Blocks {
    /// It is dropped as soon as it has ended, since the next file may need its connection.
    stream: Option<Stream>,
    error: Option<io::Error>,
}

impl Blocks {
    fn next(&mut self) -> Block {
        let mut block = Vec::new();
        if let Some(stream) = &mut self.stream {
            block.reserve_exact(BLOCK_BYTES);
            let read = contain_library(|| Ok(stream.take(BLOCK_BYTES as u64).read_to_end(&mut block)));
            self.error = read.unwrap_or_else(|panic| Err(FileError::from(panic).into())).err();
            if self.error.is_some() || block.len() < BLOCK_BYTES {
                self.stream = None;
            }
        }
        match self.error.take_if(|_| block.is_empty()) {
            Some(error) => Err(error),
            None => Ok(block),
        }
    }
}

struct BlockReader {
    blocks: Receiver<Block>,
    block: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 && !self.has_ended {
            let block = self.blocks.recv().map_err(|_| io::Error::other("its decoder has stopped"))??;
            self.has_ended = block.is_empty();
            self.block = Cursor::new(block);
        }
        self.block.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct CutOff;

    impl Read for CutOff {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("cut off"))
        }
    }

    fn passed_on(stream: impl Read + Send + 'static, is_due: bool) -> Stream {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let hand_over = move |stream| drop(sender.send(stream));
        std::thread::spawn(move || pass_on(Box::new(stream), &AtomicBool::new(is_due), hand_over));
        receiver.recv().unwrap()
    }

    #[test]
    fn every_byte_comes_and_then_the_end_or_the_error() {
        for len in [0, 5, BLOCK_BYTES, SPOOL_IN_MEMORY + BLOCK_BYTES + 5] {
            let bytes: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
            for is_due in [false, true] {
                let (mut read, mut whole) = (Vec::new(), passed_on(Cursor::new(bytes.clone()), is_due));
                whole.read_to_end(&mut read).unwrap();
                assert!(read == bytes && whole.read(&mut [0]).unwrap() == 0);

                let (mut read, mut damaged) = (Vec::new(), passed_on(Cursor::new(bytes.clone()).chain(CutOff), is_due));
                assert_eq!(damaged.read_to_end(&mut read).unwrap_err().to_string(), "cut off");
                assert!(read == bytes && damaged.read(&mut [0]).is_err());
            }
        }
    }
}
