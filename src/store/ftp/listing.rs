//! Reads an FTP server's folders, by MLSD where it has that and by LIST where not.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::client::{Client, Reply};
use super::lines::{self, Kind, Line, fact, parse_time};
use crate::base::error::excerpt;
use crate::base::parallel::lock;
use crate::store::names::{ServerPath, spell};
use crate::store::retry::temporary;
use crate::store::tls::connection_error;
use crate::store::walk::{Folder, Item, Place};
use crate::value::Nanos;

/// The word after the code in the reply to SIZE or MDTM.
fn ask(client: &mut Client, verb: &str, path: &ServerPath) -> Result<Option<String>> {
    let reply = client.command(verb, &path.0)?.unless_refused()?;
    Ok(reply.and_then(|reply| Some(reply.text().rsplit_once("213 ")?.1.split(' ').next()?.to_owned())))
}

pub fn size(client: &mut Client, path: &ServerPath) -> Result<Option<u64>> {
    Ok(ask(client, "SIZE", path)?.and_then(|size| size.parse().ok()))
}

pub fn modified(client: &mut Client, path: &ServerPath) -> Result<Option<Nanos>> {
    Ok(ask(client, "MDTM", path)?.and_then(|time| parse_time(&time)))
}

/// The folder's real path, or the server's refusal.
pub fn resolve_folder(client: &mut Client, path: &ServerPath) -> Result<Result<ServerPath, Reply>> {
    let reply = client.command("CWD", &path.0)?;
    if reply.is_refusal() {
        return Ok(Err(reply));
    }
    reply.accepted()?;
    // The path is in quotes, and its own quotes are doubled.
    static QUOTED: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(r#"(?-u)"((?:[^"]|"")+)"(?:\s|$)"#).expect("a valid pattern"));
    let reply = client.command("PWD", b"")?.accepted()?;
    let real = QUOTED.captures(&reply.bytes).map(|found| found[1].to_vec());
    Ok(Ok(real.filter(|real| real.starts_with(b"/") && !real.contains(&b'"')).map_or_else(|| path.clone(), ServerPath)))
}

/// The server's own mark of each folder seen. Many servers show a link as a folder, and only this tells a loop.
#[derive(Default)]
pub struct Identities(Mutex<HashMap<String, Vec<ServerPath>>>);

impl Identities {
    fn is_own_ancestor(&self, client: &mut Client, folder: &ServerPath) -> Result<bool> {
        let Some(reply) = client.command("MLST", b"")?.unless_refused()? else { return Ok(false) };
        let facts = String::from_utf8_lossy(&reply.bytes);
        let Some(own) = fact(&facts, "unique") else { return Ok(false) };
        let mut seen = lock(&self.0);
        let paths = seen.entry(own.to_owned()).or_default();
        paths.push(folder.clone());
        Ok(paths.iter().any(|other| other != folder && folder.lies_in(other)))
    }
}

/// Pure-FTPd and vsftpd end a listing that they cut short, or could not make, with the code for success.
fn check_is_whole(reply: Reply) -> Result<()> {
    static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(^|[ (-])(truncated|failed|unable|sorry|denied|cannot|can't|could not|couldn't)[ ,.:)]")
            .expect("a valid pattern")
    });
    let text = reply.accepted()?.text();
    // Some servers quote the folder's name.
    let own_words = text.split('"').next().unwrap_or_default();
    ensure!(!TROUBLE.is_match(&format!("{own_words} ")), "the listing is not whole; the server replied: {text}");
    Ok(())
}

/// Some servers list an empty folder as an error. It could be entered, so it is there.
fn says_it_is_empty(reply: &Reply) -> bool {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\bno (such |matching )?(files?|data ?sets|members|entries)\b|not found|cannot find|\bempty\b")
            .expect("a valid pattern")
    });
    let text = reply.text().to_lowercase();
    matches!(reply.code, 450 | 550)
        && NOTHING.is_match(&text)
        && !["denied", "permission", "access"].iter().any(|word| text.contains(word))
}

fn fetch(client: &mut Client, verb: &str) -> Result<Result<Vec<u8>, Reply>> {
    let mut bytes = Vec::new();
    match client.transfer(verb, b"", 0)? {
        Ok(mut data) => data.read_to_end(&mut bytes).map_err(connection_error)?,
        Err(refusal) if says_it_is_empty(&refusal) => return Ok(Ok(bytes)),
        Err(refusal) if refusal.code >= 300 => return Ok(Err(refusal)),
        // Some servers open no connection for an empty folder.
        Err(reply) => return check_is_whole(reply).map(|()| Ok(bytes)),
    };
    match client.final_reply()? {
        reply if bytes.is_empty() && says_it_is_empty(&reply) => Ok(Ok(bytes)),
        reply => check_is_whole(reply).map(|()| Ok(bytes)),
    }
}

/// A last line with no end is trusted only if it comes twice.
fn fetch_whole(client: &mut Client, verb: &str) -> Result<Result<Vec<u8>, Reply>> {
    let first = fetch(client, verb)?;
    match &first {
        Ok(bytes)
            if !bytes.is_empty() && !bytes.ends_with(b"\n") && fetch(client, verb)?.ok().as_ref() != Some(bytes) =>
        {
            Err(temporary("the listing ended early"))
        }
        _ => Ok(first),
    }
}

pub fn read_folder(
    client: &mut Client,
    folder: &Folder<ServerPath>,
    identities: &Identities,
) -> Result<Vec<Item<ServerPath>>> {
    client.command("CWD", &folder.real.0)?.accepted()?;
    if identities.is_own_ancestor(client, &folder.real)? {
        return Ok(Vec::new());
    }
    let (bytes, has_facts) = match fetch_whole(client, "MLSD")? {
        Ok(bytes) => (bytes, true),
        Err(reply) if reply.is_refusal() => (fetch_whole(client, "LIST")?.map_err(|reply| reply.error())?, false),
        Err(reply) => return Err(reply.error()),
    };
    let (mut items, now) = (Vec::new(), chrono::Utc::now().naive_utc());
    for text in bytes.split(|&byte| byte == b'\n').map(|text| text.strip_suffix(b"\r").unwrap_or(text)) {
        if text.is_empty() {
            continue;
        }
        let line = if has_facts { lines::of_mlsd(text) } else { lines::of_list(text, now) };
        let line = line.with_context(|| format!("cannot read the listing's line {}", excerpt(text)))?;
        if line.kind != Kind::Other && !matches!(line.name, b"." | b"..") {
            items.push(inspect(client, folder, line, has_facts)?);
        }
    }
    Ok(items)
}

/// Asks for what the line does not tell. LIST rounds times, and a link's line says nothing of its target.
fn inspect(client: &mut Client, folder: &Folder<ServerPath>, line: Line, has_facts: bool) -> Result<Item<ServerPath>> {
    let (path, is_file) = (folder.real.join(line.name), line.kind == Kind::File);
    if line.kind == Kind::Folder {
        return Ok(Item::Folder { name: spell(line.name), real: path });
    }
    if !is_file && let Ok(real) = resolve_folder(client, &path)? {
        return Ok(Item::Folder { name: spell(line.name), real });
    }
    let size = match line.size {
        Some(size) if is_file => size,
        // A broken link is listed, so that selecting it is an error and not a silence.
        own => size(client, &path)?.or(own).unwrap_or(1),
    };
    let modified = match line.modified {
        Some(modified) if is_file && has_facts => modified,
        rounded => modified(client, &path)?.or(rounded).unwrap_or_default(),
    };
    Ok(folder.file(line.name, size, modified))
}
