//! The command line, and the files that it names.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ArgGroup, Parser, ValueEnum};
use clap_complete::Shell;
use serde_json::Value;

use crate::base::error::{describe, usage};
use crate::base::log;
use crate::config::load::{gather, read_text};
use crate::config::{self, Catalog, Config, Flags};
use crate::output::Destination;
use crate::state::State;
use crate::table::glob;

/// A Singer tap for CSV, JSON, Parquet and Excel files in folders, buckets and servers.
#[derive(Parser)]
#[command(
    version,
    group = ArgGroup::new("loading").multiple(true),
    override_help = include_str!("help.txt"),
)]
pub struct Cli {
    /// A JSON or YAML config, or ENV for TAP_LAKEFILES_* variables; later ones win
    #[arg(short, long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// The catalog that selects tables and columns
    #[arg(long, visible_alias = "properties", short_alias = 'p', value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// The last STATE of the previous run
    #[arg(short, long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Load the files that match again, in this run
    #[arg(long, value_name = "GLOB")]
    reload: Vec<String>,
    /// Write the tables, and keep the state with them: Delta tables in ./lakehouse, unless a destination is set
    #[arg(long, conflicts_with = "state", group = "loading")]
    load: bool,
    /// Load into this folder, bucket or PostgreSQL database
    #[arg(long, value_name = "URL", conflicts_with = "state", group = "loading")]
    pub to: Option<String>,
    /// Load every table afresh, whatever the state says
    #[arg(long)]
    full_refresh: bool,
    /// Let --full-refresh drop the rows of files that are gone
    #[arg(long, requires = "full_refresh")]
    force: bool,
    /// Only this table
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
    /// Exit 1 after any warning
    #[arg(long)]
    pub strict: bool,
    /// Keep loading: local files as they land, and others at a listing every SECONDS
    #[arg(long, group = "action", requires = "loading", conflicts_with_all = ["full_refresh", "reload", "strict"])]
    #[arg(value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    watch: Option<Option<u32>>,
    /// Compare the tables with the files, value by value
    #[arg(long, group = "action", requires = "loading", conflicts_with_all = ["full_refresh", "reload"])]
    verify: bool,
    /// Sample the files and print a catalog
    #[arg(short, long, group = "action")]
    discover: bool,
    /// Show what a sync would do
    #[arg(long, group = "action")]
    preview: bool,
    /// Print a config for a folder, file or URL, or with --load save it and load; credentials may come from defaults.storage in --config
    #[arg(long, group = "action", value_name = "PATH")]
    init: Option<String>,
    /// Check that each source can be listed and one file read
    #[arg(long, group = "action")]
    test: bool,
    /// Print the tap's capabilities and settings
    #[arg(long, group = "action")]
    about: bool,
    /// Print a completion script
    #[arg(long, group = "action", value_name = "SHELL")]
    completions: Option<Shell>,
    /// The form of --about, --preview and --verify
    #[arg(long, value_enum, default_value_t)]
    pub format: Form,
    /// Write logs as JSON lines, which is the default under Meltano's structured logging
    #[arg(long)]
    log_json: bool,
    /// Lets tests show that the output does not depend on it.
    #[arg(long, hide = true, value_parser = clap::value_parser!(u32).range(1..=1 << 28))]
    chunk_bytes: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Form {
    #[default]
    Text,
    Json,
    Markdown,
}

pub enum Action<'a> {
    About,
    Completions(Shell),
    Init(&'a str),
    Test,
    Discover,
    Preview,
    Verify,
    Watch(Option<Duration>),
    Sync,
}

pub struct Inputs {
    pub config: Config,
    pub catalog: Option<Catalog>,
    pub state: State,
    pub destination: Box<dyn Destination>,
    /// The tap writes the tables itself.
    pub loads: bool,
    /// It is to empty them first, but not if that would lose rows.
    pub guards_refresh: bool,
}

impl Cli {
    pub fn action(&self) -> Action<'_> {
        match self {
            Self { about: true, .. } => Action::About,
            Self { completions: Some(shell), .. } => Action::Completions(*shell),
            Self { init: Some(path), .. } => Action::Init(path),
            Self { test: true, .. } => Action::Test,
            Self { discover: true, .. } => Action::Discover,
            Self { preview: true, .. } => Action::Preview,
            Self { verify: true, .. } => Action::Verify,
            Self { watch: Some(seconds), .. } => Action::Watch(seconds.map(|own| Duration::from_secs(own.into()))),
            _ => Action::Sync,
        }
    }

    pub fn wants_json_logs(&self) -> bool {
        self.log_json
            || std::env::var_os("SINGER_SDK_LOG_CONFIG")
                .and_then(|path| std::fs::read_to_string(path).ok())
                .is_some_and(|text| text.contains("StructuredFormatter"))
    }

    pub fn loads(&self) -> bool {
        self.load || self.to.is_some()
    }

    /// The configs that are named. Unless it loads, `--init` can do without, so one that cannot be read only warns.
    pub fn given_config(&self) -> Result<Value> {
        if self.config.is_empty() {
            return Ok(Value::Null);
        }
        match gather(&self.config) {
            Err(error) if !self.loads() => {
                log::warn(describe(&error));
                Ok(Value::Null)
            }
            config => config,
        }
    }

    pub fn inputs(&self) -> Result<Inputs> {
        self.inputs_from(gather(&self.config)?)
    }

    pub fn config_from(&self, mut json: Value) -> Result<(Config, Box<dyn Destination>)> {
        if let Some(url) = &self.to
            && matches!(json["destination"], Value::Null | Value::Object(_))
        {
            json["destination"]["url"] = url.as_str().into();
        }
        let flags = Flags { load: self.loads(), full_refresh: self.full_refresh };
        let (mut config, destination) = config::read(&json, flags)?;
        config.chunk_bytes = self.chunk_bytes.map_or(config.chunk_bytes, |bytes| bytes as usize);
        for text in &self.reload {
            config.reload.push(glob(text).map_err(|error| usage!("--reload: {error}"))?);
        }
        config.only_tables.clone_from(&self.table);
        Ok((config, destination))
    }

    pub fn inputs_from(&self, json: Value) -> Result<Inputs> {
        let (mut config, mut destination) = self.config_from(json)?;
        let catalog = self
            .catalog
            .as_ref()
            .map(|path| Catalog::parse(&read_text("catalog", path)?).with_context(|| path.display().to_string()));
        let catalog = catalog.transpose()?;
        config.writes_audit &= !catalog.as_ref().is_some_and(Catalog::deselects_audit);
        let mut state = destination.state(self.given_state(&config)?)?;
        if self.loads() {
            // Other configs may load into the same place.
            let keys = config.entry_keys();
            state.keep_entries(|key| keys.contains(key));
        }
        let guards_refresh = self.loads() && self.full_refresh && !self.force;
        Ok(Inputs { config, catalog, state, destination, loads: self.loads(), guards_refresh })
    }

    fn given_state(&self, config: &Config) -> Result<State> {
        let Some(path) = &self.state else { return Ok(State::default()) };
        let state =
            read_text("state", path).and_then(|text| State::parse(&text).with_context(|| path.display().to_string()));
        let state = match self.full_refresh {
            true if self.table.is_empty() => state.unwrap_or_default().started_afresh(),
            true => state?.with_tables_afresh(&self.table),
            false => state?,
        };
        if !config.takes_foreign_state {
            state.foreign.refuse().with_context(|| path.display().to_string())?;
        }
        Ok(state)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_help_names_every_flag_on_one_screen() {
        let mut command = super::Cli::command();
        let help = command.render_long_help().to_string();
        assert!(help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80), "{help}");
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(clap::Arg::get_long) {
            assert!(help.contains(&format!("--{flag}")), "{flag}");
        }
    }
}
