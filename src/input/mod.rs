//! From a listed file to its bytes. A [`File`] is a stored file or a member of an archive, a
//! [`Blob`] opens one, and [`Text`] turns what it holds into UTF-8.

pub mod archive;
mod charset;
mod compression;
mod digest;
mod encoding;
mod random;
mod text;

use std::io::{Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

pub use self::charset::Charset;
pub use self::digest::{Digest, Tracker};
pub use self::random::{RandomAccess, Seekable};
pub use self::text::Text;
use crate::config::Limits;
use crate::store::{Download, FileMeta, Request, Store};

pub type Stream = Box<dyn Read + Send>;

/// A file up to this size is read in one go.
pub const SMALL_FILE: u64 = 256 << 10;
/// How many bytes tell a format.
const MAGIC_BYTES: u64 = 16;

pub struct File {
    pub meta: FileMeta,
    pub member: Option<Box<archive::Member>>,
}

impl File {
    pub fn path(&self) -> &str {
        &self.meta.path
    }

    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// The members of an archive all carry its stamp.
    pub fn stamp(&self) -> u64 {
        self.member.as_ref().map_or(&self.meta, |member| &member.archive).stamp()
    }

    pub fn is_named_as_workbook(&self) -> bool {
        matches!(self.extension().as_str(), "xlsx" | "xlsm" | "xlsb" | "xls" | "ods")
    }

    /// The extension in lower case, not counting one of compression.
    pub fn extension(&self) -> String {
        split_name(self.name()).1.to_ascii_lowercase()
    }
}

/// `a.b.csv.gz` gives `a.b` and `csv`.
pub fn split_name(name: &str) -> (&str, &str) {
    let split = |name| {
        let is_extension = |end: &str| {
            (1..=8).contains(&end.len())
                && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && end.contains(char::is_alphabetic)
        };
        str::rsplit_once(name, '.').filter(|(stem, end)| !stem.is_empty() && is_extension(end)).unwrap_or((name, ""))
    };
    match split(name) {
        (stem, end) if compression::EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known)) => split(stem),
        parts => parts,
    }
}

#[derive(Clone)]
pub struct Blob {
    pub store: Arc<dyn Store>,
    pub file: Arc<File>,
    /// Read only the bytes that were listed, even if more have been appended since.
    pub may_grow: bool,
    /// The reader will stop early, so fetch little at a time.
    pub sparing: bool,
    held: Option<Bytes>,
}

/// A file's bytes with any compression taken off.
pub struct Content {
    /// Its first bytes, which `stream` gives too.
    pub magic: Vec<u8>,
    pub stream: Stream,
    pub compression: Option<&'static str>,
    /// Follows the stored bytes that `stream` has used.
    pub tracker: Tracker,
}

impl Blob {
    pub fn new(store: &Arc<dyn Store>, file: &Arc<File>) -> Self {
        Self { store: Arc::clone(store), file: Arc::clone(file), may_grow: false, sparing: false, held: None }
    }

    pub fn size(&self) -> u64 {
        self.file.meta.size
    }

    pub fn is_small(&self) -> bool {
        self.size() <= SMALL_FILE
    }

    /// Reads the file into memory, so that later reads cost nothing.
    pub fn hold(self) -> Result<Self> {
        if self.held.is_some() {
            return Ok(self);
        }
        let bytes = read_exactly(self.stream()?, self.size())?;
        Ok(self.holding(bytes))
    }

    pub fn holding(self, bytes: Bytes) -> Self {
        Self { held: Some(bytes), ..self }
    }

    pub fn hold_if_small(self) -> Result<Self> {
        if self.is_small() { self.hold() } else { Ok(self) }
    }

    fn download(&self, file: &FileMeta, range: Range<u64>) -> Download {
        Download::new(&self.store, Request { file, range, may_grow: self.may_grow })
    }

    /// The bytes as they are stored; for a member, as they were before they were zipped.
    pub fn stream(&self) -> Result<Stream> {
        let paced = |download: Download| if self.sparing { download.sparingly() } else { download };
        Ok(match (&self.held, &self.file.member) {
            (Some(bytes), _) => Box::new(Cursor::new(bytes.clone())),
            (None, Some(member)) => {
                member.open(self.size(), paced(self.download(&member.archive, member.span.clone())))?
            }
            (None, None) => Box::new(paced(self.download(&self.file.meta, 0..self.size()))),
        })
    }

    /// Whether [`Self::range`] is cheap.
    pub fn has_ranges(&self) -> bool {
        self.held.is_some() || self.file.member.is_none() && self.store.traits().ranges
    }

    fn range(&self, range: Range<u64>) -> Result<Bytes> {
        anyhow::ensure!(
            range.start <= range.end && range.end <= self.size(),
            "it is cut off or damaged: it points past its own end"
        );
        match &self.held {
            Some(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            None => read_exactly(self.download(&self.file.meta, range.clone()), range.end - range.start),
        }
    }

    /// The first bytes as stored, where they can be had without starting a long download.
    pub fn peek(&self) -> Result<Option<Bytes>> {
        self.has_ranges().then(|| self.range(0..self.size().min(MAGIC_BYTES))).transpose()
    }

    pub fn content(&self, limits: Limits) -> Result<Content> {
        let (stream, tracker) = match &self.held {
            Some(bytes) => (self.stream()?, Tracker::of(bytes)),
            None => Tracker::follow(self.stream()?),
        };
        let (magic, stream) = peek(stream)?;
        let Some(codec) = compression::Codec::of(&magic) else {
            return Ok(Content { magic, stream, compression: None, tracker });
        };
        let (magic, stream) = peek(compression::inflate(codec, stream, self.clone(), limits)?)?;
        anyhow::ensure!(compression::Codec::of(&magic).is_none(), "it is compressed twice; unpack it once");
        Ok(Content { magic, stream, compression: Some(codec.name()), tracker })
    }
}

/// Reads the first bytes, and puts them back.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::with_capacity(MAGIC_BYTES as usize);
    stream.by_ref().take(MAGIC_BYTES).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}

/// Also reads the end of the stream, which is where a checksum is checked.
fn read_exactly(mut stream: impl Read, size: u64) -> Result<Bytes> {
    let mut bytes = vec![0; size.try_into()?];
    stream.read_exact(&mut bytes)?;
    anyhow::ensure!(stream.read(&mut [0])? == 0, "it is longer than its listing says");
    Ok(bytes.into())
}
