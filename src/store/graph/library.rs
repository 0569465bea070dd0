//! From the names in a URL to a site, a library and the item in it.

use anyhow::{Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{Entry, FIELDS, Graph};
use crate::base::error::some_of;
use crate::base::paths::last_segment;
use crate::store::DriveItem;
use crate::store::api::{Call, Refusal};
use crate::store::location::DriveOwner;

/// A site or a library.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    id: String,
    name: Option<String>,
    display_name: Option<String>,
    web_url: Option<String>,
}

impl Named {
    /// The library "Documents" is "Shared Documents" in a browser's address, and people copy either.
    fn is_called(&self, wanted: &str) -> bool {
        let in_address = percent_decode_str(last_segment(self.address())).decode_utf8_lossy();
        let names = [self.name.as_deref(), self.display_name.as_deref(), Some(&in_address)];
        self.id == wanted || names.into_iter().flatten().any(|name| name.to_lowercase() == wanted.to_lowercase())
    }

    fn address(&self) -> &str {
        self.web_url.as_deref().unwrap_or_default()
    }
}

impl Graph {
    /// The folder or file that the URL names.
    pub(super) fn find_source(&self) -> Result<(Entry, DriveItem)> {
        let (drive, path) = self.find_drive()?;
        let mut place = DriveItem { drive, ..DriveItem::default() };
        let mut entry: Entry =
            self.api.get(&self.api.call(["drives", &place.drive, "root"]).with("$select", FIELDS))?;
        place = entry.place(&place);
        // A step at a time, since Graph follows no shortcut in the middle of a path.
        for name in path {
            let child = self.api.call(["drives", &place.drive, "items", &format!("{}:", place.id), name]);
            entry = self.find(child.with("$select", FIELDS), &format!("file or folder \"{name}\""))?;
            place = entry.place(&place);
        }
        Ok((entry, place))
    }

    fn find<T: serde::de::DeserializeOwned>(&self, call: Call, what: &str) -> Result<T> {
        self.api.get(&call).map_err(|error| match Refusal::is_not_found(&error) {
            true => anyhow!("there is no such {what}"),
            false => error,
        })
    }

    /// The drive's id, and the rest of the path.
    fn find_drive(&self) -> Result<(String, &[String])> {
        let (site, path) = match &self.options.owner {
            DriveOwner::User(user) => {
                let call =
                    if user == "me" { self.api.call(["me", "drive"]) } else { self.api.call(["users", user, "drive"]) };
                let drive: Named = self.find(call, &format!("user with a OneDrive as \"{user}\""))?;
                return Ok((drive.id, &self.options.path));
            }
            DriveOwner::Site(site) => self.find_site(site)?,
        };
        self.find_library(site, path)
    }

    /// A name that is no library's may be a subsite's.
    fn find_library<'a>(&self, site: Named, path: &'a [String]) -> Result<(String, &'a [String])> {
        let Some((name, rest)) = path.split_first() else {
            return Ok((self.find::<Named>(self.api.call(["sites", &site.id, "drive"]), "library")?.id, path));
        };
        let libraries: Vec<Named> = self.all_pages(self.api.call(["sites", &site.id, "drives"]))?;
        if let Some(found) = libraries.iter().find(|drive| drive.is_called(name)) {
            return Ok((found.id.clone(), rest));
        }
        let address = percent_decode_str(site.address()).decode_utf8_lossy();
        let mut above = address.split('/').filter(|segment| !segment.is_empty()).skip(1);
        let host = format!("{}:", above.next().unwrap_or_default());
        match self.api.get(&self.api.call(["sites", &host].into_iter().chain(above).chain([name.as_str()]))) {
            Ok(subsite) => self.find_library(subsite, rest),
            Err(error) if Refusal::within(&error).is_none() => Err(error),
            Err(_) => {
                let names = some_of(libraries.iter().filter_map(|drive| drive.name.as_deref()), 10);
                bail!("there is no such library or subsite as \"{name}\"; the site has: {names}")
            }
        }
    }

    /// The site, and the rest of the path.
    fn find_site(&self, site: &str) -> Result<(Named, &[String])> {
        let path = self.options.path.as_slice();
        let what = format!("site as \"{site}\"");
        // A host or an id has a dot. Neither needs the right to search all sites.
        if let [kind, name, rest @ ..] = path
            && site.contains('.')
            && matches!(kind.as_str(), "sites" | "teams" | "personal")
        {
            let call =
                self.api.call(["sites", &format!("{}:", site.trim_end_matches(':')), kind, name.trim_end_matches(':')]);
            return Ok((self.find(call, &format!("site as \"{name}\""))?, rest));
        }
        if !site.contains('.') && site != "root" {
            let mut sites: Vec<Named> = self.all_pages(self.api.call(["sites"]).with("search", site))?;
            sites.retain(|found| found.is_called(site));
            match sites.as_slice() {
                [] => bail!("there is no such {what}; write its address, as in sharepoint://HOST/sites/NAME/LIBRARY"),
                [only] => return Ok((only.clone(), path)),
                several => bail!(
                    "several sites are called \"{site}\" ({}); write the address of one, as in sharepoint://HOST/sites/NAME/LIBRARY",
                    some_of(several.iter().map(Named::address), 5)
                ),
            }
        }
        Ok((self.find(self.api.call(["sites", site]), &what)?, path))
    }
}
