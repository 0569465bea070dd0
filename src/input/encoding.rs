//! Tells the encoding of text that has no byte order mark.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, MACINTOSH, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1250, WINDOWS_1252, WINDOWS_1254};

use super::Charset;

/// What Excel's "CSV (MS-DOS)" and "CSV (Macintosh)" are in the West. The detector knows neither.
const DOS_WESTERN: Charset = Charset::Dos(850);
const MAC_ROMAN: Charset = Charset::Web(MACINTOSH);
/// Fewer than this tell one Latin code page from another poorly.
const ENOUGH_LETTERS: usize = 20;
/// The signs that may touch a word.
const PUNCTUATION: &str = "\u{a0}\u{ad}‘’“”«»–—…·•°®™©´¹²³ºª€£µ×±§½¼¾";

/// UTF-16 with no BOM: delimiters and line ends put zero bytes on one side only.
pub fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    let pairs = head[..head.len().min(4096)].as_chunks::<2>().0;
    let zeros_at = |side: usize| pairs.iter().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count();
    memchr::memchr(0, pairs.as_flattened())?;
    let (first, second) = (zeros_at(0), zeros_at(1));
    let (many, few) = (first.max(second), first.min(second));
    let encoding = if second > first { UTF_16LE } else { UTF_16BE };
    (many >= 2 && many * 5 >= pairs.len() && few * 8 <= many).then_some(Charset::Web(encoding))
}

pub struct Guess {
    pub charset: Charset,
    /// It rests on few letters, or gives odd ones.
    pub is_doubtful: bool,
}

/// The encoding of text that is not all ASCII. `is_all` says that nothing follows it.
pub fn guess(text: &[u8], is_all: bool) -> Guess {
    let usual = Charset::Web(guess_among_usual(text, is_all));
    if usual == Charset::UTF_8 || !has_latin_words(text) {
        return Guess { charset: usual, is_doubtful: false };
    }
    let as_usual = Oddness::of(text, usual);
    // The Mac keeps its small letters where Windows has signs, and Excel ends its lines with `\r` alone.
    let looks_like_mac =
        text.contains(&b'\r') && !text.contains(&b'\n') && text.iter().any(|byte| matches!(byte, 0x80..=0x9F));
    let is_better = |(own, charset): &(Oddness, Charset)| {
        let is_likely = looks_like_mac && *charset == MAC_ROMAN && own.odd == 0;
        own.letters > 0 && (is_likely || as_usual.is_suspect() && own.odd * 10 < as_usual.odd)
    };
    let rivals = [DOS_WESTERN, MAC_ROMAN].into_iter().filter(|_| looks_like_mac || as_usual.is_suspect());
    let others = rivals.map(|other| (Oddness::of(text, other), other)).filter(is_better);
    let best = others.min_by_key(|(own, charset)| (own.odd, looks_like_mac && *charset != MAC_ROMAN));
    let (oddness, charset) = best.unwrap_or((as_usual, usual));
    let is_thin = oddness.foreign < ENOUGH_LETTERS && (charset != Charset::Web(WINDOWS_1252) || may_be_eastern(text));
    Guess { charset, is_doubtful: is_thin || oddness.is_suspect() }
}

/// Whether the Central European or the Turkish code page has other letters for these bytes.
fn may_be_eastern(text: &[u8]) -> bool {
    let foreign: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii()).collect();
    let decode = |encoding: &'static Encoding| encoding.decode_without_bom_handling(&foreign).0;
    let western = decode(WINDOWS_1252);
    [WINDOWS_1250, WINDOWS_1254]
        .into_iter()
        .any(|other| western.chars().zip(decode(other).chars()).any(|(own, other)| own != other && own.is_alphabetic()))
}

/// Whether the words with foreign bytes are still mostly ASCII, as those of other scripts never are.
fn has_latin_words(text: &[u8]) -> bool {
    let words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic()).filter(|word| !word.is_ascii());
    let (foreign, all) =
        words.flatten().fold((0, 0), |(foreign, all), byte| (foreign + usize::from(!byte.is_ascii()), all + 1));
    foreign * 5 < all * 2
}

/// How the characters past ASCII look as parts of Latin words.
#[derive(Default)]
struct Oddness {
    foreign: usize,
    letters: usize,
    /// Controls, signs inside words as in `M¸ller`, and capitals there as in `cafŽ`.
    odd: usize,
}

impl Oddness {
    fn is_suspect(&self) -> bool {
        self.odd * 5 >= self.foreign
    }

    fn of(text: &[u8], charset: Charset) -> Self {
        let mut decoded = Vec::new();
        let is_valid = charset.decoder().decode(text, false, &mut decoded);
        let characters: Vec<char> = format!(" {} ", String::from_utf8_lossy(&decoded)).chars().collect();
        let has_opening_quote = characters.contains(&'“');
        let mut oddness = Self { odd: usize::from(!is_valid), ..Self::default() };
        for &[before, own, after] in characters.array_windows().filter(|[_, own, _]| !own.is_ascii()) {
            let is_letter = own.is_alphabetic() && matches!(own, 'À'..='ž' | 'Ơ'..='ț');
            let is_odd = match own {
                _ if is_letter => {
                    own.is_uppercase() && (before.is_lowercase() || before.is_uppercase() && after.is_lowercase())
                }
                '”' if !has_opening_quote => before.is_lowercase(),
                '™' | '…' => !before.is_alphanumeric() && after.is_lowercase(),
                '„' | '¿' | '¡' | '“' | '”' => before.is_alphabetic() && after.is_lowercase(),
                _ if PUNCTUATION.contains(own) => false,
                _ => own.is_control() || before.is_alphabetic() || after.is_alphabetic(),
            };
            oddness.foreign += 1;
            oddness.letters += usize::from(is_letter);
            oddness.odd += usize::from(is_odd);
        }
        oddness
    }
}

fn guess_among_usual(text: &[u8], is_all: bool) -> &'static Encoding {
    match simdutf8::compat::from_utf8(text) {
        Ok(_) => return UTF_8,
        Err(error) if error.error_len().is_none() && !is_all => return UTF_8,
        Err(_) => {}
    }
    // UTF-8 with a bad byte is still UTF-8: any code page would garble all its other letters.
    let (mut good, mut bad) = (0, 0);
    for chunk in text.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(text, is_all);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // Two-byte East Asian codes often look like UTF-8 by chance.
    let enough = if guess.is_single_byte() { bad } else { 2 * bad };
    if good >= enough {
        return UTF_8;
    }
    // Lone signs such as £ and ° give the detector no language to go by, and it then guesses wildly.
    let foreign = || text.iter().enumerate().filter(|(_, byte)| !byte.is_ascii());
    let is_letter_at = |at: usize| text.get(at).is_some_and(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let only_signs = foreign().all(|(at, byte)| {
        matches!(byte, 0x80 | 0xA0..=0xBF)
            && !is_letter_at(at.wrapping_sub(1))
            && (!is_letter_at(at + 1) || matches!(byte, 0xB0 | 0xB5))
    });
    let are_all_alone = foreign().all(|(at, byte)| *byte >= 0xA0 && text.get(at + 1).is_none_or(u8::is_ascii));
    if only_signs || are_all_alone && !guess.is_single_byte() { WINDOWS_1252 } else { guess }
}
