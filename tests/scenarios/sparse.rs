//! A property: a clean table loses no row, however much some of its rows look like titles, totals or notes.

use fastrand::Rng;
use serde_json::json;

use crate::support::Lake;

const NAMES: [&str; 14] = [
    "Total",
    "Total Wine",
    "Grand Total",
    "Summe",
    "Ida",
    "Ruben Holm",
    "Mary Ann Lee",
    "Source",
    "Note book",
    "Acme Inc.",
    "St. Mary's",
    "Sum",
    "Zoë",
    "A-17",
];

#[derive(Clone, Copy)]
enum Column {
    Id,
    Name,
    Amount,
    Day,
}

impl Column {
    fn value(self, row: usize, random: &mut Rng) -> String {
        match self {
            // 1, 2 and a "Total" of 3 would be a total.
            Self::Id => (row + 101).to_string(),
            Self::Name => NAMES[random.usize(..NAMES.len())].to_owned(),
            Self::Amount if random.u8(..10) == 0 => ["n/a", "-", "unknown"][random.usize(..3)].to_owned(),
            // Too many digits to be a sum by chance.
            Self::Amount => format!("{}.{:02}", random.u32(10_000..99_999), random.u8(..100)),
            Self::Day => format!("2025-01-{:02}", random.u8(1..29)),
        }
    }
}

/// The text of a table, and how many rows it has.
fn table(random: &mut Rng) -> (String, usize) {
    let kinds = [Column::Id, Column::Name, Column::Name, Column::Amount, Column::Amount, Column::Day];
    let columns: Vec<Column> = (0..random.usize(1..6)).map(|_| kinds[random.usize(..kinds.len())]).collect();
    let names = ["first", "second", "third", "fourth", "fifth"];
    let (mut text, rows) = (names[..columns.len()].join(",") + "\n", random.usize(1..12));
    for row in 0..rows {
        if random.u8(..5) == 0 {
            text += &if random.bool() { "\n".to_owned() } else { ",".repeat(columns.len() - 1) + "\n" };
        }
        let (is_sparse, kept) = (random.u8(..3) == 0, random.usize(..columns.len()));
        let mut cells = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let is_empty = is_sparse && index != kept && random.u8(..4) > 0;
            cells.push(if is_empty { String::new() } else { column.value(row, random) });
        }
        // A row that is sparser than the others, has a total's label and ends its table is a total.
        if cells.iter().any(|cell| ["", "n/a", "-"].contains(&cell.as_str())) {
            cells
                .iter_mut()
                .filter(|cell| cell.contains("Total") || cell.starts_with("Sum"))
                .for_each(|cell| *cell = "Ida".into());
        }
        text += &(cells.join(",") + "\n");
    }
    (text, rows)
}

#[test]
fn a_clean_table_loses_no_row() {
    let (lake, mut random) = (Lake::new(), Rng::with_seed(15));
    let tables: Vec<_> = (0..3000).map(|_| table(&mut random)).collect();
    for (index, (text, _)) in tables.iter().enumerate() {
        lake.put(&format!("{index}.csv"), text);
    }
    let mut loaded = vec![0; tables.len()];
    for path in
        lake.run(json!({"prefer_schema_as_string": true, "delimiter": ","})).column("_file_path").as_array().unwrap()
    {
        loaded[path.as_str().unwrap().trim_end_matches(".csv").parse::<usize>().unwrap()] += 1;
    }
    let wrong: Vec<_> = tables.iter().zip(loaded).filter(|((_, rows), loaded)| rows != loaded).collect();
    assert!(wrong.is_empty(), "{} tables, such as {:#?}", wrong.len(), &wrong[..wrong.len().min(25)]);
}
