//! Keeps passwords, tokens and signed queries out of every message.

use std::sync::{LazyLock, RwLock};

use regex::Regex;

static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Shorter values would match ordinary words and make messages unreadable.
const SHORTEST: usize = 5;

/// Notes a secret, so that [`redact`] removes it even where a library or a server quotes it.
pub fn register(secret: &str) {
    if secret.len() >= SHORTEST
        && let Ok(mut known) = KNOWN.write()
        && !known.iter().any(|other| other == secret)
    {
        known.push(secret.to_owned());
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }
}

pub fn redact(message: &str) -> String {
    static LOGIN_OR_QUERY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(://[^/\s:@]*):[^\s/]*(@)|(https?://[^\s?"]*)\?[^\s")]*"#).expect("a valid pattern")
    });
    let mut text = message.to_owned();
    if text.contains("://") {
        // The first pass takes a login and the second a query, should a URL have both.
        for _ in 0..2 {
            text = LOGIN_OR_QUERY.replace_all(&text, "$1$2$3").into_owned();
        }
    }
    if let Ok(known) = KNOWN.read() {
        for secret in known.iter() {
            text = text.replace(secret, "***");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_queries_and_known_secrets_go() {
        register("open-sesame");
        assert_eq!(redact("GET https://u:p@h/a.csv?sig=x failed"), "GET https://u@h/a.csv failed");
        assert_eq!(redact("sftp://u:p@ss@h/d: open-sesame"), "sftp://u@h/d: ***");
    }
}
