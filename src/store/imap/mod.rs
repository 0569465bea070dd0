//! The attachments in a mailbox. Each is the file `uid/name`.

mod connection;
mod encoding;
mod message;
mod session;
mod whole;

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, bail, ensure};
use imap_proto::{AttributeValue, Response};
use rustls::ClientConfig;

use self::connection::Connection;
use self::encoding::decode;
use self::message::Message;
use self::session::Session;
use super::location::{OauthOptions, Patience, Server};
use super::oauth::{GOOGLE_TOKEN_ENDPOINT, Grant, Tokens};
use super::retry::{retry, temporary};
use super::{Body, Capabilities, FileMeta, Listing, Native, PlaceInMail, Request, Scope, Store, changed, tls};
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
            tokens: Tokens::new(login.access_token.as_deref(), grant(&server.host, login)?, patience)?,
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

fn fetch_messages(
    session: &mut Session,
    uids: &str,
    attributes: &str,
    messages: &mut BTreeMap<u32, Message>,
) -> Result<()> {
    session.connection.run(&format!("UID FETCH {uids} {attributes}"), |response| {
        if let Response::Fetch(_, attributes) = response {
            messages.extend(Message::read(&attributes)?.map(|message| (message.uid, message)));
        }
        Ok(())
    })
}

fn all_uids(session: &mut Session) -> Result<Vec<u32>> {
    let mut uids = Vec::new();
    session.connection.run("UID FETCH 1:* (UID)", |response| {
        if let Response::Fetch(_, attributes) = response {
            uids.extend(
                attributes.iter().filter_map(|own| if let AttributeValue::Uid(uid) = own { Some(*uid) } else { None }),
            );
        }
        Ok(())
    })?;
    Ok(uids)
}

/// In the order of their uids. Only a message whose outline is of no use is fetched.
fn all_messages(session: &mut Session) -> Result<Vec<Message>> {
    let (mut messages, count) = (BTreeMap::new(), session.messages as usize);
    if count > 0 {
        fetch_messages(session, "1:*", Message::OUTLINE, &mut messages)?;
    }
    if messages.len() < count {
        for uid in all_uids(session)? {
            if !messages.contains_key(&uid) {
                fetch_messages(session, &uid.to_string(), Message::TEXT, &mut messages)?;
            }
        }
    }
    if messages.len() < count {
        return Err(temporary(format!("the server listed {} of its {count} messages", messages.len())));
    }
    Ok(messages.into_values().collect())
}

/// A refresh token must go only to the service that gave it out.
fn grant(host: &str, login: &OauthOptions) -> Result<Option<Grant>> {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let is_under = |domains: &[&str]| domains.iter().any(|domain| host.ends_with(&format!(".{domain}")));
    if login.refresh_token.is_some() && login.token_endpoint.is_none() {
        if is_under(&["gmail.com", "googlemail.com"]) {
            return Ok(Grant::by_refresh(login, GOOGLE_TOKEN_ENDPOINT.to_owned()));
        }
        let is_microsoft = login.tenant_id.is_some() || is_under(&["office365.com", "office.com", "outlook.com"]);
        ensure!(is_microsoft, "storage.refresh_token needs storage.token_endpoint, where it is renewed");
    }
    Grant::of_microsoft(login, EXCHANGE)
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
        let section = if let PlaceInMail::Section(section, _) = &attachment.place { section.as_str() } else { "" };
        self.with_session(|session| {
            if self.uid_validity.get() != Some(&session.uid_validity) {
                return Err(changed());
            }
            // PEEK leaves the message unread.
            let command = format!("UID FETCH {} (BODY.PEEK[{section}])", attachment.uid);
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
        let decoded = match &attachment.place {
            PlaceInMail::Section(_, encoding) => decode(encoded, encoding)?,
            PlaceInMail::Index(index) => {
                let found = whole::attachments(&encoded).into_iter().nth(*index).ok_or_else(changed)?;
                decode(found.encoded, &found.encoding)?
            }
        };
        Ok(Box::new(Cursor::new(decoded)))
    }
}
