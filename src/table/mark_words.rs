//! The words that mark a file as a version, a copy or a backup of another.

/// They stand before a version's number.
pub const VERSION_WORDS: [&str; 4] = ["v", "ver", "version", "rev"];
pub const REVISION_WORDS: [&str; 9] =
    ["final", "corrected", "correction", "revised", "revision", "amended", "korrigiert", "corrigé", "corregido"];
/// These are marks only at the end of a name, and so not in `fixed_assets` or `sales_new_york`.
pub const LAST_REVISION_WORDS: [&str; 5] = ["updated", "fixed", "edited", "reissued", "aktualisiert"];
/// So are these. They may as well name the next batch, so they prove no more than `(1)` does.
pub const LAST_VAGUE_WORDS: [&str; 7] = ["new", "update", "fix", "edit", "resent", "resend", "neu"];
pub const COPY_WORDS: [&str; 4] = ["copy", "kopie", "copie", "copia"];
pub const BACKUP_WORDS: [&str; 7] = ["backup", "backups", "bak", "bkp", "old", "orig", "original"];
/// These two say where a file is on its way, and not what it holds.
pub const PUT_AWAY_WORDS: [&str; 7] = ["archive", "archives", "archived", "processed", "done", "loaded", "imported"];
const PASSING_WORDS: [&str; 2] = ["tmp", "temp"];

pub fn is_stage(word: &str) -> bool {
    PUT_AWAY_WORDS.contains(&word) || PASSING_WORDS.contains(&word)
}
