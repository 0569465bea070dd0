//! Gives each table its name.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Source;
use crate::base::error::usage;
use crate::base::finding::Finding;
use crate::base::names::TakenNames;
use crate::config::{Catalog, Config};
use crate::output::{audit, history_name};
use crate::state::{Bookmark, START_AFRESH, State};
use crate::table::{Table, names};

/// A name comes from the config, else the state, else the catalog, and only then from the source.
pub fn name_tables(sources: &mut [Source], config: &Config, state: &State, catalog: Option<&Catalog>) -> Result<()> {
    let mut loaded = BTreeMap::new();
    let mut taken = TakenNames::default();
    for (name, mark) in state.bookmarks.iter() {
        loaded.insert((mark.entry.as_str(), mark.source.as_str()), name);
        taken.insert(name);
        taken.insert(&mark.rejects);
    }
    let former = state.former.iter().map(|(name, mark)| ((mark.entry.as_str(), mark.source.as_str()), name));
    let former: BTreeMap<_, _> = former.collect();
    if config.has_audit {
        taken.insert(audit::STREAM);
    }
    for entry in sources.iter().map(|source| &source.entry).filter(|entry| entry.mapping.makes_one_table()) {
        let owner = state.bookmarks.get(&entry.key).map(|mark| &mark.entry).filter(|owner| **owner != entry.key);
        if let Some(owner) = owner {
            return Err(usage!(
                "Table name \"{}\" is used by another entry, {owner}, which has loaded it. Choose another name. {START_AFRESH}",
                entry.key
            ));
        }
        taken.insert(&entry.key);
    }
    let mut owners = Vec::new();
    let mut tables: Vec<&mut Table> = Vec::new();
    for (index, Source { entry, tables: own, .. }) in sources.iter_mut().enumerate() {
        for table in own {
            let origin = (entry.key.as_str(), table.source.as_str());
            let from_state = || loaded.get(&origin).map(|name| (*name).clone());
            let formerly = former.get(&origin).map(|name| (*name).clone());
            let listed = || catalog?.by_origin(&entry.key, &table.source).map(|listed| listed.name.clone());
            let from_elsewhere = || formerly.or_else(listed).filter(|name| names::is_valid(name) && taken.insert(name));
            table.name = entry
                .mapping
                .makes_one_table()
                .then(|| entry.key.clone())
                .or_else(from_state)
                .or_else(from_elsewhere)
                .unwrap_or_default();
            owners.push(index);
            tables.push(table);
        }
    }
    for (table, warning) in names::derive(&mut tables, &mut taken) {
        sources[owners[table]].findings.push(Finding::warning(warning, None));
    }
    for Source { entry, tables, .. } in sources {
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        for table in tables.iter().filter(|table| entry.spec_for(&table.name).policy.keeps_history) {
            let name = history_name(&table.name);
            if !taken.insert(&name) {
                return Err(usage!("{}: its history needs the name {name}, which another table has", table.name));
            }
        }
        for table in tables.iter_mut().filter(|table| entry.spec_for(&table.name).rescue.rejects) {
            let of = |mark: Option<&Bookmark>| mark.map(|mark| mark.rejects.clone()).filter(|name| !name.is_empty());
            let known = of(state.bookmarks.get(&table.name));
            let known = known.or_else(|| of(state.former.get(&table.name)).filter(|name| taken.insert(name)));
            table.rejects = Some(known.unwrap_or_else(|| taken.claim(&names::for_rejects(&table.name))));
        }
    }
    Ok(())
}
