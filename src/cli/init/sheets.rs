//! Tells a workbook's tables from its cover sheets, and chooses the keys that take the first.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::names::{allow_other_months, escape, is_numbered, template};
use crate::base::error::some_of;
use crate::engine::{TableContext, sampling, sheets_of};
use crate::format::{Sheets, are_covers};
use crate::schema::sample::{Sample, Span};
use crate::table::TableFile;

const SAMPLED_ROWS: u64 = 40;
const MOST_SHEETS: usize = 50;

pub struct Workbook {
    pub tables: Vec<(String, Sample)>,
    pub covers: Vec<String>,
}

impl Workbook {
    /// `None` for a file that has at most one sheet.
    pub fn open(context: TableContext, file: &TableFile) -> Option<Self> {
        let names = sheets_of(&context.source.entry, context.store, &[Arc::clone(&file.file)]).pop()?.ok()??;
        if names.len() < 2 {
            return None;
        }
        let look = |name: &String| {
            let sheet = TableFile { sheets: Sheets::Named(Arc::new([name.clone()])), ..file.clone() };
            sampling::sample(context, &sheet, Span::first(SAMPLED_ROWS))
        };
        let mut samples = names.iter().take(MOST_SHEETS).map(look).collect::<Vec<_>>();
        samples.resize_with(names.len(), || Sample { rows: SAMPLED_ROWS, ..Sample::default() });
        let options = &context.spec().read;
        let mut is_covers = are_covers(context.blob(file), &names, options).ok()?;
        if !is_covers.contains(&false) {
            is_covers.fill(false);
        }
        let mut book = Self { tables: Vec::new(), covers: Vec::new() };
        for ((name, sample), is_cover) in names.into_iter().zip(samples).zip(is_covers) {
            if is_cover { book.covers.push(name) } else { book.tables.push((name, sample)) }
        }
        Some(book)
    }

    /// Adds the keys to an entry, and returns what they mean.
    pub fn choose_sheets(&self, entry: &mut Value) -> String {
        let names = || self.tables.iter().map(|(name, _)| name.as_str());
        let patterns: BTreeSet<String> =
            names().map(|name| if is_numbered(name) { template(name) } else { escape(name) }).collect();
        let pattern = allow_other_months(patterns.iter().map(String::as_str).collect::<Vec<_>>().join("|"), names());
        let is_series = patterns.len() == 1 && names().all(is_numbered);
        let (first, first_sample) = &self.tables[0];
        if is_series && self.tables.iter().all(|(_, sample)| sample.headers().eq(first_sample.headers())) {
            entry["worksheet_pattern"] = format!("^(?:{pattern})$").into();
            return format!("all sheets named like \"{first}\"");
        }
        if self.tables.len() == 1 {
            entry["worksheet_name"] = first.as_str().into();
            return format!("the sheet \"{first}\"");
        }
        entry["excel_layout"] = "union_by_sheet".into();
        if !self.covers.is_empty() {
            // Naming the covers, and not the tables, lets a new sheet in.
            let covers: Vec<String> =
                self.covers.iter().map(|name| if is_numbered(name) { template(name) } else { escape(name) }).collect();
            entry["worksheet_pattern"] = format!("^(?!(?:{})$)", covers.join("|")).into();
        }
        format!("one table for each sheet ({})", some_of(names(), 5))
    }
}
