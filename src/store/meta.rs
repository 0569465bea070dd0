//! What a listing says of a file.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::value::Nanos;

#[derive(Clone, Debug, Default)]
pub struct FileMeta {
    /// Relative to the source, with `/` between folders.
    pub path: Box<str>,
    /// Only an estimate, unless the file comes by [`Delivery::Ranges`].
    pub size: u64,
    pub delivery: Delivery,
    pub modified: Nanos,
    /// The store tells no time, so `modified` is that of the listing.
    pub has_no_time: bool,
    /// Its content may change while all of this stays the same.
    pub changes_unseen: bool,
    /// Anything else that moves when the file is written, such as a local file's change time.
    pub revision: u64,
    pub etag: Option<Box<str>>,
    /// The same for all the links to one file, or 0 where the store has no links.
    pub inode: u64,
    /// Where the store finds it, if not at `path` below the source: the source is this one file, its name is not
    /// UTF-8, or the store goes by ids. A thin pointer, as there may be a million files.
    pub native: Option<Arc<Native>>,
}

/// How a store gives a file's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Delivery {
    #[default]
    Ranges,
    /// Only all at once, as a mail's attachment is.
    Whole,
    /// All at once, and the same rows may come as other bytes each time, as a Google Sheet's do.
    Generated,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Native {
    Local(PathBuf),
    /// A whole path or a key.
    Remote(Vec<u8>),
    Drive(DriveItem),
    Attachment(Attachment),
}

/// A file or folder in SharePoint, OneDrive or Google Drive.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DriveItem {
    pub id: String,
    /// The library or shared drive that holds it, or empty.
    pub drive: String,
    /// Google asks for it with some files that are shared by a link.
    pub resource_key: Option<String>,
    /// A shortcut led to it.
    pub is_linked: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attachment {
    pub uid: u32,
    /// Stands for the message even after the server has given it another uid.
    pub message: u64,
    pub place: PlaceInMail,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlaceInMail {
    /// Such as `2.1`, which the server gives alone.
    Section(String, TransferEncoding),
    /// Among the attachments of a message that has to be fetched whole.
    Index(usize),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TransferEncoding {
    None,
    Base64,
    QuotedPrintable,
    Unknown(String),
}

impl FileMeta {
    /// The file's path on a server, or its key in a bucket. `folder` is the source's, with its final `/`.
    pub(super) fn remote_path(&self, folder: &[u8]) -> Vec<u8> {
        match self.native.as_deref() {
            Some(Native::Remote(whole)) => whole.clone(),
            _ => [folder, self.path.as_bytes()].concat(),
        }
    }

    /// The file at its path, as a server describes it now.
    pub(super) fn as_found(&self, size: Option<u64>, modified: Option<Nanos>) -> Self {
        let (size, has_no_time) = (size.unwrap_or_default(), modified.is_none());
        Self { size, modified: modified.unwrap_or_default(), has_no_time, ..self.clone() }
    }

    /// The paths of the folders that lead to it, the outermost first.
    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        self.path.match_indices('/').map(|(slash, _)| &self.path[..slash])
    }

    /// How state knows `path`, which is this file's or that of a member of it. It is the path itself, except that a
    /// message's uid, which the server may change, gives way to a number that lasts.
    pub fn lasting_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        match (self.native.as_deref(), path.split_once('/')) {
            (Some(Native::Attachment(attachment)), Some((_uid, name))) => {
                format!("{}/{name}", attachment.message).into()
            }
            _ => path.into(),
        }
    }

    /// Differs whenever the content may differ.
    pub fn stamp(&self) -> u64 {
        let version = match &self.etag {
            Some(etag) => xxh3_64_with_seed(etag.as_bytes(), 0),
            None => xxh3_64_with_seed(&self.modified.0.to_le_bytes(), self.revision),
        };
        let path = self.lasting_path(&self.path);
        xxh3_64_with_seed(path.as_bytes(), xxh3_64_with_seed(&self.size.to_le_bytes(), version))
    }
}
