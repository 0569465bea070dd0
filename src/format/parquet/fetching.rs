//! Gets the bytes of row groups ready, and those of a server before their turn, so that round trips overlap.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use anyhow::Result;

use super::group::GroupBytes;
use crate::base::panics::contain;

const MOST_GROUPS: usize = 16;
/// Beyond the first group.
const MOST_BYTES: u64 = 24 << 20;

/// A row group's bytes, and their hash if they have been read.
pub type Fetched = (GroupBytes, Option<u64>);
pub type Fetch = Box<dyn FnOnce() -> Result<Fetched> + Send>;

#[derive(Default)]
pub struct Fetcher {
    /// Each with its size, in the order of the groups.
    started: VecDeque<(u64, JoinHandle<Result<Fetched>>)>,
}

pub fn fetch(mut bytes: GroupBytes) -> Result<Fetched> {
    let hash = bytes.hash_and_keep()?;
    Ok((bytes, Some(hash)))
}

impl Fetcher {
    /// `groups` starts with the one whose turn it is.
    pub fn take(&mut self, groups: impl Iterator<Item = GroupBytes>) -> Result<Fetch> {
        for bytes in groups.skip(self.started.len()).take(MOST_GROUPS - self.started.len()) {
            let ahead = self.started.iter().skip(1).map(|(size, _)| *size).fold(bytes.size(), u64::saturating_add);
            if !self.started.is_empty() && ahead > MOST_BYTES {
                break;
            }
            self.started.push_back((bytes.size(), std::thread::Builder::new().spawn(|| contain(|| fetch(bytes)))?));
        }
        let (_, thread) = self.started.pop_front().expect("there is a group whose turn it is");
        Ok(Box::new(move || thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    }
}
