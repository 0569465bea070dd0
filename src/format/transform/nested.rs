//! Drops and hashes values inside objects and lists.

use super::{Action, Transform};
use crate::base::json_text::write_string;
use crate::format::json::{inside_quotes, is_valid, items, key_as_text, members};
use crate::value::header::NameSet;
use crate::value::row::Kind;

/// Whatever lies deeper is dropped.
const DEEPEST: usize = 128;

/// One of the names, by its place, and how many of its steps are left.
pub type Lead = (usize, usize);

pub struct Rewriter<'a> {
    pub transform: &'a Transform,
    /// The names that have led to something.
    pub found: NameSet,
    /// Some text could not be looked into, and is null.
    pub has_withheld: bool,
}

/// `None` for text that is no object or list.
pub fn kind_of_json(text: &[u8]) -> Option<Kind> {
    match text.first()? {
        b'{' => Some(Kind::Object),
        b'[' => Some(Kind::Array),
        _ => None,
    }
}

impl Rewriter<'_> {
    /// What happens to a whole value that these lead to.
    pub fn action(&mut self, leads: &[Lead]) -> Option<Action> {
        let arrived = leads.iter().filter(|(_, left)| *left == 0).map(|(place, _)| *place);
        self.found |= arrived.clone().fold(0, |set, place| set | 1 << place);
        arrived.min().map(|place| self.transform.names[place].0)
    }

    pub fn write(&mut self, value: &[u8], leads: &[Lead], depth: usize, out: &mut Vec<u8>) {
        let is_hashed = self.action(leads).is_some();
        match value[0] {
            _ if leads.is_empty() || value == b"null" => out.extend_from_slice(value),
            _ if depth > DEEPEST => self.withhold(out),
            b'[' => {
                out.push(b'[');
                for (place, item) in items(value).enumerate() {
                    out.extend((place > 0).then_some(b','));
                    self.write(item, leads, depth + 1, out);
                }
                out.push(b']');
            }
            _ if is_hashed => {
                let text = inside_quotes(value).map(key_as_text);
                write_string(out, &self.transform.hasher.hex(text.as_ref().map_or(value, String::as_bytes)));
            }
            b'{' => self.write_object(value, leads, depth, out),
            _ => match inside_quotes(value)
                .map(key_as_text)
                .filter(|text| kind_of_json(text.trim().as_bytes()).is_some())
            {
                Some(text) => {
                    let mut inner = Vec::new();
                    let is_written = self.write_text(text.as_bytes(), leads, depth + 1, &mut inner);
                    if is_written { write_string(out, &inner) } else { self.withhold(out) }
                }
                None => out.extend_from_slice(value),
            },
        }
    }

    fn withhold(&mut self, out: &mut Vec<u8>) {
        self.has_withheld = true;
        out.extend_from_slice(b"null");
    }

    /// For JSON that is kept in a string. It writes nothing, and says so, unless that is valid.
    pub fn write_text(&mut self, text: &[u8], leads: &[Lead], depth: usize, out: &mut Vec<u8>) -> bool {
        let text = text.trim_ascii();
        let is_json = kind_of_json(text).is_some_and(|kind| is_valid(text, kind, DEEPEST));
        if is_json {
            self.write(text, leads, depth, out);
        }
        is_json
    }

    fn write_object(&mut self, object: &[u8], leads: &[Lead], depth: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        let start = out.len();
        for (key, value) in members(object) {
            let name = key_as_text(key);
            let follow = |&(place, left): &Lead| {
                let path = &self.transform.names[place].1;
                Some((place, path.left_inside(path.steps.len() - left, &name)?))
            };
            let inner: Vec<Lead> = leads.iter().filter_map(follow).collect();
            if self.action(&inner) != Some(Action::Drop) {
                out.extend((out.len() > start).then_some(b','));
                [&b"\""[..], key, b"\":"].iter().for_each(|part| out.extend_from_slice(part));
                self.write(value, &inner, depth + 1, out);
            }
        }
        out.push(b'}');
    }
}
