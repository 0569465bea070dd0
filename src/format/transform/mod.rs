//! The stage between reading and writing: `drop_columns` and `hash_columns` ([`mask`]), and then [`explode`].
//!
//! A [`Reader`](super::Reader) gives its rows only through this, so samples, state and records all see the same.

mod explode;
mod mask;
mod names;
mod nested;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub use self::explode::Exploder;
pub use self::mask::{masked, without_excerpts};
pub use self::names::ColumnPath;
use crate::shape::IsNamed;
use crate::value::header::NameSet;

pub const POSITION: &str = "position";

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Drop,
    Hash,
    Explode,
}

impl Action {
    pub fn key(self) -> &'static str {
        match self {
            Self::Drop => "drop_columns",
            Self::Hash => "hash_columns",
            Self::Explode => "explode",
        }
    }
}

#[derive(Clone)]
pub struct Hasher(Hmac<Sha256>);

impl Hasher {
    pub fn new(key: &str) -> Self {
        Self(Hmac::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length"))
    }

    #[inline]
    pub fn hex(&self, text: &[u8]) -> [u8; 64] {
        let (hash, mut hex) = (self.0.clone().chain_update(text).finalize().into_bytes(), [0; 64]);
        // With no table to look in, the compiler does sixteen digits at a time.
        let digit = |half: u8| half + if half < 10 { b'0' } else { b'a' - 10 };
        for (pair, byte) in hex.as_chunks_mut().0.iter_mut().zip(hash) {
            *pair = [digit(byte >> 4), digit(byte & 15)];
        }
        hex
    }
}

pub struct Transform {
    /// Those to drop come first. A [`NameSet`] has a bit for each.
    pub names: Vec<(Action, ColumnPath)>,
    pub hasher: Hasher,
    pub is_named: IsNamed,
    pub null_values: Vec<String>,
    /// The positions are part of the table's key, so an empty list has 0.
    pub has_positions_in_key: bool,
}

impl Transform {
    /// Each with its bit.
    pub fn of(&self, wanted: &[Action]) -> impl Iterator<Item = (NameSet, Action, &ColumnPath)> {
        let all = self.names.iter().enumerate().map(|(place, (action, path))| (1 << place, *action, path));
        all.filter(|(_, action, _)| wanted.contains(action))
    }

    /// The names of all that is dropped or hashed.
    pub fn masks(&self) -> NameSet {
        self.of(&[Action::Drop, Action::Hash]).fold(0, |set, (bit, ..)| set | bit)
    }

    pub fn explodes(&self) -> bool {
        self.of(&[Action::Explode]).next().is_some()
    }
}
