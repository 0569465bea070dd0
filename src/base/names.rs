//! Keeps the names of tables and of columns short enough and distinct.

use foldhash::{HashMap, HashSet};

/// In bytes. PostgreSQL cuts longer names, which can make two of them one.
pub const LONGEST: usize = 63;

pub fn cut(name: &str, room: usize) -> &str {
    &name[..name.floor_char_boundary(room)]
}

/// The names that are in use, whatever their case.
#[derive(Clone, Default)]
pub struct TakenNames {
    in_lower_case: HashSet<String>,
    /// The last number that each stem was given, so that a search need not start at 2 again.
    last_numbers: HashMap<String, u64>,
}

impl TakenNames {
    pub fn contains(&self, name: &str) -> bool {
        self.in_lower_case.contains(&name.to_lowercase())
    }

    /// Returns whether the name was free.
    pub fn insert(&mut self, name: &str) -> bool {
        self.in_lower_case.insert(name.to_lowercase())
    }

    /// Takes the first that is free of `wanted`, `wanted_2`, `wanted_3` and so on, each cut to fit.
    pub fn claim(&mut self, wanted: &str) -> String {
        let whole = cut(wanted, LONGEST);
        if self.insert(whole) {
            return whole.to_owned();
        }
        let stem = cut(wanted, LONGEST - "_2".len());
        let number = self.last_numbers.entry(stem.to_owned()).or_insert(1);
        loop {
            *number += 1;
            let suffix = format!("_{number}");
            let name = format!("{}{suffix}", cut(stem, LONGEST - suffix.len()));
            if self.in_lower_case.insert(name.to_lowercase()) {
                return name;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_the_first_free_number() {
        let mut taken = TakenNames::default();
        let names = ["a", "a_3", "A", "a", "a"].map(|wanted| taken.claim(wanted));
        assert_eq!(names, ["a", "a_3", "A_2", "a_4", "a_5"]);
        let long = "x".repeat(LONGEST);
        let names: Vec<String> = (0..10).map(|number| taken.claim(&format!("{long}{number}"))).collect();
        assert_eq!(
            [&names[0], &names[1], &names[9]],
            [&long, &format!("{}_2", &long[2..]), &format!("{}_10", &long[3..])]
        );
    }
}
