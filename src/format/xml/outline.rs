//! Which elements a document has at its start, and which of them are its records.

use std::collections::HashMap;

use quick_xml::Reader;
use quick_xml::events::Event;

use super::is_data;

/// All the elements at one path.
#[derive(Default)]
pub struct Outline {
    pub children: HashMap<String, Outline>,
    /// Some parent has several.
    pub repeats: bool,
    has_attributes: bool,
    count: usize,
    /// Its place among its siblings, and the number of the parent in which it was last seen.
    rank: usize,
    last_parent: usize,
}

impl Outline {
    /// The outline of the root, with its name. An error only ends the search, and is left for the reader.
    pub fn of(head: &[u8], deepest: usize) -> Option<(String, Self)> {
        let mut reader = Reader::from_reader(head);
        (reader.config_mut().expand_empty_elements, reader.config_mut().allow_dangling_amp) = (true, true);
        // The open elements are taken out of their parents, and put back when they end.
        let mut open: Vec<(String, Self)> = Vec::new();
        loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) if open.len() < deepest => {
                    let (mut name, mut own) = (tag.local_name().as_ref().to_owned(), Self::default());
                    if let Some((_, parent)) = open.last_mut() {
                        own.rank = parent.children.len();
                        (name, own) = parent.children.remove_entry(&name).unwrap_or((name, own));
                        own.repeats |= std::mem::replace(&mut own.last_parent, parent.count) == parent.count;
                    }
                    own.count += 1;
                    own.has_attributes |= tag.attributes().with_checks(false).flatten().any(|found| is_data(found.key));
                    open.push((name, own));
                }
                Ok(Event::End(_)) if open.len() > 1 => Self::close(&mut open),
                Ok(Event::Start(_) | Event::End(_) | Event::Eof) | Err(_) => break,
                Ok(_) => {}
            }
        }
        while open.len() > 1 {
            Self::close(&mut open);
        }
        open.pop()
    }

    fn close(open: &mut Vec<(String, Self)>) {
        if let (Some((name, own)), Some((_, parent))) = (open.pop(), open.last_mut()) {
            parent.children.insert(name, own);
        }
    }

    pub fn has_fields(&self) -> bool {
        self.has_attributes || !self.children.is_empty()
    }

    /// The path of the records below the root, which is named `root`. It is empty if the root is the one record.
    pub fn find_records(&self, root: &str) -> Vec<String> {
        let is_record =
            |parent: &str, name: &str, own: &Self| own.has_fields() && (own.repeats || is_plural_of(parent, name));
        let found = self.shallowest(root, |parent, _, name, own| is_record(parent, name, own));
        // A list of plain values counts only where it is all that its parent holds.
        let found =
            found.or_else(|| self.shallowest(root, |_, parent, _, own| own.repeats && parent.children.len() == 1));
        found.unwrap_or_else(|| {
            let (mut path, mut at) = (Vec::new(), self);
            while let Some((name, only)) =
                at.children.iter().next().filter(|(_, only)| at.children.len() == 1 && only.has_fields())
            {
                path.push(name.clone());
                at = only;
            }
            path
        })
    }

    /// Of several at one depth, the most frequent is taken. `fits` gets a parent and a child, each with its name.
    fn shallowest(&self, root: &str, fits: impl Fn(&str, &Self, &str, &Self) -> bool) -> Option<Vec<String>> {
        let mut level = vec![(Vec::<&str>::new(), Vec::<usize>::new(), self)];
        while !level.is_empty() {
            let (mut next, mut found) = (Vec::new(), Vec::new());
            for (path, ranks, parent) in &level {
                for (name, own) in &parent.children {
                    let child = ([path, &[name.as_str()][..]].concat(), [ranks, &[own.rank][..]].concat(), own);
                    if fits(path.last().unwrap_or(&root), parent, name, own) {
                        found.push(child.clone());
                    }
                    next.push(child);
                }
            }
            if let Some((path, ..)) = found.iter().min_by_key(|(_, ranks, own)| (std::cmp::Reverse(own.count), ranks)) {
                return Some(path.iter().map(|&name| name.to_owned()).collect());
            }
            level = next;
        }
        None
    }

    pub fn take(self, path: &[String]) -> Self {
        path.iter().fold(self, |mut at, name| at.children.remove(name).unwrap_or_default())
    }
}

/// On a day with one order, only the name `orders` shows that `order` could repeat.
fn is_plural_of(parent: &str, child: &str) -> bool {
    let (parent, child) = (parent.to_lowercase(), child.to_lowercase());
    let plurals = [format!("{child}s"), format!("{child}es"), format!("{}ies", child.trim_end_matches('y'))];
    plurals.contains(&parent)
        || [format!("{child}list"), format!("{child}_list"), format!("arrayof{child}")].contains(&parent)
}
