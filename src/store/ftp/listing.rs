//! Reads an FTP server's folders, by MLSD where it has that and by LIST where not.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use suppaftp::Status;
use suppaftp::list::ListParser;

use super::{Client, ftp_error, unless_refused};
use crate::base::parallel::lock;
use crate::store::FileMeta;
use crate::store::walk::{Folder, Item};
use crate::value::Nanos;
use crate::value::date_format::DateFormat;

/// `20250115083000`, with any fraction dropped.
fn parse_time(text: &str) -> Option<Nanos> {
    DateFormat::new("yyyyMMddHHmmss").ok()?.find(text).map(Nanos::from_utc)
}

pub fn modified(client: &mut Client, path: &str) -> Result<Option<Nanos>> {
    let reply = unless_refused(client.custom_command(format!("MDTM {path}"), &[Status::File]))?;
    Ok(reply.and_then(|reply| parse_time(&String::from_utf8_lossy(&reply.body))))
}

/// The folder's real path, or `None` if it is no folder.
pub fn resolve_folder(client: &mut Client, path: &str) -> Result<Option<String>> {
    unless_refused(client.cwd(path))?.map(|()| client.pwd().map_err(ftp_error)).transpose()
}

pub fn inspect_file(client: &mut Client, on_server: &str, path: String) -> Result<FileMeta> {
    let size = client.size(on_server).map_err(ftp_error)? as u64;
    Ok(FileMeta {
        path: path.into(),
        size,
        modified: modified(client, on_server)?.unwrap_or_default(),
        ..FileMeta::default()
    })
}

/// For a link, whose own size and time say nothing of its target.
fn inspect(client: &mut Client, folder: &Folder, name: &str) -> Result<Item> {
    let on_server = folder.on_server(name);
    Ok(match resolve_folder(client, &on_server)? {
        Some(real) => Item::Folder { name: name.to_owned(), real: real.into() },
        None => Item::File(inspect_file(client, &on_server, format!("{}{name}", folder.path))?),
    })
}

fn fact<'a>(facts: &'a str, key: &str) -> Option<&'a str> {
    facts
        .split(';')
        .filter_map(|fact| fact.trim().split_once('='))
        .find(|(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

/// The server's own mark of each folder seen. Many servers show a link as a folder, and only this tells a loop.
#[derive(Default)]
pub struct Identities(Mutex<HashMap<PathBuf, String>>);

impl Identities {
    fn is_own_ancestor(&self, client: &mut Client, folder: &Folder) -> Result<bool> {
        let line = unless_refused(client.mlst(None))?.unwrap_or_default();
        let Some(own) = fact(&line, "unique") else { return Ok(false) };
        let mut seen = lock(&self.0);
        seen.insert(folder.real.clone(), own.to_owned());
        Ok(folder.real.ancestors().skip(1).any(|above| seen.get(above).is_some_and(|other| other == own)))
    }
}

pub fn read_folder(client: &mut Client, folder: &Folder, identities: &Identities) -> Result<Vec<Item>> {
    client.cwd(folder.on_server("")).map_err(ftp_error)?;
    if identities.is_own_ancestor(client, folder)? {
        return Ok(Vec::new());
    }
    let Some(lines) = unless_refused(client.mlsd(None))? else { return read_folder_by_list(client, folder) };
    let mut items = Vec::new();
    for line in &lines {
        let (facts, name) = line.split_once(' ').with_context(|| format!("cannot read the listing's line {line:?}"))?;
        let facts = facts.to_ascii_lowercase();
        let fact = |key: &str| fact(&facts, key);
        match (fact("type"), fact("size").and_then(|size| size.parse().ok()), fact("modify").and_then(parse_time)) {
            (Some("cdir" | "pdir"), ..) => {}
            _ if name == "." || name == ".." => {}
            (Some("file"), Some(size), Some(modified)) => {
                items.push(Item::File(FileMeta {
                    path: format!("{}{name}", folder.path).into(),
                    size,
                    modified,
                    ..FileMeta::default()
                }));
            }
            (Some("dir"), ..) => {
                items.push(Item::Folder { name: name.to_owned(), real: folder.on_server(name).into() })
            }
            _ => items.push(inspect(client, folder, name)?),
        }
    }
    Ok(items)
}

/// For servers without MLSD. Their listings round times, so each file is asked for its own.
fn read_folder_by_list(client: &mut Client, folder: &Folder) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for line in client.list(None).map_err(ftp_error)?.iter().filter(|line| !line.starts_with("total ")) {
        let entry = ListParser::parse_posix(line).or_else(|_| ListParser::parse_dos(line));
        let entry = entry.with_context(|| format!("cannot read the listing's line {line:?}"))?;
        let name = entry.name();
        if entry.is_file() {
            let modified = modified(client, &folder.on_server(name))?.unwrap_or_else(|| entry.modified().into());
            let path = format!("{}{name}", folder.path).into();
            items.push(Item::File(FileMeta { path, size: entry.size() as u64, modified, ..FileMeta::default() }));
        } else if name != "." && name != ".." {
            items.push(inspect(client, folder, name)?);
        }
    }
    Ok(items)
}
