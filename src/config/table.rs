//! The checked options of one table: its types, its names, its faults and its loads.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fancy_regex::Regex;
use serde_json::Value;

use super::raw::{DateOrder, Decimal, DuplicateFiles, FileDateFrom, InvalidFormatAction, RawEntry, RawOverride};
use super::reading::read_options;
use super::{Shared, fingerprint};
use crate::base::file_error::FileError;
use crate::encode::RescueOptions;
use crate::format::ReadOptions;
use crate::schema::{Naming, Override, SchemaOptions, Typing};
use crate::state::{Shard, SyncMode, SyncOptions};
use crate::table::{FileDates, PathColumns, glob};
use crate::value::date_format::DateFormat;
use crate::value::number::Mark;
use crate::value::temporal::Order;
use crate::value::votes::Spelling;
use crate::value::{Nanos, Type};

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
    pub selected: bool,
    pub read: Arc<ReadOptions>,
    pub schema: Arc<SchemaOptions>,
    pub file_dates: FileDates,
    pub rescue: RescueOptions,
    pub skip_unreadable: bool,
    pub sync: SyncOptions,
    /// Stands for every option that shapes the rows.
    pub reading_hash: u64,
}

impl TableSpec {
    /// Whether a file with this error is passed over. An outage or a bug is never the file's fault.
    pub fn skips(&self, error: &FileError) -> bool {
        self.skip_unreadable && error.kind.is_in_file()
    }

    pub(super) fn new(keys: &Value, shared: Shared) -> Result<Self> {
        let raw: RawEntry = serde_json::from_value(keys.clone())?;
        let schema = schema_options(&raw, shared.compat)?;
        let from_path = raw.file_date_from.unwrap_or_default() == FileDateFrom::Path;
        Ok(Self {
            selected: raw.selected.unwrap_or(true),
            read: Arc::clone(&schema.read),
            file_dates: FileDates::new(raw.file_date_format.as_deref(), from_path, schema.typing.given.order)
                .context("file_date_format")?,
            schema: Arc::new(schema),
            rescue: RescueOptions {
                bad_values: raw.bad_values.unwrap_or_default(),
                rejects: raw.rejects.unwrap_or(false),
            },
            skip_unreadable: raw.invalid_format_action == Some(InvalidFormatAction::Ignore),
            sync: sync_options(&raw, shared.shard)?,
            reading_hash: fingerprint(keys, |key| !NO_BEARING_ON_ROWS.contains(&key)) ^ u64::from(shared.compat),
        })
    }
}

fn schema_options(raw: &RawEntry, compat: bool) -> Result<SchemaOptions> {
    let typing = typing(raw)?;
    let path_columns = raw.path_columns.as_deref().map(|text| PathColumns::new(Regex::new(text)?));
    let path_columns = path_columns.transpose().context("path_columns")?;
    let reserved = path_columns.iter().flat_map(PathColumns::names);
    Ok(SchemaOptions {
        label: raw.label.clone(),
        key_properties: raw.key_properties.clone().unwrap_or_default(),
        read: Arc::new(read_options(raw, compat)?),
        typing,
        naming: Naming::new(raw.column_names, compat, raw.rename.clone().unwrap_or_default(), reserved)?,
        path_columns,
        lineage: raw.lineage.unwrap_or(true),
        new_columns: raw.new_columns.unwrap_or_default(),
        drop_unnamed: raw.ignore_undefined_field_names.unwrap_or(false),
        compat,
    })
}

fn typing(raw: &RawEntry) -> Result<Typing> {
    let maximum = |written: Option<i64>, default, key: &str| {
        ensure!(written != Some(0), "{key}: it must be at least 1, or -1 for no maximum");
        Ok(u64::try_from(written.unwrap_or(default)).unwrap_or(u64::MAX))
    };
    let overrides = raw.schema_overrides.iter().flatten().map(|(column, written)| {
        Ok((column.clone(), override_of(written).with_context(|| format!("schema_overrides.{column}"))?))
    });
    let zone = raw.timezone.as_deref().unwrap_or("UTC");
    let mark = match raw.decimal.unwrap_or_default() {
        Decimal::Detect => None,
        Decimal::Point => Some(Mark::Point),
        Decimal::Comma => Some(Mark::Comma),
    };
    let order = match raw.date_order.unwrap_or_default() {
        DateOrder::Detect => None,
        DateOrder::DayFirst => Some(Order::DayFirst),
        DateOrder::MonthFirst => Some(Order::MonthFirst),
    };
    Ok(Typing {
        sample_span: maximum(raw.max_sampling_read, 1000, "max_sampling_read")?
            .saturating_mul(raw.sample_rate.unwrap_or(10)),
        sample_step: raw.sample_rate.unwrap_or(1),
        sampled_files: maximum(raw.max_sampled_files, 5, "max_sampled_files")?.try_into().unwrap_or(usize::MAX),
        integers_as_numbers: raw.prefer_number_vs_integer.unwrap_or(false),
        all_strings: raw.prefer_schema_as_string.unwrap_or(false),
        overrides: overrides.collect::<Result<_>>()?,
        null_values: raw.null_values.iter().flatten().map(|text| text.as_bytes().to_vec()).collect(),
        given: Spelling { mark, order, has_both_marks: false },
        zone: zone
            .parse()
            .ok()
            .with_context(|| format!("timezone: \"{zone}\" is not an IANA zone such as Europe/Berlin"))?,
    })
}

fn override_of(raw: &RawOverride) -> Result<Override> {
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
    Ok(Override { kind, date_format })
}

fn sync_options(raw: &RawEntry, shard: Option<Shard>) -> Result<SyncOptions> {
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
    Ok(SyncOptions {
        mode,
        start: raw.start_date.as_deref().map(Nanos::parse).transpose().context("start_date")?,
        reload: reload.transpose().context("reload.glob")?,
        on_change: raw.on_change.unwrap_or_default(),
        skip_duplicates: raw.duplicate_files.map_or(mode == SyncMode::Rebuild, |choice| choice == DuplicateFiles::Skip),
        lookback_days: raw.lookback_days,
        min_age_seconds: raw.min_age_seconds.unwrap_or(0),
        max_records,
        shard,
    })
}
