//! Picks the destination, and gives it its options.

use anyhow::{Context, Result, ensure};

use super::location;
use super::raw::{RawBatch, RawDestination};
use crate::output::Destination;
use crate::output::singer::batch::{BatchCompression, BatchFormat, BatchOptions};
use crate::output::singer::{Singer, SingerOptions};
use crate::plan::Shard;

/// The settings that any destination may need.
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub struct RunOptions {
    pub loads: bool,
    pub full_refresh: bool,
    pub shard: Option<Shard>,
    pub checkpoint_rows: u64,
    pub threads: usize,
}

pub fn choose(raw: Option<RawDestination>, batch: Option<RawBatch>, run: RunOptions) -> Result<Box<dyn Destination>> {
    let batch = batch.map(batch_options).transpose().context("batch_config")?;
    let RunOptions { checkpoint_rows, threads, .. } = run;
    match run.loads {
        false => Ok(Box::new(Singer::new(SingerOptions { batch, checkpoint_rows, threads }))),
        true => postgres(raw.unwrap_or_default(), run),
    }
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: RawDestination, _: RunOptions) -> Result<Box<dyn Destination>> {
    Err(crate::base::error::not_built_with("postgres"))
}

#[cfg(feature = "postgres")]
fn postgres(raw: RawDestination, run: RunOptions) -> Result<Box<dyn Destination>> {
    use crate::output::postgres::{Postgres, PostgresOptions};

    let variables = ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE"];
    ensure!(
        raw.url.is_some() || variables.into_iter().any(|name| std::env::var_os(name).is_some()),
        "--load needs destination.url in the config, or PGHOST, PGDATABASE or PGSERVICE"
    );
    let schema = location::plain(&raw.schema).context("destination.schema")?.unwrap_or_else(|| "public".to_owned());
    ensure!((1..=crate::base::names::LONGEST).contains(&schema.len()), "destination.schema must have 1 to 63 bytes");
    Ok(Box::new(Postgres::new(PostgresOptions {
        url: location::plain(&raw.url).context("destination.url")?,
        password: location::confidential(&raw.password).context("destination.password")?,
        schema,
        shard: run.shard,
        full_refresh: run.full_refresh,
        checkpoint_rows: run.checkpoint_rows,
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
