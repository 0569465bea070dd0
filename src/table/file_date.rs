//! The dates in the names of files.

use anyhow::Result;

use super::TableFile;
use crate::base::error::usage;
use crate::value::date_format::DateFormat;
use crate::value::temporal::Order;

#[derive(Clone)]
enum Source {
    None,
    Given(DateFormat),
    Detect(Option<Order>),
}

#[derive(Clone)]
pub struct FileDates {
    source: Source,
    from_path: bool,
}

impl FileDates {
    pub fn new(format: Option<&str>, from_path: bool, order: Option<Order>) -> Result<Self> {
        let source = match format {
            None => Source::None,
            Some("detect") => Source::Detect(order),
            Some(text) => Source::Given(DateFormat::new(text)?),
        };
        Ok(Self { source, from_path })
    }

    fn subject<'a>(&self, file: &'a TableFile) -> &'a str {
        if self.from_path { file.file.path() } else { file.file.name() }
    }

    /// Dates the files. Returns what there is to say about a detected format.
    pub fn apply(&self, files: &mut [TableFile]) -> Result<Option<String>> {
        let (format, remark) = match &self.source {
            Source::None => return Ok(None),
            Source::Given(format) => (format.clone(), None),
            Source::Detect(order) => {
                match detect_format(&files.iter().map(|file| self.subject(file)).collect::<Vec<_>>(), *order)? {
                    Some(format) => (format.clone(), Some(format!("file_date_format is {}", format.text))),
                    None => {
                        return Ok(
                            (!files.is_empty()).then(|| "no date was found in the names of the files".to_owned())
                        );
                    }
                }
            }
        };
        for file in files {
            file.date = format.find(self.subject(file));
        }
        Ok(remark)
    }
}

/// Formats with the year first, the finer before the coarser.
const YEAR_FIRST: [&str; 19] = [
    "yyyyMMddHHmmss",
    "yyyyMMdd_HHmmss",
    "yyyyMMdd-HHmmss",
    "yyyyMMdd'T'HHmmss",
    "yyyy-MM-dd_HH-mm-ss",
    "yyyy-MM-dd-HH-mm-ss",
    "yyyy-MM-dd'T'HH-mm-ss",
    "yyyy-MM-dd'T'HH:mm:ss",
    "yyyy-MM-dd'T'HHmmss",
    "yyyy-MM-dd_HHmmss",
    "yyyyMMddHHmm",
    "yyyyMMdd_HHmm",
    "yyyyMMdd",
    "yyyy-MM-dd",
    "yyyy_MM_dd",
    "yyyy.MM.dd",
    "yyyy/MM/dd",
    "yyyy/MM-dd",
    "'year='yyyy'/month='MM'/day='dd",
];
const SEPARATORS: [&str; 4] = ["-", "_", ".", ""];
const MONTHS: [&str; 7] = ["yyyy-MM", "yyyy_MM", "yyyy.MM", "yyyy/MM", "'year='yyyy'/month='MM", "yyyyMM", "MM-yyyy"];

/// The format that dates the most names. It never guesses between day-first and month-first.
pub fn detect_format(names: &[&str], order: Option<Order>) -> Result<Option<DateFormat>> {
    use chrono::Datelike;
    // Any eight digits may spell some far-off date; an order number should not.
    let dates =
        |format: &DateFormat, name: &str| format.find(name).is_some_and(|date| (1970..2100).contains(&date.year()));
    // Names that differ only in their digits need the same formats, so few names choose the candidates.
    let mut shapes = std::collections::HashSet::new();
    let shape = |name: &str| {
        name.chars()
            .filter(|c| !c.is_alphabetic())
            .map(|c| if c.is_ascii_digit() { '0' } else { c })
            .collect::<String>()
    };
    let probes: Vec<&str> = names
        .iter()
        .enumerate()
        .filter(|(index, name)| shapes.insert(shape(name)) || *index < 16)
        .map(|(_, name)| *name)
        .take(500)
        .collect();
    let count = |text: &str| {
        let format = DateFormat::new(text).ok().filter(|format| probes.iter().any(|name| dates(format, name)))?;
        Some((names.iter().filter(|name| dates(&format, name)).count(), format))
    };
    let best = |texts: Vec<String>| texts.iter().rev().filter_map(|text| count(text)).max_by_key(|(count, _)| *count);
    let ordered = |own: Order, first: &str, second: &str| {
        best(
            SEPARATORS
                .iter()
                .filter(|_| order.is_none_or(|order| order == own))
                .map(|gap| format!("{first}{gap}{second}{gap}yyyy"))
                .collect(),
        )
    };
    let [year_first, months] =
        [&YEAR_FIRST[..], &MONTHS].map(|texts| best(texts.iter().map(|&text| text.to_owned()).collect()));
    let (day_first, month_first) = (ordered(Order::DayFirst, "dd", "MM"), ordered(Order::MonthFirst, "MM", "dd"));
    let counted = |found: &Option<(usize, DateFormat)>| found.as_ref().map_or(0, |(count, _)| *count);
    if let (Some((count, one)), Some((_, other))) = (&day_first, &month_first)
        && *count == counted(&month_first)
        && *count > counted(&year_first)
    {
        return Err(usage!(
            "file_date_format: the names fit both {} and {}; set date_order to dmy or mdy",
            one.text,
            other.text
        ));
    }
    let days = [month_first, day_first, year_first].into_iter().flatten().max_by_key(|(count, _)| *count);
    Ok(if counted(&days) * 2 >= counted(&months) { days } else { months }.map(|(_, format)| format))
}
