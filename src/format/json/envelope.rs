//! A document that only wraps a list of records, as the answers of servers do.

use super::lenient::skip_blanks;
use super::members::{key_as_text, members, value_end};
use super::roles::{Role, is_empty_list, is_list_of_records};

const DEEPEST: usize = 4;

/// A list of objects or rows.
#[derive(Clone)]
struct List {
    keys: Vec<String>,
    has_records: bool,
    bytes: usize,
}

/// What a document is, to judge by its start.
#[derive(Clone, Default)]
pub struct Outline {
    lists: Vec<List>,
    /// Some other member holds data.
    has_data: bool,
    /// Some member says that this is one page of an answer.
    is_page: bool,
    /// Some member holds data, unless this is a page.
    may_repeat_request: bool,
    has_id: bool,
    /// Another document follows it.
    is_one_of_several: bool,
}

impl Outline {
    /// `None` unless the text starts with an object.
    pub fn of(head: &[u8]) -> Option<Self> {
        let text = &head[skip_blanks(head, 0, true)?..];
        text.starts_with(b"{").then_some(())?;
        let end = value_end(text, 0).unwrap_or(text.len());
        let is_one_of_several = skip_blanks(text, end, true).is_some_and(|next| next < text.len());
        let mut outline = Self { is_one_of_several, ..Self::default() };
        // GeoJSON may have any other members, and they describe the collection.
        if members(&text[..end]).any(|member| member == (b"type", b"\"FeatureCollection\"")) {
            outline.lists.push(List { keys: vec!["features".to_owned()], has_records: true, bytes: end });
        } else {
            outline.add_members(&text[..end], &mut Vec::new());
            outline.has_data |= outline.may_repeat_request && !outline.is_page;
        }
        Some(outline)
    }

    fn add_members(&mut self, object: &[u8], path: &mut Vec<String>) {
        for (key, value) in members(object) {
            let key = key_as_text(key);
            let role = Role::of(&key, value);
            self.has_id |= role == Role::Id;
            self.is_page |= role == Role::Paging;
            path.push(key);
            match value[0] {
                _ if role == Role::Request => self.may_repeat_request = true,
                _ if !role.holds_data(false) => {}
                b'[' if is_empty_list(value) || is_list_of_records(value) => {
                    self.lists.push(List {
                        keys: path.clone(),
                        has_records: !is_empty_list(value),
                        bytes: value.len(),
                    });
                }
                b'{' if path.len() < DEEPEST => self.add_members(value, path),
                _ => self.has_data = true,
            }
            path.pop();
        }
    }

    /// Beside one list with records, empty ones do not count.
    fn only_list(&self) -> Option<&[String]> {
        let has_any = self.lists.iter().any(|list| list.has_records);
        let mut lists = self.lists.iter().filter(|list| list.has_records == has_any);
        lists.next().filter(|_| lists.next().is_none()).map(|list| &list.keys[..])
    }

    /// The keys that lead to its records, if it only wraps them.
    pub fn wrapped_list(&self) -> Option<&[String]> {
        self.only_list().filter(|_| !self.has_data && !self.is_one_of_several)
    }

    /// The longest list of a document that is one record and may be meant as an envelope.
    pub fn doubtful_list(&self) -> Option<&[String]> {
        let longest = self.lists.iter().filter(|list| list.has_records).max_by_key(|list| list.bytes)?;
        ((self.is_page || !self.has_id) && !self.is_one_of_several).then_some(&longest.keys)
    }

    pub fn has_list(&self, path: &[String]) -> bool {
        self.lists.iter().any(|list| list.keys == path)
    }

    /// It says only that there is nothing, as `{"count": 0}` does.
    pub fn is_empty(&self) -> bool {
        !self.has_data && !self.is_one_of_several && self.lists.iter().all(|list| !list.has_records)
    }
}

/// The list that most of a table's documents wrap, or no keys if they are records. Where one record has that list too,
/// they all are records.
pub fn choose(outlines: &[&Outline]) -> Option<Vec<String>> {
    let telling: Vec<&&Outline> =
        outlines.iter().filter(|outline| outline.wrapped_list().is_some() || !outline.is_empty()).collect();
    let wrapping = |path: &[String]| telling.iter().filter(|outline| outline.wrapped_list() == Some(path)).count();
    let usual = telling.iter().filter_map(|outline| outline.wrapped_list()).max_by_key(|path| wrapping(path));
    let is_envelope = |path: &&[String]| {
        2 * telling.iter().filter(|outline| outline.wrapped_list().is_some()).count() >= telling.len()
            && !telling.iter().any(|outline| outline.has_list(path) && outline.has_data)
    };
    match usual.filter(is_envelope) {
        Some(path) => Some(path.to_vec()),
        None => (!telling.is_empty()).then(Vec::new),
    }
}
