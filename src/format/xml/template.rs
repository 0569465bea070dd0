//! Reads a record on the bet that all but its values is as in the last one, byte for byte. Most records win it.

use std::ops::Range;

use super::fields::Fields;
use crate::base::scan::find_json_special_or;
use crate::value::row::{Cell, Kind};

/// One value, and the markup before it.
struct Slot {
    lead: Range<usize>,
    cell: usize,
    /// The `<` or the quote that ends it.
    closer: u8,
}

/// Its spans lie in the cut's bytes.
#[derive(Default)]
pub struct Template {
    slots: Vec<Slot>,
    rest: Range<usize>,
    cells: usize,
}

impl Template {
    /// `fields` are those of the `record`.
    pub fn learn(&mut self, bytes: &[u8], record: Range<usize>, fields: &Fields) {
        self.slots.clear();
        if fields.is_irregular {
            return;
        }
        let written = fields.written.iter().enumerate().filter_map(|(cell, span)| Some((span.clone()?, cell)));
        let mut values: Vec<(Range<usize>, usize)> = written.collect();
        values.sort_unstable_by_key(|(span, _)| span.start);
        let mut at = record.start;
        for (span, cell) in values {
            let end = record.start + span.end;
            self.slots.push(Slot { lead: at..record.start + span.start, cell, closer: bytes[end] });
            at = end;
        }
        (self.rest, self.cells) = (at..record.end, fields.cells.len());
    }

    /// `None` if the bet is lost. Entities and line ends in a value are left to the full reading.
    #[inline]
    pub fn read(&self, bytes: &[u8], record: Range<usize>, cells: &mut Vec<Cell>) -> Option<()> {
        self.slots.first()?;
        cells.clear();
        cells.resize(self.cells, Cell::new(Kind::Text, 0..0, true));
        let mut at = record.start;
        for slot in &self.slots {
            bytes[at..].starts_with(&bytes[slot.lead.clone()]).then_some(())?;
            let (start, mut is_plain) = (at + slot.lead.len(), true);
            at = find_json_special_or(bytes, start, [slot.closer, b'<', b'&'])?;
            while bytes[at] != slot.closer {
                matches!(bytes[at], b'"' | b'\\').then_some(())?;
                (at, is_plain) = (find_json_special_or(bytes, at + 1, [slot.closer, b'<', b'&'])?, false);
            }
            cells[slot.cell] = Cell::new(Kind::Text, start..at, is_plain);
        }
        (bytes.get(at..record.end)? == &bytes[self.rest.clone()]).then_some(())
    }
}
