//! One table's schema for one run: from the state, then the catalog, then samples.

mod earlier;
mod properties;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::columns::Binding;
use super::known::{ListedColumn, ListedTable, SavedSchema};
use super::metadata::{MetadataSource, RESCUED_DATA, metadata_columns};
use super::sample::Sample;
use super::type_changes::type_for_rebuild;
use super::{ColumnAction, Columns, Digits, NewColumns, SchemaOptions, folder_keys, transformed};
use crate::base::error::some_of;
use crate::table::TableFile;
use crate::value::Type;
use crate::value::spelling::{Evidence, Spelling};

pub struct TableSchema {
    pub options: Arc<SchemaOptions>,
    pub columns: Columns,
    pub keys: Vec<String>,
    /// How many of them, at their end, are positions in lists. The others are then the parent's key.
    pub positions_in_key: usize,
    pub has_sheets: bool,
    pub has_sections: bool,
    /// The columns that folders such as `region=eu` give, whether or not some file has them too.
    pub folder_keys: Vec<String>,
    pub evidence: Evidence,
    /// What loaded files showed. It counts from the next run, so that no row depends on timing.
    pub evidence_for_later: Evidence,
    /// To be logged and cleared.
    pub warnings: BTreeSet<String>,
    listed: BTreeMap<usize, ListedColumn>,
    deselected_metadata: Vec<String>,
    catalog_keys: Option<Vec<String>>,
    transformed: Vec<String>,
    /// A column that appears from now on is a new column.
    is_fixed: bool,
    has_loaded: bool,
    rebuilds: bool,
}

impl TableSchema {
    /// With `rebuilds`, the saved columns do not bind the types, and only those that the files still have are kept.
    pub fn new(
        options: &Arc<SchemaOptions>,
        saved: &SavedSchema,
        listed: Option<&ListedTable>,
        samples: &[&Sample],
        files: &[TableFile],
        rebuilds: bool,
    ) -> Result<Self> {
        let has_loaded = !rebuilds && saved.columns.iter().any(|column| column.kind.is_some());
        let mut schema = Self {
            options: Arc::clone(options),
            columns: Columns::new(&options.naming),
            keys: Vec::new(),
            positions_in_key: 0,
            transformed: transformed::check_names(options, saved, samples)?,
            has_sheets: saved.sheets && !rebuilds,
            has_sections: saved.sections && !rebuilds,
            folder_keys: if rebuilds || !options.takes_folder_keys { Vec::new() } else { saved.folders.clone() },
            evidence: if rebuilds { Evidence::NONE } else { saved.spelling },
            evidence_for_later: Evidence::NONE,
            warnings: BTreeSet::new(),
            listed: BTreeMap::new(),
            deselected_metadata: Vec::new(),
            catalog_keys: listed.and_then(|listed| listed.keys.clone()).filter(|_| options.has_key),
            is_fixed: has_loaded || !rebuilds && listed.is_some_and(|listed| !listed.columns.is_empty()),
            has_loaded,
            rebuilds,
        };
        folder_keys::add_names(&mut schema.folder_keys, options, files.iter().map(|file| file.file.path()));
        for column in &saved.columns {
            schema.restore(column, rebuilds);
        }
        if let Some(listed) = listed {
            schema.follow_catalog(listed);
        }
        let samples: Vec<&Sample> =
            samples.iter().copied().filter(|sample| !schema.is_stray(sample, samples)).collect();
        let seen = schema.absorb(&samples)?;
        if rebuilds || !has_loaded && !saved.columns.is_empty() && listed.is_none() && !samples.is_empty() {
            schema.keep_only(&seen);
        }
        schema.decide();
        schema.is_fixed = !rebuilds && !schema.columns.list.is_empty();
        Ok(schema)
    }

    /// Gives the samples' headers their columns and votes, and returns those columns.
    fn absorb(&mut self, samples: &[&Sample]) -> Result<BTreeSet<usize>> {
        let (options, mut found) = (Arc::clone(&self.options), Vec::new());
        self.evidence = samples.iter().fold(self.evidence, |evidence, sample| evidence | sample.evidence());
        for (sample, sheet) in samples.iter().flat_map(|sample| sample.sheets.iter().map(move |sheet| (sample, sheet)))
        {
            self.has_sheets |= sheet.sheet.is_some();
            self.has_sections |= sample.has_sections;
            let starts_with_header = self.columns.lend_headers(&options.naming, sheet, samples);
            let sampled: Vec<_> =
                sheet.real_columns().filter(|column| !(column.blank && options.drop_unnamed)).collect();
            let claims: Vec<_> = sampled.iter().map(|column| column.claim()).collect();
            let file = sample.evidence();
            for (index, sampled) in self.columns.resolve(&options.naming, &claims).into_iter().zip(sampled) {
                let column = &mut self.columns.list[index];
                let votes = column.as_it_counts(if starts_with_header { sampled.later_votes } else { sampled.votes });
                column.votes |= votes;
                column.beside |= transformed::beside(sample, sampled.beside);
                found.push((index, sampled, votes, file, sheet.delimiter));
            }
            options.read.limits.check_columns(self.columns.list.len())?;
        }
        let lent = Spelling { given: options.typing.given, table: self.evidence, ..Spelling::default() };
        for &(index, sampled, votes, file, delimiter) in &found {
            let column = &mut self.columns.list[index];
            let spelling = Spelling { own: votes.evidence, file, column: column.votes.evidence, ..lent };
            column.absorb(sampled, votes, spelling, delimiter);
            if sampled.is_float && options.has_machine_types && column.loaded.is_none() {
                column.digits.get_or_insert(Digits::FLOAT);
            }
            column.doubt_century(options.typing.last_likely_year);
        }
        Ok(found.into_iter().map(|(index, ..)| index).collect())
    }

    /// A rebuilt table has the columns of today's files only.
    fn keep_only(&mut self, seen: &BTreeSet<usize>) {
        let old = std::mem::replace(&mut self.columns, Columns::new(&self.options.naming));
        let mut listed = std::mem::take(&mut self.listed);
        for (index, column) in old
            .list
            .into_iter()
            .enumerate()
            .filter(|(index, column)| seen.contains(index) || column.action == ColumnAction::Deselected)
        {
            let kept = self.columns.add(column);
            self.listed.extend(
                listed
                    .remove(&index)
                    .map(|listed| (kept, ListedColumn { kind: listed.kind.filter(|_| listed.changed), ..listed })),
            );
        }
    }

    pub fn wanted_keys(&self) -> &[String] {
        self.catalog_keys.as_deref().unwrap_or(&self.options.key_properties)
    }

    /// Settles the action and type of each column that has none yet.
    fn decide(&mut self) {
        let options = Arc::clone(&self.options);
        let find = |name: &str| self.columns.find(&options.naming, name);
        let metadata = metadata_columns(&options, &[], true, true);
        let source_keys: Vec<usize> = self
            .wanted_keys()
            .iter()
            .filter(|key| !metadata.iter().any(|metadata| metadata.name == **key))
            .filter_map(|key| find(key))
            .collect();
        let overrides: BTreeMap<usize, _> =
            options.typing.overrides.iter().filter_map(|(name, chosen)| Some((find(name)?, chosen))).collect();
        for &key in source_keys
            .iter()
            .filter(|&&key| self.columns.list[key].action == ColumnAction::Deselected)
            .collect::<Vec<_>>()
        {
            self.columns.list[key].action = ColumnAction::Undecided;
        }
        let withholds = self.has_deselected();
        for (index, column) in
            self.columns.list.iter_mut().enumerate().filter(|(_, column)| column.action == ColumnAction::Undecided)
        {
            let listed = self.listed.get(&index);
            let is_new = self.is_fixed && column.loaded.is_none() && (self.has_loaded || listed.is_none());
            let is_unknown = listed.is_none() && !column.was_selected;
            column.action = match options.new_columns {
                _ if source_keys.contains(&index) => ColumnAction::Output,
                _ if withholds && is_unknown => ColumnAction::LeftOut,
                _ if is_unknown && transformed::is_suspect(&options, column) => ColumnAction::Suspect,
                NewColumns::Rescue if is_new => ColumnAction::Rescued,
                NewColumns::Fail if is_new => ColumnAction::Refused,
                _ => ColumnAction::Output,
            };
            if column.action == ColumnAction::LeftOut {
                self.warnings.insert(format!(
                    "column {} is left out: the catalog deselects some columns and does not list this one",
                    column.name
                ));
            }
            let chosen = overrides
                .get(&index)
                .map(|chosen| chosen.kind)
                .or(listed.filter(|listed| listed.changed).and_then(|listed| listed.kind));
            let loaded = column.loaded.or(type_for_rebuild(column, options.type_changes));
            let found = loaded.or(listed.and_then(|listed| listed.kind)).or(column.sampled).unwrap_or_default();
            column.forced = chosen.is_some();
            column.date_format = overrides.get(&index).and_then(|chosen| chosen.date_format.clone());
            column.kind = chosen.unwrap_or(match found {
                Type::Binary => Type::Binary,
                _ if options.typing.all_strings => Type::String,
                Type::Integer if options.typing.integers_as_numbers => Type::Number,
                other => other,
            });
            column.settle_unit();
        }
        for column in &mut self.columns.list {
            let warnings = column.take_warnings();
            self.warnings.extend(
                warnings.into_iter().filter(|_| !options.typing.all_strings && column.action != ColumnAction::Suspect),
            );
        }
    }

    /// Whether a sample has no row, and no column in common with the table or with those of `others` that have
    /// rows. Its one line is then no header, but something like a server's error message.
    pub fn is_stray(&self, sample: &Sample, others: &[&Sample]) -> bool {
        if sample.has_rows() || sample.headers().next().is_none() {
            return false;
        }
        let naming = &self.options.naming;
        let with_rows = others.iter().filter(|other| other.has_rows());
        let mut known: BTreeSet<String> =
            with_rows.flat_map(|other| other.headers()).map(|header| naming.likeness(header)).collect();
        known.extend(self.columns.list.iter().map(|column| column.base.trim().to_lowercase()));
        !known.is_empty() && !sample.headers().any(|header| known.contains(&naming.likeness(header)))
    }

    /// Whether every header of the sample has its column.
    pub fn knows(&self, sample: &Sample) -> bool {
        let mut binding = Binding::default();
        sample.sheets.iter().all(|sheet| {
            let headers: Vec<_> = sheet.real_columns().map(|column| (column.header.as_str(), column.blank)).collect();
            self.columns.bind(headers.into_iter(), &mut binding);
            binding.column_of.iter().all(Option::is_some)
                && (self.has_sheets || sheet.sheet.is_none())
                && (self.has_sections || !sample.has_sections)
        })
    }

    /// Takes in a sample of rows that hold something unknown. Returns whether anything was learnt.
    pub fn learn(&mut self, sample: Sample) -> Result<bool> {
        let knowledge = |schema: &Self| {
            (
                schema.has_sheets,
                schema.has_sections,
                schema.columns.list.iter().map(|column| column.headers.len()).sum::<usize>(),
            )
        };
        let before = knowledge(self);
        self.absorb(&[&sample])?;
        self.decide();
        self.is_fixed = !self.rebuilds;
        Ok(knowledge(self) != before)
    }

    /// Finds the key columns, and warns of overrides that find none.
    pub fn settle_keys(&mut self) -> Result<()> {
        let metadata = self.all_metadata();
        let mut keys = Vec::new();
        for key in self.wanted_keys() {
            let source = || self.columns.find(&self.options.naming, key).map(|index| &self.columns.list[index].name);
            let Some(name) = metadata
                .iter()
                .map(|metadata| &metadata.name)
                .find(|name| *name == key && *name != RESCUED_DATA)
                .or_else(source)
            else {
                bail!(
                    "key_properties: there is no column \"{key}\"; the columns are {}",
                    some_of(self.output().map(|column| &column.name), 30)
                );
            };
            if !keys.contains(name) {
                keys.push(name.clone());
            }
        }
        let positions = transformed::positions(&self.options, self.output())?;
        self.positions_in_key = positions.len();
        self.keys = [keys, positions].concat();
        let is_captured =
            |name: &str| metadata.iter().any(|column| column.value == MetadataSource::Captured && column.name == name);
        for name in self
            .options
            .typing
            .overrides
            .keys()
            .filter(|name| !is_captured(name) && self.columns.find(&self.options.naming, name).is_none())
        {
            self.warnings.insert(format!("schema_overrides names \"{name}\", which is no source column so far"));
        }
        Ok(())
    }

    /// Some column is deselected, dropped or hashed, so text that might hold its values must not be passed on.
    pub fn withholds(&self) -> bool {
        self.has_deselected() || self.options.read.masks().is_some()
    }

    fn has_deselected(&self) -> bool {
        self.columns.list.iter().any(|column| column.action == ColumnAction::Deselected)
    }
}
