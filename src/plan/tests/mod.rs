//! The plan alone, with no files and no destination, over seeded histories.

mod world;

use fastrand::Rng;

use self::world::{DAY, Row, World, settled};
use super::*;

const ALL_ROWS: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Add,
    Grow,
    Touch,
    Correct,
    Shrink,
    Withdraw,
    Damage,
}

use Edit::*;

struct History {
    world: World,
    random: Rng,
    last_value: u32,
}

impl History {
    fn fresh_row(&mut self) -> Row {
        self.last_value += 1;
        (self.random.u8(..12), self.last_value)
    }

    /// Days are chosen at random, so most files come late.
    fn edit_a_file(&mut self, edits: &[Edit]) {
        let (day, part) = (self.random.i64(1..5), self.random.u8(..2));
        let path = format!("day{day}_part{part}");
        let old = self.world.folder.get(&path).map(|file| file.rows.clone());
        let edit = if old.is_some() { *self.random.choice(edits).unwrap() } else { Add };
        let mut rows = old.unwrap_or_default();
        match edit {
            Add if !rows.is_empty() => return,
            Add | Grow => (0..self.random.u8(1..5)).for_each(|_| rows.push(self.fresh_row())),
            Touch => {}
            Correct => {
                let place = self.random.usize(..rows.len());
                rows[place].1 = self.fresh_row().1;
            }
            Shrink if rows.len() > 1 => rows.truncate(self.random.usize(1..rows.len())),
            Withdraw if self.world.folder.len() > 1 => return drop(self.world.folder.remove(&path)),
            Shrink | Withdraw => return,
            Damage => return self.world.folder.get_mut(&path).unwrap().is_damaged = true,
        }
        self.world.put(&path, rows, Some(day));
    }
}

/// The rows of the files that `is_taken`, the oldest day first.
fn rows_of(world: &World, is_taken: impl Fn(i64) -> bool) -> Vec<Row> {
    let mut files: Vec<_> = world.folder.values().filter(|file| is_taken(file.day.unwrap())).collect();
    if world.policy.rebuilds() {
        files.sort_by_key(|file| (file.day, file.modified));
    }
    settled(files.into_iter().flat_map(|file| file.rows.clone()).collect(), world.has_key)
}

fn all_rows(world: &World) -> Vec<Row> {
    rows_of(world, |_| true)
}

/// Some runs are cut short, and some meet damaged files. After each of the others the table must be right, and the
/// next plan must be empty without reading any file.
fn play(policy: Policy, has_key: bool, edits: &[Edit], what_the_files_say: fn(&World) -> Vec<Row>) {
    for seed in 0..150 {
        let mut history =
            History { world: World::new(policy.clone(), has_key), random: Rng::with_seed(seed), last_value: 0 };
        for _ in 0..12 {
            for _ in 0..history.random.u8(1..4) {
                history.edit_a_file(edits);
            }
            let world = &mut history.world;
            if history.random.u8(..3) == 0 {
                world.run(history.random.usize(..8));
                continue;
            }
            if world.folder.values().any(|file| file.is_damaged) {
                let before = world.rows();
                let (plan, _) = world.run(ALL_ROWS);
                assert!(!plan.is_called_off || world.rows() == before);
                assert!(plan.stops().next().is_none() || plan.removals().count() == 0, "seed {seed}");
                world.folder.values_mut().for_each(|file| file.is_damaged = false);
            }
            world.run(ALL_ROWS);
            assert_eq!(world.rows(), what_the_files_say(world), "seed {seed}");
            let (again, files_read) = world.run(ALL_ROWS);
            assert!(again.changes.is_empty() && files_read == 0, "seed {seed}: {again:?}");
        }
    }
}

#[test]
fn files_that_only_come_load_once() {
    play(Policy::default(), false, &[Add, Touch, Damage], all_rows);
}

#[test]
fn files_that_grow_give_each_row_once() {
    play(Policy { changed: Changed::AddTail, ..Policy::default() }, false, &[Grow, Touch, Damage], all_rows);
}

#[test]
fn replaced_and_withdrawn_files_take_their_rows_along() {
    let (changed, missing, takes_back) = (Changed::Replace, Missing::Delete, TakesBack::ById);
    let policy = Policy { changed, missing, takes_back, keeps_paths: true, ..Policy::default() };
    play(policy, false, &[Grow, Touch, Correct, Shrink, Withdraw, Damage], all_rows);
}

#[test]
fn the_newest_date_wins_however_late_a_file_comes() {
    let policy = Policy { dates: Dates::Needed, late: Late::ReloadNewer, ..Policy::default() };
    play(policy, true, &[Grow, Touch, Correct, Damage], all_rows);
}

#[test]
fn a_rebuilt_table_is_its_files() {
    for has_key in [false, true] {
        let policy = Policy { refresh: Refresh::Rebuild, copies: Copies::Skip, ..Policy::default() };
        play(policy, has_key, &[Grow, Correct, Shrink, Withdraw, Damage], all_rows);
    }
}

#[test]
fn a_snapshot_is_the_files_of_the_newest_date() {
    let (select, dates) = (Select::NewestBatch, Dates::NeededIfAnyFileHasOne);
    let policy = Policy { select, dates, refresh: Refresh::Rebuild, keeps_paths: true, ..Policy::default() };
    play(policy, false, &[Grow, Touch, Correct, Shrink, Withdraw, Damage], |world| {
        let newest = world.folder.values().filter_map(|file| file.day).max();
        rows_of(world, |day| Some(day) == newest)
    });
}

#[test]
fn a_copy_is_skipped_and_is_not_read_again() {
    let mut world = World::new(Policy { copies: Copies::Skip, ..Policy::default() }, false);
    for (path, value) in [("a", 1), ("copy of a", 1), ("b", 2)] {
        world.put(path, vec![(0, value)], None);
    }
    let (plan, _) = world.run(ALL_ROWS);
    assert_eq!((plan.skips, world.rows()), (vec![None, None, Some(SkipReason::Duplicate)], vec![(0, 1), (0, 2)]));
    assert_eq!(world.run(ALL_ROWS).1, 0);
}

#[test]
fn an_unreadable_file_holds_back_the_later_ones_unless_it_may_be_skipped() {
    for (skips_unreadable, last) in [(false, Some(SkipReason::HeldBack)), (true, None)] {
        let mut world = World::new(Policy { skips_unreadable, ..Policy::default() }, false);
        for (path, value) in [("a", 1), ("b", 2), ("c", 3)] {
            world.put(path, vec![(0, value)], None);
        }
        world.folder.get_mut("b").unwrap().is_damaged = true;
        let (plan, _) = world.run(ALL_ROWS);
        assert_eq!(plan.skips, [None, Some(SkipReason::Unreadable), last]);
        assert_eq!(plan.stops().next().is_none(), skips_unreadable);
    }
}

#[test]
fn a_file_is_forgotten_once_it_has_been_gone_for_30_days() {
    let mut world = World::new(Policy::default(), false);
    world.put("a", vec![(0, 1)], None);
    let file = world.folder["a"].clone();
    world.run(ALL_ROWS);
    for (day, is_listed, is_known) in
        [(100, false, true), (129, true, true), (130, false, true), (159, false, true), (160, false, false)]
    {
        world.now = day * DAY;
        world.folder = [("a".to_owned(), file.clone())].into_iter().filter(|_| is_listed).collect();
        world.run(ALL_ROWS);
        assert_eq!(world.state.ledger.len(), usize::from(is_known), "day {day}");
    }
}
