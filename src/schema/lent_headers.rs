//! An export that is split into parts often has its header only in the first.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::sample::{Sample, SampledColumn, SampledSheet};
use super::{Column, Columns, Naming};
use crate::value::Type;
use crate::value::votes::Family;

pub(super) fn hash_of_texts<'a>(texts: impl Iterator<Item = &'a [u8]>) -> u64 {
    texts.fold(0, |hash, text| xxh3_64_with_seed(text, hash))
}

/// Only values of two different types show that columns are not the same.
fn may_be_alike(family: Option<Family>, part: &SampledColumn) -> bool {
    family.zip(part.votes.family()).is_none_or(|(a, b)| a == b || a == Family::Text || b == Family::Text)
}

fn family_of(kind: Type) -> Family {
    match kind {
        Type::Integer | Type::Number => Family::Numeric,
        Type::Date | Type::DateTime => Family::Temporal,
        Type::Boolean => Family::Boolean,
        _ => Family::Text,
    }
}

impl SampledSheet {
    fn starts_with<'a>(&self, names: impl Iterator<Item = &'a String>) -> bool {
        self.first_row == Some(hash_of_texts(names.map(String::as_bytes)))
    }
}

impl Columns {
    /// Gives a part with no header the columns of the table's other files, if all that are as wide have the same.
    /// Returns whether its first row is that header after all.
    pub(super) fn lend_headers(&mut self, naming: &Naming, part: &SampledSheet, samples: &[&Sample]) -> bool {
        if !part.lacks_header {
            return false;
        }
        let Some(indexes) = self.columns_for(naming, part, samples) else { return false };
        let is_free =
            |(own, index): (&SampledColumn, &usize)| self.with_header(&own.header).iter().all(|other| other == index);
        if !part.columns.iter().zip(&indexes).all(is_free) {
            return false;
        }
        let starts_with_header = part.starts_with(indexes.iter().filter_map(|&index| self.list[index].headers.first()));
        for (own, index) in part.columns.iter().zip(indexes) {
            self.add_header(index, &own.header);
        }
        starts_with_header
    }

    fn columns_for(&mut self, naming: &Naming, part: &SampledSheet, samples: &[&Sample]) -> Option<Vec<usize>> {
        if self.list.iter().any(|column| column.base == part.columns.first().map_or("", |first| &first.header)) {
            return None;
        }
        let is_named = |sheet: &&SampledSheet| {
            sheet.columns.len() == part.columns.len() && sheet.columns.iter().all(|column| !column.blank)
        };
        let mut named = samples.iter().flat_map(|sample| &sample.sheets).filter(is_named);
        let Some(first) = named.next() else {
            let is_alike =
                |(column, own): (&Column, _)| may_be_alike(column.loaded.map(family_of).or(column.votes.family()), own);
            let fits = self.list.iter().zip(&part.columns).all(is_alike)
                || part.starts_with(self.list.iter().filter_map(|column| column.headers.first()));
            return (fits && self.list.len() == part.columns.len()).then(|| (0..self.list.len()).collect());
        };
        let names_of = |sheet: &SampledSheet| {
            sheet.columns.iter().map(|column| naming.likeness(&column.header)).collect::<Vec<_>>()
        };
        let fits = first.columns.iter().zip(&part.columns).all(|(named, own)| may_be_alike(named.votes.family(), own))
            || part.starts_with(first.columns.iter().map(|column| &column.header));
        let claims: Vec<_> = first.columns.iter().map(SampledColumn::claim).collect();
        (fits && named.all(|other| names_of(other) == names_of(first))).then(|| self.resolve(naming, &claims))
    }
}
