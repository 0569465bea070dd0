//! Temporary files. They have no name, so nothing stays behind if the tap is killed.

use std::borrow::Cow;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use chacha20::ChaCha20Legacy;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use tempfile::SpooledTempFile;

static ENCRYPTS: AtomicBool = AtomicBool::new(false);

/// From now on each file in the temporary folder gets a key that only this process knows, so that nothing decrypted
/// lies there in clear.
pub fn encrypt_all() {
    ENCRYPTS.store(true, Ordering::Relaxed);
}

/// It is written once, from its start to its end.
pub struct Scratch {
    file: SpooledTempFile,
    key: Option<[u8; 32]>,
    at: u64,
}

impl Scratch {
    /// It goes to the temporary folder once it has more bytes than this.
    pub fn new(most_in_memory: usize) -> Self {
        let mut key = ENCRYPTS.load(Ordering::Relaxed).then_some([0; 32]);
        if let Some(key) = &mut key {
            getrandom::fill(key).expect("the system has random numbers");
        }
        Self { file: SpooledTempFile::new(most_in_memory), key, at: 0 }
    }

    /// It fails at once if the temporary folder cannot be written.
    pub fn on_disk() -> io::Result<Self> {
        let mut scratch = Self::new(0);
        scratch.file.roll()?;
        Ok(scratch)
    }

    /// For a file that is to get a name in this folder.
    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        let mut file = SpooledTempFile::new_in(0, folder);
        file.roll()?;
        Ok(Self { file, key: None, at: 0 })
    }

    /// Only for one that was made in a folder.
    pub fn into_file(self) -> io::Result<std::fs::File> {
        assert!(self.key.is_none(), "a file of the temporary folder gets no name");
        self.file.into_file()
    }

    /// Encrypts and decrypts alike.
    fn apply_key(&self, bytes: &mut [u8]) {
        if let Some(key) = self.key {
            let mut cipher = ChaCha20Legacy::new(&key.into(), &Default::default());
            cipher.seek(self.at);
            cipher.apply_keystream(bytes);
        }
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = Cow::Borrowed(bytes);
        if self.key.is_some() {
            self.apply_key(written.to_mut());
        }
        self.file.write_all(&written)?;
        self.at += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Read for Scratch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.apply_key(&mut buffer[..count]);
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Scratch {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.at = self.file.seek(to)?;
        Ok(self.at)
    }
}
