//! `--test`: each source can be listed, and one of its files read.

use anyhow::{Result, anyhow, bail, ensure};

use crate::base::error::describe;
use crate::base::log;
use crate::cli::inputs::Inputs;
use crate::engine::{NoMatch, Source, TableContext, sampling, survey};
use crate::schema::sample::Span;

pub fn check(inputs: &Inputs) -> Result<()> {
    let mut failures = 0;
    if inputs.loads {
        super::print(&format!("destination: ok; it holds {} of the tables", inputs.state.bookmarks.len()))?;
    }
    let sources = survey(&inputs.config, &inputs.state, None, true)?;
    for source in sources.iter().filter(|source| source.is_asked_for(&inputs.config)) {
        match check_source(inputs, source) {
            Ok(report) => super::print(&log::harmless(&format!("{}: {report}", source.entry.key)))?,
            Err(error) => {
                log::error(format!("{}: {}", source.entry.key, describe(&error)));
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} source(s) failed the test");
    Ok(())
}

fn check_source(inputs: &Inputs, source: &Source) -> Result<String> {
    let store = source.store.as_ref().map_err(|error| anyhow!(describe(error)))?;
    if let Some(NoMatch { message, fails, .. }) = source.no_match(&inputs.state) {
        ensure!(!fails, message);
        return Ok(message);
    }
    let tables = source.tables.iter().filter(|table| inputs.config.asks_for(&table.name));
    let files = tables.flat_map(|table| table.files.iter().map(move |file| (table, file)));
    let Some((table, file)) = files.filter(|(_, file)| file.file.meta.size > 0).max_by_key(|(_, file)| file.age())
    else {
        return Err(source
            .unreadable
            .first()
            .map_or(anyhow!("every file that matches is empty"), |error| error.clone().into()));
    };
    let context = TableContext { config: &inputs.config, source, store, table, listed: None };
    match sampling::sample(context, file, Span::first(100)).error {
        Some(error) => bail!(error.in_file(file.file.path())),
        None => Ok(format!("ok; {} file(s) match, and {} was read", source.files.len(), file.file.path())),
    }
}
