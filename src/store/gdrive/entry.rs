//! What Drive says of a file, a folder or a shortcut.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::store::{Delivery, DriveItem, FileMeta, Native};
use crate::value::Nanos;

pub const FIELDS: &str = "id,name,mimeType,size,md5Checksum,createdTime,modifiedTime,trashed,driveId,resourceKey,\
    shortcutDetails,capabilities/canListChildren";
const FOLDER: &str = "application/vnd.google-apps.folder";
const SHEET: &str = "application/vnd.google-apps.spreadsheet";
/// The start of the types of Google's own documents, which have no bytes.
const GOOGLE_TYPE: &str = "application/vnd.google-apps.";
/// A Sheet has no size until it is exported.
const SHEET_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub name: String,
    mime_type: String,
    size: Option<String>,
    md5_checksum: Option<String>,
    pub created_time: Option<String>,
    modified_time: Option<String>,
    #[serde(default)]
    pub trashed: bool,
    drive_id: Option<String>,
    resource_key: Option<String>,
    shortcut_details: Option<Shortcut>,
    capabilities: Option<Rights>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rights {
    can_list_children: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shortcut {
    target_id: String,
    target_mime_type: Option<String>,
    target_resource_key: Option<String>,
}

impl Entry {
    pub fn is_shortcut(&self) -> bool {
        self.shortcut_details.is_some()
    }

    /// For a shortcut, the type of its target.
    fn kind(&self) -> &str {
        self.shortcut_details.as_ref().map_or(&self.mime_type, |to| to.target_mime_type.as_deref().unwrap_or_default())
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FOLDER
    }

    pub fn may_be_listed(&self) -> bool {
        !self.is_folder() || self.capabilities.as_ref().is_none_or(|rights| rights.can_list_children != Some(false))
    }

    pub fn is_file(&self) -> bool {
        self.kind() == SHEET || !self.kind().starts_with(GOOGLE_TYPE)
    }

    /// As a part of a path. A Sheet gets the ending of the workbook that it becomes.
    pub fn spelled_name(&self) -> String {
        let is_bare_sheet = self.kind() == SHEET && !self.name.to_lowercase().ends_with(".xlsx");
        self.name.replace('/', "%2F") + if is_bare_sheet { ".xlsx" } else { "" }
    }

    /// For a shortcut, where it leads.
    pub fn place(&self, is_linked: bool) -> DriveItem {
        match &self.shortcut_details {
            Some(to) => DriveItem {
                id: to.target_id.clone(),
                drive: String::new(),
                resource_key: to.target_resource_key.clone(),
                is_linked: true,
            },
            None => DriveItem {
                id: self.id.clone(),
                drive: self.drive_id.clone().unwrap_or_default(),
                resource_key: self.resource_key.clone(),
                is_linked,
            },
        }
    }

    /// Drive's own `version` moves with any metadata, so it is not used.
    pub fn version(&self) -> String {
        format!("{} {}", self.id, self.md5_checksum.as_ref().or(self.modified_time.as_ref()).unwrap_or(&self.id))
    }

    /// A shortcut whose target cannot be seen makes a file too, which fails if it is read.
    pub fn to_file(&self, path: String, place: DriveItem) -> Result<FileMeta> {
        let lacks = |what| format!("the server gives {path} no {what}");
        let (size, delivery) = match &self.size {
            _ if self.kind() == SHEET => (SHEET_BYTES, Delivery::Generated),
            _ if self.is_shortcut() => (1, Delivery::Whole),
            size => {
                (size.as_ref().and_then(|size| size.parse().ok()).with_context(|| lacks("size"))?, Delivery::Ranges)
            }
        };
        Ok(FileMeta {
            size,
            delivery,
            // A formula such as IMPORTRANGE brings new rows, and no new time.
            changes_unseen: delivery == Delivery::Generated,
            modified: Nanos::parse(self.modified_time.as_deref().with_context(|| lacks("time"))?)?,
            etag: Some(self.version().into()),
            inode: place.inode(),
            native: Some(Arc::new(Native::Drive(place))),
            path: path.into(),
            ..FileMeta::default()
        })
    }
}
