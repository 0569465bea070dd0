//! Remarks about a file, for the log and the preview.

/// Something that was detected, skipped or assumed. It is a warning only if a person must decide whether that was right.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub is_warning: bool,
    pub text: String,
    /// What differs from file to file, such as the words of a title.
    pub example: Option<String>,
}

impl Finding {
    pub fn note(text: impl Into<String>) -> Self {
        Self { is_warning: false, text: text.into(), example: None }
    }

    pub fn with_example(self, example: Option<String>) -> Self {
        Self { example, ..self }
    }

    pub fn warning(text: impl Into<String>, example: Option<String>) -> Self {
        Self { is_warning: true, text: text.into(), example }
    }
}
