//! What one run leaves for the next: the state and the index.

use std::io::Cursor;

use anyhow::Result;

use crate::output::singer::IndexReader;
use crate::state::{Ledger, State, packing};

pub fn state(data: &[u8]) {
    if let Ok(state) = State::parse(&String::from_utf8_lossy(data)) {
        let again = State::parse(&serde_json::to_string(&state).expect("a state is JSON")).expect("a state reads back");
        assert_eq!(state.bookmarks, again.bookmarks);
    }
    if let Ok(ledger) = Ledger::decode(&packing::seal(data.to_vec())) {
        ledger.places();
        assert_eq!(Ledger::decode(&ledger.encode()).ok(), Some(ledger));
    }
}

/// With the right checksum added an index may be read or refused. With a wrong one it must be refused.
pub fn index(data: &[u8]) {
    let checksum = xxhash_rust::xxh3::xxh3_64(data);
    read_index([data, &checksum.to_le_bytes()].concat()).ok();
    assert!(read_index([data, &(checksum ^ 1).to_le_bytes()].concat()).is_err());
}

/// As if every key were gone.
fn read_index(bytes: Vec<u8>) -> Result<()> {
    let size = bytes.len() as u64;
    let mut index = IndexReader::open(Box::new(Cursor::new(bytes)), size)?;
    let mut places = Vec::new();
    for _ in 0..index.keys {
        places.push(index.next_entry()?.place);
    }
    places.sort_unstable();
    index.finish(&places, &mut Vec::new())
}
