//! Which elements of a document are its records: those of its main list, unless it is one record itself.

use std::cmp::Reverse;

use super::names::{is_beside_data, is_container, is_detail, is_group, is_id, is_plural, is_plural_of, is_row};
use super::outline::{Document, Outline};

/// A list whose elements are named as rows counts as this many times its values.
const WEIGHT_OF_ROWS: usize = 8;
/// An export with no records may still say when, by whom and for whom it was made.
const MOST_VALUES_OF_EMPTY_EXPORT: usize = 3;

/// A path has the names below the root.
pub enum Choice {
    List(Vec<String>),
    Document(Vec<String>),
    /// It is an export with no records.
    Nothing,
}

impl Choice {
    pub fn path(&self) -> &[String] {
        match self {
            Self::List(path) | Self::Document(path) => path,
            Self::Nothing => &[],
        }
    }
}

/// The elements from the root down to one of them.
#[derive(Clone)]
struct Place<'a>(Vec<(&'a str, &'a Outline)>);

impl<'a> Place<'a> {
    fn root(document: &'a Document) -> Self {
        Self(vec![(&document.root, &document.outline)])
    }

    fn name(&self) -> &'a str {
        self.0[self.0.len() - 1].0
    }

    fn outline(&self) -> &'a Outline {
        self.0[self.0.len() - 1].1
    }

    fn parent(&self) -> (&'a str, &'a Outline) {
        self.0[self.0.len().saturating_sub(2)]
    }

    fn children(&self) -> impl Iterator<Item = Self> {
        self.outline().children.iter().map(|(name, child)| Self([&self.0[..], &[(name.as_str(), child)]].concat()))
    }

    fn path(&self) -> Vec<String> {
        self.0[1..].iter().map(|(name, _)| (*name).to_owned()).collect()
    }

    fn is_named_by_parent(&self) -> bool {
        is_plural_of(self.parent().0, self.name())
    }

    fn is_beside_data(&self) -> bool {
        self.0[1..].iter().any(|(name, _)| is_beside_data(name))
    }

    /// The outermost places below it that pass the test.
    fn find_all(&self, is_wanted: &impl Fn(&Self) -> bool) -> Vec<Self> {
        let found = |child: Self| if is_wanted(&child) { vec![child] } else { child.find_all(is_wanted) };
        self.children().flat_map(found).collect()
    }

    fn main_list(&self) -> Option<Self> {
        let is_list = |place: &Self| {
            let is_named = place.is_named_by_parent() || is_row(place.name());
            place.outline().has_fields() && (place.outline().repeats || is_named)
        };
        let rank = |list: &Self| {
            let factor = if is_row(list.name()) { WEIGHT_OF_ROWS } else { 1 };
            Reverse((!list.is_beside_data(), list.outline().weight() * factor))
        };
        self.find_all(&is_list).into_iter().map(Self::or_its_rows).min_by_key(rank)
    }

    /// A list may be one of groups, as statements are of their entries. Only names show that, since the lines of orders
    /// have the same shape.
    fn or_its_rows(self) -> Self {
        let Some(inner) = Some(&self).filter(|group| !is_row(group.name())).and_then(Self::main_list) else {
            return self;
        };
        let (groups, holding) = (self.outline().count, inner.0[self.0.len()].1.parents);
        // The outline may end inside the last.
        let is_in_all = holding + 1 >= groups && holding * 2 > groups;
        let (is_group, is_record) = (is_group(self.name()), self.is_named_by_parent());
        let is_named_from_above = self.0[..self.0.len() - 1].iter().any(|(name, _)| is_plural_of(name, inner.name()));
        let is_grouped = match is_row(inner.name()) {
            true => is_group || is_in_all && !is_record,
            false => is_in_all && !is_record && (is_group || is_named_from_above || inner.name() == self.name()),
        };
        if is_grouped && !inner.is_beside_data() { inner } else { self }
    }

    /// The outermost element above this list that is a record, of which the list is only a part.
    fn enclosing_record(&self, is_whole: bool) -> Option<Self> {
        let (list, weight) = (self.outline(), self.outline().weight());
        let is_record = |depth: usize| {
            let (name, own) = self.0[depth];
            let has_plain_id = own.plain_children().any(is_id);
            let has_id = has_plain_id || own.attributes.iter().any(|name| is_id(name));
            let is_part = is_detail(self.name()) || self.name().starts_with(name) || !list.repeats;
            // The root's plain children would be in no column.
            let is_needed = depth == 0 && own.plain_children().next().is_some();
            let outweighs_list = own.plain_children().count() > 1 && own.weight() > 2 * weight;
            let has_only_fields = self.is_beside_data() && depth + 2 == self.0.len() && !is_plural(name);
            has_only_fields && (depth > 0 || own.weight() == weight + own.values && !is_container(name))
                || !is_container(name) && (has_id && (is_part || is_needed) || outweighs_list)
        };
        let above = 0..self.0.len() - 1;
        let depth = above.take_while(|&depth| is_whole && !self.0[depth].1.repeats).find(|&depth| is_record(depth))?;
        Some(Self(self.0[..=depth].to_vec()))
    }

    /// Goes down through the elements that only wrap another.
    fn innermost(self) -> Self {
        let is_wanted = |child: &Self| child.outline().has_fields() && !is_beside_data(child.name());
        let inner: Vec<Self> = self.children().filter(is_wanted).collect();
        let own = self.outline();
        let has_little_else =
            is_container(self.name()) && own.plain_children().count() <= 1 && !own.plain_children().any(is_id);
        match &inner[..] {
            [only] if own.children.len() == 1 || has_little_else && !only.outline().children.is_empty() => {
                only.clone().innermost()
            }
            _ => self,
        }
    }

    fn is_empty_export(&self) -> bool {
        let is_empty_list = |place: &Self| {
            is_plural(place.name()) && place.outline().children.is_empty() && place.outline().values == 0
        };
        let own = self.outline();
        let aside: usize = self.find_all(&Self::is_beside_data).iter().map(|place| place.outline().weight()).sum();
        is_container(self.name())
            && own.weight() - aside <= MOST_VALUES_OF_EMPTY_EXPORT * own.count
            && (own.children.is_empty() && own.values <= own.attributes.len() * own.count
                || self.find_all(&is_empty_list).iter().any(|list| !list.is_beside_data()))
    }
}

pub fn choose(document: &Document) -> Choice {
    let root = Place::root(document);
    let total = root.outline().weight();
    let holds_most = |list: &Place| list.outline().weight() * 4 >= total * 3;
    let list = root.main_list();
    if list.as_ref().is_none_or(Place::is_beside_data) && document.is_whole && root.is_empty_export() {
        return Choice::Nothing;
    }
    // A list of plain values counts only where it is all that its parent holds.
    let is_plain_list =
        |place: &Place| (place.outline().repeats || place.is_named_by_parent()) && place.parent().1.children.len() == 1;
    let list = list.filter(|list| !list.is_beside_data() || holds_most(list));
    match list.or_else(|| root.find_all(&is_plain_list).into_iter().find(holds_most)) {
        Some(list) => match list.enclosing_record(document.is_whole) {
            Some(record) => Choice::Document(record.path()),
            None => Choice::List(list.path()),
        },
        None => Choice::Document(root.innermost().path()),
    }
}

/// The root and the path that the files with the commonest root show together.
pub fn choose_for_table(documents: &[&Document]) -> Option<Vec<String>> {
    let with_records: Vec<&&Document> =
        documents.iter().filter(|document| !matches!(choose(document), Choice::Nothing)).collect();
    let with_root = |root: &str| with_records.iter().filter(|other| other.root == root).count();
    let usual = with_records.iter().max_by_key(|document| (with_root(&document.root), document.outline.weight()))?;
    let mut all = Document { root: usual.root.clone(), outline: Outline::default(), is_whole: true };
    for document in with_records.iter().filter(|document| document.root == usual.root) {
        all.outline.add(&document.outline);
        all.is_whole &= document.is_whole;
    }
    Some([std::slice::from_ref(&all.root), choose(&all).path()].concat())
}

/// Without the rule `xml_records`: the shallowest element that repeats, and of several the most frequent.
pub fn shallowest_list(document: &Document) -> Vec<String> {
    let root = Place::root(document);
    let shallowest = |is_list: &dyn Fn(&Place) -> bool| {
        root.find_all(&is_list).into_iter().min_by_key(|list| (list.0.len(), Reverse(list.outline().count)))
    };
    let found =
        shallowest(&|place| place.outline().has_fields() && (place.outline().repeats || place.is_named_by_parent()))
            .or_else(|| shallowest(&|place| place.outline().repeats && place.parent().1.children.len() == 1));
    let is_no_wrapper = |place: &Place| {
        let children = &place.outline().children;
        children.len() != 1 || !children[0].has_fields()
    };
    let innermost = || root.find_all(&is_no_wrapper).pop().filter(|_| !is_no_wrapper(&root));
    found.or_else(innermost).map(|place| place.path()).unwrap_or_default()
}
