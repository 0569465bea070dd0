//! Groups an entry's files into tables, by its mode or its Excel layout.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Table, TableFile};
use crate::config::Entry;
use crate::config::choices::{ExcelLayout, Mode};
use crate::format::excel::Sheets;
use crate::input::{File, split_name};

/// A selected file, with its sheets if it is a workbook that was opened.
pub type Matched = (Arc<File>, Option<Vec<String>>);

/// Whether the tables depend on what is inside the workbooks.
pub fn needs_sheets(entry: &Entry) -> bool {
    entry.mode == Mode::EachFile || matches!(entry.layout, Some(ExcelLayout::EachSheet | ExcelLayout::UnionBySheet))
}

#[derive(Default)]
struct Grouping {
    tables: Vec<Table>,
    by_source: HashMap<String, usize>,
}

impl Grouping {
    fn add(&mut self, source: &str, title: &str, file: &Arc<File>, sheets: Sheets) {
        let index = self.by_source.get(source).copied().unwrap_or_else(|| {
            self.by_source.insert(source.to_owned(), self.tables.len());
            self.tables.push(Table { source: source.to_owned(), title: title.to_owned(), ..Table::default() });
            self.tables.len() - 1
        });
        self.tables[index].files.push(TableFile { file: Arc::clone(file), sheets, date: None });
    }
}

pub fn group(entry: &Entry, files: impl Iterator<Item = Matched>) -> Vec<Table> {
    let layout = if entry.mode == Mode::EachFile { Some(ExcelLayout::EachSheet) } else { entry.layout };
    let whole = if layout.is_some() { Sheets::All } else { Sheets::First };
    if entry.mode != Mode::Dynamic && !entry.crawl {
        return by_layout(layout.unwrap_or_default(), &whole, files);
    }
    let mut grouping = Grouping::default();
    for (file, _) in files {
        if entry.crawl {
            let folder = file.path().rsplit_once('/').map_or("", |(folder, _)| folder);
            let top = entry.location.shown.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            grouping.add(
                &format!("{folder}/"),
                if folder.is_empty() { entry.name.as_deref().unwrap_or(top) } else { folder },
                &file,
                whole.clone(),
            );
        } else {
            let captured = entry.selector.captured_table(file.path()).unwrap_or_default();
            grouping.add(&captured, &captured, &file, whole.clone());
        }
    }
    grouping.tables
}

/// A file that is no workbook counts as one sheet named after it.
pub fn by_layout(layout: ExcelLayout, whole: &Sheets, files: impl Iterator<Item = Matched>) -> Vec<Table> {
    if layout == ExcelLayout::UnionAll {
        let files = files.map(|(file, _)| TableFile { file, sheets: whole.clone(), date: None });
        return vec![Table { files: files.collect(), ..Table::default() }];
    }
    let mut grouping = Grouping::default();
    for (file, sheets) in files {
        let (path, stem) = (file.path(), split_name(file.name()).0);
        let Some(sheets) = sheets.as_ref().filter(|_| layout != ExcelLayout::UnionInWorkbook) else {
            grouping.add(if layout == ExcelLayout::UnionBySheet { stem } else { path }, stem, &file, whole.clone());
            continue;
        };
        for sheet in sheets {
            let only = Sheets::Named(Arc::new([sheet.clone()]));
            match layout {
                ExcelLayout::UnionBySheet => grouping.add(sheet, sheet, &file, only),
                _ => grouping.add(&format!("{path}#{sheet}"), &format!("{stem}_{sheet}"), &file, only),
            }
        }
    }
    grouping.tables
}
