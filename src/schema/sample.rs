//! The votes of some rows of a file, column by column.

use foldhash::HashMap;

use super::columns::Claim;
use crate::base::file_error::{FileError, Position};
use crate::base::finding::Finding;
use crate::format::FormatName;
use crate::value::Type;
use crate::value::header::NameSet;
use crate::value::row::Skip;
use crate::value::spelling::{Evidence, Question};
use crate::value::votes::Votes;

pub(super) const MOST_SKIPPED_ROWS: usize = 100;

#[derive(Default)]
pub struct SampledColumn {
    pub header: String,
    pub position: usize,
    pub blank: bool,
    pub declared: Option<Type>,
    pub is_float: bool,
    pub votes: Votes,
    /// In a file with no header, those without its first row, which may yet prove to be one.
    pub(super) later_votes: Votes,
    pub description: Option<String>,
    pub has_value: bool,
    /// Some value is a list of objects, as the records of a JSON document are.
    pub lists_objects: bool,
    /// Its format writes a list of one as that one item, and whether some value is a longer list.
    pub has_unmarked_lists: bool,
    pub has_list: bool,
    pub(super) has_not_finite: bool,
    /// The dropped and hashed columns that have stood beside it.
    pub(super) beside: NameSet,
}

impl SampledColumn {
    pub(super) fn claim(&self) -> Claim<'_> {
        Claim { header: &self.header, blank: self.blank, position: self.position, name: None }
    }

    fn unite(&mut self, other: &Self) {
        self.votes |= other.votes;
        self.later_votes |= other.later_votes;
        self.has_value |= other.has_value;
        self.lists_objects |= other.lists_objects;
        self.beside |= other.beside;
        self.has_list |= other.has_list;
        self.has_not_finite |= other.has_not_finite;
    }

    /// The type that the file gives it, whatever its values vote for.
    pub fn settled_type(&self) -> Option<Type> {
        self.declared.or((self.has_not_finite && self.votes == Votes::NONE).then_some(Type::Number))
    }
}

/// The columns of one sheet, or of a whole file that has no sheets.
#[derive(Default)]
pub struct SampledSheet {
    pub sheet: Option<String>,
    pub delimiter: Option<u8>,
    pub columns: Vec<SampledColumn>,
    /// Its first row was taken for data.
    pub lacks_header: bool,
    /// A hash of that row.
    pub(super) first_row: Option<u64>,
}

impl SampledSheet {
    /// A column with a blank name and no value is left out.
    pub fn real_columns(&self) -> impl Iterator<Item = &SampledColumn> {
        self.columns.iter().filter(|column| !column.blank || column.has_value)
    }

    fn is_like(&self, other: &Self) -> bool {
        let are_alike = |(own, others): (&SampledColumn, &SampledColumn)| {
            let summary = |column: &SampledColumn| (column.blank, column.declared, column.votes.evidence);
            own.header == others.header && summary(own) == summary(others)
        };
        (&self.sheet, self.delimiter, self.columns.len()) == (&other.sheet, other.delimiter, other.columns.len())
            && self.columns.iter().zip(&other.columns).all(are_alike)
    }

    /// Of several columns with one header, the first goes with the first.
    fn append(&mut self, later: Self) {
        let mut by_header: HashMap<String, Vec<usize>> = HashMap::default();
        for (index, column) in self.columns.iter().enumerate().rev() {
            by_header.entry(column.header.clone()).or_default().push(index);
        }
        for column in later.columns {
            match by_header.get_mut(&column.header).and_then(Vec::pop) {
                Some(index) => self.columns[index].unite(&column),
                None => self.columns.push(column),
            }
        }
    }
}

#[derive(Default)]
pub struct Sample {
    pub sheets: Vec<SampledSheet>,
    pub format: Option<FormatName>,
    pub rows: u64,
    pub findings: Vec<Finding>,
    /// Some grid holds a second table.
    pub has_sections: bool,
    /// The names of the transform that have led to something.
    pub found: NameSet,
    /// The first rows that are no data, for a preview.
    pub skipped: Vec<SkippedRow>,
    /// Why reading stopped early. What was gathered before that still counts.
    pub error: Option<FileError>,
}

pub struct SkippedRow {
    pub position: Position,
    pub why: Skip,
    pub text: String,
}

/// Which rows to look at.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: u64,
    pub rows: u64,
    /// Go on past `rows` until the file answers this.
    pub until: Option<Question>,
}

impl Span {
    pub fn first(rows: u64) -> Self {
        Self { from: 0, rows, until: None }
    }
}

impl Sample {
    /// A file that declares its columns is not read for them, and counts as having rows.
    pub fn has_rows(&self) -> bool {
        self.rows > 0
            || self.sheets.iter().flat_map(|sheet_sample| &sheet_sample.columns).any(|column| column.declared.is_some())
    }

    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.sheets.iter().flat_map(SampledSheet::real_columns).map(|column| column.header.as_str())
    }

    /// What its columns lend to each other, and to the table's other files.
    pub fn evidence(&self) -> Evidence {
        let mut evidence = Evidence::NONE;
        for sheet_sample in &self.sheets {
            for column in &sheet_sample.columns {
                evidence |= column.votes.evidence_to_lend(sheet_sample.delimiter);
            }
        }
        evidence
    }

    pub fn votes_of(&self, sheet: Option<&str>, header: &str) -> Votes {
        let sheet_sample = self.sheets.iter().find(|sheet_sample| sheet_sample.sheet.as_deref() == sheet);
        let columns = sheet_sample.into_iter().flat_map(|sheet_sample| &sheet_sample.columns);
        columns.filter(|column| column.header == header).fold(Votes::NONE, |votes, column| votes | column.votes)
    }

    /// Adds the sample of the same file's next rows.
    pub fn append(&mut self, later: Self) {
        for sheet in later.sheets {
            match self.sheets.last_mut().filter(|last| last.sheet == sheet.sheet) {
                Some(last) => last.append(sheet),
                None => self.sheets.push(sheet),
            }
        }
        self.rows += later.rows;
        self.found |= later.found;
        self.has_sections |= later.has_sections;
        self.skipped.extend(later.skipped.into_iter().take(MOST_SKIPPED_ROWS.saturating_sub(self.skipped.len())));
        self.error = later.error;
    }

    /// Whether one sample can stand for both files: they have the same columns, and spell their values alike.
    pub fn is_like(&self, other: &Self) -> bool {
        let summary = |sample: &Self| {
            (sample.format, sample.found, sample.has_rows(), sample.has_sections, sample.skipped.is_empty())
        };
        self.error.is_none()
            && other.error.is_none()
            && summary(self) == summary(other)
            && self.sheets.len() == other.sheets.len()
            && self.sheets.iter().zip(&other.sheets).all(|(own, others)| own.is_like(others))
            && self.evidence() == other.evidence()
            && self.findings.iter().map(|finding| &finding.text).eq(other.findings.iter().map(|finding| &finding.text))
    }

    /// For a sample that [`Self::is_like`] this one.
    pub fn unite(&mut self, other: Self) {
        self.rows += other.rows;
        for (own, others) in self.sheets.iter_mut().zip(other.sheets) {
            own.first_row = own.first_row.filter(|_| own.first_row == others.first_row);
            own.columns.iter_mut().zip(&others.columns).for_each(|(own, others)| own.unite(others));
        }
    }
}
