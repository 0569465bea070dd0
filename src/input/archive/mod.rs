//! Files that hold other files. That a file is an archive is told by its name when its source is listed, and which
//! kind by its bytes. Its members are then files like any other. A new kind is a file here and a line in [`ARCHIVES`].

mod seven_zip;
mod tar;
pub mod zip;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};

use super::shared_copy::SharedCopy;
use super::{Blob, File, Limits, MAGIC_BYTES, RandomAccess, Stream, wrapper};
use crate::base::panics::contain_library;
use crate::store::FileMeta;

const ARCHIVES: [&dyn Archive; 3] = [&tar::Tar, &seven_zip::SevenZip, &zip::Zip];
const DEEPEST: u8 = 3;
/// A remote archive up to this size is fetched whole, and not a member at a time.
const SMALL_ARCHIVE: u64 = 4 << 20;

trait Archive: Sync {
    /// How the names of such archives end, in lower case and with the dot.
    fn name_ends(&self) -> &'static [&'static str];

    /// Whether the first bytes, with every wrapper off, are this kind's.
    fn matches(&self, magic: &[u8]) -> bool;

    /// Every file in the archive, and no folder. It unpacks no member.
    fn list(&self, bytes: &Arc<SharedCopy>, archive: &Blob, limits: Limits) -> Result<Vec<ListedMember>>;
}

struct ListedMember {
    name: String,
    size: u64,
    reader: Box<dyn MemberReader>,
}

pub(super) trait MemberReader: Send + Sync {
    /// Gives the bytes of `member`. The stream fails if they are not what the archive's listing says.
    fn open(&self, member: &Blob, limits: Limits) -> Result<Stream>;
}

/// A member that lies unpacked among some bytes.
struct Span(Arc<SharedCopy>, Range<u64>);

impl MemberReader for Span {
    fn open(&self, member: &Blob, _: Limits) -> Result<Stream> {
        self.0.bytes()?.for_reader_of(member).stream(self.1.clone())
    }
}

pub struct Member {
    /// The outermost one.
    pub archive: Arc<FileMeta>,
    reader: Box<dyn MemberReader>,
    depth: u8,
    limits: Limits,
    /// The sizes of all the members that have been listed in that archive, at any depth.
    all_sizes: Arc<AtomicU64>,
    /// An archive around it came as OpenPGP.
    pub(super) is_signed: bool,
}

impl Member {
    pub(super) fn open(&self, blob: &Blob) -> Result<Stream> {
        self.reader.open(blob, self.limits)
    }

    /// What the whole archive would come to if every member inflated as this one has.
    pub(super) fn scaled_to_archive(&self, size: u64, inflated: u64) -> u64 {
        let all = u128::from(self.all_sizes.load(Ordering::Relaxed));
        (u128::from(inflated) * all / u128::from(size.max(1))).try_into().unwrap_or(u64::MAX)
    }
}

/// The kind that a name stands for, and its ending, such as `.tar.gz`.
fn named_kind(path: &str) -> Option<(&'static dyn Archive, &str)> {
    let mut rest = path;
    loop {
        let (stem, end) = rest.rsplit_once('.').filter(|(stem, _)| !stem.is_empty())?;
        let is_named = |kind: &&dyn Archive| kind.name_ends().iter().any(|own| own[1..].eq_ignore_ascii_case(end));
        if let Some(kind) = ARCHIVES.into_iter().find(is_named) {
            return Some((kind, &path[stem.len()..]));
        }
        rest = Some(stem).filter(|_| wrapper::is_extension(end))?;
    }
}

pub fn ending(path: &str) -> Option<&str> {
    named_kind(path).map(|(_, ending)| ending)
}

pub fn is_archive(path: &str) -> bool {
    named_kind(path).is_some()
}

/// The usual ending for these bytes, if they are an archive's.
pub fn ending_by_bytes(magic: &[u8]) -> Option<&'static str> {
    ARCHIVES.into_iter().find(|kind| kind.matches(magic)).map(|kind| kind.name_ends()[0])
}

/// By ranges where that is cheap, and else from a copy with every wrapper off.
fn unwrapped(blob: &Blob, limits: Limits, is_signed: &AtomicBool) -> Result<RandomAccess> {
    let is_remote = blob.store.capabilities().remote;
    let is_small = blob.is_small() || blob.size() <= SMALL_ARCHIVE && is_remote;
    // A tar file has no directory, so listing it would take a request for each member.
    let is_plain = |magic: &[u8]| !(wrapper::is_wrapper(magic) || is_remote && tar::Tar.matches(magic));
    if !is_small && blob.peek()?.is_some_and(|magic| is_plain(&magic)) {
        return RandomAccess::of_stored(blob.clone());
    }
    let content = wrapper::unwrap(blob, limits)?;
    is_signed.store(wrapper::is_signed(&content.wrappers), Ordering::Relaxed);
    RandomAccess::copy(content.stream)
}

/// The files in an archive. Each one's path is the archive's, a `/` and its own name. No name is ever a path on disk.
pub fn members(blob: Blob, limits: Limits) -> Result<Vec<File>> {
    let (own, outer) = (&blob.file.meta, blob.file.member.as_deref());
    let depth = outer.map_or(1, |outer| outer.depth + 1);
    ensure!(depth <= DEEPEST, "it lies inside {DEEPEST} other archives; unpack it first, or leave it out with exclude");
    let archive = outer.map_or_else(|| Arc::new(own.clone()), |outer| Arc::clone(&outer.archive));
    let all_sizes = outer.map_or_else(Arc::default, |outer| Arc::clone(&outer.all_sizes));
    // Its neighbours may have used up the limit already.
    limits.check_inflation(archive.size, all_sizes.load(Ordering::Relaxed))?;

    let is_signed = Arc::new(AtomicBool::new(false));
    let (source, signed) = (blob.clone(), Arc::clone(&is_signed));
    let bytes = SharedCopy::new(move || unwrapped(&source, limits, &signed));
    let magic = bytes.bytes().and_then(|bytes| bytes.read(0..bytes.len().min(MAGIC_BYTES)))?;
    let kind = ARCHIVES.into_iter().find(|kind| kind.matches(&magic)).or(named_kind(&own.path).map(|(kind, _)| kind));
    let listed = contain_library(|| kind.context("it is no archive")?.list(&bytes, &blob, limits))?;
    let sizes = listed.iter().map(|member| member.size).fold(0, u64::saturating_add).min(u64::MAX >> 16);
    limits.check_inflation(archive.size, all_sizes.fetch_add(sizes, Ordering::Relaxed).saturating_add(sizes))?;

    let is_signed = is_signed.load(Ordering::Relaxed) || outer.is_some_and(|outer| outer.is_signed);
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    for ListedMember { name, size, reader } in listed {
        let path = format!("{}/{}", own.path, name.trim_start_matches("./").trim_start_matches('/'));
        ensure!(taken.insert(path.clone()), "two of its members have the name {name}");
        let (archive, all_sizes) = (Arc::clone(&archive), Arc::clone(&all_sizes));
        files.push(File {
            meta: FileMeta {
                path: path.into(),
                size,
                modified: own.modified,
                has_no_time: own.has_no_time,
                ..FileMeta::default()
            },
            member: Some(Box::new(Member { archive, reader, depth, limits, all_sizes, is_signed })),
            copy: None,
            logged: None,
        });
    }
    Ok(files)
}
