//! Walks a page's tags, and puts its tables into the grid.

use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use html5gum::{DefaultEmitter, IoReader, StartTag, Token, Tokenizer};

use super::hidden::{Hidden, Styles};
use super::table::{Table, TableRow, add_line_break, add_text};
use crate::base::file_error::{At, Position};
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::format::ReadOptions;
use crate::format::gathering::SheetGatherer;
use crate::input::{Text, TextReader};
use crate::value::row::{Cell, Kind, Marked};

pub const CUT_OFF: &str = "the HTML is cut off: it ends inside a table";
/// A table with this many full rows holds data, whatever lies in its cells.
const ROWS_OF_PROOF: usize = 3;
const MOST_HELD_ROWS: usize = 200;
const MOST_HELD_BYTES: usize = 4 << 20;
/// What a place under a span counts towards `max_inflate_ratio`. It gives no text, but takes time.
const SPANNED_BYTES: u64 = 256;

pub struct Page<'a> {
    grid: SheetGatherer<'a>,
    options: &'a ReadOptions,
    file_bytes: u64,
    spanned: u64,
    /// Those outside the last are only layout.
    open: Vec<Table>,
    /// The last heading outside a table, and whether its tag is still open.
    heading: (Vec<u8>, bool),
    /// A script or the like, which only its own end tag ends.
    code_until: Option<Vec<u8>>,
    styles: Styles,
    hidden: Option<Hidden>,
    has_hidden_text: bool,
    has_raised_text: bool,
    next_row: u32,
    /// The width of the last table that held data.
    last_width: Option<u32>,
    has_table: bool,
    is_unwanted: bool,
}

/// The library holds a whole token, so the reader has to know when one has ended.
struct Source<'a>(&'a std::cell::RefCell<TextReader>);

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(buffer)
    }
}

fn span(tag: &StartTag<()>, name: &[u8]) -> u32 {
    tag.attributes.get(name).and_then(|value| str::from_utf8(value).ok()?.trim().parse().ok()).unwrap_or(1)
}

impl<'a> Page<'a> {
    pub fn new(grid: SheetGatherer<'a>, options: &'a ReadOptions, file_bytes: u64) -> Self {
        Self {
            grid,
            options,
            file_bytes,
            spanned: 0,
            open: Vec::new(),
            heading: Default::default(),
            code_until: None,
            styles: Styles::default(),
            hidden: None,
            has_hidden_text: false,
            has_raised_text: false,
            next_row: 0,
            last_width: None,
            has_table: false,
            is_unwanted: false,
        }
    }

    pub fn read(&mut self, text: Text) -> Result<()> {
        let (reader, limits) = (std::cell::RefCell::new(TextReader::new(text)), self.options.limits);
        reader.borrow_mut().allow_a_row(limits);
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut has_ended = false;
        for token in Tokenizer::new_with_emitter(IoReader::new(Source(&reader)), emitter) {
            let token = token?;
            let is_in_layout = self.open.last().is_some_and(|table| !table.is_started);
            self.hidden.take_if(|hidden| !hidden.holds(&token, is_in_layout));
            match &token {
                _ if self.is_unwanted => return Ok(()),
                Token::String(text) if self.hidden.is_some() => self.has_hidden_text |= !text.trim_ascii().is_empty(),
                _ if self.hidden.is_some() => {}
                Token::EndTag(tag) if self.code_until.is_some() => {
                    drop(self.code_until.take_if(|name| *name == *tag.name))
                }
                Token::String(css) if self.code_until.as_deref() == Some(b"style") => self.styles.add(css),
                _ if self.code_until.is_some() => {}
                Token::StartTag(tag) => self.start(tag)?,
                Token::EndTag(tag) if matches!(&tag.name[..], b"body" | b"html") => has_ended = true,
                Token::EndTag(tag) => self.end(&tag.name)?,
                Token::String(text) => self.shown_text().into_iter().for_each(|shown| add_text(shown, text)),
                _ => {}
            }
            if self.open.is_empty() || matches!(&token, Token::StartTag(tag) if *tag.name == b"tr") {
                reader.borrow_mut().allow_a_row(limits);
            }
        }
        ensure!(self.open.is_empty() || has_ended, CUT_OFF);
        while !self.open.is_empty() {
            self.end(b"table")?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        ensure!(
            self.has_table || self.is_unwanted,
            "it is an HTML page with no table, such as a page to sign in or an error"
        );
        if self.has_hidden_text {
            self.grid.tell(Finding::note("HTML without its hidden text"));
        }
        if self.has_raised_text {
            self.grid.tell(Finding::note("HTML without the raised marks beside its numbers"));
        }
        self.grid.finish().map(drop)
    }

    fn shown_text(&mut self) -> Option<&mut Vec<u8>> {
        match self.open.last_mut() {
            Some(table) => table.shown_text(),
            None => self.heading.1.then_some(&mut self.heading.0),
        }
    }

    fn start(&mut self, tag: &StartTag<()>) -> Result<()> {
        let limits = self.options.limits;
        let (depth, is_in_cell) = (self.open.len(), self.shown_text().is_some());
        // A hidden row is still data: a page often shows only its first few.
        let may_be_hidden = match &tag.name[..] {
            b"td" | b"th" => true,
            b"tr" | b"tbody" | b"thead" | b"tfoot" | b"table" => false,
            _ => is_in_cell,
        };
        if depth > 0 && may_be_hidden && self.options.follows(Rule::HiddenText) && self.styles.hide(tag) {
            self.hidden = Some(Hidden::new(tag));
            return Ok(());
        }
        match (&tag.name[..], self.open.last_mut()) {
            (b"sup", Some(table)) if self.options.follows(Rule::RaisedMarks) => table.start_mark(),
            (b"script" | b"style" | b"title" | b"template" | b"xml" | b"select", _) if !tag.self_closing => {
                self.code_until = Some(tag.name.to_vec())
            }
            (b"br" | b"p" | b"div" | b"li", _) => self.shown_text().into_iter().for_each(add_line_break),
            ([b'h', b'1'..=b'6'], None) => self.heading = (Vec::new(), true),
            (b"table", Some(table)) if table.is_started && is_in_cell => table.inner_tables += 1,
            (b"table", _) if depth >= limits.json_depth => bail!(limits.json_too_deep()),
            (b"table", _) => {
                // In a cell of a layout, what stands above a table is its title.
                let above = self.open.last_mut().and_then(Table::shown_text).unwrap_or(&mut self.heading.0);
                let title = std::mem::take(above);
                self.heading.1 = false;
                self.pass_on(true)?;
                self.open.push(Table::new(title, self.options.shape.fills_spans));
            }
            (b"td" | b"th" | b"tr", Some(table)) if table.inner_tables > 0 => {
                table.shown_text().into_iter().for_each(|shown| add_text(shown, b" "))
            }
            (_, Some(table)) if table.inner_tables > 0 => {}
            (b"caption", Some(table)) => (table.title, table.is_in_caption) = (Vec::new(), true),
            (name @ (b"thead" | b"tbody" | b"tfoot"), Some(table)) => {
                table.end_group();
                (table.is_in_head, table.is_in_foot) = (name == b"thead", name == b"tfoot");
            }
            (b"tr", Some(table)) => {
                table.start_row();
                self.pass_on(false)?;
            }
            (name @ (b"td" | b"th"), Some(table)) => {
                table.start_cell(name == b"th", span(tag, b"colspan"), span(tag, b"rowspan"));
                limits.check_columns(table.width() as usize)?;
                // A cell after the end of a row starts the next.
                if table.rows.len() > MOST_HELD_ROWS {
                    self.pass_on(false)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, name: &[u8]) -> Result<()> {
        match (name, self.open.last_mut()) {
            ([b'h', b'1'..=b'6'], None) => self.heading.1 = false,
            (b"sup", Some(table)) => table.end_mark(),
            (_, Some(table)) if table.inner_tables > 0 => table.inner_tables -= usize::from(name == b"table"),
            (b"caption", Some(table)) => table.is_in_caption = false,
            (b"td" | b"th", Some(table)) => table.end_cell(),
            (b"tr", Some(table)) => table.end_row(),
            (b"thead" | b"tbody" | b"tfoot", Some(table)) => table.end_group(),
            (b"table", Some(table)) => {
                table.end_group();
                self.pass_on(true)?;
                self.open.pop();
            }
            _ => {}
        }
        Ok(())
    }

    /// Puts the rows of the innermost table into the grid, once they show what it is, or with `is_due` in any case.
    fn pass_on(&mut self, is_due: bool) -> Result<()> {
        let Some(table) = self.open.last_mut() else { return Ok(()) };
        self.spanned += std::mem::take(&mut table.spanned);
        self.has_raised_text |= table.has_dropped_mark;
        self.options.limits.check_inflation(self.file_bytes, self.spanned * SPANNED_BYTES)?;
        let mut title = Vec::new();
        if table.rows.iter().all(|row| row.cells.is_empty()) && !table.is_started {
            table.rows.truncate(MOST_HELD_ROWS / 2);
            return Ok(());
        }
        if !table.is_started {
            let full_rows = table.rows.iter().filter(|row| row.own_texts > 1).count();
            let has_header = table.rows.iter().any(TableRow::is_header);
            let is_long = table.rows.len() >= MOST_HELD_ROWS || table.held_bytes >= MOST_HELD_BYTES;
            table.is_started = has_header || full_rows >= ROWS_OF_PROOF || is_long;
            if !table.is_started && !is_due {
                return Ok(());
            }
            self.has_table |= full_rows > 0 || table.rows.iter().filter(|row| !row.cells.is_empty()).count() > 1;
            self.next_row = self.next_row.saturating_add((self.next_row > 0).into());
            // Without a header of its own, a table of the same width is the next page of the last.
            let width = table.rows.iter().map(|row| row.width).max().unwrap_or(0);
            let holds_data = has_header || full_rows > 1 && width > 2;
            if holds_data && self.last_width.replace(width).is_some_and(|last| has_header || last != width) {
                self.is_unwanted |= self.grid.start_table(self.next_row)?.is_break();
            }
            // Whoever counts or names the rows means those of the table.
            let shape = &self.options.shape;
            if full_rows > 0 && shape.header != Some(false) && shape.skip_initial.is_none() && !shape.cell_range.given {
                title = std::mem::take(&mut table.title);
            }
        }
        let rows = std::mem::take(&mut table.rows);
        table.held_bytes = 0;
        if !title.trim_ascii().is_empty() {
            self.add_row([(0, title.trim_ascii())].into_iter())?;
        }
        for row in rows {
            if row.marked() != Marked::No && !row.cells.is_empty() {
                self.grid.mark(self.next_row, row.marked());
            }
            self.add_row(row.cells.iter().map(|cell| (cell.column, &cell.text[..])))?;
        }
        Ok(())
    }

    fn add_row<'t>(&mut self, cells: impl Iterator<Item = (u32, &'t [u8])>) -> Result<()> {
        for (column, text) in cells {
            let render = |out: &mut Vec<u8>| {
                out.extend_from_slice(text);
                Cell::new(Kind::Text, out.len() - text.len()..out.len(), false)
            };
            let at = || Position::row(u64::from(self.next_row) + 1);
            self.is_unwanted = self.is_unwanted || self.grid.add(self.next_row, column, render).at(at)?.is_break();
        }
        self.next_row = self.next_row.saturating_add(1);
        Ok(())
    }
}
