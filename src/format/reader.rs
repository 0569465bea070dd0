//! Opens a file with the cutter for its format, and numbers the rows that the cutter finds.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Cut, Cutter, Finding, Rows, Tail, Want, csv, excel, json, parquet, sniff};
use crate::base::error::{contain, describe};
use crate::config::ReadOptions;
use crate::config::choices::Format;
use crate::input::{Blob, Digest, RandomAccess, Text, Tracker};
use crate::value::row::RowSink;

/// How much text settles the format and the dialect.
pub(super) const HEAD_BYTES: usize = 64 << 10;

pub struct Chunk {
    /// How many rows of the file come before it.
    pub first_row: u64,
    /// How many rows of its sheet come before it.
    pub first_in_sheet: u64,
    section: usize,
    window: Range<u64>,
    body: Box<dyn Rows>,
}

impl Chunk {
    pub fn rows(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// Drops the rows that come before row `row` of the file.
    pub fn start_at(&mut self, row: u64) {
        let count = row.saturating_sub(self.first_row).min(self.rows());
        self.window.start += count;
        self.first_row += count;
        self.first_in_sheet += count;
    }

    pub fn truncate(&mut self, rows: u64) {
        self.window.end = self.window.start + rows.min(self.rows());
    }

    pub fn read(&self, sink: &mut dyn RowSink) -> Result<()> {
        contain(|| self.body.read(self.window.clone(), sink))
    }
}

pub struct Reader {
    pub format: Format,
    cutter: Box<dyn Cutter>,
    tracker: Tracker,
    compression: Option<&'static str>,
    /// Rows to drop at the start and at the end of each sheet.
    lead: u64,
    footer: u64,
    /// Chunks that may still turn out to be footer.
    held: VecDeque<Chunk>,
    /// The sheet being cut, and its rows so far.
    section: (usize, u64),
    is_cut: bool,
    rows: u64,
    given_in_section: (usize, u64),
}

impl Reader {
    pub fn open(blob: &Blob, options: &Arc<ReadOptions>, want: &Want) -> Result<Self> {
        let mut want = want.clone();
        if options.skip_data_rows > 0 || options.skip_footer > 0 {
            want.skip = 0;
        }
        let (format, cutter, tracker, compression) = contain(|| choose_cutter(blob, options, &want))?;
        Ok(Self {
            format,
            cutter,
            tracker,
            compression,
            lead: if format == Format::Excel { 0 } else { options.skip_data_rows },
            footer: options.skip_footer,
            held: VecDeque::new(),
            section: (0, 0),
            is_cut: false,
            rows: 0,
            given_in_section: (0, 0),
        })
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        while !self.is_cut && !self.first_is_clear() {
            match contain(|| self.cutter.next()).map_err(|error| self.explain(&error))? {
                Some(cut) => self.hold(cut),
                None => {
                    self.drop_footer();
                    self.is_cut = true;
                }
            }
        }
        let Some(mut chunk) = self.held.pop_front() else { return Ok(None) };
        if self.given_in_section.0 != chunk.section {
            self.given_in_section = (chunk.section, 0);
        }
        (chunk.first_row, chunk.first_in_sheet) = (self.rows, self.given_in_section.1);
        self.rows += chunk.rows();
        self.given_in_section.1 += chunk.rows();
        Ok(Some(chunk))
    }

    fn first_is_clear(&self) -> bool {
        let after_first: u64 = self.held.iter().skip(1).map(Chunk::rows).sum();
        self.held.front().is_some_and(|first| first.section != self.section.0 || after_first >= self.footer)
    }

    fn hold(&mut self, Cut { rows, section, body }: Cut) {
        if section != self.section.0 {
            self.drop_footer();
            self.section = (section, 0);
        }
        let dropped = self.lead.saturating_sub(self.section.1).min(rows);
        self.section.1 += rows;
        self.held.push_back(Chunk { first_row: 0, first_in_sheet: 0, section, window: dropped..rows, body });
    }

    fn drop_footer(&mut self) {
        let mut left = self.footer;
        for chunk in self.held.iter_mut().rev().take_while(|chunk| chunk.section == self.section.0) {
            let dropped = left.min(chunk.rows());
            chunk.window.end -= dropped;
            left -= dropped;
        }
    }

    /// The rows in all chunks so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Covers at least the bytes of all chunks so far.
    pub fn digest(&self) -> Digest {
        self.tracker.digest()
    }

    pub fn tail(&self) -> Tail {
        match self.cutter.tail() {
            Tail::Open if self.footer > 0 => Tail::Closed,
            // The byte after a compressed file's old end does not tell whether its last row grew.
            Tail::Open if self.compression.is_some() => Tail::Sealed,
            tail => tail,
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.cutter.describe();
        if let Some((format, codec)) = findings.first_mut().zip(self.compression) {
            format.text += &format!(", {codec}");
        }
        findings
    }

    fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("{} {}", describe(error), Self::reading(&self.findings()))
    }

    /// How a file was read, for the end of an error.
    pub fn reading(findings: &[Finding]) -> String {
        format!("(read as {})", findings.iter().map(|finding| finding.text.as_str()).collect::<Vec<_>>().join("; "))
    }
}

type Chosen = (Format, Box<dyn Cutter>, Tracker, Option<&'static str>);

/// Parquet that can be read where it lies, by ranges.
pub(super) fn parquet_in_place(blob: &Blob, given: Format) -> Result<bool> {
    // A look costs a request, so a server's file gets one only if it is likely to be Parquet.
    let likely = given == Format::Parquet
        || !matches!(blob.file.extension().as_str(), "csv" | "tsv" | "txt" | "json" | "jsonl" | "ndjson");
    let worth_a_look = likely || blob.is_small() || !blob.store.traits().remote;
    Ok(worth_a_look && blob.peek()?.is_some_and(|magic| sniff::binary_format(&magic) == Some(Format::Parquet)))
}

fn choose_cutter(blob: &Blob, options: &Arc<ReadOptions>, want: &Want) -> Result<Chosen> {
    let parquet = |bytes: RandomAccess, compression| -> Result<Chosen> {
        let (cutter, hash) = parquet::open(bytes, options, want)?;
        Ok((Format::Parquet, cutter, Tracker::Done(Digest { len: blob.size(), hash }), compression))
    };
    if matches!(options.format, Format::Detect | Format::Parquet) && parquet_in_place(blob, options.format)? {
        return parquet(RandomAccess::Stored(blob.clone()), None);
    }
    let content = blob.content(options.limits)?;
    sniff::check(options.format, &content.magic)?;
    let (format, cutter) = match sniff::binary_format(&content.magic) {
        Some(Format::Parquet) => return parquet(RandomAccess::copy(content.stream)?, content.compression),
        Some(_) => (Format::Excel, excel::open(blob, content.stream, options, want)?),
        None => {
            let mut text = Text::new(content.stream, blob.size(), options.encoding);
            text.fill(HEAD_BYTES)?;
            let extension = blob.file.extension();
            match sniff::text_format(options.format, &extension, text.pending())? {
                Format::Json => (Format::Json, json::open(text, false, options, want)),
                Format::Jsonl => (Format::Json, json::open(text, true, options, want)),
                _ => (Format::Csv, csv::open(text, &extension, options, want)?),
            }
        }
    };
    Ok((format, cutter, content.tracker, content.compression))
}
