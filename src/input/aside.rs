//! Decodes the file that is being cut on a thread of its own. Decoding and cutting are each serial, and would else
//! add up.

use std::io::{self, Cursor, Read};

use crossbeam_channel::{Receiver, Sender};

use super::Stream;
use crate::base::file_error::FileError;
use crate::base::panics::contain_library;

const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_AHEAD: usize = 8;

/// Gives just what its stream would have given. Dropping it stops the thread.
pub struct DecodedAside {
    /// An empty block is the end.
    blocks: Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl DecodedAside {
    pub fn start(stream: Stream) -> io::Result<Self> {
        let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
        std::thread::Builder::new().spawn(move || {
            let outcome = contain_library(|| Ok(send_blocks(stream, &sender)));
            if let Err(error) = outcome.unwrap_or_else(|panic| Err(FileError::from(panic).into())) {
                sender.send(Err(error)).ok();
            }
        })?;
        Ok(Self { blocks, block: Cursor::default(), has_ended: false })
    }
}

fn send_blocks(mut stream: Stream, sender: &Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
    loop {
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        // The bytes before any damage go first.
        let outcome = stream.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block);
        if !block.is_empty() && sender.send(Ok(block)).is_err() {
            return Ok(());
        }
        if outcome? < BLOCK_BYTES {
            // The next file may need its connection.
            drop(stream);
            sender.send(Ok(Vec::new())).ok();
            return Ok(());
        }
    }
}

impl Read for DecodedAside {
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
    use crate::input::ahead::Failing;

    #[test]
    fn every_byte_comes_and_then_the_end_or_the_error() {
        for len in [0, 5, BLOCK_BYTES, 3 * BLOCK_BYTES + 5] {
            let bytes: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
            let (mut read, source) = (Vec::new(), Cursor::new(bytes.clone()));
            let mut whole = DecodedAside::start(Box::new(source.clone())).unwrap();
            whole.read_to_end(&mut read).unwrap();
            assert!(read == bytes && whole.read(&mut [0]).unwrap() == 0);

            read.clear();
            let damaged = source.chain(Failing(Some(io::Error::other("cut off"))));
            let mut damaged = DecodedAside::start(Box::new(damaged)).unwrap();
            assert_eq!(damaged.read_to_end(&mut read).unwrap_err().to_string(), "cut off");
            assert!(read == bytes && damaged.read(&mut [0]).is_err());
        }
    }
}
