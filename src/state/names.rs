//! What the ledger keeps of every file's name, though it has no room for the name itself.

use crate::table::{NameParts, hash_of_parts};

/// Stands for a list of numbers: how many they are, in its highest four bits, and their hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NumbersKey(pub(super) u32);

impl NumbersKey {
    pub const MOST_COUNTED: usize = 15;

    pub fn of(count: usize, numbers: impl IntoIterator<Item = u32>) -> Self {
        Self((count.min(Self::MOST_COUNTED) as u32) << 28 | hash_of_parts(numbers) >> 4)
    }

    pub fn count(self) -> usize {
        (self.0 >> 28) as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NameKeys {
    /// The same for the versions and copies of one file.
    pub family: u32,
    pub numbers: NumbersKey,
}

impl NameKeys {
    pub fn of(parts: &NameParts) -> Self {
        Self { family: parts.family(), numbers: NumbersKey::of(parts.numbers.len(), parts.numbers.iter().copied()) }
    }
}
