//! The names of the months, in the languages that dates are read in.

/// In lower case and without accents: English, German, French, Spanish, Italian, Portuguese and Dutch.
const NAMES: [&str; 7] = [
    "january february march april may june july august september october november december",
    "januar februar marz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
];
const OTHER_NAMES: [(&str, u32); 7] =
    [("janner", 1), ("feber", 2), ("maerz", 3), ("mrz", 3), ("mrt", 3), ("juill", 7), ("setiembre", 9)];
const LONGEST: usize = 10;

#[derive(Clone, Copy)]
pub struct Month {
    pub number: u32,
    pub is_english: bool,
}

/// The letters of a word, one in each byte.
type Word = u128;

/// Every name, and its first three and four letters.
static MONTHS: std::sync::LazyLock<foldhash::HashMap<Word, Month>> = std::sync::LazyLock::new(|| {
    let mut months = foldhash::HashMap::default();
    let mut add = |name: &str, number: u32, is_english: bool| {
        let word = name.bytes().fold(0, |word, letter| word << 8 | Word::from(letter));
        months.entry(word).or_insert(Month { number, is_english });
    };
    for (language, names) in NAMES.iter().enumerate() {
        for (name, number) in names.split(' ').zip(1..) {
            // "jui" begins both juin and juillet.
            for form in [name, &name[..3], &name[..name.len().min(4)]].into_iter().filter(|form| *form != "jui") {
                add(form, number, language == 0);
            }
        }
    }
    for (name, number) in OTHER_NAMES {
        add(name, number, false);
    }
    months
});

/// The month whose name or abbreviation is the first word of the text, and what follows that word.
pub fn leading_month(mut text: &[u8]) -> Option<(Month, &[u8])> {
    let (mut word, mut len) = (Word::default(), 0);
    loop {
        let letter;
        (letter, text) = match text {
            [letter, rest @ ..] if letter.is_ascii_alphabetic() => (*letter, rest),
            [0xC3, low @ 0x80..=0xBF, rest @ ..] => {
                (deunicode::deunicode_char(char::from(low + 0x40))?.bytes().next()?, rest)
            }
            // An accent that is written apart from its letter.
            [0xCC, _, rest @ ..] => {
                text = rest;
                continue;
            }
            _ if !(3..=LONGEST).contains(&len) => return None,
            _ => return Some((*MONTHS.get(&word)?, text)),
        };
        word = word << 8 | Word::from(letter | 0x20);
        len += 1;
    }
}
