//! The URLs of SharePoint, OneDrive and Google Drive. People copy them from a browser, so they come in its forms too.

use anyhow::{Context, Result, ensure};

use super::{Parsed, decode, oauth, plain};
use crate::base::{own_files, secret};
use crate::config::raw::RawStorage;
use crate::store::location::{Address, DriveOwner, GdriveOptions, GraphOptions};

const GOOGLE_HOSTS: [&str; 2] = ["drive.google.com", "docs.google.com"];

/// The scheme that an `https` URL stands for, where the login is one that only a drive takes.
pub fn scheme_of_web_address(rest: &str, storage: &RawStorage) -> Option<&'static str> {
    let host = rest.split('/').next()?.to_ascii_lowercase();
    let logins = [&storage.access_token, &storage.refresh_token, &storage.client_id, &storage.service_account];
    logins.iter().find(|login| login.is_some())?;
    let is_google = GOOGLE_HOSTS.contains(&host.as_str());
    if is_google { Some("gdrive") } else { host.ends_with(".sharepoint.com").then_some("sharepoint") }
}

/// A name may hold a `?` too, so only one with a parameter after it starts a query.
fn split_query(rest: &str) -> (&str, &str) {
    let starts_query =
        |after: &str| after.split_once('=').is_some_and(|(name, _)| name.chars().all(char::is_alphanumeric));
    let start = rest.match_indices(['?', '#']).find(|(at, _)| starts_query(&rest[at + 1..]));
    start.map_or((rest, ""), |(at, _)| (&rest[..at], &rest[at + 1..]))
}

fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    query.split(['&', '#']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// The first segment of a URL, and the others.
fn segments(rest: &str) -> Result<(String, Vec<String>)> {
    let mut segments = rest.split('/').filter(|segment| !segment.is_empty()).map(decode);
    let first = segments.next().context("the URL names no site, user or folder")?;
    let has_password = first.split_once('@').is_some_and(|(login, _)| login.contains(':'));
    ensure!(!has_password, "put the credentials in storage");
    Ok((first, segments.collect()))
}

/// The path to what a page of SharePoint shows.
fn path_of_page(mut path: Vec<String>, query: &str) -> Result<Vec<String>> {
    if let Some(shown) = parameter(query, "id").or_else(|| parameter(query, "RootFolder")) {
        return Ok(decode(shown).split('/').filter(|name| !name.is_empty()).map(str::to_owned).collect());
    }
    // A link starts with the kind of its target, such as `:f:`, and then `r` if a path follows.
    if path.first().is_some_and(|kind| kind.starts_with(':') && kind.ends_with(':')) {
        ensure!(
            path.get(1).is_some_and(|way| way == "r") && !path.iter().any(|name| name == "_layouts"),
            "this link does not say where its target lies; open its folder in a browser, and copy that address"
        );
        path.drain(..2);
    }
    if matches!(&path[..], [.., forms, view] if forms == "Forms" && view.ends_with(".aspx")) {
        path.truncate(path.len() - 2);
    }
    Ok(path)
}

pub fn graph(rest: &str, storage: &RawStorage, owner: fn(String) -> DriveOwner) -> Result<Parsed> {
    let (address, query) = split_query(rest);
    let ((name, written), mut login) = (segments(address)?, oauth(storage)?);
    let path = path_of_page(written.clone(), query)?;
    let shown = if path == written { address.to_owned() } else { format!("{name}/{}", path.join("/")) };
    if login.access_token.is_none() && login.refresh_token.is_none() {
        let variable = |name| std::env::var(name).ok();
        login.tenant_id = login.tenant_id.or_else(|| variable("AZURE_TENANT_ID"));
        login.client_id = login.client_id.or_else(|| variable("AZURE_CLIENT_ID"));
        login.client_secret =
            login.client_secret.or_else(|| variable("AZURE_CLIENT_SECRET")).inspect(|value| secret::register(value));
    }
    let is_site = path.first().is_some_and(|first| first == "personal") && !name.contains('@') && name.contains('.');
    let owner = if is_site { DriveOwner::Site(name) } else { owner(name) };
    Ok((shown, Address::Graph(GraphOptions { owner, path, endpoint: plain(&storage.endpoint)?, login })))
}

pub fn gdrive(rest: &str, storage: &RawStorage) -> Result<Parsed> {
    let (mut shown, query) = split_query(rest);
    let ((mut id, mut path), login) = (segments(shown)?, oauth(storage)?);
    if GOOGLE_HOSTS.contains(&id.as_str()) {
        let after_kind = shown.split('/').skip_while(|word| !["folders", "d"].contains(word)).nth(1);
        shown = after_kind.or(parameter(query, "id")).context("the address names no folder or file")?;
        (id, path) = (shown.to_owned(), Vec::new());
    } else if !query.is_empty() && matches!(&path[..], [page] if page == "edit" || page == "view") {
        path.clear();
    }
    let mut service_account = plain(&storage.service_account)?;
    if service_account.is_none() && login.access_token.is_none() && login.refresh_token.is_none() {
        service_account = std::env::var("GOOGLE_APPLICATION_CREDENTIALS").ok();
    }
    service_account.iter().filter(|key| !key.contains('{')).for_each(own_files::register);
    let resource_key = parameter(query, "resourcekey").inspect(|key| secret::register(key)).map(decode);
    let options = GdriveOptions { id, resource_key, path, endpoint: plain(&storage.endpoint)?, service_account, login };
    Ok((shown.to_owned(), Address::Gdrive(options)))
}
