//! Cuts a large XML part into blocks of whole elements.

use std::io::Read;

use crossbeam_channel::Sender;
use memchr::memmem;

use crate::base::panics::contain_library;

const BLOCK_BYTES: usize = 128 << 10;
const BLOCKS_AHEAD: usize = 8;
/// No plain row or string is longer.
const LONGEST_ELEMENT: usize = 4 << 20;

/// Feeds `take` blocks of XML that end with `closer`, and then the rest, until it returns `None`. The part is
/// inflated on another thread.
pub fn blocks(part: impl Read + Send, closer: &[u8], mut take: impl FnMut(&[u8]) -> Option<()>) -> Option<()> {
    std::thread::scope(|scope| {
        let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
        let inflate = move || contain_library(|| Ok(send_blocks(part, closer, &sender)));
        let inflating = std::thread::Builder::new().spawn_scoped(scope, inflate).ok()?;
        for block in blocks {
            take(&block)?;
        }
        inflating.join().ok()?.ok()?
    })
}

fn send_blocks(mut part: impl Read, closer: &[u8], sender: &Sender<Vec<u8>>) -> Option<()> {
    let mut block = Vec::new();
    loop {
        block.reserve(BLOCK_BYTES);
        if part.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).ok()? == 0 {
            return sender.send(block).ok();
        }
        match memmem::rfind(&block, closer) {
            Some(at) => {
                let rest = block.split_off(at + closer.len());
                sender.send(std::mem::replace(&mut block, rest)).ok()?;
            }
            None if block.len() > LONGEST_ELEMENT => return None,
            None => {}
        }
    }
}
