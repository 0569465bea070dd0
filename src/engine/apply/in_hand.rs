//! The file that is being loaded: what has been sent of it, and what the ledger is to say of that.

use super::Run;
use crate::encode::{ChunkOutcome, Tally};
use crate::engine::read::FileEnd;
use crate::input::Digest;
use crate::plan::{Changed, HeldFile, LoadReason, MOST_FILES_IN_DETAIL, TakesBack};
use crate::state::{Details, Extent, FileId, LoadedFile, PathKey, Sketch};
use crate::value::cut::Tail;

#[derive(Default)]
pub(super) struct FileInHand {
    pub load: usize,
    pub id: FileId,
    /// What the table held of it before, unless it is a new file.
    pub older: Option<HeldFile>,
    pub records: u64,
    pub rescued: u64,
    /// Only where the audit is kept.
    pub tally: Tally,
    pub warnings: Vec<String>,
    /// With those of earlier runs that still stand.
    pub rejects: u32,
    pub empty_places: u32,
    /// The columns that no chunk so far has had. `None` before its first row.
    pub absent_columns: Option<Vec<usize>>,
    pub sketch: Option<Sketch>,
    pub has_stray_quotes: bool,
}

impl FileInHand {
    pub fn add(&mut self, outcome: &mut ChunkOutcome) {
        self.records += outcome.tally.records;
        self.rescued += outcome.tally.rescued.count;
        self.rejects = self.rejects.saturating_add(outcome.rejects.len() as u32);
        self.empty_places = self.empty_places.saturating_add(outcome.empty_places.len() as u32);
        self.has_stray_quotes |= outcome.tally.stray_quotes.count > 0;
        match &mut self.absent_columns {
            Some(absent) => absent.retain(|column| outcome.absent_columns.binary_search(column).is_ok()),
            None => self.absent_columns = Some(std::mem::take(&mut outcome.absent_columns)),
        }
        if let Some((sketch, more)) = self.sketch.as_mut().zip(outcome.sketch.take()) {
            sketch.add(more);
        }
    }
}

impl Run<'_, '_> {
    /// State has no room for the details of the loads before this one.
    pub(super) fn first_load_in_detail(&self) -> usize {
        self.loads.len().saturating_sub(MOST_FILES_IN_DETAIL)
    }

    pub(super) fn begin_file(&self, index: usize, id: FileId) -> FileInHand {
        let (file, load, policy) = (self.file(index), self.loads[index], self.loader.facts.policy);
        let record = self.loader.progress.record(file).filter(|_| !load.is_new);
        let goes_on = record.filter(|_| load.from_row > 0);
        let mut sketch = None;
        if policy.keeps_sketches() && index >= self.first_load_in_detail() {
            sketch = goes_on.map_or_else(|| Some(Sketch::begin()), |record| record.sketch().cloned());
            sketch.iter_mut().for_each(|sketch| sketch.resume_after(load.from_row));
        }
        let held = |record: &LoadedFile| {
            // The totals and notes that ended a file before it grew made no rows.
            let has_only_grown = load.why == LoadReason::Appended && !record.goes_on_at_half_row(load.from_row);
            let places = if has_only_grown { load.from_row } else { record.places };
            let is_alone =
                load.why == LoadReason::Reload && self.loader.progress.state.bookmark.has_orphans == Some(false);
            HeldFile {
                path: Some(file.file.path().into()),
                places,
                is_alone,
                ..HeldFile::of(PathKey::of(&file.file), record)
            }
        };
        let (rejects, empty_places) = goes_on.map_or((0, 0), |record| (record.rejects, record.empty_places));
        FileInHand { load: index, id, older: record.map(held), rejects, empty_places, sketch, ..FileInHand::default() }
    }

    /// For a file whose first `rows` rows have been written, and perhaps not all.
    pub(super) fn record_of_part(&self, sent: &FileInHand, content: Digest, rows: u64) -> LoadedFile {
        let record = self.record_of(sent, content, rows, Extent::Part);
        let Some(older) = &sent.older else { return record };
        // Until the file ends, the table may have more of its older version.
        LoadedFile { places: rows.max(older.places), rejects: sent.rejects.max(older.rejects), ..record }
    }

    pub(super) fn record_at_end(&self, sent: &FileInHand, end: &FileEnd) -> LoadedFile {
        let Some(tail) = end.tail else { return self.record_of(sent, end.content, end.rows.all, Extent::Part) };
        // More bytes could make other rows of its last ones: a quote may close, and a total may become data.
        let multiplies = self.loader.context.spec().read.multiplies_rows();
        let may_change = sent.has_stray_quotes || end.rows.skipped_at_end > 0 || multiplies && tail == Tail::Open;
        let tail = if may_change && self.loader.facts.policy.changed == Changed::Detect { Tail::Sealed } else { tail };
        LoadedFile {
            is_wrapped: end.is_wrapped,
            ..self.record_of(sent, end.content, end.rows.all, Extent::Whole(tail))
        }
    }

    fn record_of(&self, sent: &FileInHand, content: Digest, rows: u64, extent: Extent) -> LoadedFile {
        let (file, load, policy) = (&self.file(sent.load).file, self.loads[sent.load], self.loader.facts.policy);
        let has_use_for_path = policy.keeps_names() || policy.keeps_sketches() || policy.follows_withdrawals();
        let has_details = policy.keeps_paths || has_use_for_path && sent.load >= self.first_load_in_detail();
        let own_time = file.meta.modified.seconds().clamp(0, u32::MAX.into()) as u32;
        let times = match &sent.older {
            _ if policy.takes_back == TakesBack::ById
                || !self.loader.context.config.capabilities.finds_rows_by_path =>
            {
                None
            }
            Some(older) if load.from_row > 0 => {
                older.times.map(|[first, last]| [first.min(own_time), last.max(own_time)])
            }
            _ => Some([own_time; 2]),
        };
        LoadedFile {
            is_wrapped: file.is_named_as_wrapped(),
            rejects: sent.rejects,
            empty_places: sent.empty_places,
            times,
            names: load.names,
            moment: load.moment,
            details: has_details.then(|| Details::of(file, sent.sketch.clone())),
            ..LoadedFile::held(file, sent.id, content, rows, extent)
        }
    }
}
