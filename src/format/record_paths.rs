//! Where the records lie in a table's XML and JSON files. It is found once, from several files, and state keeps it.

use std::sync::OnceLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::TextFile;
use crate::base::parallel;
use crate::input::{Blob, Input, Text};

const READERS: usize = 8;

/// `None` until some file has shown it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPaths {
    /// The names of the elements, from the root to the records.
    pub xml: Option<Vec<String>>,
    /// The keys that lead to the list, or none if each document is a record.
    pub json: Option<Vec<String>>,
}

/// With no files and nothing saved, the first file that is read decides.
#[derive(Default)]
pub struct RecordPaths {
    pub(super) xml: RecordPath,
    pub(super) json: RecordPath,
}

#[derive(Default)]
pub struct RecordPath {
    /// A few of the table's files.
    witnesses: Vec<Blob>,
    has_asked_them: OnceLock<()>,
    path: OnceLock<Vec<String>>,
}

impl RecordPaths {
    pub fn new(saved: SavedPaths, witnesses: Vec<Blob>) -> Self {
        let one = |saved: Option<Vec<String>>, witnesses| RecordPath {
            witnesses,
            has_asked_them: OnceLock::new(),
            path: saved.map(OnceLock::from).unwrap_or_default(),
        };
        Self { xml: one(saved.xml, witnesses.clone()), json: one(saved.json, witnesses) }
    }

    pub fn save(&self) -> SavedPaths {
        SavedPaths { xml: self.xml.path.get().cloned(), json: self.json.path.get().cloned() }
    }
}

impl RecordPath {
    /// `look` sums up a file by its first `head_bytes`, which may be all of it, and `choose` takes those summaries.
    /// Where the witnesses show no path, the file's `own` summary may.
    pub(super) fn settle<Summary: Send>(
        &self,
        file: &TextFile,
        head_bytes: usize,
        look: impl Fn(&[u8], bool) -> Option<Summary> + Sync,
        choose: impl Fn(&[&Summary]) -> Option<Vec<String>>,
        own: &Summary,
    ) -> Option<&[String]> {
        let settle_by = |summaries: &[&Summary]| {
            if let Some(path) = choose(summaries) {
                self.path.get_or_init(|| path);
            }
        };
        if self.path.get().is_none() && self.witnesses.len() > 1 {
            self.has_asked_them.get_or_init(|| {
                let alike: Vec<&Blob> =
                    self.witnesses.iter().filter(|blob| blob.file.extension() == file.extension).collect();
                // What is wrong with a file is reported when it loads.
                let summaries = parallel::map(&alike, READERS, |blob| {
                    let text = head_of(blob, head_bytes, file).ok()?;
                    let (head, is_whole) = text.head(head_bytes);
                    look(head, is_whole)
                });
                settle_by(&summaries.iter().flatten().collect::<Vec<_>>());
            });
        }
        if self.path.get().is_none() {
            settle_by(&[own]);
        }
        self.path.get().map(Vec::as_slice)
    }
}

fn head_of(blob: &Blob, head_bytes: usize, file: &TextFile) -> Result<Text> {
    let mut blob = Blob::new(&blob.store, &blob.file, &blob.keys);
    blob.reads_prefix_only = true;
    let size = blob.size();
    let mut text = Text::new(Input::new(blob, file.options.limits).into_stream()?, size, file.options.encoding);
    text.fill(head_bytes + 1)?;
    Ok(text)
}
