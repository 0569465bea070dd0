//! The members of an envelope that stand beside its list of records, and so do not load.

use anyhow::{Result, ensure};

use super::roles::{Role, is_empty_list, is_list_of_records};
use crate::base::error::some_of;
use crate::base::finding::Finding;

const MOST_KEYS_TOLD: usize = 10;

#[derive(Default)]
pub struct LeftOut {
    members: Vec<(String, Role)>,
}

impl LeftOut {
    /// `list` is the path of the records. The start of a long value is enough.
    pub fn add(&mut self, key: &str, value: &[u8], list: &str) -> Result<()> {
        // GeoJSON's other members describe the collection.
        let role = if list == "features" || is_empty_list(value) { Role::Answer } else { Role::of(key, value) };
        ensure!(
            !role.holds_data(false) || !is_list_of_records(value),
            "it has records in both \"{list}\" and \"{key}\"; set json_path"
        );
        let is_new = self.members.iter().all(|(known, _)| known != key);
        if is_new && self.members.iter().filter(|(_, other)| *other == role).count() < MOST_KEYS_TOLD {
            self.members.push((key.to_owned(), role));
        }
        Ok(())
    }

    /// Those that hold no data, for the end of the format's name.
    pub fn remark(&self) -> String {
        self.keys(false).map(|keys| format!(", without {keys}")).unwrap_or_default()
    }

    pub fn warning(&self) -> Option<Finding> {
        let keys = self.keys(true)?;
        let text = format!("keys beside the records are left out: {keys}; set json_path to confirm or change that");
        Some(Finding::warning(text, None))
    }

    fn keys(&self, with_data: bool) -> Option<String> {
        let is_page = self.members.iter().any(|(_, role)| *role == Role::Paging);
        let members = self.members.iter().filter(|(_, role)| role.holds_data(is_page) == with_data);
        Some(some_of(members.map(|(key, _)| key), MOST_KEYS_TOLD)).filter(|keys| !keys.is_empty())
    }
}
