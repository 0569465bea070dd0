//! Makes rows of the elements that the cutter has found.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;

use super::ancestors::Inherited;
use super::fields::{Fields, Record};
use super::outline::Outline;
use super::template::Template;
use super::tree::Tree;
use crate::base::file_error::{At, Position};
use crate::base::scan::count_line_ends;
use crate::format::ReadOptions;
use crate::value::cut::Rows;
use crate::value::header::Header;
use crate::value::row::{Cell, Kind, Row, RowSink};

pub struct Records {
    pub bytes: Bytes,
    /// Each record's span, and its place in `inherited`.
    pub spans: Vec<(Range<u32>, u32)>,
    pub inherited: Vec<Arc<Inherited>>,
    pub first_line: u64,
    pub rows_before: u64,
    /// How many elements lie around a record.
    pub depth: usize,
    pub outline: Arc<Outline>,
    pub options: Arc<ReadOptions>,
}

impl Rows for Records {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let (mut tree, mut fields, mut template) = (Tree::default(), Fields::default(), Template::default());
        let (mut header, mut last_place, options) = (Header::default(), None, &*self.options);
        header.has_unmarked_lists = true;
        sink.header(&header);
        for index in window {
            let (span, place) = &self.spans[index as usize];
            let (span, inherited) = (span.start as usize..span.end as usize, &self.inherited[*place as usize]);
            let number = self.rows_before + index + 1;
            let is_like_last = template.read(&self.bytes, span.clone(), &mut fields.cells).is_some();
            if is_like_last {
                fields.scratch.clear();
            } else {
                let outcome = tree.read(&self.bytes[span.clone()], self.depth, options);
                let before = &self.bytes[..span.start + tree.offset.min(span.len())];
                outcome.at(|| Position::line(self.first_line + count_line_ends(before)))?;
                Record { tree: &tree, options }.fill(&mut fields, &self.outline).at(|| Position::row(number))?;
                template.learn(&self.bytes, span, &fields);
            }
            for (_, text) in &inherited.fields {
                let start = fields.scratch.len();
                fields.scratch.extend_from_slice(text.as_bytes());
                fields.cells.push(Cell::scratch(Kind::Text, start..fields.scratch.len(), false));
            }
            if last_place.replace(*place) != Some(*place) || !is_like_last {
                options.limits.check_columns(fields.cells.len()).at(|| Position::row(number))?;
                let names = || fields.names.iter().chain(inherited.fields.iter().map(|(name, _)| name));
                if !header.fields().map(|field| field.name).eq(names()) {
                    header.clear();
                    names().for_each(|name| header.push(name, None));
                    sink.header(&header);
                }
            }
            let source = if is_like_last { &self.bytes[..] } else { tree.text.as_bytes() };
            let Fields { cells, scratch, .. } = &fields;
            if sink.row(&header, &Row { source, scratch, cells, first_line: number, ..Row::default() }).is_break() {
                break;
            }
        }
        Ok(())
    }
}
