//! A simulated Singer target, which may die between any two messages.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;

use super::{Row, Warehouse};
use crate::support::{Lake, Run};

/// A target that upserts. It acts on versions only in the modes that need it to.
#[derive(Default)]
pub struct Target {
    key: Vec<String>,
    /// By key: the row and its version.
    rows: BTreeMap<String, (Row, Value)>,
    keyless_rows: usize,
}

impl Target {
    fn take(&mut self, message: &Value, uses_versions: bool) {
        let record = &message["record"];
        match message["type"].as_str().unwrap() {
            "SCHEMA" => self.key = serde_json::from_value(message["key_properties"].clone()).unwrap(),
            "ACTIVATE_VERSION" if uses_versions => self.rows.retain(|_, (_, version)| *version == message["version"]),
            "RECORD" => {
                self.keyless_rows += 1;
                let key = self.key.first().map_or(self.keyless_rows.to_string(), |name| record[name].to_string());
                if record["_sdc_deleted_at"].is_null() {
                    let row = (record["id"].as_i64().unwrap(), record["v"].as_i64().unwrap());
                    self.rows.insert(key, (row, message["version"].clone()));
                } else {
                    self.rows.remove(&key);
                }
            }
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Pipeline {
    pub uses_versions: bool,
    /// For histories that change a file between a crash and the next run. See `surplus`.
    pub hides_surplus: bool,
    pub state: Value,
    pub target: Target,
    /// What the target would hold had it taken nothing but what a STATE confirms.
    pub confirmed: Target,
    /// The one limit: the keys that reached the target beyond what any confirmed STATE knows of.
    pub surplus: BTreeSet<String>,
}

impl Warehouse for Pipeline {
    fn run(&mut self, lake: &Lake, mut keys: Value, crash: Option<&mut Rng>) -> Option<Run> {
        keys["state"] = self.state.clone();
        let run = lake.run(keys);
        let messages: Vec<Value> = run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let (mut taken, mut confirms) = (messages.len(), messages.len());
        if let Some(random) = crash {
            taken = random.usize(taken / 2..=taken);
            confirms = random.usize(..=taken);
        }
        let last_state = messages[..confirms].iter().rposition(|message| message["type"] == "STATE");
        for (place, message) in messages[..taken].iter().enumerate() {
            self.target.take(message, self.uses_versions);
            let row_id = message["record"].get("_row_id").map(Value::to_string);
            if Some(place) <= last_state {
                self.confirmed.take(message, self.uses_versions);
                self.surplus.retain(|id| Some(id) != row_id.as_ref());
            } else {
                self.surplus.extend(row_id.filter(|id| !self.confirmed.rows.contains_key(id)));
            }
        }
        if let Some(place) = last_state {
            self.state = messages[place]["value"].clone();
        }
        Some(run)
    }

    fn rows(&self) -> Vec<Row> {
        let shown = self.target.rows.iter().filter(|(key, _)| !self.hides_surplus || !self.surplus.contains(*key));
        let mut rows: Vec<Row> = shown.map(|(_, (row, _))| *row).collect();
        rows.sort_unstable();
        rows
    }

    fn start_afresh(&mut self) {
        *self = Self { uses_versions: self.uses_versions, hides_surplus: self.hides_surplus, ..Self::default() };
    }
}
