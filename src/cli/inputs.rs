//! Reads the config, the catalog and the state that the command line names.

use anyhow::{Context, Result};
use serde_json::Value;

use super::flags::Cli;
use crate::base::error::{describe, usage};
use crate::base::log;
use crate::config::load::{gather, read_text};
use crate::config::{self, Catalog, Config, Flags};
use crate::output::Destination;
use crate::state::State;
use crate::table::glob;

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
