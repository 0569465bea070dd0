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
}

struct Step {
    test: Test,
    /// `..`: the step may match at any depth.
    descends: bool,
}

#[derive(Default)]
pub struct JsonPath {
    pub text: String,
    steps: Vec<Step>,
    /// A filter that ends the path, as a path of its own over a list of one record.
    filter: Option<serde_json_path::JsonPath>,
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
            rest = rest.trim_start_matches('.');
            if rest.starts_with("[?") {
                let filter =
                    serde_json_path::JsonPath::parse(&format!("${rest}")).context("its filter is not valid")?;
                ensure!(!descends && rest.ends_with(']'), "a filter must be the last step, and cannot follow ..");
                path.filter = Some(filter);
                break;
            }
            let test;
            (test, rest) = parse_test(rest)?;
            path.steps.push(Step { test, descends });
        }
        ensure!(path.steps.len() <= MOST_STEPS, "it has more than {MOST_STEPS} steps");
        Ok(path)
    }

    pub const START: Reached = 1;

    pub fn is_target(&self, reached: Reached) -> bool {
        reached >> self.steps.len() & 1 == 1
    }

    /// Whether the path counts as found, as `items[*]` is by an empty list.
    pub fn is_found(&self, reached: Reached) -> bool {
        let awaits_wildcard = |index: usize| matches!(self.steps[index].test, Test::Any) && reached >> index & 1 == 1;
        self.is_target(reached)
            || (0..self.steps.len()).any(|index| awaits_wildcard(index) && index + 1 == self.steps.len())
    }

    pub fn follow(&self, reached: Reached, child: Child, is_top: bool) -> Reached {
        let mut next = 0;
        for (index, step) in self.steps.iter().enumerate().filter(|(index, _)| reached >> index & 1 == 1) {
            let matches = match (&step.test, child) {
                (Test::Any, _) => true,
                (Test::Key(wanted), Child::Key(key)) => wanted.as_bytes() == key,
                (Test::Indexes(wanted), Child::Index(index)) => wanted.contains(&index),
                _ => false,
            };
            next |= Reached::from(matches) << (index + 1) | Reached::from(step.descends) << index;
        }
        // The whole text may be one key, dots and all.
        let is_literal = is_top && matches!(child, Child::Key(key) if key == self.text.as_bytes());
        next | Reached::from(is_literal) << self.steps.len()
    }

    /// A record that is no JSON passes, so that the reader reports it.
    pub fn keeps(&self, record: &[u8]) -> bool {
        let Some(filter) = &self.filter else { return true };
        serde_json::from_slice(record)
            .ok()
            .is_none_or(|value| !filter.query(&serde_json::Value::Array(vec![value])).is_empty())
    }
}

fn parse_test(text: &str) -> Result<(Test, &str)> {
    let Some(inside) = text.strip_prefix('[') else {
        let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        ensure!(!name.is_empty(), "it ends in a dot");
        return Ok((if name == "*" { Test::Any } else { Test::Key(name.to_owned()) }, rest));
    };
    for quote in ['\'', '"'] {
        if let Some((key, rest)) = inside.strip_prefix(quote).and_then(|quoted| quoted.split_once(&format!("{quote}]")))
        {
            return Ok((Test::Key(key.to_owned()), rest));
        }
    }
    let (inside, rest) = inside.split_once(']').context("a [ is not closed")?;
    let bound =
        |text: &str, default| if text.trim().is_empty() { Some(default) } else { text.trim().parse::<u64>().ok() };
    let indexes = match inside.split_once(':') {
        _ if matches!(inside.trim(), "*" | "") => return Ok((Test::Any, rest)),
        Some((start, end)) => bound(start, 0).zip(bound(end, u64::MAX)),
        None => bound(inside, 0).map(|index| (index, index.saturating_add(1))),
    };
    let Some((start, end)) = indexes else {
        bail!("[{inside}] cannot be followed in a stream; use a key, *, an index from 0 or a slice")
    };
    Ok((Test::Indexes(start..end), rest))
}
