//! From the votes of sampled columns to their types and units, with a warning for each guess.

use std::collections::BTreeSet;

use super::sample::SampledColumn;
use super::{Column, ColumnAction, TableSchema};
use crate::value::Type;
use crate::value::spelling::Spelling;
use crate::value::unit::Unit;
use crate::value::votes::Votes;

/// What may have to be said of a column, once its type is decided.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    LeftAsText(String),
    Guessed(&'static str),
}

impl Column {
    /// A column that has loaded as numbers stays so, whatever zeros a sheet shows before them.
    pub(super) fn as_it_counts(&self, votes: Votes) -> Votes {
        if self.loaded.or(self.before_rebuild).is_some_and(Type::is_numeric) { votes.unpadded() } else { votes }
    }

    /// Takes in what one file's sample shows of the column, once it has the `votes` of all the files.
    pub(super) fn absorb(&mut self, sampled: &SampledColumn, votes: Votes, spelling: Spelling, delimiter: Option<u8>) {
        self.description = self.description.take().or_else(|| sampled.description.clone());
        let is_list = sampled.has_list || [self.sampled, self.loaded, self.before_rebuild].contains(&Some(Type::Array));
        if sampled.has_unmarked_lists && is_list {
            self.sampled = Some(Type::Array);
            return;
        }
        let inferred = sampled.settled_type().map(Ok).or_else(|| votes.infer(self.votes, spelling, delimiter));
        let Some(inferred) = inferred else { return };
        let mut kind = inferred.unwrap_or_else(|question| {
            self.remarks.insert(Remark::LeftAsText(question.advice().to_owned()));
            Type::String
        });
        let spelled = votes.unquoted().and_then(|votes| votes.infer(votes, spelling, delimiter)?.ok());
        if let Some(spelled) = spelled.filter(|&spelled| spelled != Type::String && self.loaded.is_none()) {
            let why = format!("the file has it as strings; schema_overrides would make it {}", spelled.name());
            self.remarks.insert(Remark::LeftAsText(why));
        }
        if kind.is_numeric() {
            self.remarks.extend(votes.guess(spelling, delimiter).map(Remark::Guessed));
            if let Some((first, second)) = self.votes.units.first.zip(self.votes.units.second) {
                self.remarks.insert(Remark::LeftAsText(format!("it has values in {first} and in {second}")));
                kind = Type::String;
            }
        }
        self.sampled = Some(self.sampled.map_or(kind, |other| other.widen(kind)));
    }

    /// Nothing says whether `55` is a birth or a deadline.
    pub(super) fn doubt_century(&mut self, last_likely_year: i32) {
        if matches!(self.sampled, Some(Type::Date | Type::DateTime))
            && i32::from(self.votes.latest_short_year) > last_likely_year
        {
            let why = "its years have two digits, and some would lie far ahead; set century_start";
            self.remarks.insert(Remark::LeftAsText(why.to_owned()));
            self.sampled = Some(Type::String);
        }
    }

    /// Once its type is decided. A loaded column keeps its unit.
    pub(super) fn settle_unit(&mut self) {
        let may_adopt = |unit: &Unit| {
            // The loaded values may have been percentage points.
            let would_rescale = *unit == Unit::PERCENT && self.loaded.is_some();
            self.forced || self.sampled.is_some_and(Type::is_numeric) && !would_rescale
        };
        let sampled = self.votes.units.first.filter(may_adopt);
        self.unit = match self.loaded {
            _ if !self.kind.is_numeric() => None,
            Some(_) => self.unit.or(sampled),
            None => sampled.or(self.unit),
        };
    }

    pub(super) fn take_warnings(&mut self) -> BTreeSet<String> {
        let mut warnings = BTreeSet::new();
        for remark in std::mem::take(&mut self.remarks) {
            let name = &self.name;
            match remark {
                _ if self.action == ColumnAction::Deselected => {}
                Remark::LeftAsText(why) if !self.forced && self.kind == Type::String => {
                    warnings.insert(format!("column {name} is left as text: {why}"));
                }
                Remark::Guessed(what) if self.kind.is_numeric() => {
                    warnings.insert(format!("column {name}: {what}"));
                }
                Remark::LeftAsText(_) | Remark::Guessed(_) => {}
            }
        }
        warnings
    }
}

impl TableSchema {
    /// For the log: what each column of amounts is counted in.
    pub fn unit_notes(&self) -> impl Iterator<Item = String> {
        self.output().filter_map(|column| Some(format!("column {}: {}", column.name, column.unit?.description())))
    }
}
