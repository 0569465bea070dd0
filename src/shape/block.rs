//! Rows that have been judged, on their way to a worker.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::line::Line;
use crate::value::cut::Rows;
use crate::value::header::Header;
use crate::value::row::{RowSink, Skip};

/// It lies within one section.
pub struct Block {
    pub header: Arc<Header>,
    /// The titles and the header above a grid's first row. They are not counted as rows.
    pub head: Vec<(Line, Skip)>,
    pub rows: Vec<(Line, Option<Skip>)>,
}

impl Rows for Block {
    fn bytes(&self) -> usize {
        self.rows.iter().map(|(line, _)| line.written_len()).sum()
    }

    fn memory(&self) -> usize {
        self.rows.iter().map(|(line, _)| line.bytes()).sum::<usize>() + size_of_val(&self.rows[..])
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        sink.header(&self.header);
        for (line, why) in self.head.iter().filter(|_| window.start == 0) {
            sink.skipped(&self.header, &line.row(), *why, false);
        }
        for (line, why) in &self.rows[window.start as usize..window.end as usize] {
            match why {
                Some(why) => sink.skipped(&self.header, &line.row(), *why, true),
                None if sink.row(&self.header, &line.row()).is_break() => break,
                None => {}
            }
        }
        Ok(())
    }
}
