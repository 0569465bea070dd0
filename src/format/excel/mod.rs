//! Workbooks. Each sheet's cells ([`book`]) go to a gatherer, which sends them on as cuts.

mod book;
mod cache;
mod cells;
mod cover;
mod held;
#[cfg(feature = "encryption")]
mod locked;
mod number_format;
mod ods;
mod opening;
mod parts;
mod plain;
mod rich_text;
mod spreadsheet_ml;
mod totals;
mod unread;
mod xls;
mod xls_formats;
mod xlsb_formats;

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};
use calamine::DataType;

use self::book::Book;
use self::cover::CoverTest;
use super::gathering::{Deliver, Gathered, GatheringCutter, Region, Sheet, SheetGatherer};
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest, Sheets};
use crate::base::error::some_of;
use crate::base::finding::Finding;
use crate::base::panics::contain_library;
use crate::base::rules::Rule;
use crate::input::{Blob, Input};
use crate::value::cut::CutSize;
use crate::value::row::Marked;

pub(super) struct Excel;

impl BinaryFormat for Excel {
    fn name(&self) -> FormatName {
        FormatName::Excel
    }

    fn matches(&self, magic: &[u8]) -> bool {
        matches!(magic, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..])
            || spreadsheet_ml::matches(magic)
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        Ok(Box::new(open(input, options, request)?))
    }

    fn sheet_names(&self, input: Input, options: &ReadOptions) -> Result<Option<Vec<String>>> {
        let mut book = Book::open(input, options)?;
        let names = choose(&mut book, &Sheets::All, options, &mut drop)?;
        cache::keep(book);
        Ok(Some(names))
    }
}

fn choose(
    book: &mut Book,
    sheets: &Sheets,
    options: &ReadOptions,
    report: &mut dyn FnMut(Finding),
) -> Result<Vec<String>> {
    if let Sheets::Named(names) = sheets {
        return Ok(names.to_vec());
    }
    let all = book.sheets();
    let listed = |names: &mut dyn Iterator<Item = &String>| some_of(names.map(|name| format!("\"{name}\"")), 30);
    let every_name = listed(&mut all.iter().map(|(name, _)| name));
    if let Some(wanted) = &options.worksheet_name {
        let exact = all.iter().find(|(name, _)| name == wanted);
        let Some((name, _)) =
            exact.or_else(|| all.iter().find(|(name, _)| name.trim().to_lowercase() == wanted.trim().to_lowercase()))
        else {
            bail!("worksheet_name \"{wanted}\" is not in it; its sheets are {every_name}");
        };
        return Ok(vec![name.clone()]);
    }
    let mut chosen = Vec::new();
    for (name, is_visible) in &all {
        let is_wanted =
            options.worksheet_pattern.as_ref().is_none_or(|pattern| pattern.is_match(name).unwrap_or(false));
        if is_wanted && *is_visible && book.has_data(name)? {
            chosen.push(name.clone());
        }
    }
    if chosen.is_empty() {
        report(Finding::warning("no visible sheet has data or fits worksheet_pattern", Some(every_name)));
    }
    if *sheets == Sheets::First && options.worksheet_pattern.is_none() && chosen.len() > 1 {
        let longest = chosen
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, name)| book.rows_if_xls(name).filter(|_| options.takes_longest_sheet));
        let index = longest.map_or(0, |(index, _)| index);
        let taken = chosen.remove(if options.takes_longest_sheet { index } else { first_with_table(book, &chosen)? });
        let others = format!("read \"{taken}\", left out {}", listed(&mut chosen.iter()));
        report(Finding::warning("only one sheet is read; set worksheet_name or excel_layout", Some(others)));
        chosen = vec![taken];
    }
    Ok(chosen)
}

fn is_cover(book: &mut Book, name: &str) -> Result<bool> {
    let mut test = CoverTest::default();
    let _: ControlFlow<()> = book.cells(name, &mut |(row, _), value, _| Ok(test.add(row, value.get_string())))?;
    Ok(test.is_cover())
}

/// For each of a workbook's sheets, whether it is a cover.
pub fn are_covers(blob: Blob, names: &[String], options: &ReadOptions) -> Result<Vec<bool>> {
    contain_library(|| {
        let mut book = Book::open(Input::new(blob, options.limits), options)?;
        let verdicts = names.iter().map(|name| is_cover(&mut book, name)).collect();
        cache::keep(book);
        verdicts
    })
}

/// The first of the sheets that is no cover, or else the first.
fn first_with_table(book: &mut Book, names: &[String]) -> Result<usize> {
    for (index, name) in names.iter().enumerate() {
        if !is_cover(book, name)? {
            return Ok(index);
        }
    }
    Ok(0)
}

fn walk(
    book: &mut Book,
    (index, name): (usize, &str),
    options: &ReadOptions,
    size: CutSize,
    send: &mut Deliver,
) -> Result<ControlFlow<()>> {
    let regions = if options.shape.fill_merged { book.merged_regions(name)? } else { Vec::new() };
    let merged = regions.iter().map(|region| Region { start: region.start, end: region.end }).collect();
    let sheet = Sheet { name: Some(name), index, merged, file_bytes: book.bytes };
    let mut gatherer = SheetGatherer::new(sheet, &options.shape, options.limits, size, send);
    for row in book.marked_totals(name) {
        gatherer.mark(row, Marked::Total);
    }
    book.settles_raised_text = options.follows(Rule::RaisedMarks);
    let _: ControlFlow<()> = book.cells(name, &mut |(row, column), value, format| {
        gatherer.add(row, column, |text| cells::render(value, format, text))
    })?;
    book.settles_raised_text = false;
    let flow = gatherer.finish()?;
    if flow.is_continue() {
        book.check_sheet(name)?;
        if let Some(row) = book.uncalculated_row(name) {
            let text = "formulas with no saved value are null; open the workbook in a spreadsheet program and save it";
            let place = format!("sheet \"{name}\", row {}", u64::from(row) + 1);
            send(Gathered::Finding(Finding::warning(text, Some(place))));
        }
    }
    Ok(flow)
}

fn open(input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<GatheringCutter> {
    let mut book = Book::open(input, options)?;
    let mut findings = vec![Finding::note(book.kind())];
    let names = choose(&mut book, &request.sheets, options, &mut |finding| findings.push(finding))?;
    let (options, size, digest) = (Arc::clone(options), request.size, book.digest);
    let cutter = GatheringCutter::start(findings, move |send| {
        for (index, name) in names.iter().enumerate() {
            if walk(&mut book, (index, name), &options, size, send)?.is_break() {
                break;
            }
        }
        cache::keep(book);
        Ok(())
    });
    Ok(cutter?.with_digest(digest))
}
