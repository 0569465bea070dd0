//! What every format hands on. A format announces a [`Header`], then gives [`Row`]s of [`Cell`]s
//! to a [`RowSink`]. A cell is a span of text and a [`Kind`], so no cell needs an allocation.

use std::ops::{ControlFlow, Range};

use super::header::{Header, NameSet};
use crate::base::file_error::Position;
use crate::base::scan::count_line_ends;

/// What the format itself knows about a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    /// Text that may spell any type, as in CSV.
    Text,
    /// A string of a typed format.
    String,
    /// Digits that fit 64 signed bits.
    Integer,
    /// Digits that do not.
    Long,
    /// Any other number, in JSON's grammar.
    Number,
    /// A whole number as a workbook's format pads it, such as `00501`. Its digits are the number.
    Padded,
    Boolean,
    /// `2025-01-15`.
    Date,
    /// `2025-01-15T08:30:00`, with any fraction, and with `Z` where the source has a zone.
    DateTime,
    /// JSON on one line.
    Object,
    Array,
    /// Bytes, which need not be UTF-8.
    Binary,
    /// `NaN`, `#DIV/0!` and the like: text in a string column, a bad value in any other.
    Error,
    /// A value that no column can hold.
    Broken,
}

impl Kind {
    /// In the order of their numbers.
    pub const ALL: [Self; 15] = {
        use Kind::*;
        [
            Null, Text, String, Integer, Long, Number, Padded, Boolean, Date, DateTime, Object, Array, Binary, Error,
            Broken,
        ]
    };
}

/// Appends a cell's text and gives back its kind, for formats that render their values.
#[inline]
pub fn put(out: &mut Vec<u8>, text: &str, kind: Kind) -> Kind {
    out.extend_from_slice(text.as_bytes());
    kind
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
    /// The text is known to need no escaping in JSON. Nested JSON needs no mending, and a date-time
    /// has exactly its usual form.
    pub plain: bool,
    /// The span is in the row's scratch buffer, not in its source.
    pub in_scratch: bool,
}

impl Cell {
    #[inline(always)]
    pub fn new(kind: Kind, span: Range<usize>, plain: bool) -> Self {
        Self { start: span.start as u32, end: span.end as u32, kind, plain, in_scratch: false }
    }

    #[inline(always)]
    pub fn scratch(kind: Kind, span: Range<usize>, plain: bool) -> Self {
        Self { in_scratch: true, ..Self::new(kind, span, plain) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flaw {
    #[default]
    None,
    /// A quote had to be taken as text.
    StrayQuote,
    /// The line is no record at all.
    Unparsed,
    /// A cell is null, since it may have held a value that is to be dropped or hashed.
    Withheld,
}

/// What the format itself says that a row is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Marked {
    #[default]
    No,
    Header,
    Total,
}

#[derive(Clone, Default)]
pub struct Row<'a> {
    pub source: &'a [u8],
    pub scratch: &'a [u8],
    pub cells: &'a [Cell],
    /// The row as it was written, within `source`. Empty for binary formats.
    pub raw: Range<usize>,
    /// The line on which `source` starts; for binary formats, the number of this row.
    pub first_line: u64,
    pub flaw: Flaw,
    pub marked: Marked,
    /// How many blank rows lie just above it, or [`Self::NEW_TABLE`].
    pub gap: u32,
    /// Its number in its sheet, where one row of the file gives several. Else 0.
    pub number: u64,
}

/// Why a row of a grid is no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Title,
    Header,
    Units,
    RepeatedHeader,
    Heading,
    Total,
    Note,
    DropRows,
    StopAt,
}

impl Skip {
    pub fn name(self) -> &'static str {
        match self {
            Self::Title => "title",
            Self::Header => "header",
            Self::Units => "units",
            Self::RepeatedHeader => "repeated header",
            Self::Heading => "heading",
            Self::Total => "total",
            Self::Note => "note",
            Self::DropRows => "drop_rows",
            Self::StopAt => "stop_at",
        }
    }
}

impl<'a> Row<'a> {
    /// The `gap` of a row with which the format itself starts another table.
    pub const NEW_TABLE: u32 = u32::MAX;

    /// The cell's text and whatever follows it in its buffer, for copies of a fixed size.
    #[inline(always)]
    pub fn onward(&self, cell: Cell) -> &'a [u8] {
        &(if cell.in_scratch { self.scratch } else { self.source })[cell.start as usize..]
    }

    #[inline(always)]
    pub fn text(&self, cell: Cell) -> &'a [u8] {
        &self.onward(cell)[..(cell.end - cell.start) as usize]
    }

    pub fn is_empty(&self, cell: Cell) -> bool {
        cell.kind == Kind::Null || cell.kind == Kind::Text && self.text(cell).trim_ascii().is_empty()
    }

    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|&cell| self.is_empty(cell))
    }

    /// The row as written or, where its format has no text, its cells with commas between them.
    pub fn written(&self) -> String {
        if !self.raw.is_empty() {
            return String::from_utf8_lossy(&self.source[self.raw.clone()]).into_owned();
        }
        let cells = self.cells.iter().skip_while(|cell| cell.kind == Kind::Null);
        String::from_utf8_lossy(&cells.map(|&cell| self.text(cell)).collect::<Vec<_>>().join(&b',')).into_owned()
    }

    /// It counts line ends, so it is for messages only.
    pub fn position(&self) -> Position {
        if self.raw.is_empty() {
            return Position::row(self.first_line);
        }
        Position::line(self.first_line + count_line_ends(&self.source[..self.raw.start]))
    }
}

/// Takes the rows of a chunk. A sink that stops keeps its reason to itself.
pub trait RowSink {
    /// Comes before the first row, and again whenever the names change, as they do in JSON.
    fn header(&mut self, header: &Header);

    /// Takes one row. After `Break` it is given no more.
    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()>;

    /// These names have led to something in the rows.
    fn found(&mut self, _names: NameSet) {}

    /// Takes a row that is no data. It counts among the file's rows unless it lies above the first of them.
    fn skipped(&mut self, _header: &Header, _row: &Row, _why: Skip, _is_counted: bool) {}
}
