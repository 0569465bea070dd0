//! Keeps open workbooks for their next use. Opening one reads all its shared strings, and it is opened for a sample,
//! again for a load, and both again for each sheet that is a table of its own.

use std::sync::{Arc, Mutex};

use super::book::Book;
use crate::base::parallel::lock;
use crate::input::Blob;

/// The last workbook is kept whatever its size. These bound those before it.
const MOST_BYTES: u64 = 8 << 20;
const MOST_BOOKS: usize = 32;

/// The one that was last used is at the end.
static OPEN_BOOKS: Mutex<Vec<Book>> = Mutex::new(Vec::new());

/// One version of one file.
#[derive(PartialEq)]
pub struct Identity {
    store: usize,
    stamp: u64,
    path: Box<str>,
}

impl Identity {
    pub fn of(blob: &Blob) -> Self {
        Self { store: Arc::as_ptr(&blob.store).addr(), stamp: blob.file.stamp(), path: blob.file.meta.path.clone() }
    }
}

/// Where the workbook is not there, this makes room for it.
pub fn take(identity: &Identity) -> Option<Book> {
    let mut books = lock(&OPEN_BOOKS);
    let found = books.iter().position(|book| book.identity == *identity).map(|index| books.remove(index));
    if found.is_none() {
        make_room(&mut books);
    }
    found
}

pub fn keep(book: Book) {
    let mut books = lock(&OPEN_BOOKS);
    make_room(&mut books);
    books.push(book);
}

fn make_room(books: &mut Vec<Book>) {
    while books.len() > MOST_BOOKS || books.iter().map(|book| book.bytes).sum::<u64>() > MOST_BYTES {
        books.remove(0);
    }
}
