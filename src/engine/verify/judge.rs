//! Says what is wrong with each group of records and rows that have the same key or, without one, the same values.

use foldhash::HashMap;

use super::Difference;
use super::sorted::{Mark, Origin};

pub struct Rules {
    pub has_key: bool,
    /// Of two files with one key, it is known which wins. Otherwise that is the one that came last.
    pub is_order_fixed: bool,
    /// Each load replaces all rows, and those that stay the same keep the path that they had.
    pub is_whole: bool,
    pub merges: bool,
    /// The table rightly holds rows that none of the files that were read gives.
    pub has_other_rows: bool,
}

/// Its maps go by the places of paths, with `None` for the rows that name no file.
pub struct Judge {
    rules: Rules,
    pub rows_checked: u64,
    pub unchecked: HashMap<Option<u32>, u64>,
    differing: HashMap<Option<u32>, Difference>,
}

impl Judge {
    pub fn new(rules: Rules) -> Self {
        Self { rules, rows_checked: 0, unchecked: HashMap::default(), differing: HashMap::default() }
    }

    /// Without a key, a changed row shows as one that is missing and one too many.
    pub fn differences(&self) -> impl Iterator<Item = (Option<u32>, Difference)> {
        self.differing.iter().map(|(&place, &Difference { changed, missing, extra })| {
            let pairs = if self.rules.has_key { 0 } else { missing.min(extra) };
            (place, Difference { changed: changed + pairs, missing: missing - pairs, extra: extra - pairs })
        })
    }

    /// The records come first, in the order of their files.
    pub fn group(&mut self, group: &[Mark]) {
        let (records, rows) = group.split_at(group.partition_point(|mark| matches!(mark.origin, Origin::Record(_))));
        self.rows_checked += rows.len() as u64;
        match (records, rows) {
            ([record], [row])
                if record.values == row.values && record.origin.place().map(Origin::File) == Some(row.origin) => {}
            _ if self.rules.has_key => self.compare_versions(records, rows),
            _ if self.rules.merges => self.count_merged(records, rows),
            _ => self.count_by_file(records, rows),
        }
    }

    fn of_file(&mut self, mark: &Mark) -> &mut Difference {
        self.differing.entry(mark.origin.place()).or_default()
    }

    fn may_be_of_another_file(&self, row: &Mark) -> bool {
        self.rules.has_other_rows && (self.rules.is_whole || !matches!(row.origin, Origin::File(_)))
    }

    /// For a row that no record stands for.
    fn note_surplus(&mut self, row: &Mark) {
        if self.may_be_of_another_file(row) {
            self.rows_checked -= 1;
            *self.unchecked.entry(row.origin.place()).or_default() += 1;
        } else {
            self.of_file(row).extra += 1;
        }
    }

    /// A record stands for all the children of a parent, whose hashes add up.
    fn compare_versions(&mut self, records: &[Mark], rows: &[Mark]) {
        let Some(newest) = records.last() else { return rows.iter().for_each(|row| self.note_surplus(row)) };
        let Some(first_row) = rows.first() else { return self.of_file(newest).missing += 1 };
        let held = rows.iter().fold(0, |sum: u64, row| sum.wrapping_add(row.values));
        let mut last_of_each_file = records.chunk_by(|a, b| a.origin == b.origin).filter_map(<[Mark]>::last);
        let is_its_source =
            |record: &Mark| first_row.origin.place().is_none_or(|place| record.origin == Origin::Record(place));
        if held == newest.values
            || !self.rules.is_order_fixed
                && last_of_each_file.any(|record| record.values == held && is_its_source(record))
        {
            return;
        }
        // A file that is gone may have had a later version.
        if self.may_be_of_another_file(first_row)
            && (matches!(first_row.origin, Origin::Gone(_)) || self.rules.is_whole)
        {
            rows.iter().for_each(|row| self.note_surplus(row));
        } else {
            self.of_file(newest).changed += 1;
        }
    }

    /// A row is in the table as often as in the file that has it most.
    fn count_merged(&mut self, records: &[Mark], rows: &[Mark]) {
        let most = records.chunk_by(|a, b| a.origin == b.origin).max_by_key(|own| own.len()).unwrap_or_default();
        most.iter().skip(rows.len()).for_each(|record| self.of_file(record).missing += 1);
        let mut rows = rows.to_vec();
        rows.sort_unstable_by_key(|row| row.origin);
        rows.iter().skip(most.len()).for_each(|row| self.note_surplus(row));
    }

    fn count_by_file(&mut self, records: &[Mark], rows: &[Mark]) {
        let mut lacking: HashMap<Option<u32>, u64> = HashMap::default();
        records.iter().for_each(|record| *lacking.entry(record.origin.place()).or_default() += 1);
        let mut nameless = Vec::new();
        for row in rows {
            match (row.origin, lacking.get_mut(&row.origin.place())) {
                (Origin::File(_) | Origin::FileOrEarlier(_), Some(count @ 1..)) => *count -= 1,
                (Origin::Nameless, _) => nameless.push(row),
                _ => self.note_surplus(row),
            }
        }
        for (place, count) in lacking {
            let stand_ins = nameless.len().min(count as usize);
            nameless.truncate(nameless.len() - stand_ins);
            if count > stand_ins as u64 {
                self.differing.entry(place).or_default().missing += count - stand_ins as u64;
            }
        }
        nameless.into_iter().for_each(|row| self.note_surplus(row));
    }
}
