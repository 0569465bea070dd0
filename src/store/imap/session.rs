//! Logs in, and opens a mailbox so that nothing in it can change.

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use base64::prelude::BASE64_STANDARD;
use imap_proto::{MailboxDatum, Response, ResponseCode};

use super::connection::{Connection, Refused, quoted};
use crate::base::secret;
use crate::store::location::Server;
use crate::store::oauth::Tokens;

const MAILBOX_BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::IMAP_MUTF7, general_purpose::NO_PAD);

pub struct Session {
    pub connection: Connection,
    pub messages: u32,
    /// The uids of two sessions mean the same messages only if this is the same.
    pub uid_validity: Option<u32>,
}

fn authenticate(connection: &mut Connection, mechanism: &str, credentials: &str) -> Result<()> {
    let encoded = BASE64_STANDARD.encode(credentials);
    secret::register(&encoded);
    connection.converse(&format!("AUTHENTICATE {mechanism}"), &encoded, |_| Ok(()))
}

fn by_password(connection: &mut Connection, user: &str, password: &str) -> Result<()> {
    // Every server has LOGIN, but only PLAIN is sure to carry letters beyond ASCII.
    if user.is_ascii() && password.is_ascii() {
        connection.run(&format!("LOGIN {} {}", quoted(user)?, quoted(password)?), |_| Ok(()))
    } else {
        authenticate(connection, "PLAIN", &format!("\0{user}\0{password}"))
    }
}

fn by_token(connection: &mut Connection, user: &str, tokens: &Tokens) -> Result<()> {
    let mut offer =
        |token: &str| authenticate(connection, "XOAUTH2", &format!("user={user}\x01auth=Bearer {token}\x01\x01"));
    let token = tokens.current()?;
    match offer(&token) {
        Err(error) if error.is::<Refused>() && tokens.discard(&token) => offer(&tokens.current()?),
        outcome => outcome,
    }
}

fn log_in(connection: &mut Connection, server: &Server, tokens: Option<&Tokens>) -> Result<()> {
    let user = server.user.as_deref().context("it needs a user, as in imap://user@host/INBOX")?;
    let (outcome, advice) = match (tokens, &server.password) {
        (Some(tokens), _) => (
            by_token(connection, user, tokens),
            "the token needs IMAP.AccessAsUser.All or IMAP.AccessAsApp at Microsoft, and the scope mail.google.com at Google",
        ),
        (None, Some(password)) => (
            by_password(connection, user, password),
            "check the user and storage.password, and that the account allows IMAP. Gmail takes only an app \
             password, and Microsoft 365 only a token",
        ),
        (None, None) => bail!("it needs storage.password or storage.access_token"),
    };
    outcome.map_err(|error| match error.is::<Refused>() {
        true => anyhow!("the login was refused ({error}); {advice}"),
        false => error,
    })
}

/// A mailbox's name in IMAP's own kind of UTF-7 (RFC 3501, 5.1.3).
fn encode_name(name: &str) -> String {
    let is_plain = |c: &char| matches!(c, ' '..='~');
    let (characters, mut encoded) = (name.chars().collect::<Vec<_>>(), String::new());
    for run in characters.chunk_by(|a, b| is_plain(a) == is_plain(b)) {
        let text: String = run.iter().collect();
        if is_plain(&run[0]) {
            encoded += &text.replace('&', "&-");
        } else {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            encoded += &format!("&{}-", MAILBOX_BASE64.encode(bytes));
        }
    }
    encoded
}

/// A URL has `/` between folders, where a server may have `.`.
fn mailbox_name(connection: &mut Connection, path: &str) -> Result<String> {
    let mut name = encode_name(if path.is_empty() { "INBOX" } else { path });
    if name.contains('/') {
        connection.run(r#"LIST "" """#, |response| {
            if let Response::MailboxData(MailboxDatum::List(list)) = response {
                name = name.replace('/', list.delimiter.as_deref().unwrap_or("/"));
            }
            Ok(())
        })?;
    }
    quoted(&name)
}

impl Session {
    pub fn start(mut connection: Connection, server: &Server, tokens: Option<&Tokens>) -> Result<Self> {
        log_in(&mut connection, server, tokens)?;
        let path = server.path.trim_matches('/');
        let (name, mut messages, mut uid_validity) = (mailbox_name(&mut connection, path)?, None, None);
        let opened = connection.run(&format!("EXAMINE {name}"), |response| {
            match response {
                Response::MailboxData(MailboxDatum::Exists(count)) => messages = Some(count),
                Response::Data { outcome, .. } => {
                    if let Some(ResponseCode::UidValidity(number)) = outcome.code {
                        uid_validity = Some(number);
                    }
                }
                _ => {}
            }
            Ok(())
        });
        opened.map_err(|error| match error.is::<Refused>() {
            true => anyhow!("there is no such mailbox as \"{path}\", or it may not be read ({error})"),
            false => error,
        })?;
        Ok(Self { connection, messages: messages.context("the server does not count its messages")?, uid_validity })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_encoded_as_the_standard_shows() {
        assert_eq!(encode_name("~peter/mail/台北/日本語"), "~peter/mail/&U,BTFw-/&ZeVnLIqe-");
        assert_eq!(encode_name("P&L\r\n"), "P&-L&AA0ACg-");
    }
}
