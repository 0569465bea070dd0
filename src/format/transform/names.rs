//! What a user means by `E-mail`, `user.email` or `items__sku`.

/// A column, and the keys that lead into it.
pub struct ColumnPath {
    pub text: String,
    /// Each as [`plain`] gives it.
    pub steps: Vec<String>,
}

/// Its words in lower case, with `_` between them.
pub fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

pub fn steps_of(name: &str) -> Vec<String> {
    name.split("__").flat_map(|part| part.split('.')).map(plain).filter(|step| !step.is_empty()).collect()
}

impl ColumnPath {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), steps: steps_of(text) }
    }

    /// The steps that are left inside a column or key of this name, after the first `done`. `None` if it leads elsewhere.
    pub fn left_inside(&self, done: usize, name: &str) -> Option<usize> {
        let (own, left) = (steps_of(name), &self.steps[done..]);
        // An object that is lifted gives `user__email`, and that belongs to `user`.
        let is_lifted_from_it = name.contains("__") && own.starts_with(left) && !left.is_empty();
        if is_lifted_from_it {
            Some(0)
        } else {
            left.strip_prefix(&own[..]).filter(|_| !own.is_empty()).map(<[_]>::len)
        }
    }

    /// Whether a column of this name is the list or comes from it.
    pub fn gives(&self, name: &str) -> bool {
        steps_of(name).windows(self.steps.len().max(1)).any(|part| part == self.steps)
    }
}
