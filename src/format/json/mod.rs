//! JSON and JSON Lines. [`lines`] and [`stream`] cut records out of the text, and [`records`] reads
//! them with the validating [`syntax`] scanner.
//!
//! The scanner is this project's own because no JSON crate keeps a number's digits, admits a bare
//! `NaN` as the fault of one field, and allocates nothing.

mod envelope;
mod grid;
mod left_out;
mod lenient;
mod lines;
mod members;
mod path;
mod records;
mod roles;
mod stream;
mod syntax;
mod wrappers;

use std::sync::Arc;

use anyhow::{Result, bail};

use self::envelope::Outline;
use self::lines::LineCutter;
pub use self::members::{inside_quotes, items, key_as_text, members, write_cell};
pub use self::path::JsonPath;
use self::records::Records;
use self::stream::{StreamCutter, Target};
pub use self::syntax::{is_valid, mend, numbers_in};
use super::{Cutter, FormatName, TextFile, TextFormat};
use crate::base::finding::Finding;
use crate::base::rules::Rule;
use crate::input::Text;
use crate::shape::Cut;
use crate::value::cut::{CutSize, Tail};

/// How much of a document shows whether it only wraps a list.
const OUTLINE_BYTES: usize = 1 << 20;

pub(super) struct Json;

impl TextFormat for Json {
    fn names(&self) -> &'static [FormatName] {
        &[FormatName::Json, FormatName::Jsonl]
    }

    fn claims(&self, head: &[u8], &TextFile { extension, .. }: &TextFile) -> bool {
        let head = &head[lenient::skip_blanks(head, 0, true).unwrap_or(0)..];
        let starts_with_bracket = matches!(head, [b'{' | b'[', ..]);
        is_named_as_lines(extension) || starts_with_bracket && (extension == "json" || starts_like_json(head))
    }

    fn open(&self, mut text: Text, file: &TextFile) -> Result<Box<dyn Cutter>> {
        let &TextFile { extension, options, request, stored_bytes, .. } = file;
        let is_misnamed_list = options.format == FormatName::Detect && starts_a_list_of_objects(text.pending());
        let by_line = options.format == FormatName::Jsonl || is_named_as_lines(extension) && !is_misnamed_list;
        let source: Box<dyn Source> = if by_line && options.json_path.is_none() {
            Box::new(LineCutter::new(text, options, request))
        } else {
            let target = target(&mut text, file)?;
            Box::new(StreamCutter::new(text, target, options, request))
        };
        let may_be_grid = options.follows(Rule::JsonGrids);
        Ok(Box::new(JsonCutter { source: Some(source), grid: None, may_be_grid, size: request.size, stored_bytes }))
    }
}

fn target(text: &mut Text, file: &TextFile) -> Result<Target> {
    let options = file.options;
    if let Some(given) = &options.json_path {
        return Ok(Target::Given(Arc::clone(given)));
    }
    if !options.follows(Rule::JsonEnvelopes) || text.pending().trim_ascii_start().starts_with(b"[") {
        return Ok(Target::Documents(None));
    }
    text.fill(OUTLINE_BYTES)?;
    let Some(own) = Outline::of(text.head(OUTLINE_BYTES).0) else { return Ok(Target::Documents(None)) };
    let kept = match &options.record_paths {
        Some(paths) => paths.json.settle(file, OUTLINE_BYTES, |head, _| Outline::of(head), envelope::choose, &own),
        None => own.wrapped_list(),
    };
    Ok(match kept {
        None | Some([]) => Target::Documents(own.doubtful_list().map(|keys| JsonPath::of_keys(keys).text)),
        Some(keys) if own.has_list(keys) || own.is_empty() || !text.head(OUTLINE_BYTES).1 => {
            Target::Found(Arc::new(JsonPath::of_keys(keys)), own.is_empty())
        }
        Some(keys) => bail!(
            "the table's records are in the list \"{}\", which this file lacks; set json_path, or leave it out with exclude",
            JsonPath::of_keys(keys).text
        ),
    })
}

/// Cuts records out of the text.
trait Source: Send {
    fn next(&mut self) -> Result<Option<Records>>;
    fn describe(&self) -> Vec<Finding>;
    fn tail(&self) -> Tail;
}

/// The first record shows whether the source is to feed a grid.
struct JsonCutter {
    source: Option<Box<dyn Source>>,
    grid: Option<super::gathering::GatheringCutter>,
    may_be_grid: bool,
    size: CutSize,
    stored_bytes: u64,
}

impl Cutter for JsonCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        if let Some(source) = &mut self.source {
            let Some(records) = source.next()? else { return Ok(None) };
            let first = records.spans.first().map(|span| &records.bytes[span.start as usize..span.end as usize]);
            let is_grid = first
                .is_some_and(|first| std::mem::take(&mut self.may_be_grid) && members::is_list_of_plain_values(first));
            match self.source.take_if(|_| is_grid) {
                Some(source) => self.grid = Some(grid::start(source, records, self.size, self.stored_bytes)?),
                None => return Ok(Some(Cut::of_records(records.spans.len() as u64, records))),
            }
        }
        self.grid.as_mut().map_or(Ok(None), Cutter::next)
    }

    fn describe(&self) -> Vec<Finding> {
        let of_grid = || self.grid.iter().flat_map(Cutter::describe).collect();
        self.source.as_ref().map_or_else(of_grid, |source| source.describe())
    }

    fn tail(&self) -> Tail {
        self.source.as_ref().map_or(Tail::Sealed, |source| source.tail())
    }
}

fn is_named_as_lines(extension: &str) -> bool {
    matches!(extension, "jsonl" | "ndjson")
}

fn starts_a_list_of_objects(text: &[u8]) -> bool {
    text.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"))
}

/// `[id],[name]` and `{"a":1},x` start CSV files.
fn starts_like_json(text: &[u8]) -> bool {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<serde::de::IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => matches!(text[values.byte_offset()..].trim_ascii_start(), [] | [b'{' | b'[', ..]),
        Some(Err(error)) if error.is_eof() => true,
        _ => {
            let mut text = text[..text.len().min(4096)].to_vec();
            lenient::blank_out(&mut text);
            let start: Vec<u8> = text.into_iter().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
            start.starts_with(b"{\"") || start == b"[{\""
        }
    }
}
