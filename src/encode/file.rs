//! What all the rows of one file share.

use std::sync::OnceLock;

use super::Layout;
use crate::base::json_text::{write_key, write_string};
use crate::format::excel::Sheets;
use crate::input::Blob;
use crate::schema::own::Own;
use crate::schema::sample::{Sample, Span};
use crate::table::TableFile;
use crate::value::temporal::iso;
use crate::value::votes::{Question, Spelling, Votes};

pub struct FileContext {
    pub blob: Blob,
    sheets: Sheets,
    date: Option<chrono::NaiveDateTime>,
    /// The evidence for each question. Most files never raise one, and are spared the search.
    searches: [OnceLock<Sample>; 2],
}

/// The tap's own columns as bytes, split where the rescued data and the row's number go.
#[derive(Default)]
pub struct OwnBytes {
    pub before_rescued: Vec<u8>,
    pub after_rescued: Vec<u8>,
    /// Both of those around a null, for the usual row.
    pub with_nothing_rescued: Vec<u8>,
    /// What to add to the row's number, and the bytes after it.
    pub numbered: Option<(u64, Vec<u8>)>,
    /// A key among them that has no value.
    pub null_key: Option<String>,
}

impl FileContext {
    pub fn new(blob: Blob, file: &TableFile) -> Self {
        Self { blob, sheets: file.sheets.clone(), date: file.date, searches: Default::default() }
    }

    pub fn path(&self) -> &str {
        self.blob.file.path()
    }

    /// A fault in the search is left for the load itself to meet and report.
    pub fn spelling(&self, layout: &Layout, question: Question, sheet: Option<&str>, header: &str) -> Spelling {
        let typing = &layout.spec.typing;
        if if question == Question::Mark { typing.mark.is_some() } else { typing.order.is_some() } {
            return Spelling::settle(typing, [Votes::NONE; 3]);
        }
        let span = Span { from: 0, rows: typing.sample_span, until: Some(question) };
        let sample =
            self.searches[question as usize].get_or_init(|| Sample::take(&self.blob, &self.sheets, &layout.spec, span));
        Spelling::settle(typing, [sample.evidence_of(sheet, header), sample.evidence(), layout.evidence])
    }

    pub fn evidence(&self) -> Votes {
        self.searches
            .iter()
            .filter_map(OnceLock::get)
            .fold(Votes::NONE, |evidence, sample| evidence | sample.evidence())
    }

    pub fn own_bytes(&self, layout: &Layout, sheet: Option<&str>) -> OwnBytes {
        let (mut own, mut bytes, mut offset) = (OwnBytes::default(), Vec::with_capacity(128), None);
        for (index, column) in layout.own.iter().enumerate() {
            bytes.extend((index > 0 || !layout.fields.is_empty()).then_some(b','));
            write_key(&mut bytes, &column.name);
            let value = match column.value {
                Own::Rescued => {
                    own.before_rescued = std::mem::take(&mut bytes);
                    continue;
                }
                Own::Row(added) => {
                    (own.after_rescued, offset) = (std::mem::take(&mut bytes), Some(added));
                    continue;
                }
                Own::Captured => {
                    layout.spec.path_columns.as_ref().and_then(|columns| columns.value(self.path(), &column.name))
                }
                Own::FileDate => self.date.map(iso),
                Own::FilePath => Some(self.path().to_owned()),
                Own::Modified => Some(iso(self.blob.file.meta.modified.to_utc())),
                Own::Sheet => sheet.map(str::to_owned),
                Own::Source => Some(layout.source.clone()),
            };
            match value {
                Some(text) => write_string(&mut bytes, text.replace('\0', "").as_bytes()),
                None => {
                    bytes.extend_from_slice(b"null");
                    own.null_key =
                        own.null_key.or_else(|| layout.keys.iter().find(|key| **key == column.name).cloned());
                }
            }
        }
        bytes.extend_from_slice(layout.closing);
        match offset {
            Some(added) => own.numbered = Some((added, bytes)),
            None => own.after_rescued = bytes,
        }
        own.with_nothing_rescued = [&own.before_rescued, &b"null"[..], &own.after_rescued].concat();
        own
    }
}
