//! One commit, as the kernel makes it. The kernel cannot change a column's type or make a table for the oldest readers,
//! so those two lines of the log are written here.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use delta_kernel::committer::{CommitMetadata, CommitResponse, Committer, PublishMetadata};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::to_json_bytes;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::{CommitResult, Transaction, UpdateTableOperation};
use delta_kernel::{Engine, FileMeta, FilteredEngineData, KernelError, KernelResult, KernelResultIterator};
use serde_json::{Value, json};

use super::settle::Settled;
use crate::store::delta::{Folder, LOG, Version};

const WRITER: &str = concat!("tap-lakefiles/", env!("CARGO_PKG_VERSION"));

/// What a commit says beside the table's data.
#[derive(Default)]
pub struct Claim {
    /// An application, and the number that it has reached. Other programs carry that over.
    pub progress: Option<(String, i64)>,
    pub properties: BTreeMap<String, String>,
    /// It only moves rows from file to file.
    pub is_compaction: bool,
}

struct LogWriter {
    folder: Arc<Folder>,
    /// A line that takes the place of the kernel's line of its kind, if there is one.
    own_line: Option<Value>,
}

impl Committer for LogWriter {
    fn commit(
        &self,
        _: &dyn Engine,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        commit: CommitMetadata,
    ) -> KernelResult<CommitResponse> {
        let mut text = to_json_bytes(actions)?;
        if let Some(line) = &self.own_line {
            let lines = text.split_inclusive(|&byte| byte == b'\n');
            text = lines.filter(|line| !line.starts_with(b"{\"protocol\"")).collect::<Vec<_>>().concat();
            text.extend(format!("{line}\n").bytes());
        }
        let version = commit.version();
        let is_first = self.folder.claim(&format!("{LOG}/{version:020}.json"), &text);
        if !is_first.map_err(|error| KernelError::generic(self.folder.remember(&error)))? {
            return Ok(CommitResponse::Conflict { version });
        }
        let file_meta = FileMeta::new(commit.published_commit_path()?, commit.in_commit_timestamp(), text.len() as u64);
        Ok(CommitResponse::Committed { file_meta })
    }

    fn is_catalog_committer(&self) -> bool {
        false
    }

    fn publish(&self, _: &dyn Engine, _: PublishMetadata) -> KernelResult<()> {
        Ok(())
    }
}

/// Says whether it was the first to commit after `base`.
pub fn commit(folder: &Arc<Folder>, base: Option<&Version>, settled: &Settled, claim: Claim) -> Result<bool> {
    let committed = match base {
        Some(base) => update(base, settled, claim),
        None => create(folder, settled, claim),
    };
    committed.map_err(|error| folder.explain(error))
}

fn create(folder: &Arc<Folder>, settled: &Settled, claim: Claim) -> KernelResult<bool> {
    let own_line = Some(json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}));
    let (engine, writer) = (folder.engine(), Box::new(LogWriter { folder: Arc::clone(folder), own_line }));
    let table = create_table(Folder::url(), Arc::clone(&settled.schema), WRITER, true);
    finish(table.with_table_properties(claim.properties).build(&*engine, writer)?, &*engine, settled, claim.progress)
}

fn update(base: &Version, settled: &Settled, claim: Claim) -> KernelResult<bool> {
    let before = json!(base.snapshot.table_configuration().metadata());
    let mut metadata = before.clone();
    if settled.schema != base.snapshot.schema() {
        metadata["schemaString"] = serde_json::to_string(&settled.schema)?.into();
    }
    for (key, value) in claim.properties {
        metadata["configuration"][key] = value.into();
    }
    let own_line = (metadata != before).then(|| json!({"metaData": metadata}));
    let writer = Box::new(LogWriter { folder: Arc::clone(&base.folder), own_line });
    let operation = if claim.is_compaction { UpdateTableOperation::Optimize } else { UpdateTableOperation::Write };
    let table = Arc::clone(&base.snapshot).update_table(operation, WRITER, !claim.is_compaction);
    let mut transaction = table.build(&*base.engine, writer)?;
    if !settled.removed.is_empty() {
        for found in base.scan.scan_metadata(&*base.engine)? {
            let found = found?;
            let paths = found.visit_scan_files(Vec::new(), |paths, file: ScanFile| paths.push(file.path))?;
            let (actions, mut selected) = found.scan_files.into_parts();
            selected.resize(actions.len(), true);
            for (is_selected, path) in selected.iter_mut().filter(|is_selected| **is_selected).zip(paths) {
                *is_selected = settled.removed.contains(&path);
            }
            transaction.remove_files(FilteredEngineData::try_new(actions, selected)?);
        }
    }
    finish(transaction, &*base.engine, settled, claim.progress)
}

fn finish<S>(
    mut transaction: Transaction<S>,
    engine: &dyn Engine,
    settled: &Settled,
    progress: Option<(String, i64)>,
) -> KernelResult<bool> {
    if let Some((application, number)) = progress {
        transaction = transaction.with_transaction_id(application, number);
    }
    for new in settled.kept.iter().chain(&settled.rewritten) {
        transaction.add_files(Box::new(ArrowEngineData::new(new.action.clone())));
    }
    match transaction.commit(engine)? {
        CommitResult::Committed(_) => Ok(true),
        CommitResult::Conflicted(_) => Ok(false),
        CommitResult::Retryable(failed) => Err(failed.error),
    }
}
