//! libpq's files of services and of passwords.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, bail};

use super::settings::{in_home, variable};
use crate::base::log;

/// Where the builds of Debian, of Red Hat and from source keep `pg_service.conf`.
const SYSTEM_FOLDERS: [&str; 3] = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc"];

fn read(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The lines under `[name]` in the user's file, or else in the system's.
pub fn service(name: &str, own_file: Option<&str>) -> Result<Vec<(String, String)>> {
    let own = own_file.map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
    let folders = variable("PGSYSCONFDIR").map_or(SYSTEM_FOLDERS.map(String::from).into(), |folder| vec![folder]);
    let of_system = folders.iter().map(|folder| Path::new(folder).join("pg_service.conf")).filter(|file| file.exists());
    for file in own.into_iter().chain(of_system) {
        let (text, heading) = (read(&file)?, format!("[{name}]"));
        let lines =
            (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let mut lines = lines.skip_while(|(_, line)| !line.starts_with(&heading));
        if lines.next().is_none() {
            continue;
        }
        let mut parameters = Vec::new();
        for (number, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
            match line.split_once('=') {
                _ if line.starts_with("ldap") => bail!("{}, line {number}: LDAP is not supported", file.display()),
                Some((name, value)) if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
                    parameters.push((name.to_owned(), value.to_owned()));
                }
                _ => bail!("{}, line {number}: write it as name=value, with no spaces", file.display()),
            }
        }
        return Ok(parameters);
    }
    bail!("no service file has [{name}]; PGSERVICEFILE names one")
}

/// Each line of the file is `host:port:database:user:password`, where `*` matches anything.
pub fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    for line in read(file).ok()?.lines().filter(|line| !line.starts_with('#')) {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(characters.next().unwrap_or('\\')),
                _ => fields.last_mut()?.push(character),
            }
        }
        if fields.len() >= 5 && wanted.iter().zip(&fields).all(|(wanted, field)| field == "*" || field == wanted) {
            warn_if_others_can_read(file);
            return Some(fields.swap_remove(4));
        }
    }
    None
}

fn warn_if_others_can_read(file: &Path) {
    static WARNED: Once = Once::new();
    #[cfg(unix)]
    if file.metadata().is_ok_and(|meta| std::os::unix::fs::MetadataExt::mode(&meta) & 0o077 != 0) {
        let text = format!("others can read {}, so psql would pass it over; chmod 600 mends that", file.display());
        WARNED.call_once(|| log::warn(text));
    }
}
