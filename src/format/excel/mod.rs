//! Workbooks. calamine's readers borrow their workbook, so a thread of its own walks each one's
//! cells ([`book`]) and sends them on as cuts ([`sheet`]).

pub mod book;
pub mod cells;
mod ods;
mod plain;
mod xls;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Result, bail};

use self::book::Book;
use super::{Cut, Cutter, Finding, Want, sniff};
use crate::base::error::{contain, some_of};
use crate::config::ReadOptions;
use crate::config::choices::Format;
use crate::input::{Blob, Stream};
use crate::shape::sheet;

/// Which sheets of a workbook a table takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Sheets {
    /// Those that the options name, else the first.
    #[default]
    First,
    /// Those that the options name, else all.
    All,
    Named(Arc<[String]>),
}

pub enum Message {
    Cut(Cut),
    Finding(Finding),
}

struct BookCutter {
    messages: Option<Receiver<Result<Message>>>,
    walker: Option<JoinHandle<()>>,
    findings: Vec<Finding>,
}

/// The sheets that a layout makes tables of, or `None` if the file is no workbook.
pub fn sheet_names(blob: &Blob, options: &ReadOptions) -> Result<Option<Vec<String>>> {
    contain(|| {
        let content = blob.content(options.limits)?;
        if sniff::binary_format(&content.magic) != Some(Format::Excel) {
            return Ok(None);
        }
        let mut book = Book::open(blob, content.stream, options.limits)?;
        let names = choose(&mut book, &Sheets::All, options, &mut drop)?;
        book.keep_for_reuse();
        Ok(Some(names))
    })
}

fn choose(
    book: &mut Book,
    sheets: &Sheets,
    options: &ReadOptions,
    report: &mut dyn FnMut(Finding),
) -> Result<Vec<String>> {
    let all = book.sheets();
    let listed = |names: &mut dyn Iterator<Item = &String>| some_of(names.map(|name| format!("\"{name}\"")), 30);
    let every_name = listed(&mut all.iter().map(|(name, _)| name));
    if let Sheets::Named(names) = sheets {
        return Ok(names.to_vec());
    }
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
        let longest =
            chosen.iter().enumerate().rev().max_by_key(|(_, name)| book.rows_if_xls(name).filter(|_| options.compat));
        let taken = chosen.remove(longest.map_or(0, |(index, _)| index));
        let others = format!("read \"{taken}\", left out {}", listed(&mut chosen.iter()));
        report(Finding::warning("only one sheet is read; set worksheet_name or excel_layout", Some(others)));
        chosen = vec![taken];
    }
    Ok(chosen)
}

pub(super) fn open(blob: &Blob, stream: Stream, options: &Arc<ReadOptions>, want: &Want) -> Result<Box<dyn Cutter>> {
    let mut book = Book::open(blob, stream, options.limits)?;
    let mut findings = vec![Finding::note(book.kind())];
    let names = choose(&mut book, &want.sheets, options, &mut |finding| findings.push(finding))?;
    if let Some((row, name)) = names.iter().find_map(|name| book.uncalculated_row(name).zip(Some(name))) {
        let text = "formulas with no saved value are null; open the workbook in a spreadsheet program and save it";
        findings.push(Finding::warning(text, Some(format!("sheet \"{name}\", row {}", u64::from(row) + 1))));
    }
    let (sender, messages) = sync_channel(2);
    let (options, want) = (Arc::clone(options), want.clone());
    let walker = std::thread::Builder::new().spawn(move || {
        let mut send = |message| sender.send(Ok(message)).is_ok();
        let outcome = contain(|| {
            for (section, name) in names.iter().enumerate() {
                if sheet::walk(&mut book, name, section, &options, &want, &mut send)?.is_break() {
                    break;
                }
            }
            Ok(())
        });
        match outcome {
            Ok(()) => book.keep_for_reuse(),
            Err(error) => drop(sender.send(Err(error))),
        }
    })?;
    Ok(Box::new(BookCutter { messages: Some(messages), walker: Some(walker), findings }))
}

impl Cutter for BookCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        for message in self.messages.iter().flatten() {
            match message? {
                Message::Cut(cut) => return Ok(Some(cut)),
                Message::Finding(finding) if !self.findings.contains(&finding) => self.findings.push(finding),
                Message::Finding(_) => {}
            }
        }
        Ok(None)
    }

    fn describe(&self) -> Vec<Finding> {
        self.findings.clone()
    }
}

impl Drop for BookCutter {
    /// Waits for the workbook to be put back, so that the load after a sample finds it.
    fn drop(&mut self) {
        self.messages = None;
        self.walker.take().map(JoinHandle::join);
    }
}
