//! The attachments in a mailbox. Each is the file `uid/name`.

mod connection;
mod message;
mod session;

use std::collections::{BTreeMap, HashSet};
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, bail};
use imap_proto::{AttributeValue, Response};
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use rustls::ClientConfig;

use self::connection::Connection;
use self::message::Message;
use self::session::Session;
use super::location::{OauthOptions, Patience, Server};
use super::oauth::{Grant, Tokens};
use super::retry::{retry, temporary};
use super::{Body, Capabilities, FileMeta, Listing, Native, Request, Scope, Store, TransferEncoding, changed, tls};
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;

const EXCHANGE: &str = "https://outlook.office365.com";
/// Servers allow a user about ten, and a mail program may hold some of those.
const CONNECTIONS: usize = 3;

pub struct Imap {
    server: Server,
    tokens: Option<Tokens>,
    tls: Arc<ClientConfig>,
    patience: Patience,
    idle: Mutex<Vec<Session>>,
    /// That of the listing.
    uid_validity: OnceLock<Option<u32>>,
}

impl Imap {
    pub fn new(server: &Server, login: &OauthOptions, patience: Patience) -> Result<Self> {
        Ok(Self {
            server: server.clone(),
            tokens: Tokens::new(login.access_token.as_deref(), Grant::of_microsoft(login, EXCHANGE)?, patience)?,
            tls: Arc::new(tls::strict_client(None)?),
            patience,
            idle: Mutex::default(),
            uid_validity: OnceLock::new(),
        })
    }

    /// A session that fails is not used again.
    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let mut session = match idle {
            Some(session) => session,
            None => {
                let connection = Connection::open(&self.server, &self.tls, self.patience)?;
                Session::start(connection, &self.server, self.tokens.as_ref())?
            }
        };
        let outcome = work(&mut session)?;
        lock(&self.idle).push(session);
        Ok(outcome)
    }
}

/// In the order of their uids. No body is fetched.
fn all_messages(session: &mut Session) -> Result<Vec<Message>> {
    let mut messages = BTreeMap::new();
    if session.messages > 0 {
        session.connection.run(&format!("UID FETCH 1:* {}", Message::ATTRIBUTES), |response| {
            if let Response::Fetch(_, attributes) = response {
                messages.extend(Message::read(&attributes)?.map(|message| (message.uid, message)));
            }
            Ok(())
        })?;
    }
    if messages.len() < session.messages as usize {
        return Err(temporary(format!("the server listed {} of its {} messages", messages.len(), session.messages)));
    }
    Ok(messages.into_values().collect())
}

fn decode(bytes: Vec<u8>, encoding: &TransferEncoding) -> Result<Vec<u8>, FileError> {
    let (decoded, name) = match encoding {
        TransferEncoding::None => return Ok(bytes),
        TransferEncoding::Base64 => (base64_decode(&bytes), "base64"),
        TransferEncoding::QuotedPrintable => (quoted_printable_decode(&bytes), "quoted-printable"),
        TransferEncoding::Unknown(name) => (None, name.as_str()),
    };
    decoded.ok_or_else(|| FileError::new(ErrorKind::Data, format!("its mail encoding, {name}, cannot be undone")))
}

impl Body for Cursor<Vec<u8>> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        Ok(Read::read(self, buffer)?)
    }
}

impl Store for Imap {
    fn capabilities(&self) -> Capabilities {
        Capabilities { remote: true, fetches: CONNECTIONS, ranges: false, retries: self.patience.retries }
    }

    fn list(&self, _: &Scope) -> Result<Listing> {
        let listed = |session: &mut Session| Ok((all_messages(session)?, session.uid_validity));
        let (messages, uid_validity) = retry(self.patience.retries, || self.with_session(listed))?;
        self.uid_validity.get_or_init(|| uid_validity);
        let (mut files, mut identities) = (Vec::new(), HashSet::new());
        for mut message in messages {
            // A message that was delivered twice is two.
            while !identities.insert(message.identity) {
                message.identity = message.identity.wrapping_add(1);
            }
            files.extend(message.into_files());
        }
        Ok(Listing::of_folder(files))
    }

    fn open(&self, _: &Request) -> Result<Box<dyn Body>> {
        bail!("an attachment comes only as a whole")
    }

    fn open_whole(&self, file: &FileMeta, _: bool) -> Result<Box<dyn Body>> {
        let Some(Native::Attachment(attachment)) = file.native.as_deref() else { bail!("it is no attachment") };
        let mut encoded = None;
        self.with_session(|session| {
            if self.uid_validity.get() != Some(&session.uid_validity) {
                return Err(changed());
            }
            // PEEK leaves the message unread.
            let command = format!("UID FETCH {} (BODY.PEEK[{}])", attachment.uid, attachment.section);
            session.connection.run(&command, |response| {
                let Response::Fetch(_, attributes) = response else { return Ok(()) };
                for attribute in attributes {
                    if let AttributeValue::BodySection { data: Some(data), .. } = attribute {
                        encoded = Some(data.into_owned());
                    }
                }
                Ok(())
            })
        })?;
        // A message that has been deleted since the listing gives nothing, or an empty text.
        let encoded = encoded.filter(|encoded| !encoded.is_empty() || file.size == 0).ok_or_else(changed)?;
        Ok(Box::new(Cursor::new(decode(encoded, &attachment.encoding)?)))
    }
}
