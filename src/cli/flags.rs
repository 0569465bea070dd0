//! The command line, and the files that it names.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use clap_complete::Shell;
use serde_json::Value;

use crate::base::error::{describe, usage};
use crate::base::log;
use crate::config::load::{gather, read_text};
use crate::config::{self, Config, Flags};
use crate::output::Destination;
use crate::output::singer::catalog::Catalog;
use crate::state::State;
use crate::table::glob;

/// A Singer tap for CSV, JSON, Parquet and Excel files in folders, buckets and servers.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with:\n  tap-lakefiles --init FOLDER --load\n  tap-lakefiles --load --preview\n  tap-lakefiles --load"
)]
pub struct Cli {
    /// A JSON or YAML config, or ENV for TAP_LAKEFILES_* variables; later ones win
    #[arg(short, long, value_name = "FILE")]
    config: Vec<PathBuf>,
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
    #[arg(long, conflicts_with = "state")]
    load: bool,
    /// Load into this folder, bucket or PostgreSQL database
    #[arg(long, value_name = "URL", conflicts_with = "state")]
    pub to: Option<String>,
    /// Load every table afresh, whatever the state says
    #[arg(long)]
    full_refresh: bool,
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
    /// The form of --about and --preview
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
    Sync,
}

pub struct Inputs {
    pub config: Config,
    pub catalog: Option<Catalog>,
    pub state: State,
    pub destination: Box<dyn Destination>,
    /// The tap writes the tables itself.
    pub loads: bool,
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

    pub fn inputs_from(&self, mut json: Value) -> Result<Inputs> {
        if let Some(url) = &self.to
            && matches!(json["destination"], Value::Null | Value::Object(_))
        {
            json["destination"]["url"] = url.as_str().into();
        }
        let flags = Flags { load: self.loads(), full_refresh: self.full_refresh };
        let (mut config, mut destination) = config::read(&json, flags)?;
        config.chunk_bytes = self.chunk_bytes.map_or(config.chunk_bytes, |bytes| bytes as usize);
        for text in &self.reload {
            config.reload.push(glob(text).map_err(|error| usage!("--reload: {error}"))?);
        }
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
        Ok(Inputs { config, catalog, state, destination, loads: self.loads() })
    }

    fn given_state(&self, config: &Config) -> Result<State> {
        let Some(path) = &self.state else { return Ok(State::default()) };
        let state =
            read_text("state", path).and_then(|text| State::parse(&text).with_context(|| path.display().to_string()));
        if self.full_refresh {
            return Ok(state.unwrap_or_default().started_afresh());
        }
        let state = state?;
        if !config.takes_foreign_state {
            state.foreign.refuse().with_context(|| path.display().to_string())?;
        }
        Ok(state)
    }
}
