//! `json_path`, compiled to steps that can be followed while the file streams by.

use anyhow::{Context, Result, bail, ensure};

/// The steps that a value has reached, one bit each. Bit `n` means that `n` steps lie behind it.
pub type Reached = u64;

const MOST_STEPS: usize = 60;

#[derive(Clone, Copy)]
pub enum Child<'a> {
    Key(&'a [u8]),
    Index(u64),
}

enum Test {
    Any,
    Key(String),
    Indexes(std::ops::Range<u64>),
    /// As a path of its own, over a list of the one value to be judged.
    Filter(serde_json_path::JsonPath),
}

impl Test {
    fn passes(&self, child: Child, value: &[u8]) -> bool {
        match (self, child) {
            (Self::Any, _) => true,
            (Self::Key(wanted), Child::Key(key)) => wanted.as_bytes() == key,
            (Self::Indexes(wanted), Child::Index(index)) => wanted.contains(&index),
            // A value that is no JSON passes, so that the reader reports it.
            (Self::Filter(filter), _) => serde_json::from_slice(value)
                .ok()
                .is_none_or(|value| !filter.query(&serde_json::Value::Array(vec![value])).is_empty()),
            _ => false,
        }
    }
}

struct Segment {
    /// Several make a union.
    tests: Vec<Test>,
    /// `..`: the step may match at any depth.
    descends: bool,
}

#[derive(Default)]
pub struct JsonPath {
    pub text: String,
    steps: Vec<Segment>,
}

impl JsonPath {
    pub fn new(text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "it is empty");
        let mut path = Self { text: text.to_owned(), ..Self::default() };
        let dotted = format!("{}{text}", if text.starts_with(['.', '[']) { "" } else { "." });
        let mut rest =
            text.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '['])).unwrap_or(&dotted);
        while !rest.is_empty() {
            let descends = rest.starts_with("..");
            let tests;
            (tests, rest) = parse_step(rest.trim_start_matches('.'))?;
            path.steps.push(Segment { tests, descends });
        }
        ensure!(path.steps.len() <= MOST_STEPS, "it has more than {MOST_STEPS} steps");
        Ok(path)
    }

    pub fn of_keys(keys: &[String]) -> Self {
        let is_plain =
            |key: &String| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let text = match keys.iter().all(is_plain) {
            true => keys.join("."),
            false => keys.iter().fold("$".to_owned(), |path, key| format!("{path}[{}]", serde_json::json!(key))),
        };
        let steps =
            keys.iter().take(MOST_STEPS).map(|key| Segment { tests: vec![Test::Key(key.clone())], descends: false });
        Self { text, steps: steps.collect() }
    }

    pub const START: Reached = 1;

    pub fn is_target(&self, reached: Reached) -> bool {
        reached >> self.steps.len() & 1 == 1
    }

    fn next_steps(&self, reached: Reached) -> impl Iterator<Item = (usize, &Segment)> {
        self.steps.iter().enumerate().filter(move |(index, _)| reached >> index & 1 == 1)
    }

    /// Whether the children of a value are judged by their content.
    pub fn filters(&self, reached: Reached) -> bool {
        self.next_steps(reached).any(|(_, step)| matches!(step.tests[..], [Test::Filter(_)]))
    }

    /// Whether an empty value still counts as found, as that of `items` does for `items[*]`.
    pub fn takes_all(&self, reached: Reached) -> bool {
        self.next_steps(reached).any(|(_, step)| matches!(step.tests[..], [Test::Any]))
    }

    /// The child's `value` is needed only where the path [`Self::filters`].
    pub fn follow(&self, reached: Reached, child: Child, value: &[u8], is_top: bool) -> Reached {
        let mut next = 0;
        for (index, step) in self.next_steps(reached) {
            let matches = step.tests.iter().any(|test| test.passes(child, value));
            next |= Reached::from(matches) << (index + 1) | Reached::from(step.descends) << index;
        }
        // The whole text may be one key, dots and all.
        let is_literal = is_top && matches!(child, Child::Key(key) if key == self.text.as_bytes());
        next | Reached::from(is_literal) << self.steps.len()
    }
}

fn parse_step(text: &str) -> Result<(Vec<Test>, &str)> {
    if text.starts_with("[?") {
        // It ends at the first bracket that makes it whole.
        let filter = text.match_indices(']').find_map(|(end, _)| {
            let filter = serde_json_path::JsonPath::parse(&format!("${}", &text[..=end])).ok()?;
            Some((vec![Test::Filter(filter)], &text[end + 1..]))
        });
        return filter.context("its filter is not valid");
    }
    let Some(mut rest) = text.strip_prefix('[') else {
        let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        ensure!(!name.is_empty(), "it ends in a dot");
        return Ok((vec![if name == "*" { Test::Any } else { Test::Key(name.to_owned()) }], rest));
    };
    let mut tests = Vec::new();
    loop {
        let (test, after) = parse_selector(rest.trim_start())?;
        tests.push(test);
        match after.trim_start().split_at_checked(1) {
            Some((",", more)) => rest = more,
            Some(("]", more)) => return Ok((tests, more)),
            _ => bail!("a [ is not closed"),
        }
    }
}

/// One of the selectors between brackets.
fn parse_selector(text: &str) -> Result<(Test, &str)> {
    for quote in ['\'', '"'] {
        if let Some((key, rest)) = text.strip_prefix(quote).and_then(|quoted| quoted.split_once(quote)) {
            return Ok((Test::Key(key.to_owned()), rest));
        }
    }
    let (inside, rest) = text.split_at(text.find([',', ']']).unwrap_or(text.len()));
    let bound =
        |text: &str, default| if text.trim().is_empty() { Some(default) } else { text.trim().parse::<u64>().ok() };
    let indexes = match inside.split_once(':') {
        _ if matches!(inside.trim(), "*" | "") => return Ok((Test::Any, rest)),
        Some((start, end)) => bound(start, 0).zip(bound(end, u64::MAX)),
        None => bound(inside, 0).map(|index| (index, index.saturating_add(1))),
    };
    let Some((start, end)) = indexes else {
        bail!("[{inside}] cannot be followed in a stream; use a key, *, an index from 0, a slice or a filter")
    };
    Ok((Test::Indexes(start..end), rest))
}
