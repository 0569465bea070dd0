//! Checks the keys that drop, hash and explode columns.

use anyhow::{Context, Result, ensure};

use super::location::confidential;
use super::raw::RawEntry;
use crate::format::transform::{Action, ColumnPath, Hasher, Transform};
use crate::shape::IsNamed;
use crate::value::header::NameSet;

pub(super) fn transform(raw: &RawEntry, is_named: IsNamed) -> Result<Option<Transform>> {
    let lists = [
        (Action::Drop, raw.drop_columns.as_deref()),
        (Action::Hash, raw.hash_columns.as_deref()),
        (Action::Explode, raw.explode.as_ref().map(|lists| lists.as_slice())),
    ];
    let mut names = Vec::new();
    for (action, list) in lists {
        names.extend(list.unwrap_or_default().iter().map(|text| (action, ColumnPath::new(text))));
    }
    let most = NameSet::BITS as usize;
    ensure!(names.len() <= most, "drop_columns, hash_columns and explode may have {most} names between them");
    let hashes = names.iter().any(|(action, _)| *action == Action::Hash);
    let key = if hashes { confidential(&raw.hash_key).context("hash_key")? } else { None };
    let key = key.unwrap_or_default();
    ensure!(!hashes || !key.is_empty(), "hash_columns needs a hash_key, such as {{\"env\": \"HASH_KEY\"}}");
    if names.iter().any(|(action, _)| *action != Action::Explode) {
        // Downloads and unpacked files wait on disk before their columns can be told apart.
        crate::base::scratch::encrypt_all();
    }
    let keys = raw.key_properties.as_deref().unwrap_or_default();
    let is_of_child = |key: &String| names.iter().any(|(action, list)| *action == Action::Explode && list.gives(key));
    let explodes = names.iter().any(|(action, _)| *action == Action::Explode);
    let has_positions_in_key = explodes && !keys.is_empty() && !keys.iter().any(is_of_child);
    Ok((!names.is_empty()).then(|| Transform {
        has_positions_in_key,
        hasher: Hasher::new(&key),
        is_named,
        null_values: raw.null_values.clone().unwrap_or_default(),
        names,
    }))
}
