//! Keeps the names of tables and of columns short enough and distinct.

/// In bytes. PostgreSQL cuts longer names, which can make two of them one.
pub const LONGEST: usize = 63;

pub fn cut(name: &str, room: usize) -> &str {
    &name[..name.floor_char_boundary(room)]
}

/// `wanted`, then `wanted_2`, `wanted_3` and so on, each cut to fit.
pub fn candidates(wanted: &str) -> impl Iterator<Item = String> {
    (1u64..).map(move |number| {
        let suffix = if number == 1 { String::new() } else { format!("_{number}") };
        format!("{}{suffix}", cut(wanted, LONGEST - suffix.len()))
    })
}
