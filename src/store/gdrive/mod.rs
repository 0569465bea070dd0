//! Google Drive, with its shared drives, shortcuts and Sheets.

mod entry;
mod login;
mod namesakes;

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use self::entry::{Entry, FIELDS};
use self::namesakes::Found;
use super::api::{Api, Call, REQUESTS_AT_ONCE, Refusal, Service, item_of};
use super::location::{GdriveOptions, Patience};
use super::oauth::Tokens;
use super::walk::{self, Folder, Item};
use super::{Body, Capabilities, Delivery, DriveItem, FileMeta, Listing, Request, Scope, Store};
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::parallel::lock;

const USUAL_ENDPOINT: &str = "https://www.googleapis.com";
const EXPORT_ORIGIN: &str = "https://docs.google.com";
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
/// Drive answers alike for what does not exist and for what is not shared.
const NOT_FOUND: &str = "there is no such file or folder, or it is not shared with this account";

static DRIVE: Service = Service {
    version: "/drive/v3",
    headers: &[],
    throttling_codes: &["rateLimitExceeded", "userRateLimitExceeded"],
    takes_ranges: true,
    permissions: "the login needs the scope drive.readonly and the right to download, and its project needs the Drive API",
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    files: Vec<Entry>,
    next_page_token: Option<String>,
    #[serde(default)]
    incomplete_search: bool,
}

pub struct Gdrive {
    api: Api,
    options: GdriveOptions,
    /// The shared drives of which the account sees only some folders.
    not_joined: Mutex<HashSet<String>>,
}

fn with_key(mut call: Call, item: &DriveItem) -> Call {
    let pair = item.resource_key.as_ref().and_then(|key| format!("{}/{key}", item.id).parse().ok());
    if let Some(pair) = pair {
        call.headers.insert("x-goog-drive-resource-keys", pair);
    }
    call
}

fn is_for_members(error: &anyhow::Error) -> bool {
    Refusal::is_not_found(error)
        || Refusal::within(error).is_some_and(|refusal| refusal.code.ends_with("MembershipRequired"))
}

fn explain_absence(error: anyhow::Error) -> anyhow::Error {
    if Refusal::is_not_found(&error) { anyhow::anyhow!(NOT_FOUND) } else { error }
}

impl Gdrive {
    pub fn new(options: &GdriveOptions, patience: Patience) -> Result<Self> {
        let tokens = Tokens::new(options.login.access_token.as_deref(), login::grant(options)?, patience)?
            .context("it needs storage.service_account or storage.access_token")?;
        let api = Api::new(options.endpoint.as_deref().unwrap_or(USUAL_ENDPOINT), &DRIVE, tokens, patience)?;
        Ok(Self { api, options: options.clone(), not_joined: Mutex::default() })
    }

    fn item(&self, item: &DriveItem) -> Call {
        with_key(self.api.call(["files", &item.id]).with("supportsAllDrives", "true"), item)
    }

    fn about(&self, item: &DriveItem) -> Result<Entry> {
        self.api.get(&self.item(item).with("fields", FIELDS))
    }

    fn version_now(&self, item: &DriveItem) -> Result<String> {
        Ok(self.api.get_once::<Entry>(&self.item(item).with("fields", FIELDS))?.version())
    }

    fn children(&self, folder: &DriveItem) -> Result<Vec<Entry>> {
        let id = folder.id.replace('\\', "\\\\").replace('\'', "\\'");
        let search = with_key(self.api.call(["files"]), folder)
            .with("q", &format!("'{id}' in parents and trashed = false"))
            .with("fields", &format!("nextPageToken,incompleteSearch,files({FIELDS})"))
            .with("pageSize", "1000")
            .with("supportsAllDrives", "true")
            .with("includeItemsFromAllDrives", "true");
        // Only a member may search a shared drive as such, which is the surest way to a whole listing.
        if !folder.drive.is_empty() && !lock(&self.not_joined).contains(&folder.drive) {
            match self.all_pages(search.clone().with("corpora", "drive").with("driveId", &folder.drive)) {
                Err(error) if is_for_members(&error) => lock(&self.not_joined).insert(folder.drive.clone()),
                outcome => return outcome,
            };
        }
        self.all_pages(search)
    }

    fn all_pages(&self, first: Call) -> Result<Vec<Entry>> {
        let (mut call, mut entries, mut tokens) = (first.clone(), Vec::new(), HashSet::new());
        loop {
            let page: Page = self.api.get(&call)?;
            ensure!(!page.incomplete_search, "Drive says that its listing is incomplete");
            entries.extend(page.files);
            let Some(token) = page.next_page_token.filter(|token| !token.is_empty()) else { return Ok(entries) };
            call = first.clone().with("pageToken", &token);
            ensure!(tokens.insert(token), "the server's pages go round in a circle");
        }
    }

    /// It fails for a folder that would list as empty, whatever it holds.
    fn about_folder(&self, folder: &DriveItem) -> Result<Entry> {
        let entry = self.about(folder).map_err(explain_absence)?;
        ensure!(entry.may_be_listed(), "this account may see the folder, but not what is in it");
        Ok(entry)
    }

    /// The children of a folder that may be a shortcut's target.
    fn children_behind_link(&self, folder: &DriveItem) -> Result<Vec<Entry>> {
        let target = self.about_folder(folder)?;
        if target.trashed { Ok(Vec::new()) } else { self.children(&target.place(true)) }
    }

    /// `None` for a shortcut to something in the bin.
    fn file(&self, entry: &Entry, folder: &str, is_linked: bool) -> Result<Option<FileMeta>> {
        let (path, place) = (format!("{folder}{}", entry.spelled_name()), entry.place(is_linked));
        if !entry.is_shortcut() {
            return entry.to_file(path, place).map(Some);
        }
        match self.about(&place) {
            Ok(target) if target.trashed || !target.is_file() => Ok(None),
            Ok(target) => target.to_file(path, target.place(true)).map(Some),
            Err(error) if Refusal::is_not_found(&error) => entry.to_file(path, place).map(Some),
            Err(error) => Err(error),
        }
    }

    /// Returns the folders, and adds the files to `found`. Folders with one name are read as one.
    fn read_folder(&self, folder: &Folder<DriveItem>, found: &Mutex<Vec<Found>>) -> Result<Vec<Item<DriveItem>>> {
        let is_linked = folder.real.is_linked;
        let entries = if is_linked { self.children_behind_link(&folder.real)? } else { self.children(&folder.real)? };
        if entries.is_empty() && !is_linked {
            self.about_folder(&folder.real)?;
        }
        let mut folders = Vec::new();
        for entry in entries {
            if entry.is_folder() {
                folders.push(Item::Folder { name: entry.spelled_name(), real: entry.place(is_linked) });
            } else if entry.is_file()
                && let Some(file) = self.file(&entry, &folder.path, is_linked)?
            {
                lock(found).push(Found { file, id: entry.id, created: entry.created_time });
            }
        }
        Ok(folders)
    }

    /// The folder or file that the URL names.
    fn find_source(&self) -> Result<Entry> {
        let start = DriveItem {
            id: self.options.id.clone(),
            resource_key: self.options.resource_key.clone(),
            ..DriveItem::default()
        };
        let mut entry = self.about(&start).map_err(explain_absence)?;
        ensure!(!entry.trashed, "it is in the bin");
        for name in &self.options.path {
            let mut named = self.children_behind_link(&entry.place(false))?;
            named.retain(|child| child.name == *name || child.spelled_name() == *name);
            let ids = named.iter().map(|child| child.id.as_str()).collect::<Vec<_>>().join(", ");
            ensure!(named.len() < 2, "several things are called \"{name}\"; write gdrive://ID with one of: {ids}");
            entry = named.pop().with_context(|| format!("there is no such file or folder as \"{name}\""))?;
        }
        Ok(entry)
    }

    /// The API exports at most 10 MB. The link that the Sheets menu uses allows more.
    fn export(&self, item: &DriveItem, is_unchanged: &dyn Fn() -> Result<bool>) -> Result<Box<dyn Body>> {
        let slowly = |call| Call { is_slow: true, ..with_key(call, item) };
        let call = slowly(self.api.call(["files", &item.id, "export"]).with("mimeType", XLSX));
        match self.api.open_whole(&call, is_unchanged) {
            Err(error) if Refusal::within(&error).is_some_and(|refusal| refusal.code == "exportSizeLimitExceeded") => {}
            outcome => return outcome,
        }
        let links: Value = self.api.get_once(&self.item(item).with("fields", "exportLinks"))?;
        let link = links["exportLinks"][XLSX].as_str().and_then(|link| Url::parse(link).ok());
        let link = link.filter(|link| self.api.is_own(link) || link.origin().ascii_serialization() == EXPORT_ORIGIN);
        match link.map(|link| self.api.open_whole(&slowly(Call::of(link)), is_unchanged)) {
            Some(Err(error)) if Refusal::within(&error).is_some() => {}
            Some(outcome) => return outcome,
            None => {}
        }
        let message = "this Sheet is too large for Google to export; split it, or leave it out with exclude";
        bail!(FileError::new(ErrorKind::Limit, message))
    }
}

impl Store for Gdrive {
    fn capabilities(&self) -> Capabilities {
        self.api.capabilities()
    }

    fn list(&self, scope: &Scope) -> Result<Listing> {
        let source = self.find_source()?;
        if source.is_folder() {
            let found = Mutex::default();
            walk::walk(source.place(false), scope, REQUESTS_AT_ONCE, |folder| self.read_folder(folder, &found))?;
            return Ok(namesakes::tell_apart(std::mem::take(&mut lock(&found)), scope.has_loaded));
        }
        ensure!(source.is_file(), "of Google's own documents, only a Sheet can be read");
        let file = self.file(&source, "", false)?.context("it is in the bin")?;
        Ok(Listing { is_one_file: true, ..Listing::of_folder(vec![file]) })
    }

    fn open(&self, request: &Request) -> Result<Box<dyn Body>> {
        let item = item_of(request.file)?;
        self.api
            .open(&self.item(item).with("alt", "media"), request, || self.version_now(item))
            .map_err(explain_absence)
    }

    fn open_whole(&self, file: &FileMeta, is_repeat: bool) -> Result<Box<dyn Body>> {
        let item = item_of(file)?;
        ensure!(file.delivery == Delivery::Generated, "it is a shortcut, and {NOT_FOUND}");
        let is_unchanged = || Ok(!is_repeat || file.etag.as_deref() == Some(&self.version_now(item)?));
        self.export(item, &is_unchanged).map_err(explain_absence)
    }

    fn is_linked(&self, file: &FileMeta) -> bool {
        item_of(file).is_ok_and(|item| item.is_linked)
    }
}
