//! Entry points for `fuzz/` and for the tests that replay its finds. Each panics where a property fails.

mod files;
mod saved;
mod values;

pub type Parser = (&'static str, fn(&[u8]));

pub const PARSERS: [Parser; 14] = [
    ("csv", files::csv),
    ("json", files::json),
    ("xml", files::xml),
    ("html", files::html),
    ("fixed", files::fixed),
    ("binary", files::binary),
    ("workbook", files::workbook),
    ("archive", files::archive),
    ("report", files::report),
    ("records", files::records),
    ("scalar", values::scalar),
    ("date_format", values::date_format),
    ("state", saved::state),
    ("index", saved::index),
];
