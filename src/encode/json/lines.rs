//! A buffer of JSON lines that is used again once it is dropped, which spares the faults of fresh pages.

use std::sync::Mutex;

use crate::base::parallel::lock;

static SPARES: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
/// One huge row must not pin its buffer for the rest of the run.
const LARGEST_SPARE: usize = 8 << 20;

pub struct Lines(pub Vec<u8>);

pub(super) fn spare_buffer() -> Vec<u8> {
    lock(&SPARES).pop().unwrap_or_default()
}

impl Drop for Lines {
    fn drop(&mut self) {
        if (1..LARGEST_SPARE).contains(&self.0.capacity()) {
            self.0.clear();
            lock(&SPARES).push(std::mem::take(&mut self.0));
        }
    }
}
