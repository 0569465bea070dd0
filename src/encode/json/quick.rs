//! The hot loop: writes the fields whose values are already in, or next to, their JSON form.
//!
//! It works in a small buffer with blocks of a fixed size, and checks digits by vectors, so that
//! neither a call nor a branch depends on a value's length. Anything else is left to `coerce`.

use chrono_tz::Tz;

use crate::base::scan::{start_of, window};
use crate::encode::writer::NO_CELL;
use crate::schema::{Column, Typing};
use crate::value::Type;
use crate::value::number::Mark;
use crate::value::plain::{BLOCK, is_boolean, is_date, is_date_time, is_number};
use crate::value::row::{Cell, Kind, Row};
use crate::value::unit::Unit;

/// What one field may need: a key of 63 escaped bytes, and a block with its quotes.
const FIELD_ROOM: usize = 512;
/// Two blocks and their quotes.
const VALUE_ROOM: usize = 2 * BLOCK + 2;
const LINE_BYTES: usize = 4096;

/// How one kind of cell goes into a field.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Coerced,
    /// Its text is its JSON.
    Bare,
    /// Its text is its JSON, but for the quotes.
    Quoted,
    /// A date-time in UTC that a typed format wrote.
    Moment,
    // The rest are texts that may turn out to be the type's plainest form.
    Integer,
    Number,
    Boolean,
    Date,
    /// A time with no zone is in UTC.
    UtcTime,
    ZonedTime,
}

impl Way {
    fn of(column: &Column, cell: Kind, typing: &Typing) -> Self {
        let is_utc = typing.zone == Tz::UTC;
        match (column.kind, cell) {
            _ if column.date_format.is_some() || column.unit == Some(Unit::PERCENT) => Self::Coerced,
            (Type::Number, _) if typing.given.mark == Some(Mark::Comma) => Self::Coerced,
            (Type::Integer | Type::Number, Kind::Integer)
            | (Type::Number, Kind::Number)
            | (Type::Boolean, Kind::Boolean) => Self::Bare,
            (Type::String, Kind::Text | Kind::String) | (Type::Date, Kind::Date) => Self::Quoted,
            (Type::Integer, Kind::Text) => Self::Integer,
            (Type::Number, Kind::Text) => Self::Number,
            (Type::Boolean, Kind::Text) => Self::Boolean,
            (Type::Date, Kind::Text | Kind::String) => Self::Date,
            (Type::DateTime, Kind::DateTime) if is_utc => Self::Moment,
            (Type::DateTime, Kind::Text | Kind::String) if is_utc => Self::UtcTime,
            (Type::DateTime, Kind::Text | Kind::String | Kind::DateTime) => Self::ZonedTime,
            _ => Self::Coerced,
        }
    }

    /// Writes a value of 1 to `BLOCK` bytes that need no escape, and returns its length.
    #[inline(always)]
    fn write(self, room: &mut [u8; VALUE_ROOM], text: &[u8; BLOCK], len: usize) -> Option<usize> {
        let is_short = len <= BLOCK - 2;
        let mut bare = |is_valid: bool| {
            room[..BLOCK].copy_from_slice(text);
            is_valid.then_some(len)
        };
        match self {
            Self::Coerced => None,
            Self::Bare => bare(true),
            Self::Integer => bare(is_number(text, len, false)),
            Self::Number => bare(is_short && is_number(text, len, true)),
            Self::Boolean => bare(is_boolean(text, len)),
            Self::Quoted => Some(quoted(room, text, len)),
            Self::Date => (len == 10 && is_date(text)).then(|| quoted(room, text, len)),
            Self::Moment => Some(in_utc(room, text, len - usize::from(text[len - 1] == b'Z'))),
            Self::UtcTime | Self::ZonedTime => {
                let end = len - usize::from(text[len - 1] == b'Z');
                let is_utc = end < len || self == Self::UtcTime;
                (is_short && is_utc && is_date_time(text, end)).then(|| in_utc(room, text, end))
            }
        }
    }
}

#[inline(always)]
fn quoted(room: &mut [u8; VALUE_ROOM], text: &[u8; BLOCK], len: usize) -> usize {
    room[1..=BLOCK].copy_from_slice(text);
    (room[0], room[len + 1]) = (b'"', b'"');
    len + 2
}

/// `len` leaves out any `Z`.
#[inline(always)]
fn in_utc(room: &mut [u8; VALUE_ROOM], text: &[u8; BLOCK], len: usize) -> usize {
    let written = quoted(room, text, len + 1);
    (room[11], room[len + 1]) = (b'T', b'Z');
    written
}

/// An output field, and the cell that fills it under the current header.
#[derive(Clone)]
pub struct QuickField {
    pub cell: usize,
    pub kind: Type,
    /// With the comma before it.
    key: Box<[u8]>,
    /// The start of the key.
    block: [u8; BLOCK],
    /// For each kind of cell.
    ways: [Way; Kind::ALL.len()],
    is_nullable: bool,
}

impl QuickField {
    pub fn new(key: Vec<u8>, column: &Column, is_key: bool, typing: &Typing) -> Self {
        let ways = Kind::ALL.map(|cell| Way::of(column, cell, typing));
        Self { cell: NO_CELL, kind: column.kind, block: window(&key, 0), key: key.into(), ways, is_nullable: !is_key }
    }

    #[inline(always)]
    fn write_null(&self, room: &mut [u8; VALUE_ROOM], cell: &Cell) -> Option<usize> {
        let is_null = cell.kind == Kind::Null || cell.kind == Kind::Text && cell.start == cell.end;
        room[..4].copy_from_slice(b"null");
        (is_null && self.is_nullable).then_some(4)
    }

    /// For a short key, and a null or a short value with a whole block after its start. Returns the length of both.
    #[inline(always)]
    fn write_short(&self, room: &mut [u8; FIELD_ROOM], cell: &Cell, source: &[u8]) -> Option<usize> {
        let (key, len) = (self.key.len(), cell.end.wrapping_sub(cell.start) as usize);
        if key > BLOCK {
            return None;
        }
        room[..BLOCK].copy_from_slice(&self.block);
        let room = room[key..].first_chunk_mut()?;
        if !(1..=BLOCK).contains(&len) || !cell.plain || cell.in_scratch {
            return Some(key + self.write_null(room, cell)?);
        }
        let text = source.get(cell.start as usize..cell.start as usize + BLOCK)?.first_chunk()?;
        Some(key + self.ways[cell.kind as usize].write(room, text, len)?)
    }

    /// Also takes a value of up to two blocks, wherever it lies. Returns its length.
    #[inline(always)]
    fn write_value(&self, room: &mut [u8; VALUE_ROOM], cell: Cell, row: &Row) -> Option<usize> {
        let (len, way) = ((cell.end - cell.start) as usize, self.ways[cell.kind as usize]);
        if cell.kind == Kind::Null || len == 0 && cell.kind != Kind::String {
            return self.write_null(room, &cell);
        }
        let (onward, spare) = (row.onward(cell), &mut None);
        let text = start_of(onward, spare);
        match way {
            Way::Quoted if cell.plain && len <= 2 * BLOCK => {
                room[1 + BLOCK..=2 * BLOCK].copy_from_slice(&window::<BLOCK>(onward, BLOCK));
                Some(quoted(room, text, len))
            }
            _ if !(1..=BLOCK).contains(&len) => None,
            Way::Quoted if cell.kind != Kind::Date => None,
            Way::Moment if !cell.plain => Way::UtcTime.write(room, text, len),
            _ => way.write(room, text, len),
        }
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
        let (copied, len) = self.copy_short(&fields[from..], row);
        if from + copied == fields.len() {
            out.extend_from_slice(&self.0[..len]);
            return None;
        }
        self.write_until(out, fields, (from + copied, len), row, |_| false)
    }

    /// Most keys and values are short and plain, and a loop for only those is half as long. Returns how many fields it
    /// wrote at the start of the line, and their length.
    #[inline(never)]
    fn copy_short(&mut self, fields: &[QuickField], row: &Row) -> (usize, usize) {
        let (line, mut len, mut rest) = (&mut *self.0, 0, fields);
        while let [field, after @ ..] = rest
            && let Some(cell) = row.cells.get(field.cell)
            && let Some(room) = line.get_mut(len..).and_then(<[u8]>::first_chunk_mut)
            && let Some(written) = field.write_short(room, cell, row.source)
        {
            (len, rest) = (len + written, after);
        }
        (fields.len() - rest.len(), len)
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
            match line[len..]
                .first_chunk_mut()
                .filter(|_| !stops(cell))
                .and_then(|room| field.write_value(room, cell, row))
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
    fn each_kind_finds_its_way_by_its_number() {
        assert!(Kind::ALL.into_iter().map(|kind| kind as usize).eq(0..=Kind::Broken as usize));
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
        let numbers =
            ["-12.50", "1234567", "0.125", "-0", "-12345678901234567", "1234567890.1234567", "0.1234567890123"];
        let others = ["true", "2025-02-28", "2025-12-31 23:59:59", "2025-01-15T08:30:00.250Z"];
        let seeds = [&numbers[..], &others].concat();
        for _ in 0..30_000 {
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
