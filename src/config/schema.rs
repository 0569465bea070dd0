//! Checks the keys that name and type a table's columns.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use chrono::{Datelike, Utc};
use fancy_regex::Regex;

use super::Shared;
use super::identity::Identity;
use super::raw::{DateOrder, Decimal, RawEntry, RawOverride, RawPathColumns};
use super::reading::read_options;
use crate::plan::{Policy, Select};
use crate::schema::metadata::{DELETED_AT, ROW_ID};
use crate::schema::{ColumnNames, NameStyle, Naming, Override, RowIds, SchemaOptions, TypeChanges, Typing};
use crate::table::PathColumns;
use crate::value::Type;
use crate::value::date_format::ColumnFormat;
use crate::value::number::Mark;
use crate::value::spelling::Given;
use crate::value::temporal::{Order, USUAL_CENTURY_START};

/// Due dates and expiry dates lie this far ahead. Beyond that, a two-digit year is as likely a birth.
const LIKELY_YEARS_AHEAD: i32 = 10;

const SAMPLE_BYTES: u64 = 16 << 20;

pub(super) fn schema_options(
    raw: &RawEntry,
    policy: &Policy,
    identity: Identity,
    shared: Shared,
) -> Result<SchemaOptions> {
    let (Identity { has_key, row_ids, .. }, capabilities) = (identity, shared.capabilities);
    let typing = typing(raw)?;
    let path_columns = match &raw.path_columns {
        Some(RawPathColumns::Pattern(text)) => {
            Some(Regex::new(text).map_err(Into::into).and_then(PathColumns::new).context("path_columns")?)
        }
        Some(RawPathColumns::Folders(_)) | None => None,
    };
    let has_row_ids = matches!(row_ids, RowIds::OfPath | RowIds::OfContent | RowIds::OfValues);
    let is_merged_by_destination = row_ids == RowIds::OfValues && capabilities.merges_rows;
    let has_tombstones = capabilities.marks_removed_rows && (has_row_ids || raw.index_path.is_some());
    let mut reserved: Vec<&str> = path_columns.iter().flat_map(PathColumns::names).collect();
    if has_row_ids {
        reserved.push(ROW_ID);
    }
    if has_tombstones {
        reserved.push(DELETED_AT);
    }
    let usual_type_changes = if policy.select == Select::NewestBatch { TypeChanges::Hold } else { TypeChanges::Send };
    let style = match raw.column_names {
        Some(ColumnNames::Snake) => NameStyle::Snake,
        Some(ColumnNames::Keep) => NameStyle::Keep,
        None => raw.conventions.name_style,
    };
    let lineage = raw.conventions.lineage;
    let mut naming = Naming::new(style, lineage, raw.rename.clone().unwrap_or_default(), reserved.into_iter())?;
    (naming.refused, naming.refused_marks) = (capabilities.reserved_columns, capabilities.refused_marks);
    Ok(SchemaOptions {
        label: raw.label.clone(),
        key_properties: match has_key {
            true => raw.key_properties.clone().unwrap_or_default(),
            false if has_row_ids && !is_merged_by_destination => vec![ROW_ID.to_owned()],
            false => Vec::new(),
        },
        has_key,
        read: Arc::new(read_options(raw, &naming)?),
        typing,
        naming,
        path_columns,
        takes_folder_keys: matches!(raw.path_columns, None | Some(RawPathColumns::Folders(true))),
        lineage: raw.lineage.unwrap_or(true).then_some(lineage),
        new_columns: raw.new_columns.unwrap_or_default(),
        type_changes: raw.type_changes.unwrap_or(usual_type_changes),
        row_ids,
        has_row_ids,
        has_reject_ids: matches!(row_ids, RowIds::OfContent | RowIds::OfRejects) && capabilities.marks_removed_rows,
        is_merged_by_destination,
        has_tombstones,
        alters_tables: capabilities.alters_tables,
        has_machine_types: capabilities.has_machine_types,
        drop_unnamed: raw.ignore_undefined_field_names.unwrap_or(false),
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
    ensure!(
        raw.century_start.is_none_or(|year| (1000..=9900).contains(&year)),
        "century_start: it must be a year of four digits, such as 1930"
    );
    let has_sampling_key =
        raw.sample_rate.is_some() || raw.max_sampling_read.is_some() || raw.max_sampled_files.is_some();
    Ok(Typing {
        sample_bytes: (!has_sampling_key).then_some(SAMPLE_BYTES),
        sample_span: maximum(raw.max_sampling_read, 1000, "max_sampling_read")?
            .saturating_mul(raw.sample_rate.unwrap_or(10)),
        sample_step: raw.sample_rate.unwrap_or(1),
        sampled_files: maximum(raw.max_sampled_files, 5, "max_sampled_files")?.try_into().unwrap_or(usize::MAX),
        integers_as_numbers: raw.prefer_number_vs_integer.unwrap_or(false),
        all_strings: raw.prefer_schema_as_string.unwrap_or(false),
        has_basic_types: raw.conventions.has_basic_types,
        overrides: overrides.collect::<Result<_>>()?,
        null_values: raw.null_values.iter().flatten().map(|text| text.as_bytes().to_vec()).collect(),
        given: Given { mark, order },
        century_start: raw.century_start.unwrap_or(USUAL_CENTURY_START),
        last_likely_year: if raw.century_start.is_some() { i32::MAX } else { Utc::now().year() + LIKELY_YEARS_AHEAD },
        zone: zone
            .parse()
            .ok()
            .with_context(|| format!("timezone: \"{zone}\" is not an IANA zone such as Europe/Berlin"))?,
    })
}

fn override_of(raw: &RawOverride) -> Result<Override> {
    let date_format = raw.date_format.as_deref().map(ColumnFormat::new).transpose().context("date_format")?;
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
