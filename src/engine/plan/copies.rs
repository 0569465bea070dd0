//! Finds the files that `duplicate_files: skip` leaves out. One that cannot be hashed is left to
//! load, which reports its error.

use foldhash::HashSet;

use crate::base::{interrupt, parallel};
use crate::engine::{Bookkeeper, Plan, TableContext};
use crate::format::Fingerprint;
use crate::input::Digest;
use crate::state::ledger::Ledger;
use crate::state::plan::possible_copies;

/// The copies among the files that are about to load, each with the content of its original.
pub fn find(context: TableContext, plan: &Plan, books: &Bookkeeper) -> Vec<(usize, Digest)> {
    let (files, ledger) = (&context.table.files, &books.ledger);
    let mut candidates = possible_copies(files, &plan.verdicts, &plan.order, ledger);
    // A file that is skipped would keep the rows of its old version.
    candidates.retain(|&index| plan.rebuild.is_some() || books.rows_held(&files[index].file.lasting_path()).is_none());
    // The last row of a key wins, so in a keyed table it is the last of the copies that counts.
    if plan.rebuild.is_some() && context.has_keys() {
        candidates.reverse();
    }
    let hash = |index: usize| {
        interrupt::check().ok()?;
        plan.fingerprint(context, &files[index], files[index].file.meta.size).ok()
    };
    let prints = parallel::map(&candidates, context.store.capabilities().fetches, |&index| hash(index));
    let mut seen = whole_contents(ledger);
    let mut copies = Vec::new();
    for (index, print) in candidates.into_iter().zip(prints) {
        let Some(Fingerprint { hash: whole, hash_of_end, .. }) = print else { continue };
        let content = |hash| Digest { len: files[index].file.meta.size, hash };
        // State version 1 knows a Parquet file by its end. Only where that file is gone must the end suffice.
        let is_same_within = |end: &Digest| {
            let original = files.iter().position(|file| {
                ledger.holds(&file.file) && ledger.get(&file.file).is_some_and(|record| record.content == *end)
            });
            original.is_none_or(|original| hash(original).is_some_and(|print| print.hash == whole))
        };
        if let Some(end) = hash_of_end.map(content).filter(|end| seen.contains(end) && is_same_within(end)) {
            copies.push((index, end));
        } else if !seen.insert(content(whole)) {
            copies.push((index, content(whole)));
        }
    }
    copies
}

fn whole_contents(ledger: &Ledger) -> HashSet<Digest> {
    ledger.records.values().filter(|record| record.tail.is_some()).map(|record| record.content).collect()
}

/// A warning if this run has loaded a file whose bytes another loaded file has too.
pub fn warning(context: TableContext, plan: &Plan, ledger: &Ledger) -> Option<String> {
    if !context.spec().sync.warns_of_duplicates || plan.order.is_empty() {
        return None;
    }
    let with_rows = ledger.records.values().filter(|record| record.tail.is_some() && record.rows > 0);
    let mut hashes: Vec<u64> = with_rows.map(|record| record.content.hash).collect();
    hashes.sort_unstable();
    let repeated: HashSet<u64> = hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    let mut loaded = plan.order.iter().map(|&index| &context.table.files[index].file).filter(|_| !repeated.is_empty());
    let copy = loaded.rfind(|file| {
        ledger.holds(file) && ledger.get(file).is_some_and(|record| repeated.contains(&record.content.hash))
    })?;
    Some(format!(
        "{} has the same bytes as another loaded file, so their rows were sent twice; duplicate_files: skip \
         leaves copies out, and duplicate_files: load ends this warning",
        copy.path()
    ))
}
