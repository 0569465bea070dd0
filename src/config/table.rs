//! The checked options of one table: its types, its names, its faults and its loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use chrono_tz::Tz;
use fancy_regex::Regex;
use globset::GlobMatcher;
use serde_json::Value;

use super::choices::*;
use super::raw::{RawEntry, RawOverride};
use super::{ReadOptions, Shard, Shared, fingerprint};
use crate::schema::{Naming, Type};
use crate::table::{FileDates, PathColumns, glob};
use crate::value::Nanos;
use crate::value::date_format::DateFormat;
use crate::value::number::Mark;
use crate::value::temporal::Order;

/// A change to any other key changes what a `rebuild` table holds.
const NO_BEARING_ON_ROWS: [&str; 19] = [
    "path",
    "storage",
    "name",
    "label",
    "selected",
    "new_tables",
    "approved_tables",
    "per_table",
    "min_age_seconds",
    "invalid_format_action",
    "start_date",
    "search_prefix",
    "pattern",
    "glob",
    "starts_with",
    "contains",
    "ends_with",
    "extensions",
    "exclude",
];

pub struct TableSpec {
    pub label: Option<String>,
    pub selected: bool,
    pub key_properties: Vec<String>,
    pub read: Arc<ReadOptions>,
    pub typing: Typing,
    pub naming: Naming,
    pub path_columns: Option<PathColumns>,
    pub file_dates: FileDates,
    pub lineage: bool,
    pub bad_values: BadValues,
    pub new_columns: NewColumns,
    pub skip_unreadable: bool,
    pub drop_unnamed: bool,
    pub rejects: bool,
    pub sync: SyncOptions,
    pub compat: bool,
    /// Stands for every option that shapes the rows.
    pub reading_hash: u64,
}

pub struct Typing {
    /// Rows of a file that the sample spans.
    pub sample_span: u64,
    /// Every Nth of them votes.
    pub sample_step: u64,
    pub sampled_files: usize,
    pub integers_as_numbers: bool,
    pub all_strings: bool,
    pub overrides: BTreeMap<String, Override>,
    pub null_values: Vec<Vec<u8>>,
    pub mark: Option<Mark>,
    pub order: Option<Order>,
    pub zone: Tz,
}

#[derive(Clone)]
pub struct Override {
    pub kind: Type,
    pub date_format: Option<DateFormat>,
}

#[derive(Clone, Default)]
pub struct SyncOptions {
    pub mode: SyncMode,
    pub start: Option<Nanos>,
    pub reload: Option<(GlobMatcher, String)>,
    pub on_change: OnChange,
    pub skip_duplicates: bool,
    pub lookback_days: Option<u32>,
    pub min_age_seconds: u32,
    pub max_records: Option<u64>,
    pub shard: Option<Shard>,
}

impl TableSpec {
    pub(super) fn new(keys: &Value, shared: Shared) -> Result<Self> {
        let raw: RawEntry = serde_json::from_value(keys.clone())?;
        let typing = Typing::new(&raw)?;
        let path_columns = raw
            .path_columns
            .as_deref()
            .map(|text| PathColumns::new(Regex::new(text)?))
            .transpose()
            .context("path_columns")?;
        let reserved = path_columns.iter().flat_map(PathColumns::names);
        let from_path = raw.file_date_from.unwrap_or_default() == FileDateFrom::Path;
        Ok(Self {
            selected: raw.selected.unwrap_or(true),
            key_properties: raw.key_properties.clone().unwrap_or_default(),
            read: Arc::new(ReadOptions::new(&raw, shared.compat)?),
            naming: Naming::new(raw.column_names, shared.compat, raw.rename.clone().unwrap_or_default(), reserved)?,
            file_dates: FileDates::new(raw.file_date_format.as_deref(), from_path, typing.order)
                .context("file_date_format")?,
            typing,
            path_columns,
            lineage: raw.lineage.unwrap_or(true),
            bad_values: raw.bad_values.unwrap_or_default(),
            new_columns: raw.new_columns.unwrap_or_default(),
            skip_unreadable: raw.invalid_format_action == Some(InvalidFormatAction::Ignore),
            drop_unnamed: raw.ignore_undefined_field_names.unwrap_or(false),
            rejects: raw.rejects.unwrap_or(false),
            sync: SyncOptions::new(&raw, shared.shard)?,
            compat: shared.compat,
            reading_hash: fingerprint(keys, |key| !NO_BEARING_ON_ROWS.contains(&key)) ^ u64::from(shared.compat),
            label: raw.label,
        })
    }
}

impl Typing {
    fn new(raw: &RawEntry) -> Result<Self> {
        let maximum = |written: Option<i64>, default, key: &str| {
            ensure!(written != Some(0), "{key}: it must be at least 1, or -1 for no maximum");
            Ok(u64::try_from(written.unwrap_or(default)).unwrap_or(u64::MAX))
        };
        let overrides = raw.schema_overrides.iter().flatten().map(|(column, written)| {
            Ok((column.clone(), Override::new(written).with_context(|| format!("schema_overrides.{column}"))?))
        });
        let zone = raw.timezone.as_deref().unwrap_or("UTC");
        Ok(Self {
            sample_span: maximum(raw.max_sampling_read, 1000, "max_sampling_read")?
                .saturating_mul(raw.sample_rate.unwrap_or(10)),
            sample_step: raw.sample_rate.unwrap_or(1),
            sampled_files: maximum(raw.max_sampled_files, 5, "max_sampled_files")?.try_into().unwrap_or(usize::MAX),
            integers_as_numbers: raw.prefer_number_vs_integer.unwrap_or(false),
            all_strings: raw.prefer_schema_as_string.unwrap_or(false),
            overrides: overrides.collect::<Result<_>>()?,
            null_values: raw.null_values.iter().flatten().map(|text| text.as_bytes().to_vec()).collect(),
            mark: match raw.decimal.unwrap_or_default() {
                Decimal::Detect => None,
                Decimal::Point => Some(Mark::Point),
                Decimal::Comma => Some(Mark::Comma),
            },
            order: match raw.date_order.unwrap_or_default() {
                DateOrder::Detect => None,
                DateOrder::DayFirst => Some(Order::DayFirst),
                DateOrder::MonthFirst => Some(Order::MonthFirst),
            },
            zone: zone
                .parse()
                .ok()
                .with_context(|| format!("timezone: \"{zone}\" is not an IANA zone such as Europe/Berlin"))?,
        })
    }

    #[inline]
    pub fn means_null(&self, text: &[u8]) -> bool {
        self.null_values.iter().any(|value| value == text || value == text.trim_ascii())
    }
}

impl Override {
    fn new(raw: &RawOverride) -> Result<Self> {
        let date_format = raw.date_format.as_deref().map(DateFormat::new).transpose().context("date_format")?;
        let kind = Type::from_json_schema(raw.types.as_slice(), raw.format.as_deref())
            .context("type must be one of string, integer, number, boolean, object, array, date and date-time")?;
        let kind = match (&date_format, kind) {
            (Some(format), Type::String) if format.has_time() => Type::DateTime,
            (Some(_), Type::String) => Type::Date,
            _ => kind,
        };
        ensure!(
            date_format.is_none() || matches!(kind, Type::Date | Type::DateTime),
            "date_format needs the type date or date-time"
        );
        Ok(Self { kind, date_format })
    }
}

impl SyncOptions {
    /// Whether a file may grow while it is read: its new rows then load next run.
    pub fn allows_growth(&self) -> bool {
        self.on_change == OnChange::Append
    }

    fn new(raw: &RawEntry, shard: Option<Shard>) -> Result<Self> {
        let mode = raw.sync.unwrap_or_default();
        let max_records = raw.max_records_per_run.and_then(|count| u64::try_from(count).ok());
        let refused = [
            ("max_records_per_run", max_records.is_some() && matches!(mode, SyncMode::Rebuild | SyncMode::Full)),
            ("lookback_days", raw.lookback_days.is_some() && mode == SyncMode::Rebuild),
            ("on_change", raw.on_change.is_some() && mode == SyncMode::Rebuild),
            ("shard", shard.is_some() && matches!(mode, SyncMode::Rebuild | SyncMode::Latest)),
        ];
        for (key, clashes) in refused {
            ensure!(!clashes, "{key} cannot be used with sync: {mode}");
        }
        ensure!(mode != SyncMode::FileDate || raw.file_date_format.is_some(), "sync: file_date needs file_date_format");
        let reload = raw.reload.as_ref().map(|reload| anyhow::Ok((glob(&reload.glob)?, reload.token.clone())));
        Ok(Self {
            mode,
            start: raw.start_date.as_deref().map(Nanos::parse).transpose().context("start_date")?,
            reload: reload.transpose().context("reload.glob")?,
            on_change: raw.on_change.unwrap_or_default(),
            skip_duplicates: raw
                .duplicate_files
                .map_or(mode == SyncMode::Rebuild, |choice| choice == DuplicateFiles::Skip),
            lookback_days: raw.lookback_days,
            min_age_seconds: raw.min_age_seconds.unwrap_or(0),
            max_records,
            shard,
        })
    }
}
