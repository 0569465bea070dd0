//! The names of tables.

use super::Table;
use crate::base::names::{LONGEST, TakenNames, cut};

pub fn is_valid(name: &str) -> bool {
    (1..=LONGEST).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

pub fn slug(title: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu(title, "_").to_ascii_lowercase();
    let words: Vec<&str> =
        ascii.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "table".to_owned() } else { cut(&words.join("_"), LONGEST).to_owned() }
}

/// Names the tables that have no name yet, the one with the oldest file first.
/// Returns the place in `tables` of each that had to take a suffix, and a warning for it.
pub fn derive(tables: &mut [&mut Table], taken: &mut TakenNames) -> Vec<(usize, String)> {
    let mut order: Vec<usize> = (0..tables.len()).filter(|&index| tables[index].name.is_empty()).collect();
    order.sort_by_cached_key(|&index| {
        tables[index].files.iter().map(|file| file.age()).min().map(|(time, path)| (time, path.to_owned()))
    });
    // Those whose slug is free go first, so that no `_2` takes another table's own name.
    order.retain(|&index| {
        let wanted = slug(&tables[index].title);
        let collides = !taken.insert(&wanted);
        tables[index].name = if collides { String::new() } else { wanted };
        collides
    });
    let suffix = |index: usize| {
        let table = &mut *tables[index];
        let wanted = slug(&table.title);
        table.name = taken.claim(&wanted);
        (
            index,
            format!(
                "\"{}\" has the same slug as another table ({wanted}), so it is named {}",
                table.source, table.name
            ),
        )
    };
    order.into_iter().map(suffix).collect()
}

pub fn for_rejects(table: &str) -> String {
    const SUFFIX: &str = "_rejects";
    format!("{}{SUFFIX}", cut(table, LONGEST - SUFFIX.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_gives_a_valid_name() {
        assert_eq!(
            [slug("Größe Q1"), slug("Продажи"), slug("売上"), slug("%")],
            ["grosse_q1", "prodazhi", "mai_shang", "table"]
        );
        assert!(is_valid(&slug(&"é".repeat(100))));
    }
}
