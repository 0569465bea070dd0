//! `--about` and `--completions`.

use anyhow::Result;
use clap::CommandFactory;
use serde_json::json;

use super::{print, print_json};
use crate::base::NAME;
use crate::cli::flags::{Cli, Form};

const CAPABILITIES: [&str; 7] =
    ["catalog", "state", "discover", "about", "batch", "activate-version", "structured-logging"];
const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn about(form: Form) -> Result<()> {
    let settings = crate::config::validate::schema();
    if form == Form::Json {
        return print_json(
            &json!({"name": NAME, "description": DESCRIPTION, "version": VERSION, "capabilities": CAPABILITIES, "settings": settings}),
        );
    }
    let described = settings["properties"].as_object().into_iter().flatten();
    let described = described.map(|(key, schema)| (key, schema["description"].as_str().unwrap_or_default()));
    print(&if form == Form::Markdown {
        let capabilities: String = CAPABILITIES.iter().map(|name| format!("* `{name}`\n")).collect();
        let rows: String = described
            .map(|(key, text)| format!("| `{key}` | {} | {text} |\n", if key == "tables" { "yes" } else { "no" }))
            .collect();
        format!(
            "# `{NAME}`\n\n{DESCRIPTION}.\n\n## Capabilities\n\n{capabilities}\n## Settings\n\n| Setting | Required | Description |\n|---|---|---|\n{rows}"
        )
    } else {
        let rows: String = described.map(|(key, text)| format!("  {key:16} {text}\n")).collect();
        format!(
            "Name: {NAME}\nDescription: {DESCRIPTION}\nVersion: {VERSION}\nCapabilities: {}\nSettings:\n{rows}",
            CAPABILITIES.join(", ")
        )
    })
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
    print(&String::from_utf8_lossy(&script))
}
