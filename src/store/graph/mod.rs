//! SharePoint and OneDrive, through Microsoft Graph.

mod library;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use super::api::{Api, Call, REQUESTS_AT_ONCE, Service, item_of};
use super::location::{GraphOptions, Patience};
use super::oauth::{Grant, Tokens};
use super::walk::{self, Folder, Item};
use super::web::checked_endpoint;
use super::{Body, Capabilities, Delivery, DriveItem, FileMeta, Listing, Native, Request, Scope, Store};
use crate::value::Nanos;

const USUAL_ENDPOINT: &str = "https://graph.microsoft.com";
const FIELDS: &str = "id,name,size,file,folder,remoteItem,parentReference,cTag,eTag,lastModifiedDateTime";
/// SharePoint writes a library's metadata into documents and pages, so their bytes move with it and their listed size is
/// often wrong. It leaves these alone.
const PLAIN_ENDINGS: [&str; 22] = [
    "csv", "tsv", "txt", "dat", "log", "json", "jsonl", "ndjson", "parquet", "avro", "arrow", "feather", "zip", "7z",
    "tar", "tgz", "gz", "zst", "bz2", "xz", "gpg", "pgp",
];
/// A file up to this size is fetched whole, so a wrong size does no harm.
const LARGEST_WHOLE: u64 = 4 << 20;

static GRAPH: Service = Service {
    version: "/v1.0",
    // Without it, OneDrive for Business leaves its shortcuts out of a listing.
    headers: &[("prefer", "Include-Feature=AddToOneDrive")],
    throttling_codes: &["activityLimitReached"],
    takes_ranges: false,
    permissions: "the app needs Sites.Read.All for SharePoint or Files.Read.All for OneDrive, with an admin's consent",
};

#[derive(Deserialize)]
struct Page<T> {
    value: Vec<T>,
    #[serde(rename = "@odata.nextLink")]
    next_link: Option<String>,
}

/// Graph's `driveItem`. One with neither `file` nor `folder`, such as a notebook, holds no data.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: String,
    #[serde(default)]
    name: String,
    size: Option<u64>,
    file: Option<FileFacet>,
    folder: Option<IgnoredAny>,
    /// What a shortcut leads to.
    remote_item: Option<Box<Entry>>,
    parent_reference: Option<Parent>,
    c_tag: Option<String>,
    e_tag: Option<String>,
    last_modified_date_time: Option<String>,
}

#[derive(Deserialize)]
struct FileFacet {
    hashes: Option<Hashes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hashes {
    quick_xor_hash: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parent {
    drive_id: Option<String>,
}

impl Entry {
    /// `beside` is an item in the drive where this one was found.
    fn place(&self, beside: &DriveItem) -> DriveItem {
        let target = self.remote_item.as_deref().unwrap_or(self);
        let drive = target.parent_reference.as_ref().and_then(|parent| parent.drive_id.as_ref());
        DriveItem {
            id: target.id.clone(),
            drive: drive.unwrap_or(&beside.drive).clone(),
            resource_key: None,
            is_linked: beside.is_linked || self.remote_item.is_some(),
        }
    }

    fn is_folder(&self) -> bool {
        self.remote_item.as_deref().unwrap_or(self).folder.is_some()
    }

    /// The eTag moves with any metadata, and the cTag with some, so each serves only where there is nothing better.
    fn version(&self) -> Result<String> {
        let hash = self.file.as_ref().and_then(|file| file.hashes.as_ref()?.quick_xor_hash.as_ref());
        let tag = hash.or(self.c_tag.as_ref()).or(self.e_tag.as_ref()).or(self.last_modified_date_time.as_ref());
        Ok(format!("{} {}", self.id, tag.context("the server gives it no version")?))
    }
}

pub struct Graph {
    api: Api,
    options: GraphOptions,
}

impl Graph {
    pub fn new(options: &GraphOptions, patience: Patience) -> Result<Self> {
        let endpoint = checked_endpoint(options.endpoint.as_deref().unwrap_or(USUAL_ENDPOINT))?;
        let grant = Grant::of_microsoft(&options.login, &Url::parse(&endpoint)?.origin().ascii_serialization())?;
        let tokens = Tokens::new(options.login.access_token.as_deref(), grant, patience)?
            .context("it needs storage.tenant_id, client_id and client_secret, or storage.access_token")?;
        Ok(Self { api: Api::new(&endpoint, &GRAPH, tokens, patience)?, options: options.clone() })
    }

    fn all_pages<T: DeserializeOwned>(&self, mut call: Call) -> Result<Vec<T>> {
        let (mut items, mut links) = (Vec::new(), HashSet::new());
        loop {
            let page: Page<T> = self.api.get(&call)?;
            items.extend(page.value);
            let Some(link) = page.next_link else { return Ok(items) };
            call = Call::of(Url::parse(&link).context("the link to the next page is no URL")?);
            ensure!(self.api.is_own(&call.url), "the next page is on another server, which must not get the token");
            ensure!(links.insert(link), "the server's pages go round in a circle");
        }
    }

    fn about(&self, item: &DriveItem) -> Call {
        self.api.call(["drives", &item.drive, "items", &item.id]).with("$select", FIELDS)
    }

    fn content(&self, item: &DriveItem) -> Call {
        self.api.call(["drives", &item.drive, "items", &item.id, "content"])
    }

    fn version_now(&self, item: &DriveItem) -> Result<String> {
        self.api.get_once::<Entry>(&self.about(item))?.version()
    }

    /// `None` for what is no file.
    fn file(&self, entry: Entry, folder: &str, place: DriveItem) -> Result<Option<FileMeta>> {
        let path = format!("{folder}{}", entry.name);
        let entry = if entry.remote_item.is_some() { self.api.get(&self.about(&place))? } else { entry };
        if entry.file.is_none() {
            return Ok(None);
        }
        let lacks = |what| format!("the server gives {path} no {what}");
        let (size, ending) = (entry.size.with_context(|| lacks("size"))?, path.rsplit('.').next().unwrap_or_default());
        let delivery = match PLAIN_ENDINGS.iter().any(|plain| plain.eq_ignore_ascii_case(ending)) {
            true if size > LARGEST_WHOLE => Delivery::Ranges,
            true => Delivery::Whole,
            false => Delivery::Generated,
        };
        Ok(Some(FileMeta {
            size,
            delivery,
            modified: Nanos::parse(entry.last_modified_date_time.as_deref().with_context(|| lacks("time"))?)?,
            etag: Some(entry.version()?.into()),
            inode: place.inode(),
            native: Some(Arc::new(Native::Drive(place))),
            path: path.into(),
            ..FileMeta::default()
        }))
    }

    fn read_folder(&self, folder: &Folder<DriveItem>) -> Result<Vec<Item<DriveItem>>> {
        let children = self.api.call(["drives", &folder.real.drive, "items", &folder.real.id, "children"]);
        let entries: Vec<Entry> = self.all_pages(children.with("$select", FIELDS).with("$top", "999"))?;
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        // An item comes on two pages if the folder changes between them.
        for entry in entries.into_iter().filter(|entry| seen.insert(entry.id.clone())) {
            let place = entry.place(&folder.real);
            if entry.is_folder() {
                items.push(Item::Folder { name: entry.name, real: place });
            } else {
                items.extend(self.file(entry, &folder.path, place)?.map(Item::File));
            }
        }
        Ok(items)
    }
}

impl Store for Graph {
    fn capabilities(&self) -> Capabilities {
        self.api.capabilities()
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let (entry, place) = self.find_source()?;
        if entry.is_folder() {
            return walk::walk(place, scope, REQUESTS_AT_ONCE, |folder| self.read_folder(folder))
                .map(Listing::of_folder);
        }
        let file = self.file(entry, "", place)?.context("it is neither a file nor a folder")?;
        Ok(Listing { is_one_file: true, ..Listing::of_folder(vec![file]) })
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let item = item_of(request.file)?;
        self.api.open(&self.content(item), request, || self.version_now(item))
    }

    fn open_whole(&self, file: &FileMeta, is_repeat: bool) -> Result<Box<dyn Body>> {
        let item = item_of(file)?;
        let is_unchanged = || Ok(!is_repeat || file.etag.as_deref() == Some(&self.version_now(item)?));
        self.api.open_whole(&self.content(item), is_unchanged)
    }

    fn is_linked(&self, file: &FileMeta) -> bool {
        item_of(file).is_ok_and(|item| item.is_linked)
    }
}
