//! A whole file from one response, and the proof that it holds what earlier responses gave.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::base::parallel::lock;
use crate::base::scratch::Scratch;
use crate::store::Body;

const NO_ROOM: &str = "cannot keep a copy in the temporary folder (TMPDIR)";
const MEMORY_BYTES: usize = 4 << 20;

pub struct Copy {
    file: Arc<Mutex<Scratch>>,
    pub size: u64,
    pub hash: u64,
}

impl Copy {
    pub fn of(mut body: impl Body) -> Result<Self> {
        let (mut file, mut size) = (Scratch::new(MEMORY_BYTES), 0);
        let (mut hash, mut buffer) = (Xxh3::new(), vec![0; 64 << 10]);
        while let count @ 1.. = body.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count]).context(NO_ROOM)?;
            size += count as u64;
        }
        Ok(Self { file: Arc::new(Mutex::new(file)), size, hash: hash.digest() })
    }

    fn reader(&self, at: u64) -> CopyReader {
        CopyReader { file: Arc::clone(&self.file), at }
    }

    pub fn open(&self, at: u64) -> Result<Box<dyn Body>> {
        Ok(Box::new(self.reader(at)))
    }
}

struct CopyReader {
    file: Arc<Mutex<Scratch>>,
    at: u64,
}

impl Read for CopyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.at))?;
        file.read(buffer).inspect(|&count| self.at += count as u64)
    }
}

impl Body for CopyReader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        Ok(Read::read(self, buffer)?)
    }
}

/// What one response has given so far.
struct Part {
    start: u64,
    len: u64,
    hash: Xxh3,
}

#[derive(Default)]
pub struct Served(Mutex<Vec<Arc<Mutex<Part>>>>);

impl Served {
    pub fn note(&self, start: u64, body: impl Body + 'static) -> Box<dyn Body> {
        let part = Arc::new(Mutex::new(Part { start, len: 0, hash: Xxh3::new() }));
        lock(&self.0).push(Arc::clone(&part));
        Box::new(Noted { body, part })
    }

    pub fn agrees_with(&self, copy: &Copy) -> Result<bool> {
        for part in lock(&self.0).iter() {
            let (part, mut hash) = (lock(part), Xxh3::new());
            io::copy(&mut copy.reader(part.start).take(part.len), &mut hash)?;
            if hash.digest() != part.hash.digest() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

struct Noted<B> {
    body: B,
    part: Arc<Mutex<Part>>,
}

impl<B: Body> Body for Noted<B> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count = self.body.read(buffer)?;
        let mut part = lock(&self.part);
        part.len += count as u64;
        part.hash.update(&buffer[..count]);
        Ok(count)
    }

    fn finish(&mut self) {
        self.body.finish();
    }
}
