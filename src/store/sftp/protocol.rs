//! What it takes of SFTP version 3 to read and move files. The crates for it take handles and names for text, and they are bytes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::{Buf, BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use crate::base::parallel::lock;
use crate::store::retry::temporary;
use crate::store::runtime::{StallWatch, spawn};
use crate::value::Nanos;

const LONGEST_PACKET: u32 = 16 << 20;
const INIT: &[u8] = b"\0\0\0\x05\x01\0\0\0\x03";

#[derive(Clone, Copy)]
pub enum Verb {
    Open = 3,
    Close = 4,
    Read = 5,
    StatHandle = 8,
    OpenFolder = 11,
    ReadFolder = 12,
    MakeFolder = 14,
    RealPath = 16,
    Stat = 17,
    Rename = 18,
}

const VERSION: u8 = 2;
const STATUS: u8 = 101;
const HANDLE: u8 = 102;
const DATA: u8 = 103;
const NAMES: u8 = 104;
const ATTRIBUTES: u8 = 105;

/// The server's answer that it will not or cannot.
#[derive(Debug)]
pub struct Refusal {
    pub code: u32,
    message: String,
}

impl Refusal {
    pub const END_OF_FILE: u32 = 1;
    pub const NO_SUCH_FILE: u32 = 2;
    const PERMISSION_DENIED: u32 = 3;
    pub const FAILURE: u32 = 4;
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.code {
            Self::NO_SUCH_FILE => f.write_str("no such file or folder"),
            Self::PERMISSION_DENIED => f.write_str("permission denied"),
            code => write!(f, "the server replied: {} (status {code})", self.message),
        }
    }
}

impl std::error::Error for Refusal {}

/// The outer error is one of the connection.
pub type Answer<T> = Result<Result<T, Refusal>>;

/// A server may leave out any of them.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub size: Option<u64>,
    pub modified: Option<Nanos>,
    /// As the first letter of `ls -l` gives it.
    pub kind: Option<u8>,
}

pub struct Name {
    pub bytes: Bytes,
    pub attributes: Attributes,
}

fn take_string(packet: &mut Bytes) -> Result<Bytes> {
    let length = packet.try_get_u32()? as usize;
    ensure!(length <= packet.len(), "the server sent a damaged packet");
    Ok(packet.split_to(length))
}

fn take_attributes(packet: &mut Bytes) -> Result<Attributes> {
    let (flags, mut attributes) = (packet.try_get_u32()?, Attributes::default());
    if flags & 1 != 0 {
        attributes.size = Some(packet.try_get_u64()?);
    }
    if flags & 2 != 0 {
        let _owner_and_group = packet.try_get_u64()?;
    }
    if flags & 4 != 0 {
        attributes.kind = match packet.try_get_u32()? >> 12 & 0o17 {
            0 => None,
            0o04 => Some(b'd'),
            0o10 => Some(b'-'),
            0o12 => Some(b'l'),
            _ => Some(b'p'),
        };
    }
    if flags & 8 != 0 {
        let _accessed = packet.try_get_u32()?;
        attributes.modified = Some(Nanos::new(packet.try_get_u32()?.into(), 0));
    }
    if flags & 0x8000_0000 != 0 {
        for _ in 0..packet.try_get_u32()? {
            let _name_and_value = (take_string(packet)?, take_string(packet)?);
        }
    }
    Ok(attributes)
}

fn take_names(packet: &mut Bytes) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    for _ in 0..packet.try_get_u32()? {
        let (bytes, line, mut attributes) = (take_string(packet)?, take_string(packet)?, take_attributes(packet)?);
        let shown_kind = match line[..] {
            [kind @ (b'-' | b'd' | b'l'), b'r' | b'-', b'w' | b'-', b'x' | b's' | b'-', ..] => Some(kind),
            _ => None,
        };
        attributes.kind = attributes.kind.or(shown_kind);
        names.push(Name { bytes, attributes });
    }
    Ok(names)
}

/// What the session shares with the task that reads.
struct Traffic {
    /// By request id. Each gets the kind of its reply, and the rest of it.
    waiting: HashMap<u32, oneshot::Sender<(u8, Bytes)>>,
    last_id: u32,
    is_over: bool,
}

impl Traffic {
    fn end(&mut self) {
        self.is_over = true;
        self.waiting.clear();
    }
}

pub struct Session {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    traffic: Arc<Mutex<Traffic>>,
    watch: StallWatch,
}

async fn read_packet(incoming: &mut (impl AsyncRead + Unpin)) -> Result<Bytes> {
    let length = incoming.read_u32().await.map_err(temporary)?;
    ensure!(length <= LONGEST_PACKET, "the server sent something else than SFTP; does its login shell print text?");
    let mut packet = vec![0; length as usize];
    incoming.read_exact(&mut packet).await.map_err(temporary)?;
    Ok(packet.into())
}

async fn hand_out_replies(mut incoming: impl AsyncRead + Unpin, traffic: &Mutex<Traffic>) -> Result<()> {
    loop {
        let mut packet = read_packet(&mut incoming).await?;
        let (kind, id) = (packet.try_get_u8()?, packet.try_get_u32()?);
        if let Some(asker) = lock(traffic).waiting.remove(&id) {
            asker.send((kind, packet)).ok();
        }
    }
}

impl Session {
    pub async fn start(channel: impl AsyncRead + AsyncWrite + Send + 'static, timeout: Duration) -> Result<Self> {
        let (mut incoming, mut writer) = tokio::io::split(channel);
        writer.write_all(INIT).await.map_err(temporary)?;
        let version = read_packet(&mut incoming).await?;
        ensure!(version.starts_with(&[VERSION, 0, 0, 0, 3]), "the server does not speak version 3 of SFTP");
        let traffic = Traffic { waiting: HashMap::new(), last_id: 0, is_over: false };
        let traffic = Arc::new(Mutex::new(traffic));
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        spawn(async move {
            let mut packets = Vec::new();
            while queue.recv_many(&mut packets, 64).await > 0 && writer.write_all(&packets.concat()).await.is_ok() {
                packets.clear();
            }
            writer.shutdown().await
        });
        let shared = Arc::clone(&traffic);
        spawn(async move {
            hand_out_replies(incoming, &shared).await.ok();
            lock(&shared).end();
        });
        Ok(Self { outgoing, traffic, watch: StallWatch::new(timeout) })
    }

    pub fn is_over(&self) -> bool {
        lock(&self.traffic).is_over
    }

    /// Every request has a path or a handle, and some have more after that.
    fn send(&self, verb: Verb, subject: &[u8], rest: &[u8]) -> oneshot::Receiver<(u8, Bytes)> {
        let (asker, reply) = oneshot::channel();
        let mut traffic = lock(&self.traffic);
        traffic.last_id = traffic.last_id.wrapping_add(1);
        let (id, mut packet) = (traffic.last_id, Vec::new());
        packet.put_u32((9 + subject.len() + rest.len()) as u32);
        packet.put_u8(verb as u8);
        packet.put_u32(id);
        packet.put_u32(subject.len() as u32);
        packet.extend(subject.iter().chain(rest));
        if !traffic.is_over && self.outgoing.send(packet).is_ok() {
            traffic.waiting.insert(id, asker);
        }
        reply
    }

    async fn ask(&self, verb: Verb, subject: &[u8], rest: &[u8], wanted: u8) -> Answer<Bytes> {
        let reply =
            self.watch.receive(self.send(verb, subject, rest)).await.inspect_err(|_| lock(&self.traffic).end())?;
        let (kind, mut packet) = reply.map_err(|_| temporary("the connection was lost"))?;
        if kind == wanted {
            return Ok(Ok(packet));
        }
        ensure!(kind == STATUS, "the server sent a reply of the wrong kind");
        let code = packet.try_get_u32()?;
        let message = String::from_utf8_lossy(&take_string(&mut packet).unwrap_or_default()).into_owned();
        Ok(Err(Refusal { code, message }))
    }

    async fn ask_for<T>(
        &self,
        (verb, subject, rest): (Verb, &[u8], &[u8]),
        wanted: u8,
        take: fn(&mut Bytes) -> Result<T>,
    ) -> Answer<T> {
        match self.ask(verb, subject, rest, wanted).await? {
            Ok(mut packet) => take(&mut packet).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// With [`Verb::Stat`] or [`Verb::StatHandle`].
    pub async fn attributes(&self, verb: Verb, subject: &[u8]) -> Answer<Attributes> {
        self.ask_for((verb, subject, b""), ATTRIBUTES, take_attributes).await
    }

    /// With [`Verb::ReadFolder`] or [`Verb::RealPath`].
    pub async fn names(&self, verb: Verb, subject: &[u8]) -> Answer<Vec<Name>> {
        self.ask_for((verb, subject, b""), NAMES, take_names).await
    }

    async fn change(&self, verb: Verb, subject: &[u8], rest: &[u8]) -> Answer<()> {
        // Success is a status too, and no reply is of the kind 0.
        let status = self.ask(verb, subject, rest, 0).await?;
        Ok(status.err().filter(|status| status.code != 0).map_or(Ok(()), Err))
    }

    pub async fn make_folder(&self, path: &[u8]) -> Answer<()> {
        self.change(Verb::MakeFolder, path, &[0; 4]).await
    }

    /// The server refuses if the new name is taken.
    pub async fn rename(&self, path: &[u8], to: &[u8]) -> Answer<()> {
        self.change(Verb::Rename, path, &[&(to.len() as u32).to_be_bytes(), to].concat()).await
    }

    /// With [`Verb::Open`] or [`Verb::OpenFolder`].
    pub async fn open(self: &Arc<Self>, verb: Verb, path: &[u8]) -> Answer<Handle> {
        let for_reading: &[u8] = if matches!(verb, Verb::Open) { b"\0\0\0\x01\0\0\0\0" } else { b"" };
        let opened = self.ask_for((verb, path, for_reading), HANDLE, take_string).await?;
        Ok(opened.map(|bytes| Handle { session: Arc::clone(self), bytes }))
    }
}

/// An open file or folder, which is closed on the server when it is dropped.
pub struct Handle {
    pub session: Arc<Session>,
    pub bytes: Bytes,
}

impl Handle {
    /// It may give fewer bytes than were asked for, and gives none at the end of the file.
    pub async fn read(&self, offset: u64, length: u32) -> Result<Bytes> {
        let range = [&offset.to_be_bytes()[..], &length.to_be_bytes()].concat();
        match self.session.ask_for((Verb::Read, &self.bytes, &range), DATA, take_string).await? {
            Ok(bytes) => Ok(bytes.slice(..bytes.len().min(length as usize))),
            Err(Refusal { code: Refusal::END_OF_FILE, .. }) => Ok(Bytes::new()),
            Err(refusal) => Err(refusal.into()),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        drop(self.session.send(Verb::Close, &self.bytes, b""));
    }
}
