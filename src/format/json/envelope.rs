//! A document that only wraps a list of records, as the answers of servers do.

use super::lenient::skip_blanks;
use super::members::{inside_quotes, is_list_of_plain_values, items, key_as_text, members, value_end};
use crate::base::words::{is_among, words_of};

const DEEPEST: usize = 4;

/// Words for paging, for a request's fate and for an export's making.
const OF_THE_ANSWER: &str = "count total size length page pages paging pagination next previous prev cursor token \
    offset limit skip more truncated incomplete done link links href self meta metadata success ok version schema odata \
    context etag took shards timed request generated exported retrieved fetched scanned consumed evaluated \
    continuation marker max crs bbox";
/// They count only beside one of those.
const FILLERS: &str = "at on by per has is of in out id no num number url uri time date timestamp first last current \
    start end index key api data result results record records row rows item items element elements entries response \
    capacity score info";
/// Those of the answer's words that no order or invoice has.
const OF_PAGING: &str = "page pages paging pagination next cursor offset more max continuation success";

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

/// Whether a member only tells of the answer, and holds none of its data.
pub fn is_of_the_answer(key: &str, value: &[u8]) -> bool {
    let words = words_of(key);
    let text = String::from_utf8_lossy(inside_quotes(value).unwrap_or(value)).to_lowercase();
    let is_empty =
        matches!(value, b"null" | b"\"\"") || matches!(value[0], b'{' | b'[') && items(value).next().is_none();
    match words.last().map_or("", String::as_str) {
        _ if is_empty => true,
        // The same keys tell of an order too, so their values decide.
        "status" | "code" | "message" | "msg" | "result" | "error" | "errors" if !matches!(value[0], b'{' | b'[') => {
            is_among(&text, "ok success succeeded true false 0 200")
        }
        "type" | "kind" | "object" => ["list", "collection", "result", "#"].iter().any(|word| text.contains(word)),
        "total" if value[0] != b'{' && text.contains('.') => false,
        _ => {
            words.iter().any(|word| is_among(word, OF_THE_ANSWER))
                && words.iter().all(|word| is_among(word, OF_THE_ANSWER) || is_among(word, FILLERS))
        }
    }
}

/// A page may say what it was asked for: an address, a place to start or a number of rows. Elsewhere those are data.
pub fn may_repeat_request(key: &str, value: &[u8]) -> bool {
    let words = words_of(key);
    let are_all_among = |known| !words.is_empty() && words.iter().all(|word| is_among(word, known));
    match value[0] {
        b'"' => are_all_among("url uri expand"),
        _ => value.iter().all(u8::is_ascii_digit) && are_all_among("start at index rows"),
    }
}

pub fn is_list_of_records(value: &[u8]) -> bool {
    value.starts_with(b"[")
        && items(value).next().is_some_and(|first| first[0] == b'{' || is_list_of_plain_values(first))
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
            let is_empty_list = value.starts_with(b"[") && items(value).next().is_none();
            let is_aside = is_of_the_answer(&key, if is_empty_list { b"[1]" } else { value })
                || is_empty_list && matches!(&key.to_lowercase()[..], "errors" | "warnings" | "messages");
            let (words, may_be_request) = (words_of(&key), may_repeat_request(&key, value));
            self.has_id |= !is_aside && words.last().is_some_and(|word| is_among(word, "id uuid no number"));
            self.is_page |= is_aside && words.iter().any(|word| is_among(word, OF_PAGING));
            path.push(key);
            match value[0] {
                _ if is_aside => {}
                _ if may_be_request => self.may_repeat_request = true,
                b'[' if is_empty_list || is_list_of_records(value) => {
                    self.lists.push(List { keys: path.clone(), has_records: !is_empty_list, bytes: value.len() });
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
