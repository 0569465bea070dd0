//! Plays random histories of a folder against a plain model of what has been delivered.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Lake, START};

/// The rows that a file had when some of them were committed, and how many those were.
#[derive(Clone)]
struct Delivered {
    content: Vec<u64>,
    rows: usize,
}

struct World {
    lake: Lake,
    random: Rng,
    appends: bool,
    /// Each file's time and rows.
    files: BTreeMap<String, (u64, Vec<u64>)>,
    delivered: BTreeMap<String, Delivered>,
    last_id: u64,
}

impl World {
    fn fresh_rows(&mut self) -> Vec<u64> {
        let first = self.last_id + 1;
        self.last_id += self.random.u64(1..12);
        (first..=self.last_id).collect()
    }

    /// Times come from a small range, so files are often late or tied.
    fn change_a_file(&mut self) {
        let name = format!("{}.csv", self.random.u8(..6));
        let old = self
            .files
            .get(&name)
            .map(|(_, rows)| rows.clone())
            .or(self.delivered.get(&name).map(|known| known.content.clone()));
        // A run may stop between a file's last row and its end. The model cannot tell whether it then counts as loaded.
        let may_grow = self.appends || self.delivered.get(&name).is_none_or(|known| known.rows < known.content.len());
        let rows = match (old, self.random.u8(..4)) {
            (Some(_), 0) if self.files.remove(&name).is_some() => {
                self.lake.remove(&name);
                return;
            }
            (Some(same), 0 | 1) => same,
            (Some(start), 2) if may_grow => [start, self.fresh_rows()].concat(),
            _ => self.fresh_rows(),
        };
        let time = START + self.random.u64(..4);
        self.lake.put_at(&name, rows.iter().fold("id,v\n".to_owned(), |text, id| format!("{text}{id},x\n")), time);
        self.files.insert(name, (time, rows));
    }

    /// The rows that a full run must send, in order, each with its file and its number there.
    fn owed(&self) -> Vec<(String, usize, u64)> {
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(name, (time, _))| (*time, *name));
        let owed_by = |(name, (_, rows)): (&String, &(u64, Vec<u64>))| {
            let goes_on = |known: &&Delivered| rows.starts_with(&known.content);
            let from = self.delivered.get(name).filter(goes_on).map_or(0, |known| known.rows);
            rows.iter().enumerate().skip(from).map(|(index, &id)| (name.clone(), index + 1, id)).collect::<Vec<_>>()
        };
        files.into_iter().flat_map(owed_by).collect()
    }

    /// Runs the tap, lets the target die after a random message, and returns the last STATE before that.
    fn sync(&mut self, state: Value) -> Value {
        let limit = if self.random.bool() { -1 } else { self.random.i64(1..20) };
        let run = self.lake.run(json!({
            "on_change": if self.appends { "append" } else { "reload" }, "max_records_per_run": limit, "state": state, "path": self.lake.path(""),
            "top": {"checkpoint_rows": self.random.u8(1..6), "threads": self.random.u8(1..4)}, "flags": ["--chunk-bytes", self.random.u16(1..300).to_string()],
        }));
        let mut owed = self.owed();
        owed.truncate(limit as usize);
        assert_eq!(run.column("id"), owed.iter().map(|(.., id)| *id).collect::<Value>());

        let messages: Vec<Value> = run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let seen = if self.random.bool() { messages.len() } else { self.random.usize(..=messages.len()) };
        let Some(last_state) = messages[..seen].iter().rposition(|message| message["type"] == "STATE") else {
            return state;
        };
        let committed = messages[..last_state].iter().filter(|message| message["type"] == "RECORD").count();
        for (name, rows, _) in owed.into_iter().take(committed) {
            self.delivered.insert(name.clone(), Delivered { content: self.files[&name].1.clone(), rows });
        }
        messages[last_state]["value"].clone()
    }
}

#[test]
fn no_row_is_lost_and_none_repeated_beyond_the_last_state() {
    for seed in 0..10 {
        let mut world = World {
            lake: Lake::new(),
            random: Rng::with_seed(seed),
            appends: seed % 2 == 1,
            files: BTreeMap::new(),
            delivered: BTreeMap::new(),
            last_id: 0,
        };
        let mut state = Value::Null;
        for _ in 0..20 {
            for _ in 0..world.random.u8(..4) {
                world.change_a_file();
            }
            if !world.files.is_empty() {
                state = world.sync(state);
            }
        }
        assert!(!world.delivered.is_empty());
    }
}
