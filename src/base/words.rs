//! The words of a name, however they are joined.

/// In lower case. `nextPageToken`, `next_page_token` and `NEXT-PAGE-TOKEN2` give the same three.
pub fn words_of(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut last = ' ';
    for letter in name.chars() {
        if letter.is_alphabetic() {
            let starts_word = !last.is_alphabetic() || last.is_lowercase() && letter.is_uppercase();
            match words.last_mut().filter(|_| !starts_word) {
                Some(word) => word.extend(letter.to_lowercase()),
                None => words.push(letter.to_lowercase().collect()),
            }
        }
        last = letter;
    }
    words
}

/// In upper or lower case. `known` has spaces between its words.
pub fn is_among(word: impl AsRef<[u8]>, known: &str) -> bool {
    known.split(' ').any(|known| word.as_ref().eq_ignore_ascii_case(known.as_bytes()))
}
