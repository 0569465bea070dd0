//! Names are bytes on a disk or a server, and text in the tap.

use super::walk::Place;

/// Bytes that are not UTF-8 become `%XX`.
pub fn spell(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|&byte| percent_encoding::percent_encode_byte(byte)));
    }
    text
}

/// Whether a path's text may not be how the store spells it.
pub fn may_be_respelled(path: &str) -> bool {
    path.contains('%')
}

/// A whole path on an SFTP or FTP server.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerPath(pub Vec<u8>);

impl ServerPath {
    pub fn with_final_slash(&self) -> Vec<u8> {
        [self.0.strip_suffix(b"/").unwrap_or(&self.0), b"/"].concat()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self([&self.with_final_slash(), name].concat())
    }
}

impl Place for ServerPath {
    fn lies_in(&self, folder: &Self) -> bool {
        self.with_final_slash().starts_with(&folder.with_final_slash())
    }

    fn is_child_of(&self, folder: &Self) -> bool {
        self.0.strip_prefix(&folder.with_final_slash()[..]).is_some_and(|name| !name.contains(&b'/'))
    }
}

/// Adds a path to a folder that has its final `/`, and follows each `..` at its start.
pub fn resolve(folder: &str, mut path: &str) -> String {
    let mut whole = folder.to_owned();
    while let Some(rest) = path.strip_prefix("../") {
        whole.truncate(whole.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
        path = rest;
    }
    whole + path
}
