//! What all the rows of one file share.

use std::sync::OnceLock;

use chrono::NaiveDateTime;

use super::Layout;
use super::coerce::coerce_cell;
use super::loss::Loss;
use super::metadata::MetadataValue;
use crate::format::Sheets;
use crate::input::Blob;
use crate::schema::metadata::{MetadataColumn, MetadataSource};
use crate::schema::sample::{Sample, Span};
use crate::schema::{Column, RowIds, folder_keys};
use crate::state::FileId;
use crate::table::TableFile;
use crate::value::Type;
use crate::value::header::Header;
use crate::value::row::{Cell, Kind};
use crate::value::spelling::{Evidence, Question, Spelling};
use crate::value::votes::Votes;

pub struct FileContext {
    pub blob: Blob,
    pub id: FileId,
    sheets: Sheets,
    date: Option<NaiveDateTime>,
    /// The evidence for each question. Most files never raise one, and are spared the search.
    searches: [OnceLock<Box<Sample>>; Question::COUNT],
    /// For a column whose own values may yet overrule its neighbours'.
    whole_search: OnceLock<Box<Sample>>,
}

/// A value in the path that its column does not take as it stands.
pub struct PathMisfit {
    pub column: Column,
    pub text: String,
    pub loss: Loss,
}

impl FileContext {
    pub fn new(blob: Blob, file: &TableFile, id: FileId) -> Self {
        Self {
            blob,
            id,
            sheets: file.sheets.clone(),
            date: file.date,
            searches: Default::default(),
            whole_search: OnceLock::new(),
        }
    }

    pub fn path(&self) -> &str {
        self.blob.file.path()
    }

    /// An error in the search is left for the load itself to meet and report.
    pub fn spelling(
        &self,
        layout: &Layout,
        question: Question,
        column: &Column,
        header: &Header,
        cell: usize,
    ) -> Spelling {
        let typing = &layout.options.typing;
        let known = Spelling {
            given: typing.given,
            column: column.votes.evidence,
            table: layout.evidence,
            ..Spelling::default()
        };
        if typing.given.answers(question) {
            return known;
        }
        let name = header.name_of(cell);
        let by = |search: &OnceLock<Box<Sample>>, rows: u64| {
            let span = Span { from: 0, rows, until: Some(question) };
            let sample = search.get_or_init(|| Box::new(Sample::take(&self.blob, &self.sheets, &layout.options, span)));
            let votes = sample.votes_of(header.sheet.as_deref(), &name);
            (Spelling { own: votes.evidence, file: sample.evidence(), ..known }, votes)
        };
        let (mut spelling, mut votes) = by(&self.searches[question.index()], typing.sample_span);
        if spelling.is_split(question) {
            (spelling, votes) = by(&self.whole_search, u64::MAX);
        }
        // A column of decimals that has loaded goes by any evidence, since state does not say which was its own.
        let is_integer = column.kind == Type::Integer;
        votes |= column.votes | if is_integer { Votes::WHOLE_NUMBERS } else { Votes::NONE };
        spelling.doubts_points =
            (is_integer || spelling.mark().is_none()) && votes.may_group_by_points(spelling, header.delimiter);
        spelling
    }

    pub fn evidence(&self) -> Evidence {
        let samples = self.searches.iter().filter_map(OnceLock::get);
        samples.fold(Evidence::NONE, |evidence, sample| evidence | sample.evidence())
    }

    /// One value for each of the layout's metadata columns.
    pub fn metadata(&self, layout: &Layout, header: &Header, misfits: &mut Vec<PathMisfit>) -> Vec<MetadataValue> {
        let text =
            |text: Option<&str>| text.map_or(MetadataValue::Null, |text| MetadataValue::Text(text.replace('\0', "")));
        let mut values = Vec::with_capacity(layout.metadata.len());
        for column in &layout.metadata {
            values.push(match column.value {
                MetadataSource::RowId if layout.options.row_ids == RowIds::OfValues => {
                    MetadataValue::RowId(String::new())
                }
                MetadataSource::RowId => MetadataValue::RowId(self.id.row_id_prefix()),
                MetadataSource::DeletedAt => MetadataValue::Null,
                MetadataSource::Version(version) => MetadataValue::Integer(version as i64),
                MetadataSource::Rescued => MetadataValue::Rescued,
                MetadataSource::Row(added) => MetadataValue::RowNumber(added),
                MetadataSource::Captured => self.captured(layout, column, misfits),
                MetadataSource::FileDate => self.date.map_or(MetadataValue::Null, MetadataValue::Moment),
                MetadataSource::FilePath => text(Some(self.path())),
                MetadataSource::Modified => MetadataValue::Moment(self.blob.file.meta.modified.to_utc()),
                MetadataSource::Sheet => text(header.sheet.as_deref()),
                MetadataSource::Section => {
                    let number =
                        Some(header.section.number).filter(|&number| number > 0).map(|number| number.to_string());
                    text(header.section.title.as_deref().or(number.as_deref()))
                }
                MetadataSource::Source => text(Some(&layout.source)),
            });
        }
        values
    }

    fn captured(&self, layout: &Layout, column: &MetadataColumn, misfits: &mut Vec<PathMisfit>) -> MetadataValue {
        let (options, chosen) = (&layout.options, layout.options.typing.overrides.get(&column.name));
        let text = match &options.path_columns {
            Some(columns) => columns.value(self.path(), &column.name),
            None => folder_keys::value(&options.naming, self.path(), &column.name),
        };
        let Some(text) = text else { return MetadataValue::Null };
        if column.kind == Type::String {
            return MetadataValue::Text(text.replace('\0', ""));
        }
        let date_format = chosen.and_then(|chosen| chosen.date_format.clone());
        let column =
            Column { name: column.name.clone(), kind: column.kind, forced: true, date_format, ..Column::default() };
        // A folder's name has no neighbours to go by, and `month=03` is a number.
        let spelling = &mut |_| Spelling { given: options.typing.given, ..Spelling::default() };
        let is_digits = column.kind.is_numeric() && !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let cell = Cell { kind: if is_digits { Kind::Padded } else { Kind::Text }, ..Cell::default() };
        let mut scratch = Vec::new();
        let coerced = coerce_cell(&column, cell, text.as_bytes(), options, spelling, &mut scratch);
        let value = MetadataValue::from(coerced.value);
        if let Some(loss) = coerced.loss {
            misfits.push(PathMisfit { column, text, loss });
        }
        value
    }
}
