//! A scratch folder of files, and runs of the tap on it.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

pub const TAP: &str = env!("CARGO_BIN_EXE_tap-lakefiles");
/// 2025-01-01T00:00:00Z.
pub const START: u64 = 1_735_689_600;

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(project_file("tests/fixtures").join(name)).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    zip_of_bytes(members)
}

pub fn zip_of_bytes(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub struct Lake {
    pub home: tempfile::TempDir,
    clock: Cell<u64>,
}

impl Lake {
    pub fn new() -> Self {
        let lake = Self { home: tempfile::tempdir().unwrap(), clock: Cell::new(START) };
        std::fs::create_dir(lake.path("")).unwrap();
        lake
    }

    pub fn with(path: &str, bytes: impl AsRef<[u8]>) -> Self {
        let lake = Self::new();
        lake.put(path, bytes);
        lake
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join("lake").join(path)
    }

    /// Each file is a minute newer than the last.
    pub fn put(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        self.clock.set(self.clock.get() + 60);
        self.put_at(path, bytes, self.clock.get())
    }

    pub fn put_at(&self, path: &str, bytes: impl AsRef<[u8]>, seconds: u64) -> &Self {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        let mut file = std::fs::File::create(self.path(path)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        std::fs::remove_file(self.path(path)).unwrap();
        self
    }

    /// `keys` make one entry named `t` over the folder. Among them, `top` holds top-level settings,
    /// and `state`, `catalog` and `flags` go to the command line.
    pub fn command(&self, mut keys: Value) -> Command {
        let mut take = |key: &str| keys.as_object_mut().unwrap().remove(key).filter(|value| !value.is_null());
        let (mut config, state, catalog, flags) =
            (take("top").unwrap_or(json!({})), take("state"), take("catalog"), take("flags"));
        let mut entry = json!({"name": "t", "path": self.path("")});
        entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        config["tables"] = json!([entry]);
        let mut command = Command::new(TAP);
        for (flag, value) in [("config", Some(config)), ("state", state), ("catalog", catalog)] {
            if let Some(value) = value {
                let file = self.home.path().join(format!("{flag}.json"));
                std::fs::write(&file, value.to_string()).unwrap();
                command.arg(format!("--{flag}")).arg(file);
            }
        }
        command.args(flags.iter().flat_map(|flags| flags.as_array().unwrap()).map(|flag| flag.as_str().unwrap()));
        command.current_dir(self.home.path());
        command
    }

    pub fn run(&self, keys: Value) -> Run {
        Run::of(self.command(keys))
    }

    /// Runs in at most 256 MiB, on the systems that can hold a program to that.
    pub fn run_in_little_memory(&self, keys: Value) -> Run {
        let tap = self.command(keys);
        if !cfg!(target_os = "linux") {
            return Run::of(tap);
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -d 262144 && exec "$@""#, "sh"]).arg(tap.get_program()).args(tap.get_args());
        Run::of(shell)
    }

    /// Runs with tiny chunks on four threads and with large ones on one, which must agree.
    pub fn sync(&self, keys: Value) -> Run {
        let [tiny, usual] = [(4, "7"), (1, "262144")].map(|(threads, bytes)| {
            let mut keys = keys.clone();
            keys["top"]["threads"] = threads.into();
            keys["flags"] = json!(["--chunk-bytes", bytes]);
            self.run(keys)
        });
        let rows = |run: &Run| {
            run.out
                .lines()
                .filter(|line| !line.contains(r#""type":"STATE""#) && !line.contains(r#""version""#))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        assert_eq!(tiny.code, usual.code, "{}", tiny.err);
        assert!(usual.code != 0 || rows(&tiny) == rows(&usual), "the output depends on threads or chunks");
        usual
    }

    pub fn discover(&self, mut keys: Value) -> Value {
        keys["flags"] = json!(["--discover"]);
        self.run(keys).json()
    }
}

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(mut command: Command) -> Self {
        Self::ended(command.output().unwrap())
    }

    /// Every run passes through here, so a panic fails any test, whatever else the test expects.
    pub fn ended(done: Output) -> Self {
        let err = String::from_utf8(done.stderr).unwrap();
        let code = done.status.code().unwrap_or(-1);
        assert!((0..=2).contains(&code) && !err.contains("panicked at"), "the tap crashed with {}: {err}", done.status);
        Self { code, out: String::from_utf8(done.stdout).unwrap(), err }
    }

    #[track_caller]
    pub fn exits(&self, code: i32, words: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{}", self.err);
        words.iter().for_each(|word| assert!(self.err.contains(word), "no {word:?} in: {}", self.err));
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.exits(0, &[]).out).unwrap()
    }

    pub fn messages(&self, kind: &str) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|message| message["type"] == kind)
            .collect()
    }

    #[track_caller]
    pub fn column(&self, name: &str) -> Value {
        self.exits(0, &[]).messages("RECORD").iter().map(|message| message["record"][name].clone()).collect()
    }

    /// The records without the tap's own columns.
    #[track_caller]
    pub fn rows(&self) -> Value {
        let source_columns = |message: &Value| {
            let pairs = message["record"].as_object().unwrap().clone().into_iter();
            pairs
                .filter(|(name, _)| {
                    !["_file_", "_rescued", "_sheet", "_smart", "_row_id", "_sdc"]
                        .iter()
                        .any(|own| name.starts_with(own))
                })
                .collect::<Value>()
        };
        self.exits(0, &[]).messages("RECORD").iter().map(source_columns).collect()
    }

    #[track_caller]
    pub fn rescued(&self) -> Value {
        let parse = |text: &Value| {
            let mut rescued: Value = serde_json::from_str(text.as_str().unwrap_or("null")).unwrap();
            rescued.as_object_mut().map(|pairs| pairs.remove("_file_path").unwrap());
            rescued
        };
        self.column("_rescued_data").as_array().unwrap().iter().map(parse).collect()
    }

    /// How many records each stream got.
    #[track_caller]
    pub fn counts(&self) -> Value {
        let mut counts = json!({});
        for message in self.exits(0, &[]).messages("RECORD") {
            let count = &mut counts[message["stream"].as_str().unwrap()];
            *count = (count.as_u64().unwrap_or(0) + 1).into();
        }
        counts
    }

    pub fn type_of(&self, column: &str) -> Value {
        let schema = &self.messages("SCHEMA").pop().unwrap()["schema"]["properties"][column];
        schema.get("format").unwrap_or(&schema["type"][0]).clone()
    }

    pub fn state(&self) -> Value {
        self.messages("STATE").pop().unwrap()["value"].take()
    }
}

pub fn deselect(mut catalog: Value, column: &str) -> Value {
    let items = catalog["streams"][0]["metadata"].as_array_mut().unwrap();
    items.iter_mut().find(|item| item["breadcrumb"][1] == column).unwrap()["metadata"]["selected"] = false.into();
    catalog
}
