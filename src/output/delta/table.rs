//! One Delta table: whether it is the tap's to write, and its commits.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use delta_kernel::table_features::{ColumnMappingMode, Operation};

use super::draft::{Draft, Part};
use super::packing::{self, discard};
use super::settle::{Settled, settle};
use super::transaction::{self, Claim};
use super::{DeltaOptions, state};
use crate::base::error::usage;
use crate::base::interrupt;
use crate::store::Store;
use crate::store::delta::{Folder, LOG, Version};

/// Every table of the tap has this property. It changes when the table starts afresh, which outdates each shard's state.
pub const EPOCH: &str = "tap-lakefiles.epoch";
const KEYS: &str = "tap-lakefiles.keys";
/// A busy table, with many shards, can forestall a writer many times.
const MOST_ATTEMPTS: u32 = 60;

pub struct Table<'a> {
    pub options: &'a DeltaOptions,
    pub folder: Arc<Folder>,
    /// `None` until it has been made.
    pub version: Option<Version>,
}

pub fn folder_of(options: &DeltaOptions, store: &Arc<dyn Store>, name: &str) -> Result<Arc<Folder>> {
    if name.starts_with('.') || name == LOG || name.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
        return Err(usage!("its name cannot be that of a folder; choose another"));
    }
    Ok(Folder::new(store, &options.root, format!("{name}/"), std::iter::empty()))
}

impl<'a> Table<'a> {
    /// It fails if the table is another's, or has a feature that the tap cannot keep to.
    pub fn open(options: &'a DeltaOptions, folder: Arc<Folder>) -> Result<Self> {
        let mut table = Self { options, folder, version: None };
        table.reload()?;
        Ok(table)
    }

    fn reload(&mut self) -> Result<()> {
        let read = || self.folder.list("").and_then(|()| Version::read(&self.folder));
        // A listing during another's commits may have a gap.
        self.version = read().or_else(|_| read())?;
        let is_ours = match &self.version {
            Some(_) => self.property(EPOCH).is_some(),
            None => self.folder.listed("").iter().all(|(name, _)| {
                packing::is_ours(name)
                    || name.starts_with(state::FOLDER)
                    || name.ends_with(".tmp")
                    || name.starts_with('.')
            }),
        };
        if !is_ours {
            let shown = self.folder.shown();
            return Err(usage!(
                "{shown} was not made by tap-lakefiles, so it is left alone; choose another name or destination"
            ));
        }
        self.check_features().with_context(|| format!("the tap cannot write {}", self.folder.shown()))
    }

    fn check_features(&self) -> Result<()> {
        let Some(Version { snapshot, .. }) = &self.version else { return Ok(()) };
        let configuration = snapshot.table_configuration();
        configuration.ensure_operation_supported(Operation::Write).map_err(|error| self.folder.explain(error))?;
        ensure!(configuration.column_mapping_mode() == ColumnMappingMode::None, "it has the feature columnMapping");
        ensure!(configuration.logical_partition_columns().is_empty(), "it has partition columns");
        match snapshot.schema().fields().find(|field| !field.nullable) {
            Some(field) => bail!("its column {} is NOT NULL", field.name),
            None => Ok(()),
        }
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.version.as_ref()?.snapshot.metadata_configuration().get(key).map(String::as_str)
    }

    /// The columns by which its rows are known to be distinct.
    pub fn keys(&self) -> Vec<String> {
        self.property(KEYS).and_then(|keys| serde_json::from_str(keys).ok()).unwrap_or_default()
    }

    /// The number of an application's last commit.
    pub fn progress_of(&self, application: &str) -> Result<Option<i64>> {
        let Some(Version { snapshot, engine, .. }) = &self.version else { return Ok(None) };
        snapshot.get_app_id_version(application, &**engine).map_err(|error| self.folder.explain(error))
    }

    pub fn parts(&self) -> Vec<Part> {
        let Some(Version { snapshot, files, .. }) = &self.version else { return Vec::new() };
        files.iter().map(|file| Part::new(file, &snapshot.schema())).collect()
    }

    pub fn has_rows(&self) -> bool {
        self.version.as_ref().is_some_and(|version| !version.files.is_empty())
    }

    /// Before each attempt, `claim` sees the table as it is and what the draft does to it, and may call the commit off.
    /// Says whether it was made. The files that it does not add are removed.
    pub fn commit(
        &mut self,
        draft: Draft,
        claim: &mut dyn FnMut(&Self, &Settled) -> Result<Option<Claim>>,
    ) -> Result<bool> {
        for attempt in 1..=MOST_ATTEMPTS {
            let settled = settle(self, &draft).inspect_err(|_| discard(&self.folder, &draft.written))?;
            let made = || settled.rewritten.iter().chain(&draft.written);
            let Some(mut claim) = claim(self, &settled).inspect_err(|_| discard(&self.folder, made()))? else {
                discard(&self.folder, made());
                return Ok(false);
            };
            claim.properties.insert(KEYS.to_owned(), serde_json::to_string(&draft.definition.keys)?);
            if self.version.is_none() {
                claim.properties.entry(EPOCH.to_owned()).or_insert_with(|| state::next_number(None).to_string());
            }
            // After an error here the commit may have been made, so its files stay.
            if self.try_commit(&settled, claim)? {
                let is_kept = |new: &&packing::NewFile| settled.kept.iter().any(|kept| kept.file.path == new.file.path);
                discard(&self.folder, draft.written.iter().filter(|new| !is_kept(new)));
                return Ok(true);
            }
            // Writers that began together must not keep in step.
            interrupt::sleep(Duration::from_millis(getrandom::u64()? % (10 * u64::from(attempt))))?;
            self.reload()?;
        }
        discard(&self.folder, &draft.written);
        bail!("other writers kept committing first, so nothing more was changed; run again")
    }

    /// If another writer was first, the rewritten files are removed.
    pub fn try_commit(&mut self, settled: &Settled, claim: Claim) -> Result<bool> {
        let is_made = transaction::commit(&self.folder, self.version.as_ref(), settled, claim)?;
        if is_made {
            self.reload()?;
        } else {
            discard(&self.folder, &settled.rewritten);
        }
        Ok(is_made)
    }
}
