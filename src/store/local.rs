//! Files on a local disk.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::names::{self, may_be_respelled};
use super::walk::{Folder, Item, Place, walk};
use super::{Body, Capabilities, Expectation, FileMeta, Listing, Native, Request, Scope, Store, changed};
use crate::base::parallel;
use crate::base::scratch::Scratch;

/// A folder with fewer entries is not worth a second thread.
const LARGE_FOLDER: usize = 512;

pub struct Local {
    root: PathBuf,
    threads: usize,
}

impl Local {
    pub fn new(path: &str, threads: usize) -> Self {
        Self { root: PathBuf::from(path), threads }
    }

    fn path_of(&self, file: &FileMeta) -> PathBuf {
        match file.native.as_deref() {
            Some(Native::Local(path)) => path.clone(),
            _ => self.root.join(&*file.path),
        }
    }

    fn read_folder(&self, folder: &Folder<PathBuf>, scope: &Scope) -> Result<Vec<Item<PathBuf>>> {
        let entries = match fs::read_dir(&folder.real) {
            Err(error) if error.kind() == ErrorKind::NotFound && !folder.path.is_empty() => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let threads = if folder.alone && entries.len() >= LARGE_FOLDER { self.threads } else { 1 };
        let items = parallel::map(&entries, threads, |entry| match inspect(folder, entry, scope) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            item => item.with_context(|| spell(&entry.file_name())),
        });
        items.into_iter().filter_map(Result::transpose).collect()
    }
}

fn inspect(folder: &Folder<PathBuf>, entry: &DirEntry, scope: &Scope) -> io::Result<Option<Item<PathBuf>>> {
    let name = spell(&entry.file_name());
    let path = [folder.path.as_str(), &name].concat();
    if !scope.may_hold(&path) {
        return Ok(None);
    }
    let kind = entry.file_type()?;
    if kind.is_dir() {
        return Ok(Some(Item::Folder { name, real: entry.path() }));
    }
    // A broken link is listed, so that selecting it is an error and not a silence.
    let metadata =
        if kind.is_symlink() { fs::metadata(entry.path()).or_else(|_| entry.metadata()) } else { entry.metadata() }?;
    if metadata.is_dir() {
        return Ok(Some(Item::Folder { name, real: entry.path().canonicalize()? }));
    }
    let native = may_be_respelled(&path).then(|| entry.path());
    Ok((metadata.is_file() || metadata.is_symlink()).then(|| Item::File(describe(path, native, &metadata))))
}

fn spell(name: &OsStr) -> String {
    names::spell(name.as_encoded_bytes())
}

impl Place for PathBuf {
    fn lies_in(&self, folder: &Self) -> bool {
        self.starts_with(folder)
    }

    fn is_child_of(&self, folder: &Self) -> bool {
        self.parent() == Some(folder)
    }
}

fn describe(path: String, native: Option<PathBuf>, metadata: &Metadata) -> FileMeta {
    FileMeta {
        path: path.into(),
        size: metadata.len(),
        modified: metadata.modified().map(Into::into).unwrap_or_default(),
        revision: change_time(metadata),
        inode: inode(metadata),
        native: native.map(|path| Native::Local(path).into()),
        ..FileMeta::default()
    }
}

/// Shows a rewrite that kept the size and the modified time, as `cp -p` can.
#[cfg(unix)]
fn change_time(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    crate::value::Nanos::new(metadata.ctime(), metadata.ctime_nsec()).0 as u64
}

#[cfg(not(unix))]
fn change_time(_: &Metadata) -> u64 {
    0
}

#[cfg(unix)]
fn is_unlinked(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(metadata) == 0
}

#[cfg(not(unix))]
fn is_unlinked(_: &Metadata) -> bool {
    false
}

#[cfg(unix)]
pub fn inode(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    if metadata.ino() == 0 { 0 } else { metadata.ino() ^ metadata.dev().rotate_left(40) }
}

#[cfg(not(unix))]
pub fn inode(_: &Metadata) -> u64 {
    0
}

impl Store for Local {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: false, fetches: self.threads, ranges: true, retries: 0 }
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let metadata = fs::metadata(&self.root)?;
        if !metadata.is_dir() {
            anyhow::ensure!(metadata.is_file(), "it is neither a file nor a folder");
            let name = spell(self.root.file_name().unwrap_or_default());
            return Ok(Listing::of_one(describe(name, None, &metadata), Native::Local(self.root.clone())));
        }
        let files = walk(self.root.canonicalize()?, scope, self.threads, |folder| self.read_folder(folder, scope))?;
        Ok(Listing::of_folder(files))
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let mut file = File::open(self.path_of(request.file))?;
        if request.range.start > 0 {
            file.seek(SeekFrom::Start(request.range.start))?;
        }
        Ok(Box::new(LocalBody {
            file,
            expected: request.expectation(),
            is_of_a_stream: request.is_of_a_stream,
            last_seen: (request.file.size, request.file.revision),
            is_in_doubt: false,
        }))
    }

    fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.root.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn look_up(&self, file: &FileMeta) -> Result<Option<FileMeta>> {
        match fs::symlink_metadata(self.path_of(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => {
                Ok(Some(FileMeta { native: file.native.clone(), ..describe(file.path.to_string(), None, &found?) }))
            }
        }
    }

    fn rename(&self, file: &FileMeta, to: &FileMeta) -> Result<bool> {
        let to = self.path_of(to);
        fs::create_dir_all(to.parent().unwrap_or(Path::new(".")))?;
        match fs::rename(self.path_of(file), to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(false),
            renamed => Ok(renamed.map(|()| true)?),
        }
    }

    fn open_for_writing(&self) -> foldhash::HashSet<u64> {
        super::writers::open_for_writing(&self.root)
    }

    fn is_linked(&self, file: &FileMeta) -> bool {
        let Ok(direct) = self.root.canonicalize().map(|root| root.join(&*file.path)) else { return false };
        direct.canonicalize().is_ok_and(|real| real != direct)
    }

    fn put(&self, name: &str, file: Scratch) -> Result<String> {
        let path = std::path::absolute(self.root.join(name))?;
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        give_name(file.into_file()?, &path, true)?;
        // Targets built on Meltano's SDK take the URL's path as it stands, without decoding it.
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Ok(format!("file://{}{path}", if path.starts_with('/') { "" } else { "/" }))
    }

    fn put_new(&self, name: &str, file: Scratch) -> Result<bool> {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        match give_name(file.into_file()?, &path, false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            named => named?,
        }
        // Its name, and those of the files stored before it, must outlast a power cut. Not every system can say so.
        for folder in path.ancestors().skip(1).take(name.split('/').count()) {
            File::open(folder).and_then(|folder| folder.sync_all()).ok();
        }
        Ok(true)
    }

    fn folders(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        Ok(entries.iter().filter(|entry| entry.path().is_dir()).map(|entry| spell(&entry.file_name())).collect())
    }
}

fn give_name(mut file: File, path: &Path, overwrites: bool) -> io::Result<()> {
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let open = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        if linkat(CWD, open, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    // Opened plainly, so that the umask decides who may read it, as for any other file.
    let create = |path: &Path| File::create_new(path);
    let mut copy = tempfile::Builder::new().suffix(".tmp").make_in(path.parent().unwrap_or(Path::new(".")), create)?;
    std::io::Seek::rewind(&mut file)?;
    std::io::copy(&mut file, copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    let named = if overwrites { copy.persist(path) } else { copy.persist_noclobber(path) };
    named.map(drop).map_err(|failure| failure.error)
}

struct LocalBody {
    file: File,
    expected: Expectation,
    is_of_a_stream: bool,
    /// Its size and its change time.
    last_seen: (u64, u64),
    is_in_doubt: bool,
}

impl Body for LocalBody {
    /// Checks after every read, so that no byte of a newer version gets out.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count = Read::read(&mut self.file, buffer)?;
        let now = self.file.metadata()?;
        let has_grown = self.expected.check(Some(now.len()), now.modified().ok().map(Into::into))?;
        // A rewrite that keeps the size and the time looks the same as a chmod.
        let seen = (now.len(), change_time(&now));
        self.is_in_doubt = std::mem::replace(&mut self.last_seen, seen) != seen && !is_unlinked(&now);
        // Only a stream can settle that. A range is of one piece with others, which were read before.
        let is_suspect = self.is_in_doubt && !has_grown && !self.is_of_a_stream;
        if count == 0 || is_suspect { Err(changed()) } else { Ok(count) }
    }

    fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }
}
