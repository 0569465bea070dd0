//! The hot loop: writes the fields whose values are already in, or next to, their JSON form.
//!
//! It works in a small buffer with blocks of a fixed size, and checks digits by vectors, so that
//! neither a call nor a branch depends on a value's length. Anything else is left to `coerce`.

use chrono_tz::Tz;

use crate::base::scan::{mask_digits, window};
use crate::encode::plain::{BLOCK, is_date, is_date_time, is_number};
use crate::encode::writer::NO_CELL;
use crate::schema::{Column, Typing};
use crate::value::Type;
use crate::value::number::Mark;
use crate::value::row::{Cell, Kind, Row};
use crate::value::unit::Unit;

/// What one field may need: a key of 63 escaped bytes, and a block with its quotes.
const FIELD_ROOM: usize = 512;
const LINE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Shortcut {
    None,
    String,
    Integer,
    Number,
    Boolean,
    Date,
    /// Whether a time with no zone is in UTC.
    DateTime(bool),
}

impl Shortcut {
    /// Whether a text of under 31 bytes is a value of this type in its plainest form.
    #[inline(always)]
    fn takes(self, text: &[u8; BLOCK], len: usize) -> bool {
        match self {
            Self::Integer => is_number(text, len, false),
            Self::Number => is_number(text, len, true),
            Self::Boolean => (len == 4) & text.starts_with(b"true") | (len == 5) & text.starts_with(b"false"),
            Self::Date => len == 10 && is_date(text, mask_digits(text)),
            Self::DateTime(is_utc) if len >= 19 => {
                let has_zone = text[len - 1] == b'Z';
                (has_zone || is_utc) && is_date_time(text, len - usize::from(has_zone))
            }
            Self::DateTime(_) | Self::String | Self::None => false,
        }
    }
}

/// An output field, and the cell that fills it under the current header.
#[derive(Clone)]
pub struct QuickField {
    pub cell: usize,
    pub kind: Type,
    /// With the comma before it.
    key: Box<[u8]>,
    /// The start of the key and, after a short one, a quote.
    block: [u8; BLOCK],
    /// One bit for each kind of cell whose plain text is its JSON, but for any quotes.
    verbatim: u16,
    /// The same for the kinds whose text the shortcut has to check first.
    checked: u16,
    /// The lengths of what goes before and after such a text.
    margins: [u8; 2],
    shortcut: Shortcut,
    is_nullable: bool,
}

impl QuickField {
    pub fn new(key: Vec<u8>, column: &Column, is_key: bool, typing: &Typing) -> Self {
        let shortcut = match column.kind {
            _ if column.date_format.is_some() || column.unit == Some(Unit::PERCENT) => Shortcut::None,
            Type::String => Shortcut::String,
            Type::Integer => Shortcut::Integer,
            Type::Number if typing.given.mark != Some(Mark::Comma) => Shortcut::Number,
            Type::Boolean => Shortcut::Boolean,
            Type::Date => Shortcut::Date,
            Type::DateTime => Shortcut::DateTime(typing.zone == Tz::UTC),
            _ => Shortcut::None,
        };
        let (verbatim, checked, is_quoted): (&[Kind], &[Kind], _) = match shortcut {
            _ if key.len() >= BLOCK => (&[], &[], false),
            Shortcut::String => (&[Kind::Text, Kind::String], &[], true),
            Shortcut::Date => (&[Kind::Date], &[Kind::Text, Kind::String], true),
            Shortcut::Integer => (&[Kind::Integer], &[Kind::Text], false),
            Shortcut::Number => (&[Kind::Integer, Kind::Number], &[Kind::Text], false),
            Shortcut::Boolean => (&[Kind::Boolean], &[Kind::Text], false),
            Shortcut::DateTime(true) => (&[Kind::DateTime], &[Kind::Text, Kind::String], true),
            Shortcut::DateTime(false) => (&[], &[Kind::Text, Kind::String], true),
            Shortcut::None => (&[], &[], false),
        };
        let bits = |kinds: &[Kind]| kinds.iter().map(|&kind| 1 << kind as u16).sum();
        let mut block = window(&key, 0);
        if let Some(after) = block.get_mut(key.len()) {
            *after = b'"';
        }
        Self {
            cell: NO_CELL,
            kind: column.kind,
            block,
            verbatim: bits(verbatim),
            checked: bits(checked),
            margins: [key.len().min(BLOCK) as u8 + u8::from(is_quoted), is_quoted.into()],
            key: key.into(),
            shortcut,
            is_nullable: !is_key,
        }
    }

    /// Returns the length of key and value. Without `CHECKS` it takes only the cells that need no look at their text.
    #[inline(always)]
    fn copy<const CHECKS: bool>(&self, room: &mut [u8; FIELD_ROOM], cell: &Cell, source: &[u8]) -> Option<usize> {
        let ([before, after], len) = (self.margins.map(usize::from), cell.end.wrapping_sub(cell.start) as usize);
        room[..BLOCK].copy_from_slice(&self.block);
        let kinds = if CHECKS { self.verbatim | self.checked } else { self.verbatim };
        if kinds >> cell.kind as u16 & 1 == 0 || !cell.plain || cell.in_scratch || !(1..=BLOCK).contains(&len) {
            let key = self.key.len();
            let is_null = cell.kind == Kind::Null || cell.kind == Kind::Text && len == 0;
            return (is_null && self.is_nullable && key < BLOCK).then(|| {
                room[key..key + 4].copy_from_slice(b"null");
                key + 4
            });
        }
        let text: &[u8; BLOCK] = source.get(cell.start as usize..cell.start as usize + BLOCK)?.first_chunk()?;
        let needs_check = CHECKS && self.checked >> cell.kind as u16 & 1 == 1;
        if needs_check && (len > BLOCK - 2 || !self.shortcut.takes(text, len)) {
            return None;
        }
        room[before..before + BLOCK].copy_from_slice(text);
        let mut end = before + len;
        if self.kind == Type::DateTime {
            end += usize::from(text[len - 1] != b'Z');
            (room[before + 10], room[end - 1]) = (b'T', b'Z');
        }
        room[end] = b'"';
        Some(end + after)
    }
}

pub struct Line(Box<[u8; LINE_BYTES + FIELD_ROOM]>);

impl Default for Line {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl Line {
    /// Writes fields from `fields[from]` on. It stops after the key of the first value that it
    /// cannot write, and returns that field's index.
    #[inline(always)]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        fields: &[QuickField],
        from: usize,
        row: &Row,
        typing: &Typing,
    ) -> Option<usize> {
        // Two copies of the loop, so that most tables pay nothing for `null_values`.
        if !typing.null_values.is_empty() {
            return self.write_until(out, fields, (from, 0), row, |cell| typing.means_null(row.text(cell)));
        }
        let (copied, len) = match row.raw.is_empty() {
            true => self.copy_short::<false>(&fields[from..], row),
            false => self.copy_short::<true>(&fields[from..], row),
        };
        if from + copied == fields.len() {
            out.extend_from_slice(&self.0[..len]);
            return None;
        }
        self.write_until(out, fields, (from + copied, len), row, |_| false)
    }

    /// Most keys and values are short and plain, and a loop for only those is half as long. Binary formats need no
    /// `CHECKS`. Returns how many fields it wrote at the start of the line, and their length.
    #[inline(never)]
    fn copy_short<const CHECKS: bool>(&mut self, fields: &[QuickField], row: &Row) -> (usize, usize) {
        let (line, mut len) = (&mut *self.0, 0);
        for (index, field) in fields.iter().enumerate() {
            let (room, cell) = (line.get_mut(len..).and_then(<[u8]>::first_chunk_mut), row.cells.get(field.cell));
            match room.zip(cell).and_then(|(room, cell)| field.copy::<CHECKS>(room, cell, row.source)) {
                Some(written) => len += written,
                None => return (index, len),
            }
        }
        (fields.len(), len)
    }

    /// Goes on at the field `from`, after the `len` bytes that the line holds.
    #[inline(never)]
    fn write_until(
        &mut self,
        out: &mut Vec<u8>,
        fields: &[QuickField],
        (from, mut len): (usize, usize),
        row: &Row,
        stops: impl Fn(Cell) -> bool,
    ) -> Option<usize> {
        let (line, mut stopped) = (&mut *self.0, None);
        for (index, field) in fields.iter().enumerate().skip(from) {
            if len > LINE_BYTES {
                out.extend_from_slice(&line[..len]);
                len = 0;
            }
            line[len..len + BLOCK].copy_from_slice(&field.block);
            if field.key.len() > BLOCK {
                line[len..len + field.key.len()].copy_from_slice(&field.key);
            }
            len += field.key.len();
            let cell = row.cells.get(field.cell).copied().unwrap_or_default();
            match line[len..].first_chunk_mut().filter(|_| !stops(cell)).and_then(|room| value(room, field, cell, row))
            {
                Some(written) => len += written,
                None => {
                    stopped = Some(index);
                    break;
                }
            }
        }
        out.extend_from_slice(&line[..len]);
        stopped
    }
}

#[inline(always)]
fn value(room: &mut [u8; 2 * BLOCK + 2], field: &QuickField, cell: Cell, row: &Row) -> Option<usize> {
    let len = (cell.end - cell.start) as usize;
    if cell.kind == Kind::Null || len == 0 && cell.kind != Kind::String {
        room[..4].copy_from_slice(b"null");
        return (field.is_nullable && matches!(cell.kind, Kind::Null | Kind::Text)).then_some(4);
    }
    let onward = row.onward(cell);
    let text: [u8; BLOCK] = window(onward, 0);
    let is_bare = match (field.shortcut, cell.kind) {
        (Shortcut::String, Kind::Text | Kind::String) if cell.plain && len <= 2 * BLOCK => {
            room[1..=BLOCK].copy_from_slice(&text);
            if len > BLOCK {
                room[1 + BLOCK..=2 * BLOCK].copy_from_slice(&window::<BLOCK>(onward, BLOCK));
            }
            (room[0], room[len + 1]) = (b'"', b'"');
            return Some(len + 2);
        }
        _ if len > BLOCK - 2 => false,
        (Shortcut::Integer | Shortcut::Number | Shortcut::Boolean, Kind::Text) => field.shortcut.takes(&text, len),
        (Shortcut::Integer | Shortcut::Number, Kind::Integer)
        | (Shortcut::Number, Kind::Number)
        | (Shortcut::Boolean, Kind::Boolean) => true,
        (Shortcut::Date, Kind::Text | Kind::String | Kind::Date)
            if len == 10 && (cell.kind == Kind::Date || field.shortcut.takes(&text, len)) =>
        {
            room[1..=BLOCK].copy_from_slice(&text);
            (room[0], room[11]) = (b'"', b'"');
            return Some(12);
        }
        (Shortcut::DateTime(is_utc), Kind::Text | Kind::String | Kind::DateTime) if len >= 19 => {
            let has_zone = text[len - 1] == b'Z';
            let end = len - usize::from(has_zone);
            room[1..=BLOCK].copy_from_slice(&text);
            (room[0], room[11], room[end + 1], room[end + 2]) = (b'"', b'T', b'Z', b'"');
            let is_valid = cell.kind == Kind::DateTime && cell.plain || is_date_time(&text, end);
            return ((has_zone || is_utc) && is_valid).then_some(end + 3);
        }
        _ => false,
    };
    room[..BLOCK].copy_from_slice(&text);
    is_bare.then_some(len)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::coerce::coerce_cell;
    use crate::encode::json::write_value;
    use crate::schema::SchemaOptions;
    use crate::value::spelling::Spelling;

    fn the_long_way(column: &Column, cell: Cell, text: &[u8], options: &SchemaOptions) -> Vec<u8> {
        let (mut out, mut scratch) = (Vec::new(), Vec::new());
        let coerced = coerce_cell(column, cell, text, options, &mut |_| Spelling::default(), &mut scratch);
        assert_eq!(coerced.loss, None, "{:?}", str::from_utf8(text));
        write_value(&mut out, coerced.value);
        out
    }

    #[test]
    fn typed_cells_are_copied_as_the_long_way_writes_them() {
        let options = &SchemaOptions::for_tests();
        for (kind, cell_kind, text) in [
            (Type::Integer, Kind::Integer, "-7"),
            (Type::Number, Kind::Number, "0.10"),
            (Type::Boolean, Kind::Boolean, "true"),
            (Type::String, Kind::String, "thirty-two bytes of plain text.."),
            (Type::Date, Kind::Date, "2025-01-15"),
            (Type::DateTime, Kind::DateTime, "2025-01-15T08:30:00"),
            (Type::DateTime, Kind::DateTime, "2025-01-15T08:30:00.123456789Z"),
        ] {
            for key in [1, 30, 31, 32, 70].map(|len| "k".repeat(len).into_bytes()) {
                let (column, source) = (Column { kind, ..Column::default() }, format!("{text:Z<80}"));
                let cells = [Cell::new(cell_kind, 0..text.len(), true), Cell::default()];
                let row = Row { source: source.as_bytes(), cells: &cells, ..Row::default() };
                let field = |cell| QuickField { cell, ..QuickField::new(key.clone(), &column, false, &options.typing) };
                let fields: Vec<QuickField> = [0, 1].repeat(400).into_iter().map(field).collect();
                let mut quick = Vec::new();
                assert_eq!(Line::default().write(&mut quick, &fields, 0, &row, &options.typing), None);
                let long = the_long_way(&column, cells[0], text.as_bytes(), options);
                assert!(quick == [&key[..], &long, &key, b"null"].concat().repeat(400), "{text} under {}", key.len());
            }
        }
    }

    #[test]
    fn a_shortcut_writes_what_the_long_way_does() {
        let (options, mut random, mut taken) = (&SchemaOptions::for_tests(), fastrand::Rng::with_seed(4), 0);
        let seeds =
            ["-12.50", "1234567", "0.125", "true", "2025-02-28", "2025-12-31 23:59:59", "2025-01-15T08:30:00.250Z"];
        for _ in 0..20_000 {
            let mut text = seeds[random.usize(..seeds.len())].as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..text.len());
                text.splice(at..at + random.usize(..2), [b"0123456789-.:Z e"[random.usize(..16)]]);
            }
            let cell = Cell::new(Kind::Text, 0..random.usize(text.len() - 1..=text.len()), true);
            // Only with room after it does a cell take the shortest loop.
            text.resize(text.len() + random.usize(..2) * BLOCK, b'7');
            let row = Row { source: &text, cells: &[cell], raw: 0..1, ..Row::default() };
            for kind in [Type::Integer, Type::Number, Type::Boolean, Type::Date, Type::DateTime, Type::String] {
                let (column, mut quick) = (Column { kind, ..Column::default() }, Vec::new());
                let field = QuickField { cell: 0, ..QuickField::new(Vec::new(), &column, false, &options.typing) };
                if Line::default().write(&mut quick, &[field], 0, &row, &options.typing).is_none() {
                    let long = the_long_way(&column, cell, row.text(cell), options);
                    assert!(quick == long, "{:?}", str::from_utf8(&text));
                    taken += usize::from(kind != Type::String);
                }
            }
        }
        assert!(taken > 5000);
    }
}
