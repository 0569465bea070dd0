//! Names and detection of text encodings.

use anyhow::{Context, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Takes the names of the web's standard and of Python.
pub fn encoding_named(name: &str) -> Result<&'static Encoding> {
    let dashed = name.trim().to_ascii_lowercase().replace('_', "-");
    let label = match dashed.as_str() {
        "utf-8-sig" | "utf8-sig" | "ascii" | "us-ascii" | "cp65001" => "utf-8",
        "utf16" | "utf-16-le" => "utf-16le",
        "utf-16-be" => "utf-16be",
        "cp932" | "shift-jis" | "shiftjis" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "mac-roman" | "macroman" => "macintosh",
        other => other,
    };
    [label.to_owned(), label.replacen('-', "", 1), label.replace('-', "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .with_context(|| format!("unknown encoding \"{name}\"; try utf-8, utf-16, cp1252, latin-1 or shift_jis"))
}

/// UTF-16 with no BOM: delimiters and line ends put zero bytes on one side only.
pub fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = head[..head.len().min(4096)].as_chunks::<2>().0;
    let zeros_at = |side: usize| pairs.iter().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count();
    memchr::memchr(0, pairs.as_flattened())?;
    let (first, second) = (zeros_at(0), zeros_at(1));
    let (many, few) = (first.max(second), first.min(second));
    (many >= 2 && many * 5 >= pairs.len() && few * 8 <= many).then_some(if second > first {
        UTF_16LE
    } else {
        UTF_16BE
    })
}

/// The encoding of text that is not all ASCII. `is_all` says that nothing follows it.
pub fn guess(text: &[u8], is_all: bool) -> &'static Encoding {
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
