//! What all the rows of one file share.

use std::sync::OnceLock;

use chrono::NaiveDateTime;

use super::Layout;
use crate::format::Sheets;
use crate::input::Blob;
use crate::schema::metadata::MetadataSource;
use crate::schema::sample::{Sample, Span};
use crate::state::roster::row_id_prefix;
use crate::table::TableFile;
use crate::value::votes::{Question, Spelling, Votes};

pub struct FileContext {
    pub blob: Blob,
    sheets: Sheets,
    date: Option<NaiveDateTime>,
    /// The evidence for each question. Most files never raise one, and are spared the search.
    searches: [OnceLock<Sample>; 2],
}

/// The value of one of the tap's own columns, for all the rows of a sheet.
#[derive(PartialEq)]
pub enum MetadataValue {
    Null,
    Text(String),
    /// In UTC.
    Moment(NaiveDateTime),
    /// Each record's own `_rescued_data`.
    Rescued,
    /// Each row's number, plus this.
    RowNumber(u64),
    /// This text, and each row's place in its file.
    RowId(String),
}

impl FileContext {
    pub fn new(blob: Blob, file: &TableFile) -> Self {
        Self { blob, sheets: file.sheets.clone(), date: file.date, searches: Default::default() }
    }

    pub fn path(&self) -> &str {
        self.blob.file.path()
    }

    /// An error in the search is left for the load itself to meet and report.
    pub fn spelling(&self, layout: &Layout, question: Question, sheet: Option<&str>, header: &str) -> Spelling {
        let typing = &layout.options.typing;
        let is_given = match question {
            Question::Mark => typing.given.mark.is_some(),
            Question::Order => typing.given.order.is_some(),
        };
        if is_given {
            return Spelling::settle(typing.given, [Votes::NONE; 3]);
        }
        let span = Span { from: 0, rows: typing.sample_span, until: Some(question) };
        let sample = self.searches[question as usize]
            .get_or_init(|| Sample::take(&self.blob, &self.sheets, &layout.options, span));
        Spelling::settle(typing.given, [sample.evidence_of(sheet, header), sample.evidence(), layout.evidence])
    }

    pub fn evidence(&self) -> Votes {
        self.searches
            .iter()
            .filter_map(OnceLock::get)
            .fold(Votes::NONE, |evidence, sample| evidence | sample.evidence())
    }

    /// One value for each of the layout's metadata columns.
    pub fn metadata(&self, layout: &Layout, sheet: Option<&str>) -> Vec<MetadataValue> {
        let text =
            |text: Option<&str>| text.map_or(MetadataValue::Null, |text| MetadataValue::Text(text.replace('\0', "")));
        let captured = |name| layout.options.path_columns.as_ref()?.value(self.path(), name);
        let mut values = Vec::with_capacity(layout.metadata.len());
        for column in &layout.metadata {
            values.push(match column.value {
                MetadataSource::RowId => MetadataValue::RowId(row_id_prefix(self.path())),
                MetadataSource::DeletedAt => MetadataValue::Null,
                MetadataSource::Rescued => MetadataValue::Rescued,
                MetadataSource::Row(added) => MetadataValue::RowNumber(added),
                MetadataSource::Captured => text(captured(&column.name).as_deref()),
                MetadataSource::FileDate => self.date.map_or(MetadataValue::Null, MetadataValue::Moment),
                MetadataSource::FilePath => text(Some(self.path())),
                MetadataSource::Modified => MetadataValue::Moment(self.blob.file.meta.modified.to_utc()),
                MetadataSource::Sheet => text(sheet),
                MetadataSource::Source => text(Some(&layout.source)),
            });
        }
        values
    }
}
