//! From a listed file to what it holds. A [`File`] is a stored file or a member of an [`archive`], and a
//! [`Blob`] gives its stored bytes. An [`Input`] takes the [`wrapper`]s off those, and [`Text`] turns
//! what is inside into UTF-8.

pub mod archive;
mod blob;
mod charset;
mod digest;
mod encoding;
mod file;
mod keys;
mod limits;
mod random;
mod read_ahead;
mod seekable;
mod shared_copy;
mod spool;
mod text;
mod text_reader;
pub mod wrapper;

use std::io::{self, Read};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::blob::{Blob, SMALL_FILE};
pub use self::charset::Charset;
pub use self::digest::{ContentHasher, Digest};
pub use self::file::{File, Logged, split_name};
pub use self::keys::Keys;
pub use self::limits::Limits;
pub use self::random::{GAP_BYTES, RandomAccess};
pub use self::read_ahead::ReadAhead;
pub use self::seekable::Seekable;
pub use self::text::Text;
pub use self::text_reader::TextReader;
use crate::base::file_error::{ErrorKind, FileError};

pub type Stream = Box<dyn Read + Send>;

/// How many bytes tell a wrapper or a binary format.
const MAGIC_BYTES: u64 = 1024;

/// A file that is about to be read. Its stream starts only when it is needed, since some formats read by ranges.
pub struct Input {
    pub blob: Blob,
    limits: Limits,
    content: Option<Content>,
}

/// A file's bytes with every wrapper taken off.
pub struct Content {
    /// Its first bytes, which `stream` gives too.
    pub magic: Vec<u8>,
    stream: Stream,
    /// The names of the wrappers, the outermost first.
    pub wrappers: Vec<&'static str>,
    /// Follows the bytes that `stream` has given.
    pub hasher: ContentHasher,
}

impl Input {
    pub fn new(blob: Blob, limits: Limits) -> Self {
        Self { blob, limits, content: None }
    }

    /// The content, if the stream has been started.
    pub fn started(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    /// Whether its stream, once started, has had a compression or an encryption taken off.
    pub fn is_wrapped(&self) -> bool {
        self.content.as_ref().is_some_and(|content| !content.wrappers.is_empty())
    }

    /// Starts the stream, unless that has been done.
    pub fn start(&mut self) -> Result<&Content> {
        let content = self.take_content()?;
        Ok(self.content.insert(content))
    }

    fn take_content(&mut self) -> Result<Content> {
        match self.content.take() {
            Some(content) => Ok(content),
            None => {
                let content = wrapper::unwrap(&self.blob, self.limits)?;
                let is_trusted = !self.blob.lacks_signature() || wrapper::is_signed(&content.wrappers);
                anyhow::ensure!(is_trusted, "it is not signed, which pgp_signer asks for");
                Ok(content)
            }
        }
    }

    /// Stands for the file's first bytes. Two exports in a binary format often start alike, so there its size counts
    /// too, and its end if that can be had.
    pub fn hash_of_start(&mut self, is_binary: bool) -> Result<u64> {
        const START_BYTES: u64 = 64 << 10;
        let size = if is_binary { self.blob.size() } else { 0 };
        let Some(content) = &mut self.content else {
            let start = self.blob.range(0..size.min(START_BYTES))?;
            let end = self.blob.range(size.saturating_sub(START_BYTES)..size)?;
            return Ok(xxh3_64_with_seed(&end, xxh3_64_with_seed(&start, size)));
        };
        let (mut start, mut stream) = (Vec::new(), std::mem::replace(&mut content.stream, Box::new(io::empty())));
        // Damage within these bytes is met again when the file is read, after the rows before it.
        let damage = stream.by_ref().take(START_BYTES).read_to_end(&mut start).err();
        let hash = xxh3_64_with_seed(&start, size);
        content.stream = Box::new(io::Cursor::new(start).chain(Failing(damage)).chain(stream));
        Ok(hash)
    }

    pub fn into_stream(mut self) -> Result<Stream> {
        Ok(self.take_content()?.stream)
    }

    /// The stored bytes by ranges if the stream was never started, and else a copy of the stream.
    pub fn into_random_access(self) -> Result<RandomAccess> {
        match self.content {
            Some(content) => RandomAccess::copy(content.stream),
            None => RandomAccess::of_stored(self.blob),
        }
    }
}

/// Gives its error once, and else nothing.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// Says that the data of a wrapper or archive is damaged, unless the cause is already known to lie elsewhere.
fn blame(kind: &str, error: io::Error) -> io::Error {
    if error.get_ref().is_some_and(|inner| inner.is::<FileError>()) {
        return error;
    }
    if error.kind() == io::ErrorKind::OutOfMemory {
        let message = format!("its {kind} data needs too much memory to unpack (max_inflate_ratio)");
        return FileError::new(ErrorKind::Limit, message).into();
    }
    FileError::new(ErrorKind::Data, format!("its {kind} data is cut off or damaged ({error})")).into()
}
