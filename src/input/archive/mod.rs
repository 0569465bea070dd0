//! Files that hold other files. An archive is told by its name when its source is listed, and its members
//! are then files like any other. A new kind is a file here and a line in [`ARCHIVES`].

pub mod zip;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::shared_copy::SharedCopy;
use super::{Blob, File, Limits, RandomAccess, Stream};
use crate::base::panics::contain_library;
use crate::store::FileMeta;

const ARCHIVES: [&dyn Archive; 1] = [&zip::Zip];

trait Archive: Sync {
    /// How the names of such archives end, in lower case and with the dot.
    fn name_ends(&self) -> &'static [&'static str];

    /// Every file in the archive, and no folder. It fails if together they inflate past the limit.
    fn list(&self, blob: Blob, limits: Limits) -> Result<Vec<ListedMember>>;
}

struct ListedMember {
    name: String,
    size: u64,
    reader: Box<dyn MemberReader>,
}

pub(super) trait MemberReader: Send + Sync {
    /// Gives the bytes of `member`. The stream fails if they are not what the archive's listing says.
    fn open(&self, member: &Blob) -> Result<Stream>;
}

pub struct Member {
    pub archive: Arc<FileMeta>,
    pub(super) reader: Box<dyn MemberReader>,
}

/// A remote archive up to this size is fetched whole, and not a member at a time.
const SMALL_ARCHIVE: u64 = 4 << 20;

/// An archive's bytes as they are stored.
fn shared_bytes(blob: Blob) -> Arc<SharedCopy> {
    SharedCopy::new(move || match blob.is_small() || blob.size() <= SMALL_ARCHIVE && blob.store.capabilities().remote {
        true => RandomAccess::copy(blob.stream()?),
        false => RandomAccess::of_stored(blob.clone()),
    })
}

fn kind_and_ending(path: &str) -> Option<(&'static dyn Archive, &'static str)> {
    let ends_with = |end: &&&str| {
        path.len() > end.len() && path.as_bytes()[path.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    ARCHIVES.into_iter().find_map(|kind| Some((kind, *kind.name_ends().iter().find(ends_with)?)))
}

fn kind_of(path: &str) -> Option<&'static dyn Archive> {
    kind_and_ending(path).map(|(kind, _)| kind)
}

/// Such as `.zip`, if the name is an archive's.
pub fn ending(path: &str) -> Option<&'static str> {
    kind_and_ending(path).map(|(_, ending)| ending)
}

pub fn is_archive(path: &str) -> bool {
    kind_of(path).is_some()
}

/// The files in an archive. Each one's path is the archive's, a `/` and its own name.
pub fn members(blob: Blob, limits: Limits) -> Result<Vec<File>> {
    let archive = Arc::new(blob.file.meta.clone());
    let Some(kind) = kind_of(&archive.path) else { return Ok(Vec::new()) };
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    for ListedMember { name, size, reader } in contain_library(|| kind.list(blob, limits))? {
        let path = format!("{}/{}", archive.path, name.trim_start_matches("./").trim_start_matches('/'));
        ensure!(taken.insert(path.clone()), "two of its members have the name {name}");
        files.push(File {
            meta: FileMeta {
                path: path.into(),
                size,
                modified: archive.modified,
                has_no_time: archive.has_no_time,
                ..FileMeta::default()
            },
            member: Some(Box::new(Member { archive: Arc::clone(&archive), reader })),
        });
    }
    Ok(files)
}
