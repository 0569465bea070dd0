//! A simulated Singer target, which may die between any two messages.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Mode::*;
use super::{Row, Warehouse, World, play};

/// A target that upserts. It acts on versions only in the modes that need it to.
#[derive(Default)]
struct Target {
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
struct Pipeline {
    state: Value,
    target: Target,
    /// What the target would hold had it taken nothing but what a STATE confirms.
    confirmed: Target,
    /// The one limit: the keys that reached the target beyond what any confirmed STATE knows of.
    surplus: BTreeSet<String>,
    /// The table at the last clean run, and whether a run has crashed since.
    last_true: Vec<Row>,
    has_crashed: bool,
}

impl Warehouse for Pipeline {
    fn sync(&mut self, world: &mut World, crashes: bool) {
        let (wanted, uses_versions) = (world.what_the_files_say(), world.mode.uses_versions());
        let mut keys = world.keys(crashes);
        // Without an index, nothing shows that a change has reached the target and has then been undone.
        if uses_versions && self.has_crashed && wanted == self.last_true {
            keys["flags"].as_array_mut().unwrap().extend(["--reload".into(), "**".into()]);
        }
        keys["state"] = self.state.clone();
        let run = world.lake.run(keys);
        let messages: Vec<Value> =
            run.exits(0, &[]).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(!world.mode.is_keyed() || run.messages("SCHEMA").len() <= 1);

        let taken = if crashes { world.random.usize(messages.len() / 2..=messages.len()) } else { messages.len() };
        let confirms = if crashes { world.random.usize(..=taken) } else { taken };
        let last_state = messages[..confirms].iter().rposition(|message| message["type"] == "STATE");
        for (place, message) in messages[..taken].iter().enumerate() {
            self.target.take(message, uses_versions);
            let row_id = message["record"].get("_row_id").map(Value::to_string);
            if Some(place) <= last_state {
                self.confirmed.take(message, uses_versions);
                self.surplus.retain(|id| Some(id) != row_id.as_ref());
            } else {
                self.surplus.extend(row_id.filter(|id| !self.confirmed.rows.contains_key(id)));
            }
        }
        if let Some(place) = last_state {
            self.state = messages[place]["value"].clone();
        }
        self.has_crashed = crashes;
        if !crashes {
            self.last_true = wanted;
        }
    }

    fn rows(&self) -> Vec<Row> {
        self.target.rows.iter().filter(|(key, _)| !self.surplus.contains(*key)).map(|(_, (row, _))| *row).collect()
    }
}

#[test]
fn after_a_clean_run_the_table_is_what_the_files_say() {
    let modes =
        [ReplaceAndDelete, ReplaceAndKeep, Rebuild, RebuildByIndex, Snapshot, SnapshotByIndex, FileDate, Full, Latest];
    play(&modes, 14, Pipeline::default);
}
