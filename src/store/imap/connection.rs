//! One IMAP connection: commands out, and replies in as `imap-proto` parses them.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use imap_proto::{Response, Status};
use rustls::ClientConfig;

use crate::base::error::excerpt;
use crate::store::location::{Patience, Server};
use crate::store::retry::{Temporary, temporary};
use crate::store::socket::{Channel, Socket};
use crate::store::tls::connection_error;

const USUAL_PORT: u16 = 993;
/// Several times what any mail server accepts as a message.
const LONGEST_REPLY: u64 = 512 << 20;
/// The parser recurses for each part within a part.
const DEEPEST: usize = 64;
/// With these, a refusal may pass (RFC 5530).
const PASSING_CODES: [&str; 5] = ["[UNAVAILABLE]", "[INUSE]", "[LIMIT]", "[EXPUNGEISSUED]", "[SERVERBUG]"];
/// With these, Exchange and Gmail ask a client to slow down.
const THROTTLING_WORDS: [&str; 5] = [
    "throttled",
    "[overquota]",
    "too many simultaneous connections",
    "server unavailable",
    "authenticated but not connected",
];
const TAG: &str = "A";

/// The server's reason for a NO or a BAD.
#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

pub struct Connection {
    channel: BufReader<Box<dyn Channel>>,
}

/// Text as an argument of a command.
pub fn quoted(text: &str) -> Result<String> {
    ensure!(!text.contains(char::is_control), "a name or a password holds a control character");
    Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// The length of the raw bytes that follow a line which ends in `{length}`.
fn literal_length(line: &[u8]) -> Option<u64> {
    let before = line.strip_suffix(b"}\r\n")?;
    str::from_utf8(&before[memchr::memrchr(b'{', before)? + 1..]).ok()?.parse().ok()
}

/// How deep the brackets of a reply go, outside its quoted strings.
#[derive(Default)]
struct Nesting {
    depth: usize,
    deepest: usize,
}

impl Nesting {
    fn follow(&mut self, line: &[u8]) {
        let (mut bytes, mut is_quoted) = (line.iter(), false);
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' if is_quoted => drop(bytes.next()),
                b'"' => is_quoted = !is_quoted,
                b'(' if !is_quoted => self.depth += 1,
                b')' if !is_quoted => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.deepest = self.deepest.max(self.depth);
        }
    }
}

/// One reply with all its literals, and whether it is shallow enough to parse.
pub fn read_reply(channel: &mut impl BufRead) -> Result<(Vec<u8>, bool)> {
    let (mut reply, mut nesting, mut channel) = (Vec::new(), Nesting::default(), channel.take(LONGEST_REPLY));
    loop {
        let start = reply.len();
        channel.read_until(b'\n', &mut reply).map_err(connection_error)?;
        ensure!(channel.limit() > 0, "the server's reply has no end");
        if !reply[start..].ends_with(b"\n") {
            return Err(temporary("the server closed the connection"));
        }
        nesting.follow(&reply[start..]);
        let Some(length) = literal_length(&reply[start..]) else { return Ok((reply, nesting.deepest <= DEEPEST)) };
        channel.by_ref().take(length).read_to_end(&mut reply).map_err(connection_error)?;
    }
}

impl Connection {
    pub fn open(server: &Server, tls: &Arc<ClientConfig>, patience: Patience) -> Result<Self> {
        let socket = Socket::dial((server.host.as_str(), server.port.unwrap_or(USUAL_PORT)), patience.timeout)?;
        let mut channel = BufReader::new(socket.secured(tls, &server.host)?);
        let (greeting, _) = read_reply(&mut channel)?;
        if greeting.starts_with(b"* BYE") {
            return Err(farewell(&greeting));
        }
        ensure!(greeting.starts_with(b"* OK"), "it is no IMAP server; it says {}", excerpt(&greeting));
        Ok(Self { channel })
    }

    fn send(&mut self, line: &str) -> Result<()> {
        let channel = self.channel.get_mut();
        channel.write_all(format!("{line}\r\n").as_bytes()).and_then(|()| channel.flush()).map_err(connection_error)
    }

    /// Runs a command, and hands `take` each reply. It succeeds only once the server has said that all were sent.
    pub fn run(&mut self, command: &str, take: impl FnMut(Response) -> Result<()>) -> Result<()> {
        self.converse(command, "", take)
    }

    /// As [`Self::run`], with an answer for the first time that the server asks for more.
    pub fn converse(
        &mut self,
        command: &str,
        mut answer: &str,
        mut take: impl FnMut(Response) -> Result<()>,
    ) -> Result<()> {
        self.send(&format!("{TAG} {command}"))?;
        loop {
            let (reply, is_shallow) = read_reply(&mut self.channel)?;
            if reply.starts_with(b"+") {
                self.send(std::mem::take(&mut answer))?;
                continue;
            }
            if let Some(verdict) = reply.strip_prefix(format!("{TAG} ").as_bytes()) {
                return judge(String::from_utf8_lossy(verdict).trim());
            }
            match is_shallow.then(|| Response::parse(&reply)) {
                Some(Ok((_, Response::Data { status: Status::Bye, .. }))) => return Err(farewell(&reply)),
                Some(Ok((_, response))) => take(response)?,
                // Servers send notices of their own extensions at any time. A listing counts its messages.
                _ => {}
            }
        }
    }
}

/// Exchange says how long to wait, as in "Suggested Backoff Time: 299961 milliseconds".
fn as_throttling(text: &str) -> Option<Temporary> {
    let lower = text.to_lowercase();
    let millis = lower.split_once("backoff time:").and_then(|(_, after)| after.split_whitespace().next()?.parse().ok());
    THROTTLING_WORDS
        .iter()
        .any(|word| lower.contains(word))
        .then(|| Temporary::throttling(text, millis.map(Duration::from_millis)))
}

fn farewell(reply: &[u8]) -> anyhow::Error {
    as_throttling(String::from_utf8_lossy(reply).trim()).unwrap_or_else(|| Temporary::new(excerpt(reply))).into()
}

fn judge(verdict: &str) -> Result<()> {
    match verdict {
        _ if verdict.get(..2).is_some_and(|status| status.eq_ignore_ascii_case("OK")) => Ok(()),
        _ if PASSING_CODES.iter().any(|code| verdict.contains(code)) => Err(temporary(verdict)),
        _ => Err(as_throttling(verdict).map_or_else(|| Refused(verdict.to_owned()).into(), Into::into)),
    }
}
