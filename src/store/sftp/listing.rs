//! Reads an SFTP server's folders, and asks for whatever their entries leave out.

use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::protocol::{Attributes, Name, Refusal, Session, Verb};
use crate::base::error::excerpt;
use crate::store::names::{ServerPath, spell};
use crate::store::walk::{Folder, Item};

const INSPECTED_AT_ONCE: usize = 16;

pub async fn read_folder(session: &Arc<Session>, folder: &Folder<ServerPath>) -> Result<Vec<Item<ServerPath>>> {
    let handle = session.open(Verb::OpenFolder, &folder.real.0).await??;
    let mut names = Vec::new();
    loop {
        match session.names(Verb::ReadFolder, &handle.bytes).await? {
            Ok(page) if !page.is_empty() => names.extend(page),
            Ok(_) | Err(Refusal { code: Refusal::END_OF_FILE, .. }) => break,
            Err(refusal) => return Err(refusal.into()),
        }
    }
    names.retain(|name| !matches!(&name.bytes[..], b"." | b".."));
    let items = stream::iter(names).map(|name| inspect(session, folder, name)).buffered(INSPECTED_AT_ONCE);
    items.try_filter_map(async |item| Ok(item)).try_collect().await
}

async fn inspect(session: &Arc<Session>, folder: &Folder<ServerPath>, name: Name) -> Result<Option<Item<ServerPath>>> {
    ensure!(!name.bytes.contains(&b'/'), "the server lists {}, which is no name", excerpt(&name.bytes));
    let (path, listed) = (folder.real.join(&name.bytes), name.attributes);
    let is_link = listed.kind == Some(b'l');
    let attributes = match listed {
        Attributes { kind: Some(b'd' | b'p'), .. }
        | Attributes { kind: Some(b'-'), size: Some(_), modified: Some(_) } => listed,
        _ => match session.attributes(Verb::Stat, &path.0).await? {
            Ok(target) if is_link => complete(session, &path, target).await?,
            Ok(more) => complete(session, &path, more.or(listed)).await?,
            // A broken link is listed, so that selecting it is an error and not a silence.
            Err(_) if is_link => Attributes { size: listed.size.max(Some(1)), ..listed },
            Err(Refusal { code: Refusal::NO_SUCH_FILE, .. }) => return Ok(None),
            Err(_) => complete(session, &path, listed).await?,
        },
    };
    Ok(match attributes.kind {
        Some(b'd') if listed.kind == Some(b'd') => Some(Item::Folder { name: spell(&name.bytes), real: path }),
        Some(b'd') => Some(Item::Folder { name: spell(&name.bytes), real: resolve(session, &path).await? }),
        Some(b'p') => None,
        _ => {
            Some(folder.file(&name.bytes, attributes.size.unwrap_or_default(), attributes.modified.unwrap_or_default()))
        }
    })
}

impl Attributes {
    fn or(self, other: Self) -> Self {
        Self {
            size: self.size.or(other.size),
            modified: self.modified.or(other.modified),
            kind: self.kind.or(other.kind),
        }
    }
}

/// Finds the kind, and a file's size, by trying where the server does not tell them.
pub async fn complete(session: &Arc<Session>, path: &ServerPath, mut attributes: Attributes) -> Result<Attributes> {
    if attributes.kind.is_none() {
        attributes.kind = Some(if can_be_listed(session, path).await? { b'd' } else { b'-' });
    }
    if attributes.kind == Some(b'-') && attributes.size.is_none() {
        attributes.size = Some(measure(session, path).await?);
    }
    Ok(attributes)
}

/// Some servers open a file as a folder too, and refuse only to read it.
async fn can_be_listed(session: &Arc<Session>, path: &ServerPath) -> Result<bool> {
    let Ok(handle) = session.open(Verb::OpenFolder, &path.0).await? else { return Ok(false) };
    Ok(matches!(
        session.names(Verb::ReadFolder, &handle.bytes).await?,
        Ok(_) | Err(Refusal { code: Refusal::END_OF_FILE, .. })
    ))
}

/// Looks for the first offset at which nothing can be read.
async fn measure(session: &Arc<Session>, path: &ServerPath) -> Result<u64> {
    // A file that cannot be opened is an error only if it is selected.
    let Ok(file) = session.open(Verb::Open, &path.0).await? else { return Ok(1) };
    if let Ok(Attributes { size: Some(size), .. }) = session.attributes(Verb::StatHandle, &file.bytes).await? {
        return Ok(size);
    }
    let (mut least, mut most) = (0, 1 << 42);
    while least < most {
        let middle = (least + (most - least) / 2).min(least * 2);
        match file.read(middle, 4096).await?.len() as u64 {
            0 => most = middle,
            count => least = middle + count,
        }
    }
    Ok(least)
}

pub async fn resolve(session: &Session, path: &ServerPath) -> Result<ServerPath> {
    let names = session.names(Verb::RealPath, &path.0).await?.unwrap_or_default();
    Ok(names.first().map_or_else(|| path.clone(), |name| ServerPath(name.bytes.to_vec())))
}
