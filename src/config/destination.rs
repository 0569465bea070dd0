//! Picks the destination, and gives it its options.

use anyhow::{Context, Result, ensure};

use super::location;
use super::raw::{RawBatch, RawDestination};
use crate::base::own_files;
use crate::output::Destination;
use crate::output::delta::{Delta, DeltaOptions};
use crate::output::singer::batch::{BatchCompression, BatchFormat, BatchOptions};
use crate::output::singer::{Singer, SingerOptions};
use crate::plan::Shard;

const LAKEHOUSE: &str = "lakehouse";
const PG_VARIABLES: [&str; 6] = ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE", "PGUSER"];
const CHECKPOINT_ROWS: u64 = 100_000;
/// A commit ends a data file and waits for the others, so there are fewer.
const DELTA_CHECKPOINT_ROWS: u64 = 3_000_000;

/// The settings that any destination may need.
pub struct RunOptions {
    pub loads: bool,
    pub full_refresh: bool,
    pub shard: Option<Shard>,
    pub checkpoint_rows: Option<u64>,
    pub threads: usize,
}

pub fn choose(raw: Option<RawDestination>, batch: Option<RawBatch>, run: RunOptions) -> Result<Box<dyn Destination>> {
    let batch = batch.map(batch_options).transpose().context("batch_config")?;
    let raw = raw.unwrap_or_default();
    let url = if run.loads { location::plain(&raw.url).context("destination.url")? } else { None };
    let names_a_server =
        PG_VARIABLES.into_iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    match url {
        _ if !run.loads => {
            // A lakehouse beside the files is no data, whoever reads them.
            own_files::register(LAKEHOUSE);
            let checkpoint_rows = run.checkpoint_rows.unwrap_or(CHECKPOINT_ROWS);
            Ok(Box::new(Singer::new(SingerOptions { batch, checkpoint_rows, threads: run.threads })))
        }
        Some(url) if !is_of_postgres(&url) => delta(&url, raw, run),
        None if !names_a_server => delta(LAKEHOUSE, raw, run),
        url => postgres(url, raw, run),
    }
}

/// libpq also takes words such as `host=db password=…`. Those, and a mistyped URL, must not become a folder's name.
pub fn is_of_postgres(url: &str) -> bool {
    let pattern = r"(?i)^\s*(jdbc:)?postgres(ql)?(\+\w+)?[:;]|(^|\s)(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=";
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(url))
}

fn delta(url: &str, raw: RawDestination, run: RunOptions) -> Result<Box<dyn Destination>> {
    let root = location::parse(url, &raw.storage.unwrap_or_default()).context("destination.url")?;
    ensure!(root.is_writable(), "destination.url must name a folder, a bucket or a PostgreSQL database");
    ensure!(
        raw.schema.is_none() && raw.password.is_none(),
        "destination.schema and password are for PostgreSQL, which needs destination.url, PGHOST or PGDATABASE"
    );
    root.local_path().into_iter().for_each(own_files::register);
    let RunOptions { shard, full_refresh, threads, .. } = run;
    let checkpoint_rows = run.checkpoint_rows.unwrap_or(DELTA_CHECKPOINT_ROWS);
    Ok(Box::new(Delta::new(DeltaOptions { root, shard, full_refresh, checkpoint_rows, threads })))
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: Option<String>, _: RawDestination, _: RunOptions) -> Result<Box<dyn Destination>> {
    Err(crate::base::error::not_built_with("postgres"))
}

#[cfg(feature = "postgres")]
fn postgres(url: Option<String>, raw: RawDestination, run: RunOptions) -> Result<Box<dyn Destination>> {
    use crate::output::postgres::{Postgres, PostgresOptions};

    ensure!(raw.storage.is_none(), "destination.storage is only for a bucket");
    let schema = location::plain(&raw.schema).context("destination.schema")?.unwrap_or_else(|| "public".to_owned());
    ensure!((1..=crate::base::names::LONGEST).contains(&schema.len()), "destination.schema must have 1 to 63 bytes");
    Ok(Box::new(Postgres::new(PostgresOptions {
        url,
        password: location::confidential(&raw.password).context("destination.password")?,
        schema,
        shard: run.shard,
        full_refresh: run.full_refresh,
        checkpoint_rows: run.checkpoint_rows.unwrap_or(CHECKPOINT_ROWS),
    })))
}

fn batch_options(raw: RawBatch) -> Result<BatchOptions> {
    let (encoding, storage) = (raw.encoding.unwrap_or_default(), raw.storage.unwrap_or_default());
    let root = storage.root.context("storage.root must name a folder or a bucket")?;
    let root = location::parse(&root, &storage.params.unwrap_or_default()).context("storage.root")?;
    ensure!(root.is_writable(), "storage.root must name a folder or a bucket");
    let format = encoding.format.unwrap_or_default();
    let usual = if format == BatchFormat::Arrow { BatchCompression::None } else { BatchCompression::Gzip };
    let compression = encoding.compression.unwrap_or(usual);
    ensure!(
        format == BatchFormat::Parquet || matches!(compression, BatchCompression::Gzip | BatchCompression::None),
        "encoding.compression: {compression} is only for parquet; {format} takes gzip or none"
    );
    Ok(BatchOptions {
        format,
        compression,
        root,
        prefix: storage.prefix.unwrap_or_default(),
        rows: raw.batch_size.unwrap_or(100_000),
    })
}
