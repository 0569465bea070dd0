//! A buffer of records that is used again once it is dropped, which spares the faults of fresh pages.

use std::sync::Mutex;

use crate::base::parallel::lock;

static SPARES: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
/// One huge row must not pin its buffer for the rest of the run.
const LARGEST_SPARE: usize = 8 << 20;

pub struct Lines(pub Vec<u8>);

pub fn spare_buffer() -> Vec<u8> {
    lock(&SPARES).pop().unwrap_or_default()
}

/// One member of a gzip file, which may have any number of them.
pub fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut packer = flate2::write::GzEncoder::new(Vec::with_capacity(bytes.len() / 4), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes)?;
    packer.finish()
}

impl Drop for Lines {
    fn drop(&mut self) {
        if (1..LARGEST_SPARE).contains(&self.0.capacity()) {
            self.0.clear();
            lock(&SPARES).push(std::mem::take(&mut self.0));
        }
    }
}
