//! The earliest dates in a sheet. When they have left it, it is a window that has moved on.

use chrono::{Datelike, NaiveDate, Timelike};
use xxhash_rust::xxh3::xxh3_64;

use crate::state::packing::{Bytes, write_varint};
use crate::value::header::Header;
use crate::value::row::Row;
use crate::value::temporal::{Moment, Order, USUAL_CENTURY_START};

const MOST_COLUMNS: usize = 3;
const NO_DATE: u64 = u64::MAX;

/// For each column of dates, by the hash of its name: its earliest moment if days come first, and if months do.
/// Only their order matters, so a moment is its digits from the year to the minute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Earliest(Vec<(u32, [u64; 2])>);

impl Earliest {
    /// The column's place in the list, if there is room for it.
    fn slot(&mut self, name: u32) -> Option<usize> {
        let known = self.0.iter().position(|(other, _)| *other == name);
        if known.is_some() || self.0.len() == MOST_COLUMNS {
            return known;
        }
        self.0.push((name, [NO_DATE; 2]));
        Some(self.0.len() - 1)
    }

    #[inline]
    fn note(&mut self, slot: usize, [day_first, month_first]: [u64; 2]) {
        let earliest = &mut self.0[slot].1;
        *earliest = [earliest[0].min(day_first), earliest[1].min(month_first)];
    }

    pub fn merge(&mut self, other: Self) {
        for (name, moments) in other.0 {
            if let Some(slot) = self.slot(name) {
                self.note(slot, moments);
            }
        }
    }

    /// Whether some column now starts later than it did in `old`.
    pub fn starts_after(&self, old: &Self) -> bool {
        let is_later =
            |now: &[u64; 2], before: &[u64; 2]| (0..2).any(|order| now[order] != NO_DATE && now[order] > before[order]);
        self.0.iter().any(|(name, now)| old.0.iter().any(|(other, before)| other == name && is_later(now, before)))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write_varint(out, self.0.len() as u64);
        for (name, [day_first, month_first]) in &self.0 {
            out.extend_from_slice(&name.to_le_bytes());
            write_varint(out, *day_first);
            write_varint(out, day_first ^ month_first);
        }
    }

    pub fn read(bytes: &mut Bytes) -> Option<Self> {
        let mut columns = Vec::new();
        for _ in 0..bytes.varint()? {
            let (name, day_first) = (bytes.fixed(4)? as u32, bytes.varint()?);
            columns.push((name, [day_first, day_first ^ bytes.varint()?]));
        }
        Some(Self(columns))
    }
}

/// Finds the columns of dates by their first value, and follows them.
#[derive(Default)]
pub struct DateWatch {
    pub earliest: Earliest,
    /// The cells that have been empty so far.
    undecided: Vec<usize>,
    watched: Vec<WatchedCell>,
}

struct WatchedCell {
    cell: usize,
    slot: usize,
    /// The start of the earliest ISO text so far. Such texts sort as their moments do, so later ones need no parsing.
    earliest_iso: Option<u128>,
}

impl DateWatch {
    pub fn header(&mut self, header: &Header) {
        self.undecided.clear();
        self.undecided.extend(0..header.len());
        self.watched.clear();
    }

    #[inline]
    pub fn row(&mut self, header: &Header, row: &Row) {
        if !self.undecided.is_empty() {
            self.decide(header, row);
        }
        for watched in &mut self.watched {
            let Some(text) = row.cells.get(watched.cell).map(|&cell| row.text(cell)) else { continue };
            let iso = iso_start(text);
            if iso.is_some() && watched.earliest_iso.is_some() && iso >= watched.earliest_iso {
                continue;
            }
            if let Some(moments) = moments_of(text) {
                watched.earliest_iso = iso.or(watched.earliest_iso);
                self.earliest.note(watched.slot, moments);
            }
        }
    }

    fn decide(&mut self, header: &Header, row: &Row) {
        self.undecided.retain(|&index| {
            let Some(&cell) = row.cells.get(index).filter(|&&cell| !row.is_empty(cell)) else { return true };
            if moments_of(row.text(cell)).is_some()
                && let Some(slot) = self.earliest.slot(xxh3_64(header.field(index).name.as_bytes()) as u32)
            {
                self.watched.push(WatchedCell { cell: index, slot, earliest_iso: None });
            }
            false
        });
    }
}

#[inline]
fn iso_start(text: &[u8]) -> Option<u128> {
    let date: &[u8; 10] = text.first_chunk().filter(|date: &&[u8; 10]| date[4] == b'-' && date[7] == b'-')?;
    let (month, day) = (u64::from_be_bytes(*date.first_chunk()?), u16::from_be_bytes(*date.last_chunk()?));
    Some(
        text.first_chunk().map_or(u128::from(month) << 64 | u128::from(day) << 48, |start| u128::from_be_bytes(*start)),
    )
}

fn moments_of(text: &[u8]) -> Option<[u64; 2]> {
    let moment = Moment::parse(text.trim_ascii(), USUAL_CENTURY_START)?;
    let time = moment.clock.unwrap_or_default().time;
    let digits = |date: NaiveDate| {
        let after_year = [date.month(), date.day(), time.hour(), time.minute()];
        after_year.into_iter().fold(date.year().unsigned_abs().into(), |digits, part| digits * 100 + u64::from(part))
    };
    Some([Order::DayFirst, Order::MonthFirst].map(|order| moment.day.under(Some(order)).map_or(NO_DATE, digits)))
}
