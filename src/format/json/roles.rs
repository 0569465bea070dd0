//! What each member of a JSON document is for: its data, or the answer that carries the data.

use super::members::{inside_quotes, is_list_of_plain_values, items};
use crate::base::words::{is_among, words_of};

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

pub fn is_list_of_records(value: &[u8]) -> bool {
    value.starts_with(b"[")
        && items(value).next().is_some_and(|first| first[0] == b'{' || is_list_of_plain_values(first))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It says that the document is one page of an answer.
    Paging,
    /// It tells something else of the answer, or is empty.
    Answer,
    /// An address, a place to start or a number of rows. A page repeats those from its request. Elsewhere they are data.
    Request,
    Id,
    Data,
}

impl Role {
    pub fn of(key: &str, value: &[u8]) -> Self {
        let words = words_of(key);
        if tells_of_the_answer(&words, value) {
            let is_paging = words.iter().any(|word| is_among(word, OF_PAGING));
            return if is_paging { Self::Paging } else { Self::Answer };
        }
        let are_all_among = |known| !words.is_empty() && words.iter().all(|word| is_among(word, known));
        if value[0] == b'"' && are_all_among("url uri expand")
            || value.iter().all(u8::is_ascii_digit) && are_all_among("start at index rows")
        {
            return Self::Request;
        }
        if words.last().is_some_and(|word| is_among(word, "id uuid no number")) { Self::Id } else { Self::Data }
    }

    pub fn holds_data(self, is_in_page: bool) -> bool {
        match self {
            Self::Paging | Self::Answer => false,
            Self::Request => !is_in_page,
            Self::Id | Self::Data => true,
        }
    }
}

pub fn is_empty_list(value: &[u8]) -> bool {
    value.starts_with(b"[") && items(value).next().is_none()
}

/// An empty list goes by its key, since it may be the list of records on a day with none.
fn tells_of_the_answer(words: &[String], value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(inside_quotes(value).unwrap_or(value)).to_lowercase();
    let is_empty = matches!(value, b"null" | b"\"\"") || value[0] == b'{' && items(value).next().is_none();
    match words.last().map_or("", String::as_str) {
        _ if is_empty => true,
        "errors" | "warnings" | "messages" if words.len() == 1 && is_empty_list(value) => true,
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
