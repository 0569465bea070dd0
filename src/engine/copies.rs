//! Finds the files that `duplicate_files: skip` leaves out. One that cannot be hashed is left to
//! load, which reports its error.

use anyhow::Result;
use foldhash::HashSet;

use super::{Plan, TableContext};
use crate::base::panics::contain_library;
use crate::base::{interrupt, parallel};
use crate::format::{Fingerprint, fingerprint, hash_start};
use crate::input::{Blob, Digest};
use crate::state::ledger::Ledger;
use crate::state::plan;

/// The copies among the files that are about to load, with their content.
pub fn find(context: TableContext, plan: &Plan, ledger: &Ledger) -> Vec<(usize, Digest)> {
    let files = &context.table.files;
    let candidates = plan::possible_copies(files, &plan.verdicts, &plan.order, ledger);
    let prints = hash_each(context, &candidates, |blob| fingerprint(blob, blob.size(), &context.spec().read));
    let (mut hashed, mut partial) = (Vec::new(), HashSet::default());
    for (index, print) in candidates.into_iter().zip(prints) {
        let Some(Fingerprint { hash, is_partial, .. }) = print else { continue };
        let content = Digest { len: files[index].file.meta.size, hash };
        hashed.push((index, content));
        if is_partial {
            partial.insert(content);
        }
    }
    let mut copies = plan::copies(hashed.clone(), ledger);
    let doubted: HashSet<Digest> =
        copies.iter().map(|(_, content)| *content).filter(|content| partial.contains(content)).collect();
    if !doubted.is_empty() {
        let loaded = files.iter().enumerate().filter(|(_, file)| ledger.holds(&file.file));
        let loaded = loaded.filter_map(|(index, file)| Some((index, ledger.get(&file.file)?.content)));
        let alike: Vec<_> = loaded.chain(hashed).filter(|(_, content)| doubted.contains(content)).collect();
        let distinct = differing_within(context, &alike);
        copies.retain(|(index, _)| !distinct.contains(index));
    }
    copies
}

/// Parquet files may end alike and still hold other values. These are the ones whose bytes differ
/// from those of every like file before them.
fn differing_within(context: TableContext, alike: &[(usize, Digest)]) -> HashSet<usize> {
    let indexes: Vec<usize> = alike.iter().map(|(index, _)| *index).collect();
    let wholes = hash_each(context, &indexes, |blob| hash_start(blob, blob.size()));
    let (mut ends, mut contents) = (HashSet::default(), HashSet::default());
    let differs = |((_, end), whole): &(&(usize, Digest), Option<Fingerprint>)| {
        let is_new = whole.is_none_or(|whole| contents.insert(whole.hash));
        !ends.insert(*end) && is_new
    };
    alike.iter().zip(wholes).filter(differs).map(|((index, _), _)| *index).collect()
}

fn hash_each(
    context: TableContext,
    indexes: &[usize],
    hash: impl Fn(&Blob) -> Result<Fingerprint> + Sync,
) -> Vec<Option<Fingerprint>> {
    parallel::map(indexes, context.store.capabilities().fetches, |&index| {
        interrupt::check().ok()?;
        contain_library(|| hash(&context.blob(&context.table.files[index]))).ok()
    })
}
