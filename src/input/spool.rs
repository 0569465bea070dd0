//! Bytes that are kept for a while: in memory if they are few, and else in a temporary file with no name.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::RandomAccess;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;
use crate::base::scratch::Scratch;

pub struct Spool {
    file: Mutex<Scratch>,
    pub len: u64,
}

impl Spool {
    fn new() -> io::Result<Self> {
        Ok(Self { file: Mutex::new(Scratch::on_disk()?), len: 0 })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        lock(&self.file).write_all(bytes)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

pub struct Spooler {
    memory: Vec<u8>,
    most_in_memory: usize,
    spool: Option<Spool>,
}

impl Spooler {
    pub fn new(most_in_memory: usize) -> Self {
        Self { memory: Vec::new(), most_in_memory, spool: None }
    }

    pub fn len(&self) -> u64 {
        self.spool.as_ref().map_or(self.memory.len() as u64, |spool| spool.len)
    }

    /// After an error it still holds all that it took before.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        self.try_push(bytes).map_err(|error| {
            FileError::new(ErrorKind::Store, format!("cannot keep a copy in the temporary folder (TMPDIR): {error}"))
        })
    }

    fn try_push(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.spool.is_none() && self.memory.len() + bytes.len() > self.most_in_memory {
            let mut spool = Spool::new()?;
            spool.append(&self.memory)?;
            (self.spool, self.memory) = (Some(spool), Vec::new());
        }
        match &mut self.spool {
            Some(spool) => spool.append(bytes),
            None => self.memory.write_all(bytes),
        }
    }

    pub fn push_all(&mut self, mut stream: impl Read) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let count @ 1.. = stream.read(&mut buffer)? {
            self.push(&buffer[..count])?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> RandomAccess {
        self.memory.shrink_to_fit();
        self.spool
            .map_or_else(|| RandomAccess::Memory(self.memory.into()), |spool| RandomAccess::Spooled(Arc::new(spool)))
    }
}
