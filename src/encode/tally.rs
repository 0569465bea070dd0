//! Counts of what happened to rows, each with its first example.

use std::collections::BTreeMap;

use super::loss::Guess;
use crate::value::row::Skip;

#[derive(Clone, Debug, Default)]
pub struct Count {
    pub count: u64,
    pub first: Option<String>,
}

impl Count {
    pub fn note(&mut self, example: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(example);
    }

    fn rewind(&mut self, count: u64, has_example: bool) {
        self.count = count;
        self.first.take_if(|_| !has_example);
    }

    fn tell(&self, what: &str) -> Option<String> {
        Some(format!("{} {what}; the first: {}", self.count, self.first.as_ref()?))
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.take().or(other.first);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub records: u64,
    pub rows_with_rescued: u64,
    /// Its example is never one of the `marks`.
    pub rescued: Count,
    /// Those of the rescued values that only say that there is none, such as `N/A`.
    pub marks: Count,
    pub rejected: Count,
    pub short_rows: Count,
    pub stray_quotes: Count,
    pub withheld: Count,
    /// By [`Guess`].
    pub guessed: [Count; 4],
    pub skipped: BTreeMap<Skip, Count>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.records += other.records;
        self.rows_with_rescued += other.rows_with_rescued;
        self.rescued.add(other.rescued);
        self.marks.add(other.marks);
        self.rejected.add(other.rejected);
        self.short_rows.add(other.short_rows);
        self.stray_quotes.add(other.stray_quotes);
        self.withheld.add(other.withheld);
        for (why, count) in other.skipped {
            self.skipped.entry(why).or_default().add(count);
        }
        for (count, other) in self.guessed.iter_mut().zip(other.guessed) {
            count.add(other);
        }
    }

    /// Takes back what was counted for a row that was not written after all.
    pub fn rewind_rescued(&mut self, [rescued, marks]: [u64; 2]) {
        self.rescued.rewind(rescued, rescued > marks);
        self.marks.rewind(marks, marks > 0);
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let skipped = self.skipped.iter().filter_map(|(why, count)| count.tell(skipped_text(*why)));
        skipped.chain(self.marks.tell("mark(s) for a missing value went to _rescued_data"))
    }

    pub fn warnings(&self) -> Vec<String> {
        let misfits = Count { count: self.rescued.count - self.marks.count, ..self.rescued.clone() };
        let counts = [
            (&misfits, "value(s) went to _rescued_data"),
            (&self.rejected, "row(s) were rejected"),
            (&self.short_rows, "row(s) have fewer fields than the header and were filled with nulls"),
            (&self.stray_quotes, "row(s) have a stray quote, which was taken as text"),
            (
                &self.withheld,
                "raw text(s) or stray value(s) were withheld, since they may hold a deselected, dropped or hashed column",
            ),
            (&self.guessed[Guess::Century as usize], "two-digit year(s) were read as far in the future"),
            (
                &self.guessed[Guess::FirstOfTwoTimes as usize],
                "local time(s) occur twice, as the clocks go back, and were read as the first",
            ),
            (
                &self.guessed[Guess::RoundedKey as usize],
                "key(s) were rounded to the microsecond, so rows that differ only beyond it became one",
            ),
            (
                &self.guessed[Guess::Fraction as usize],
                "number(s) among percentages were read as fractions, as they stand",
            ),
        ];
        counts.into_iter().filter_map(|(count, what)| count.tell(what)).collect()
    }
}

fn skipped_text(why: Skip) -> &'static str {
    match why {
        Skip::Title | Skip::Header | Skip::Units => "row(s) between tables were skipped (section chooses one table)",
        Skip::RepeatedHeader => "row(s) that repeat the header were skipped",
        Skip::Heading => "heading(s) of groups went to _section",
        Skip::Total => "row(s) of totals were skipped (totals: keep loads them)",
        Skip::Note => "row(s) of notes were skipped (notes: keep loads them)",
        Skip::DropRows => "row(s) were dropped by drop_rows",
        Skip::StopAt => "table(s) were ended by stop_at",
    }
}
