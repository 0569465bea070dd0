//! The current version of a Delta table: its data files, and their rows.

use std::num::NonZero;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{BooleanArray, RecordBatch};
use delta_kernel::arrow::compute::filter_record_batch;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::state::{DvInfo, ScanFile, transform_to_logical};
use delta_kernel::scan::{Scan, ScanMetadata};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{Engine, ExpressionRef, KernelResult, Predicate, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngine;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use percent_encoding::percent_decode_str;
use url::Url;

use super::adapter::Adapter;
use super::{Folder, LOG};
use crate::store::runtime;

const BATCH_ROWS: NonZero<usize> = NonZero::new(2048).expect("it is not zero");
const FILES_AHEAD: NonZero<usize> = NonZero::new(16).expect("it is not zero");

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

#[derive(Clone)]
pub struct DataFile {
    /// As the log has it, which is as in a URL.
    pub path: String,
    pub size: u64,
    /// With those that a deletion vector takes out.
    pub rows: Option<u64>,
    pub deleted: DvInfo,
    /// What adds its partition's values, and gives its columns their names.
    pub transform: Option<ExpressionRef>,
}

impl DataFile {
    /// Below the table's folder.
    pub fn name(&self) -> String {
        percent_decode_str(&self.path).decode_utf8_lossy().into_owned()
    }
}

impl Folder {
    /// Every table has this one address, since it has an engine of its own.
    pub fn url() -> Url {
        Url::parse("table://root/").expect("a valid URL")
    }

    pub fn engine(self: &Arc<Self>) -> Arc<dyn Engine> {
        let builder = DefaultEngine::builder(Arc::new(Adapter(Arc::clone(self))));
        let builder = builder.with_batch_size(BATCH_ROWS).with_buffer_size(FILES_AHEAD);
        Arc::new(builder.with_task_executor(Arc::new(TokioMultiThreadExecutor::new(runtime::handle()))).build())
    }

    /// The rows of a data file that are not deleted. `schema` has its columns as they are stored, and `logical` as the
    /// table shows them.
    pub fn rows(self: &Arc<Self>, file: &DataFile, schema: &SchemaRef, logical: &SchemaRef) -> Result<Batches> {
        let (folder, engine, root) = (Arc::clone(self), self.engine(), Self::url());
        let location = root.join(&file.path)?;
        ensure!(
            location.host() == root.host() && !file.path.starts_with('/'),
            "its log names a file outside the table"
        );
        let deleted = file.deleted.get_row_indexes(&*engine, &root).map_err(|error| self.explain(error))?;
        let stored = delta_kernel::FileMeta { location, last_modified: 0, size: file.size };
        let batches = engine.parquet_handler().read_parquet_files(&[stored], Arc::clone(schema), None);
        let (schema, logical, transform, mut first) =
            (Arc::clone(schema), Arc::clone(logical), file.transform.clone(), 0);
        let mut shown = move |data| -> KernelResult<RecordBatch> {
            let data = transform_to_logical(&*engine, data, &schema, &logical, transform.clone())?;
            let batch = RecordBatch::from(*ArrowEngineData::try_from_engine_data(data)?);
            let rows = first..first + batch.num_rows() as u64;
            first = rows.end;
            let Some(deleted) = &deleted else { return Ok(batch) };
            let kept: BooleanArray = rows.map(|row| Some(deleted.binary_search(&row).is_err())).collect();
            Ok(filter_record_batch(&batch, &kept)?)
        };
        let batches = batches.map_err(|error| self.explain(error))?;
        Ok(Box::new(batches.map(move |data| data.and_then(&mut shown).map_err(|error| folder.explain(error)))))
    }
}

pub struct Version {
    pub folder: Arc<Folder>,
    pub engine: Arc<dyn Engine>,
    pub snapshot: SnapshotRef,
    pub scan: Scan,
    pub files: Vec<DataFile>,
}

impl Version {
    /// By the folder's listing. `None` if that has no log.
    pub fn read(folder: &Arc<Folder>) -> Result<Option<Self>> {
        let is_of_a_version = |name: &str| name[LOG.len() + 1..].starts_with(|first: char| first.is_ascii_digit());
        if !folder.listed(&format!("{LOG}/")).iter().any(|(name, _)| is_of_a_version(name)) {
            return Ok(None);
        }
        let read = || -> KernelResult<Self> {
            let engine = folder.engine();
            let snapshot = Snapshot::builder_for(Folder::url()).build(&*engine)?;
            let scan = Arc::clone(&snapshot).scan_builder().build()?;
            let files = files_of(&scan, &*engine)?;
            Ok(Self { folder: Arc::clone(folder), engine, snapshot, scan, files })
        };
        read().map(Some).map_err(|error| folder.explain(error).context("its Delta log cannot be read"))
    }

    /// Those whose statistics allow a row that fits.
    pub fn files_where(&self, predicate: Predicate) -> Result<Vec<DataFile>> {
        let scan = Arc::clone(&self.snapshot).scan_builder().with_predicate(Arc::new(predicate)).build();
        scan.and_then(|scan| files_of(&scan, &*self.engine)).map_err(|error| self.folder.explain(error))
    }

    pub fn rows(&self, file: &DataFile) -> Result<Batches> {
        self.folder.rows(file, self.scan.physical_schema(), self.scan.logical_schema())
    }
}

fn files_of(scan: &Scan, engine: &dyn Engine) -> KernelResult<Vec<DataFile>> {
    fn add(files: &mut Vec<DataFile>, ScanFile { path, size, stats, dv_info, transform, .. }: ScanFile) {
        let rows = stats.map(|stats| stats.num_records);
        files.push(DataFile { path, size: size.unsigned_abs(), rows, deleted: dv_info, transform });
    }
    let visit = |files, found: KernelResult<ScanMetadata>| found?.visit_scan_files(files, add);
    scan.scan_metadata(engine)?.try_fold(Vec::new(), visit)
}
