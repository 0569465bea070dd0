//! What the system tells of local folders. An event only wakes the watch, so one that is lost costs nothing but time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashSet;
use notify::event::{AccessKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::base::parallel::lock;
use crate::base::{interrupt, log};
use crate::store::inode;

/// How often it looks whether a folder has gone, come back or been mounted over.
const TICK: Duration = Duration::from_millis(500);
/// The events of this long make one round.
const GATHERING: Duration = Duration::from_millis(150);
/// A file counts as open for this long after a write, unless it is seen to close. That event may be lost.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

type OpenFiles = Arc<Mutex<foldhash::HashMap<PathBuf, Instant>>>;

pub struct Events {
    folders: Vec<Folder>,
    wake: (Sender<()>, Receiver<()>),
    open: OpenFiles,
}

struct Folder {
    path: PathBuf,
    /// What was there when it was last looked at.
    inode: Option<u64>,
    _watcher: Option<RecommendedWatcher>,
}

fn inode_at(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| inode(&metadata))
}

/// Only Linux tells when a file is closed.
fn note_writes(open: &OpenFiles, event: Event) {
    let mut open = lock(open);
    match event.kind {
        _ if event.need_rescan() => open.clear(),
        EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => {
            open.extend(event.paths.into_iter().map(|path| (path, Instant::now())))
        }
        EventKind::Access(AccessKind::Close(_)) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => {
            event.paths.iter().for_each(|path| _ = open.remove(path))
        }
        _ => {}
    }
}

impl Events {
    pub fn of<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let paths: BTreeSet<PathBuf> = paths.filter_map(|path| std::path::absolute(path).ok()).collect();
        let folders = paths.into_iter().map(|path| Folder { path, inode: None, _watcher: None }).collect();
        let mut events = Self { folders, wake: crossbeam_channel::bounded(1), open: OpenFiles::default() };
        events.follow_folders();
        events
    }

    fn start(&self, path: &Path) -> notify::Result<RecommendedWatcher> {
        let (wake, open) = (self.wake.0.clone(), Arc::clone(&self.open));
        let take = move |event: notify::Result<Event>| {
            event.into_iter().for_each(|event| note_writes(&open, event));
            wake.try_send(()).ok();
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut watcher = RecommendedWatcher::new(take, config)?;
        match path.parent().filter(|_| !path.is_dir()) {
            Some(folder) => watcher.watch(folder, RecursiveMode::NonRecursive)?,
            None => watcher.watch(path, RecursiveMode::Recursive)?,
        }
        Ok(watcher)
    }

    /// Returns whether any has changed.
    fn follow_folders(&mut self) -> bool {
        let mut has_changed = false;
        for place in 0..self.folders.len() {
            let path = self.folders[place].path.clone();
            let inode = inode_at(&path);
            if inode != self.folders[place].inode {
                let watcher = inode.map(|_| self.start(&path)).transpose().unwrap_or_else(|error| {
                    log::warn(format!(
                        "cannot watch {} ({error}), so it is only listed, as often as --watch says",
                        path.display()
                    ));
                    None
                });
                (self.folders[place], has_changed) = (Folder { path, inode, _watcher: watcher }, true);
            }
        }
        has_changed
    }

    /// The inodes of the files that were written to and have not been closed.
    pub fn open_files(&self) -> HashSet<u64> {
        let mut open = lock(&self.open);
        open.retain(|_, written| written.elapsed() < LONGEST_PAUSE);
        open.keys().filter_map(|path| inode_at(path)).collect()
    }

    /// Until an event, a signal or the deadline.
    pub fn wait(&mut self, deadline: Instant) {
        while Instant::now() < deadline && !interrupt::requested() && !self.follow_folders() {
            if self.wake.1.recv_deadline(deadline.min(Instant::now() + TICK)).is_ok() {
                interrupt::sleep(GATHERING).ok();
                break;
            }
        }
        self.wake.1.try_recv().ok();
    }
}
