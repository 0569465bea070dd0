//! Groups an entry's files into tables, by its mode or its Excel layout.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Selector, Table, TableFile};
use crate::base::choice::choices;
use crate::format::Sheets;
use crate::input::{File, split_name};

/// A selected file, with its sheets if it is a workbook that was opened.
pub type Matched = (Arc<File>, Option<Vec<String>>);

choices! {
    Mode { Union = "union", EachFile = "each_file", Dynamic = "dynamic" }
    ExcelLayout {
        UnionAll = "union_all",
        EachSheet = "each_sheet",
        UnionBySheet = "union_by_sheet",
        UnionInWorkbook = "union_in_workbook"
    }
}

pub struct Mapping {
    pub mode: Mode,
    pub layout: Option<ExcelLayout>,
    /// Makes one table for each folder. This is the title of the table for the top one.
    pub crawl: Option<String>,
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
        self.tables[index].files.push(TableFile::new(Arc::clone(file), sheets));
    }
}

impl Mapping {
    pub fn makes_one_table(&self) -> bool {
        self.mode == Mode::Union && self.crawl.is_none() && self.layout.unwrap_or_default() == ExcelLayout::UnionAll
    }

    /// Whether the tables depend on what is inside the workbooks.
    pub fn needs_sheets(&self) -> bool {
        self.mode == Mode::EachFile || matches!(self.layout, Some(ExcelLayout::EachSheet | ExcelLayout::UnionBySheet))
    }

    pub fn group(&self, selector: &Selector, files: impl Iterator<Item = Matched>) -> Vec<Table> {
        let layout = if self.mode == Mode::EachFile { Some(ExcelLayout::EachSheet) } else { self.layout };
        let whole = if layout.is_some() { Sheets::All } else { Sheets::First };
        if self.mode != Mode::Dynamic && self.crawl.is_none() {
            return by_layout(layout.unwrap_or_default(), &whole, files);
        }
        let mut grouping = Grouping::default();
        for (file, _) in files {
            if let Some(top) = &self.crawl {
                let folder = file.path().rsplit_once('/').map_or("", |(folder, _)| folder);
                let title = if folder.is_empty() { top } else { folder };
                grouping.add(&format!("{folder}/"), title, &file, whole.clone());
            } else {
                let captured = selector.captured_table(file.path()).unwrap_or_default();
                grouping.add(&captured, &captured, &file, whole.clone());
            }
        }
        grouping.tables
    }
}

/// A file that is no workbook counts as one sheet named after it.
pub fn by_layout(layout: ExcelLayout, whole: &Sheets, files: impl Iterator<Item = Matched>) -> Vec<Table> {
    if layout == ExcelLayout::UnionAll {
        let files = files.map(|(file, _)| TableFile::new(file, whole.clone()));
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
