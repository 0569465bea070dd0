//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Parser, ValueEnum};
use clap_complete::Shell;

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
    pub catalog: Option<PathBuf>,
    /// The last STATE of the previous run
    #[arg(short, long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Load the files that match again, in this run
    #[arg(long, value_name = "GLOB")]
    pub reload: Vec<String>,
    /// Write the tables, and keep the state with them: Delta tables in ./lakehouse, unless a destination is set
    #[arg(long, conflicts_with = "state", group = "loading")]
    load: bool,
    /// Load into this folder, bucket or PostgreSQL database
    #[arg(long, value_name = "URL", conflicts_with = "state", group = "loading")]
    pub to: Option<String>,
    /// Load every table afresh, whatever the state says
    #[arg(long)]
    pub full_refresh: bool,
    /// Let --full-refresh drop the rows of files that are gone
    #[arg(long, requires = "full_refresh")]
    pub force: bool,
    /// Only this table
    #[arg(long, value_name = "NAME")]
    pub table: Vec<String>,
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
    pub chunk_bytes: Option<u32>,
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
