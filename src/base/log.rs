//! Everything on standard error: log lines as text or Meltano's JSON, metrics, the progress bar.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use indicatif::{ProgressBar as Bar, ProgressStyle};
use serde_json::{Value, json};

use crate::base::parallel::lock;
use crate::base::secret::redact;

static STRUCTURED: AtomicBool = AtomicBool::new(false);
static BAR: Mutex<Option<Bar>> = Mutex::new(None);
static WARNINGS: AtomicUsize = AtomicUsize::new(0);
/// Within [`without_repeats`]: what was said the time before, and what has been said this time.
static SAID: Mutex<Option<[Said; 2]>> = Mutex::new(None);

/// Warnings and errors.
pub type Said = foldhash::HashSet<String>;

pub fn use_json() {
    STRUCTURED.store(true, Ordering::Relaxed);
}

pub fn info(message: impl AsRef<str>) {
    emit("info", message.as_ref(), None);
}

pub fn warn(message: impl AsRef<str>) {
    count_warnings(1);
    if !is_repeat(message.as_ref()) {
        emit("warning", message.as_ref(), None);
    }
}

pub fn error(message: impl AsRef<str>) {
    if !is_repeat(message.as_ref()) {
        emit("error", message.as_ref(), None);
    }
}

/// For those that a command shows in its own way. Gives how many there have been.
pub fn count_warnings(more: usize) -> usize {
    WARNINGS.fetch_add(more, Ordering::Relaxed) + more
}

/// The warnings and errors that are in `said` are not logged again. Afterwards it has those of `work`.
pub fn without_repeats<T>(said: &mut Said, work: impl FnOnce() -> T) -> T {
    let outer = lock(&SAID).replace([std::mem::take(said), Said::default()]);
    let outcome = work();
    [_, *said] = std::mem::replace(&mut *lock(&SAID), outer).unwrap_or_default();
    outcome
}

fn is_repeat(message: &str) -> bool {
    let Some([before, now]) = &mut *lock(&SAID) else { return false };
    now.insert(message.to_owned());
    before.contains(message)
}

/// Text for a person, after a blank line. Structured logs have none.
pub fn plain(text: &str) {
    if !STRUCTURED.load(Ordering::Relaxed) {
        writeln!(std::io::stderr(), "\n{}", redact(text)).ok();
    }
}

/// A Singer METRIC line. They are for programs, so a terminal is spared them.
pub fn metric(kind: &str, name: &str, value: Value, tags: Value) {
    use std::io::IsTerminal;
    if STRUCTURED.load(Ordering::Relaxed) || !std::io::stderr().is_terminal() {
        let point = json!({"type": kind, "metric": name, "value": value, "tags": tags});
        emit("info", &format!("METRIC: {point}"), Some(point));
    }
}

fn emit(level: &str, message: &str, metric: Option<Value>) {
    let message = redact(message);
    let line = if STRUCTURED.load(Ordering::Relaxed) {
        let mut line = json!({
            "level": level,
            "pid": std::process::id(),
            "logger_name": super::NAME,
            "ts": chrono::Utc::now().timestamp_micros() as f64 / 1e6,
            "thread_name": "main",
            "app_name": super::NAME,
            "stream_name": null,
            "message": message,
            "extra": {},
        });
        if let Some(metric) = metric {
            line["metric_info"] = metric;
        }
        format!("{line}\n")
    } else {
        format!("{} {}\n", level.to_uppercase(), harmless(&message))
    };
    // A closed standard error must not end a load.
    let write = || drop(std::io::stderr().write_all(line.as_bytes()));
    match BAR.lock().ok().and_then(|bar| bar.clone()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Spells out control characters, so that a file's name or content cannot steer a terminal.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// A bar over the bytes of one table's load. It shows only on a terminal and goes when dropped.
pub struct ProgressBar(Bar);

impl ProgressBar {
    pub fn start(table: &str, bytes: u64) -> Self {
        let bar = Bar::new(bytes);
        if !bar.is_hidden() && !STRUCTURED.load(Ordering::Relaxed) {
            let template = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
            bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
            bar.set_message(harmless(table));
            if let Ok(mut shown) = BAR.lock() {
                *shown = Some(bar.clone());
            }
            return Self(bar);
        }
        Self(Bar::hidden())
    }

    pub fn reach(&self, bytes: u64) {
        self.0.set_position(bytes);
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        if let Ok(mut shown) = BAR.lock() {
            *shown = None;
        }
    }
}
