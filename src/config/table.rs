//! The checked options of one table: its types, its names, its faults and its loads.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use chrono::{Datelike, Utc};
use fancy_regex::Regex;
use serde_json::Value;

use super::identity::{Identity, Standing, follow_a_log};
use super::policy::{expectations, index_location, policy};
use super::raw::{DateOrder, Decimal, FileDateFrom, RawEntry, RawOverride, RawPathColumns};
use super::reading::read_options;
use super::{Shared, fingerprint};
use crate::base::parallel::lock;
use crate::base::rules::Rule;
use crate::encode::RescueOptions;
use crate::format::{ReadOptions, RecordPaths};
use crate::plan::{Changed, Expectations, Policy, Select, TakesBack};
use crate::schema::metadata::{DELETED_AT, ROW_ID};
use crate::schema::{ColumnNames, NameStyle, Naming, Override, RowIds, SchemaOptions, TypeChanges, Typing};
use crate::store::Location;
use crate::table::{FileDates, PathColumns};
use crate::value::Type;
use crate::value::date_format::ColumnFormat;
use crate::value::number::Mark;
use crate::value::spelling::Given;
use crate::value::temporal::{Order, USUAL_CENTURY_START};

/// Due dates and expiry dates lie this far ahead. Beyond that, a two-digit year is as likely a birth.
const LIKELY_YEARS_AHEAD: i32 = 10;
const SAMPLE_BYTES: u64 = 16 << 20;

/// A change to any other key changes what a `rebuild` table holds.
const NO_BEARING_ON_ROWS: [&str; 29] = [
    "archive_to",
    "hash_key",
    "history",
    "password",
    "pgp_key",
    "pgp_key_path",
    "pgp_signer",
    "expect",
    "ready_marker",
    "index_path",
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

/// A change to one of these gives a file other rows, so a count of those that have loaded is of no use.
const MOVES_ROWS: [&str; 25] = [
    "explode",
    "skip_rules",
    "xml_path",
    "widths",
    "format",
    "delimiter",
    "quotechar",
    "escapechar",
    "encoding",
    "universal_newlines",
    "header",
    "header_rows",
    "field_names",
    "skip_initial",
    "skip_footer",
    "comment_prefix",
    "worksheet_name",
    "worksheet_pattern",
    "cell_range",
    "fill_merged",
    "json_path",
    "section",
    "stop_at",
    "unpivot",
    "cell_columns",
];

/// With those, the keys whose change gives a file's rows other values.
const CHANGES_VALUES: [&str; 16] = [
    "decimal",
    "date_order",
    "century_start",
    "timezone",
    "null_values",
    "schema_overrides",
    "prefer_schema_as_string",
    "rename",
    "column_names",
    "flatten_depth",
    "totals",
    "notes",
    "drop_rows",
    "fill_down",
    "path_columns",
    "file_date_format",
];

#[derive(Clone)]
pub struct TableSpec {
    pub selected: bool,
    pub read: Arc<ReadOptions>,
    pub schema: Arc<SchemaOptions>,
    pub file_dates: FileDates,
    pub rescue: RescueOptions,
    pub policy: Policy,
    /// Its `index_path`, where the destination has a use for one.
    pub index: Option<Location>,
    pub expect: Expectations,
    /// Stands for every option that shapes the rows.
    pub reading_hash: u64,
    /// Stands for those that say which rows a file has.
    pub counting_hash: u64,
    /// Stands for those that say which values its rows have.
    pub values_hash: u64,
    /// Its files are read without the rules for exports, unless the config names some.
    pub predates_rules: bool,
    /// What it was made from, and what has been made of that for tables of each standing.
    keys: Arc<Value>,
    shared: Shared,
    variants: Arc<Mutex<Vec<Variant>>>,
}

type Variant = (Standing, Arc<TableSpec>);

impl TableSpec {
    /// For a table that has not loaded, and that no catalog has changed.
    pub(super) fn new(keys: &Value, shared: Shared) -> Result<Self> {
        Self::with_standing(keys, shared, Standing::default())
    }

    /// It fails where the settings cannot apply to the table as it stands.
    pub fn for_table(self: &Arc<Self>, standing: Standing) -> Result<Arc<Self>> {
        if standing == Standing::default() {
            return Ok(Arc::clone(self));
        }
        let mut variants = lock(&self.variants);
        if let Some((_, spec)) = variants.iter().find(|(other, _)| *other == standing) {
            return Ok(Arc::clone(spec));
        }
        let spec = Arc::new(Self::with_standing(&self.keys, self.shared, standing)?);
        variants.push((standing, Arc::clone(&spec)));
        Ok(spec)
    }

    pub fn with_record_paths(&self, paths: RecordPaths) -> Self {
        let read = Arc::new(ReadOptions { record_paths: Some(Arc::new(paths)), ..ReadOptions::clone(&self.read) });
        let schema = Arc::new(SchemaOptions { read: Arc::clone(&read), ..SchemaOptions::clone(&self.schema) });
        Self { read, schema, ..self.clone() }
    }

    fn with_standing(keys: &Value, shared: Shared, standing: Standing) -> Result<Self> {
        let mut raw = shared.read_entry(keys)?;
        if standing.is_logged {
            follow_a_log(&mut raw, shared, standing);
        }
        let identity = Identity::of(&raw, shared, standing)?;
        let policy = policy(&raw, shared, identity)?;
        let can_reload = policy.changed != Changed::Detect || policy.takes_back != TakesBack::No;
        let predates_rules = standing.predates_rules && !(standing.is_reloaded_whole && can_reload);
        if predates_rules {
            raw.skip_rules.get_or_insert(vec![Rule::All]);
        }
        let index = index_location(&raw, shared).context("index_path")?;
        let schema = schema_options(&raw, &policy, identity, shared)?;
        let transform = schema.read.transform.as_deref();
        ensure!(
            shared.capabilities.has_transactions
                || policy.rebuilds()
                || !transform.is_some_and(|own| own.has_positions_in_key),
            "explode with a key of the parent's columns needs sync: rebuild or snapshot, or else --load, since a list \
             that gets shorter would leave old records behind"
        );
        // It shows a change of the key, and tells no more of it than any hashed value does.
        let of_hash_key = transform.map_or(0, |transform| xxhash_rust::xxh3::xxh3_64(&transform.hasher.hex(b"")));
        // State has these hashes, so they must stay as they are for a config that does.
        let other_settings = u64::from(shared.compat) | u64::from(schema.read.shape.trailer.is_some()) << 1;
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
            policy,
            index,
            expect: expectations(&raw),
            reading_hash: fingerprint(keys, |key| !NO_BEARING_ON_ROWS.contains(&key)) ^ other_settings ^ of_hash_key,
            counting_hash: fingerprint(keys, |key| MOVES_ROWS.contains(&key)) ^ other_settings,
            values_hash: fingerprint(keys, |key| MOVES_ROWS.contains(&key) || CHANGES_VALUES.contains(&key))
                ^ if raw.hash_columns.is_some() { of_hash_key } else { 0 },
            predates_rules,
            keys: Arc::new(keys.clone()),
            shared,
            variants: Arc::default(),
        })
    }
}

fn schema_options(raw: &RawEntry, policy: &Policy, identity: Identity, shared: Shared) -> Result<SchemaOptions> {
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
