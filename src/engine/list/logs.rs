//! Puts the current files of each Delta table in the place of all that lies in its folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::file_error::{ErrorKind, FileError};
use crate::input::{File, Logged};
use crate::store::delta::{Folder, Version};
use crate::store::{FileMeta, Location, Store};
use crate::table::{LogKind, LoggedTables, Selector, is_litter};

pub struct LoggedTable {
    /// With its final `/`.
    pub folder: String,
    /// The paths of the files in it that could pass for data.
    paths: Vec<Box<str>>,
    pub failure: Option<FileError>,
}

impl LoggedTable {
    /// A table with no data file still concerns whoever would look into its folder.
    pub fn concerns(&self, selector: &Selector) -> bool {
        match self.paths.is_empty() {
            true => self.folder.is_empty() || selector.enters(&self.folder),
            false => self.paths.iter().any(|path| selector.takes(path).unwrap_or(true)),
        }
    }
}

/// A log is read only if it concerns one of the selectors.
pub fn follow(
    store: &Arc<dyn Store>,
    location: &Location,
    listed: Vec<FileMeta>,
    selectors: &[&Selector],
) -> (Vec<Arc<File>>, Vec<LoggedTable>) {
    let logged = LoggedTables::among(listed.iter().map(|file| &*file.path));
    let (mut files, mut by_table) = (Vec::with_capacity(listed.len()), BTreeMap::<String, Vec<FileMeta>>::new());
    for file in listed {
        match logged.holding(&file.path) {
            Some(folder) => by_table.entry(folder.to_owned()).or_default().push(file),
            None => files.push(Arc::new(File::listed_by(store, file))),
        }
    }
    let mut tables = Vec::new();
    for (folder, own) in by_table {
        let paths = own.iter().filter(|file| !is_litter(&file.path)).map(|file| file.path.clone()).collect();
        let mut table = LoggedTable { folder: folder.clone(), paths, failure: None };
        if !selectors.iter().any(|selector| table.concerns(selector)) {
            continue;
        }
        let current = match logged.folders[&folder] {
            LogKind::Delta => current_files(store, &Folder::new(store, location, folder.clone(), own.iter())),
            LogKind::Iceberg => Err(unreadable_log("an Iceberg")),
            LogKind::Hudi => Err(unreadable_log("a Hudi")),
        };
        match current {
            Ok(current) => files.extend(current),
            Err(error) => {
                let place = if folder.is_empty() { location.name() } else { &folder };
                table.failure = Some(FileError::classify(&error, ErrorKind::Refused).in_file(place));
            }
        }
        tables.push(table);
    }
    (files, tables)
}

fn unreadable_log(kind: &str) -> anyhow::Error {
    anyhow!(
        "it is {kind} table, whose log the tap cannot read, so rows that it has replaced or deleted would load too. \
         A path to its data folder reads the plain files; or leave it out with exclude"
    )
}

fn current_files(store: &Arc<dyn Store>, folder: &Arc<Folder>) -> Result<Vec<Arc<File>>> {
    // The listing may have left out the folders of the log itself.
    folder.list(crate::store::delta::LOG)?;
    let version = Arc::new(Version::read(folder)?.context("its Delta log has no version")?);
    // A column that is renamed, or dropped and made anew, shows in no data file.
    let mapping = version.snapshot.table_configuration().column_mapping_mode();
    let is_mapped = mapping != delta_kernel::table_features::ColumnMappingMode::None;
    let names = if is_mapped { serde_json::to_vec(&version.snapshot.schema())? } else { Vec::new() };
    let mut files = Vec::new();
    for file in &version.files {
        let meta =
            folder.find(&file.name())?.with_context(|| format!("its log names {}, which is missing", file.name()))?;
        let deleted =
            file.deleted.get_row_indexes(&*version.engine, &Folder::url()).map_err(|error| folder.explain(error))?;
        let deleted: Vec<u8> = deleted.into_iter().flatten().flat_map(u64::to_le_bytes).collect();
        let stamp = xxh3_64_with_seed(&deleted, xxh3_64_with_seed(&names, 0));
        let logged = Some(Box::new(Logged { version: Arc::clone(&version), file: file.clone(), stamp }));
        let mut file = File::listed_by(store, meta);
        file.logged = logged;
        files.push(Arc::new(file));
    }
    Ok(files)
}
