//! Finds the files whose paths do not tell them from a given one, in time that grows with their number and not with
//! its square.

use foldhash::HashMap;

use super::{Copies, Facts};
use crate::state::{NameKeys, NumbersKey};
use crate::table::{NameParts, differ_only_by_additions};

/// Of very many files that one key leads to, only the last few are looked at.
const MOST_LOOKED_AT: usize = 16;

/// A file that may have another's content.
#[derive(Clone)]
pub struct Member<'a> {
    /// The caller's number for it.
    pub index: usize,
    /// State has the path of only the newest files that are not listed, and nothing of those that an earlier
    /// release loaded.
    pub path: Option<std::borrow::Cow<'a, str>>,
    pub names: Option<NameKeys>,
    /// Another word in its path tells it from a file only while it is there.
    pub is_there: bool,
}

/// Members stand in groups, such as by size or by content, and only those of one group are compared.
pub struct Relatives<'a> {
    facts: &'a Facts<'a>,
    members: Vec<Option<Member<'a>>>,
    by_numbers: HashMap<(u64, Option<NumbersKey>), Vec<usize>>,
    by_family: HashMap<(u64, u32), Vec<usize>>,
    /// A bit for each count of numbers: that the members have, and that those who will ask have.
    member_counts: u16,
    asker_counts: u16,
}

/// The parts of a path that can tell equal content apart under this policy.
pub fn telling_parts(facts: &Facts, path: &str) -> NameParts {
    let parts = NameParts::of(path, facts.path_columns);
    match facts.policy.copies {
        Copies::Skip => NameParts::default(),
        _ if facts.policy.rebuilds() => NameParts { numbers: parts.dates, ..NameParts::default() },
        _ => parts,
    }
}

fn key_of(numbers: &[u32]) -> NumbersKey {
    NumbersKey::of(numbers.len(), numbers.iter().copied())
}

/// The keys of these numbers, and of what they were before some were added in one place or at both ends. Only
/// the `counts` are of use.
pub fn keys_without_additions(numbers: &[u32], counts: u16) -> Vec<NumbersKey> {
    let mut keys = vec![key_of(numbers)];
    for count in (0..numbers.len().min(NumbersKey::MOST_COUNTED)).rev().filter(|count| counts >> count & 1 == 1) {
        let added = numbers.len() - count;
        for at in 0..=count {
            keys.push(NumbersKey::of(count, numbers[..at].iter().chain(&numbers[at + added..]).copied()));
        }
        for at in (1..added).filter(|_| count > 0) {
            keys.push(key_of(&numbers[at..at + count]));
        }
    }
    keys
}

impl<'a> Relatives<'a> {
    /// `asker_counts` has a bit for each count of numbers among the files that will be looked up.
    pub fn new(facts: &'a Facts<'a>, asker_counts: u16) -> Self {
        let (by_numbers, by_family) = Default::default();
        Self { facts, members: Vec::new(), by_numbers, by_family, member_counts: 0, asker_counts }
    }

    pub fn add(&mut self, group: u64, member: Member<'a>) {
        let keys: Vec<Option<NumbersKey>> = match (&member.path, member.names) {
            (Some(path), _) => {
                let numbers = telling_parts(self.facts, path).numbers;
                keys_without_additions(&numbers, self.asker_counts).into_iter().map(Some).collect()
            }
            (None, Some(names)) if self.facts.policy.copies != Copies::Skip => vec![Some(names.numbers)],
            (None, _) => vec![None],
        };
        self.member_counts |= keys[0].map_or(0, |key| 1 << key.count());
        for key in keys {
            self.by_numbers.entry((group, key)).or_default().push(self.members.len());
        }
        if let Some(names) = member.names {
            self.by_family.entry((group, names.family)).or_default().push(self.members.len());
        }
        self.members.push(Some(member));
    }

    /// The caller's numbers for the members that a file's path does not tell it from, the closest first.
    pub fn find(&mut self, group: u64, path: &str, names: NameKeys) -> Vec<usize> {
        let places = self.places(group, path, names);
        places.into_iter().filter_map(|place| Some(self.members[place].as_ref()?.index)).collect()
    }

    /// Takes the closest of them out.
    pub fn take(&mut self, group: u64, path: &str, names: NameKeys) -> Option<usize> {
        let place = *self.places(group, path, names).first()?;
        Some(self.members[place].take()?.index)
    }

    fn places(&mut self, group: u64, path: &str, names: NameKeys) -> Vec<usize> {
        let Self { facts, members, by_numbers, by_family, .. } = self;
        let last_few = |places: Option<&mut Vec<usize>>| -> Vec<usize> {
            let Some(places) = places else { return Vec::new() };
            while places.last().is_some_and(|&place| members[place].is_none()) {
                places.pop();
            }
            places.iter().rev().take(MOST_LOOKED_AT).copied().filter(|&place| members[place].is_some()).collect()
        };
        let own = telling_parts(facts, path);
        let mut found = last_few(by_family.get_mut(&(group, names.family)));
        let keys = keys_without_additions(&own.numbers, self.member_counts).into_iter().map(Some).chain([None]);
        for place in keys.flat_map(|key| last_few(by_numbers.get_mut(&(group, key)))) {
            if !found.contains(&place) && members[place].as_ref().is_some_and(|member| is_alike(facts, member, &own)) {
                found.push(place);
            }
        }
        found
    }
}

fn is_alike(facts: &Facts, member: &Member, own: &NameParts) -> bool {
    let Some(path) = &member.path else { return !member.is_there || facts.policy.copies == Copies::Skip };
    let other = telling_parts(facts, path);
    differ_only_by_additions(&other.numbers, &own.numbers)
        && (!member.is_there || differ_only_by_additions(&other.words, &own.words))
}
