//! Counts of what happened to rows, each with its first example.

use std::collections::BTreeMap;

use super::coerce::Guess;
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

    /// Takes back what was counted for a row that was not written after all.
    pub fn rewind(&mut self, count: u64) {
        self.count = count;
        self.first.take_if(|_| count == 0);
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
    pub rescued: Count,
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

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let counts = [
            (&self.rescued, "value(s) went to _rescued_data"),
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
        let skipped = self.skipped.iter().map(|(why, count)| (count, skipped_text(*why)));
        counts
            .into_iter()
            .chain(skipped)
            .filter_map(|(count, what)| Some(format!("{} {what}; the first: {}", count.count, count.first.as_ref()?)))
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
