//! Finds the files that `duplicate_files: skip` leaves out. One that cannot be hashed is left to
//! load, which reports its fault.

use anyhow::Result;
use foldhash::HashSet;

use super::{Plan, Subject};
use crate::base::error::contain;
use crate::base::{interrupt, parallel};
use crate::format::{Fingerprint, fingerprint, hash_start};
use crate::input::{Blob, Digest};
use crate::state::plan;

/// The copies among the files that are about to load, with their content.
pub fn find(subject: Subject, plan: &Plan) -> Vec<(usize, Digest)> {
    let files = &subject.table.files;
    let candidates = plan::possible_copies(files, &plan.verdicts, &plan.order, &plan.ledger);
    let prints = hash_each(subject, &candidates, |blob| fingerprint(blob, blob.size(), &subject.spec().read));
    let (mut hashed, mut partial) = (Vec::new(), HashSet::default());
    for (index, print) in candidates.into_iter().zip(prints) {
        let Some(Fingerprint { hash, is_partial, .. }) = print else { continue };
        let content = Digest { len: files[index].file.meta.size, hash };
        hashed.push((index, content));
        partial.extend(is_partial.then_some(content));
    }
    let mut copies = plan::copies(hashed.clone(), &plan.ledger);
    let doubted: HashSet<Digest> =
        copies.iter().map(|(_, content)| *content).filter(|content| partial.contains(content)).collect();
    if !doubted.is_empty() {
        let loaded = files.iter().enumerate().filter(|(_, file)| plan.ledger.holds(&file.file));
        let loaded = loaded.filter_map(|(index, file)| Some((index, plan.ledger.get(&file.file)?.content)));
        let alike: Vec<_> = loaded.chain(hashed).filter(|(_, content)| doubted.contains(content)).collect();
        let distinct = differing_within(subject, &alike);
        copies.retain(|(index, _)| !distinct.contains(index));
    }
    copies
}

/// Parquet files may end alike and still hold other values. These are the ones whose bytes differ
/// from those of every like file before them.
fn differing_within(subject: Subject, alike: &[(usize, Digest)]) -> HashSet<usize> {
    let indexes: Vec<usize> = alike.iter().map(|(index, _)| *index).collect();
    let wholes = hash_each(subject, &indexes, |blob| hash_start(blob, blob.size()));
    let (mut ends, mut contents) = (HashSet::default(), HashSet::default());
    let differs = |((_, end), whole): &(&(usize, Digest), Option<Fingerprint>)| {
        let is_new = whole.is_none_or(|whole| contents.insert(whole.hash));
        !ends.insert(*end) && is_new
    };
    alike.iter().zip(wholes).filter(differs).map(|((index, _), _)| *index).collect()
}

fn hash_each(
    subject: Subject,
    indexes: &[usize],
    hash: impl Fn(&Blob) -> Result<Fingerprint> + Sync,
) -> Vec<Option<Fingerprint>> {
    parallel::map(indexes, subject.store.traits().fetches, |&index| {
        interrupt::check().and_then(|()| contain(|| hash(&subject.blob(&subject.table.files[index])))).ok()
    })
}
