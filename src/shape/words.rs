//! The words by which reports mark their totals, notes, units and missing values.

use crate::base::words::is_among;

/// In English, German, French, Spanish, Italian, Portuguese and Dutch.
const TOTALS: &str = "\
    total totale totaal gesamt insgesamt totals totaux totali totais totales subtotal subtotals subtotale subtotaal \
    eindtotaal sum summe somme somma suma soma gesamtsumme zwischensumme gesamtergebnis gesamtbetrag";
/// These may also name a category.
const CATEGORIES: &str = "total totale totaal gesamt insgesamt";

const NOTES: &str = "\
    source sources note notes footnote footnotes disclaimer copyright quelle quellen hinweis anmerkung anmerkungen \
    remarque fuente fuentes fonte nota notas bron opmerking noot";

const UNITS: &str = "\
    s sec ms us ns min h hr hours days years m mm cm km ft in mi m2 m3 ha l ml g mg kg t lb lbs degc degf deg c k pa \
    hpa kpa bar mbar psi v mv volts a ma w kw kwh mwh hz db ppm ppb rpm pcs count number percent unit units utc eur \
    usd gbp thousands millions";

pub fn word_count(text: &[u8]) -> usize {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count()
}

fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// A quick look at a cell's two ends. It is true wherever [`is_total`] or [`opens_a_note`] is, and seldom else.
#[inline(always)]
pub fn may_be_a_label(text: &[u8]) -> bool {
    let (Some(start), Some(end)) = (text.first_chunk::<3>(), text.last_chunk::<3>()) else {
        return text.first().is_some_and(|first| !first.is_ascii_alphanumeric());
    };
    if start[0].is_ascii_digit() && end[2].is_ascii_digit() {
        return false;
    }
    let lower = |bytes: &[u8; 3]| bytes.map(|byte| byte | 0x20);
    !start[0].is_ascii_alphanumeric()
        || !end[2].is_ascii_alphanumeric()
        || matches!(
            &lower(start),
            b"tot"
                | b"ges"
                | b"ins"
                | b"sub"
                | b"ein"
                | b"sum"
                | b"som"
                | b"zwi"
                | b"sou"
                | b"not"
                | b"foo"
                | b"dis"
                | b"cop"
                | b"que"
                | b"hin"
                | b"anm"
                | b"rem"
                | b"fue"
                | b"fon"
                | b"bro"
                | b"opm"
                | b"noo"
        )
        || matches!(
            &lower(end),
            b"tal"
                | b"ale"
                | b"aal"
                | b"amt"
                | b"als"
                | b"aux"
                | b"ali"
                | b"ais"
                | b"les"
                | b"sum"
                | b"mme"
                | b"mma"
                | b"uma"
                | b"oma"
                | b"nis"
                | b"rag"
        )
}

/// `Total`, `Total costs`, `North total` or `Sous-total:`.
pub fn is_total(text: &[u8]) -> bool {
    may_be_a_label(text)
        && [words(text).next(), words(text).next_back()].into_iter().flatten().any(|word| is_among(word, TOTALS))
}

/// `Total Fuel`, `Total for Fuel` or `Fuel total`, for the heading `Fuel` or `Account: Fuel`.
pub fn is_total_of(label: &[u8], heading: &[u8]) -> bool {
    let telling = |text: &[u8]| -> Vec<Vec<u8>> {
        let is_idle = |word: &&[u8]| is_among(word, TOTALS) || is_among(word, "sub sous for of de du für voor");
        words(text).filter(|word| !is_idle(word)).map(<[u8]>::to_ascii_lowercase).collect()
    };
    let after_colon = heading.rsplit(|&byte| byte == b':').next().unwrap_or(heading);
    let named = telling(label);
    !named.is_empty() && (named == telling(heading) || named == telling(after_colon))
}

/// `Total` alone, which may be one category among others.
pub fn is_bare_total(text: &[u8]) -> bool {
    words(text).all(|word| is_among(word, CATEGORIES))
}

/// `Total` or `Grand total`, which name nothing but the sum.
pub fn is_plain_total(text: &[u8]) -> bool {
    words(text).all(|word| is_among(word, TOTALS) || is_among(word, "grand sub"))
}

/// `Source: …`, `* Provisional` or `# …`.
pub fn opens_a_note(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let Some(word) = words(text).next() else { return text.starts_with(b"```") };
    if let Some(after) = text.strip_prefix(word) {
        // "Source: the ledger" and "Note 1:", but not "Note book".
        let is_label =
            after.is_empty() && matches!(word, [.., b's' | b'S']) || after.iter().take(12).any(|&byte| byte == b':');
        return is_among(word, NOTES) && is_label;
    }
    let is_marked = ["*", "# ", "\\", "//", "†", "©", "¹"].iter().any(|mark| text.starts_with(mark.as_bytes()));
    is_marked && text.contains(&b' ')
}

/// `Symbols` or `Legend`.
pub fn heads_notes(text: &[u8]) -> bool {
    words(text).next_back().is_some_and(|word| is_among(word, "symbol symbols legend legende abbreviations"))
}

/// `1) Estimated`, `2/ Revised`, `3Estimated value`, `p : preliminary` or `(a) Provisional`. A list's items may look the same.
pub fn is_footnote(text: &[u8]) -> bool {
    let Some(space) = text.iter().position(|&byte| byte == b' ') else { return false };
    let mark = text[..space].strip_prefix(b"(").unwrap_or(&text[..space]);
    let is_key = memchr::memmem::find(&text[..text.len().min(8)], b": ")
        .is_some_and(|colon| !text[colon.saturating_sub(1)].is_ascii_graphic());
    let is_raised = matches!(mark, [b'1'..=b'9', b'A'..=b'Z', b'a'..=b'z', ..]);
    is_key
        || is_raised
        || matches!(mark, [_, b')' | b'/' | b':'] | [b'0'..=b'9', b'.'] | [b'0'..=b'9', _, b')' | b'/' | b'.'])
}

/// `..`, `(NA)` or `x`: what a table has in the place of a number.
pub fn is_placeholder(text: &[u8]) -> bool {
    match text {
        [b'(', letters @ .., b')'] => letters.len() <= 2 && !letters.iter().any(u8::is_ascii_lowercase),
        _ if is_among(text, "x n.a. n.a n/d nd nil none unknown missing tbd … – —") => true,
        _ => text.iter().all(|byte| b".-:*?=_ ".contains(byte)),
    }
}

/// `kg`, `(m)`, `%` or `$/cwt`.
pub fn is_unit(text: &[u8]) -> bool {
    let has_sign = || {
        ["%", "°", "/", "$", "€", "£", "µ", "²", "³"]
            .iter()
            .any(|sign| memchr::memmem::find(text, sign.as_bytes()).is_some())
    };
    let is_bracketed = matches!(text, [b'(', .., b')'] | [b'[', .., b']']);
    is_bracketed
        || text.len() <= 24 && (has_sign() || is_among(text, UNITS) || text.to_ascii_lowercase().starts_with(b"unit "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_look_misses_no_word() {
        for word in TOTALS.split(' ') {
            assert!(
                [format!("{word} 2025"), format!("2025 {word}")].iter().all(|text| is_total(text.as_bytes())),
                "{word}"
            );
        }
        assert!(NOTES.split(' ').all(|word| may_be_a_label(format!("{word}: 2025").as_bytes())));
    }
}
