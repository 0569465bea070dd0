//! Plays random histories of a folder, with crashes, and holds a warehouse to what the files say.

pub mod delta;
mod formats;
mod modes;
mod people;
mod postgres;
mod singer;
mod snapshots;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Lake, Run};

/// An id, which may be the key, and a value that is made only once.
type Row = (i64, i64);

/// A row, and the days since 1970 from which and until which it held.
type Version = (Row, i64, Option<i64>);

/// Where the rows go.
trait Warehouse {
    /// With `crash`, the run ends at a moment of chance. It returns `None` if the tap was killed.
    fn run(&mut self, lake: &Lake, keys: Value, crash: Option<&mut Rng>) -> Option<Run>;

    /// In order.
    fn rows(&self) -> Vec<Row>;

    /// What `--verify` says, where the tap writes the table itself.
    fn verify(&self, _: &Lake, _keys: Value) -> Option<Run> {
        None
    }

    /// The rows of the table's history, in order.
    fn versions(&self) -> Vec<Version> {
        Vec::new()
    }

    /// The next run finds no table and no state.
    fn start_afresh(&mut self);
}

/// MODEL_SEED plays other histories.
fn first_seed() -> u64 {
    std::env::var("MODEL_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1000)
}

fn verify_at(destination: Value, lake: &Lake, mut keys: Value) -> Option<Run> {
    (keys["flags"], keys["top"]) = (json!(["--load", "--verify"]), json!({"destination": destination}));
    Some(lake.run(keys))
}

fn chunks_by_chance(mut keys: Value, random: &mut Rng) -> Value {
    keys["flags"] = json!(["--chunk-bytes", random.u16(1..200).to_string()]);
    keys["top"] = json!({"checkpoint_rows": random.u8(1..6), "threads": random.u8(1..4)});
    keys
}
