"""A stand-in for Microsoft Graph and its token service, from their references."""

from urllib.parse import urlencode

from drive_server import Handler, Refusal, checksum, iso
from servers import SECRET

SITE = {"id": "corp.example,1,2", "name": "fin", "displayName": "Finance", "webUrl": "https://corp.example/sites/fin"}
OTHER_SITES = [
    {"id": f"corp.example,3,{number}", "displayName": name, "webUrl": f"https://corp.example/sites/s{number}"}
    for number, name in enumerate(["Finance archive", "Twin", "Twin"])
]
SUBSITE = {"id": "corp.example,1,9", "name": "tax", "webUrl": f"{SITE['webUrl']}/tax"}
LIBRARIES = [
    {"id": "b!empty", "name": "Assets", "webUrl": f"{SITE['webUrl']}/Assets"},
    {"id": "b!lake", "name": "Documents", "webUrl": f"{SITE['webUrl']}/Shared%20Documents"},
]


class Graph(Handler):
    def error(self, refusal):
        return {"code": refusal.code, "message": "The request was refused."}

    def accepts(self, form):
        if self.path == "/proxy":
            return self.headers["Authorization"] == f"Bearer {SECRET}" and form.get("refresh_token") == SECRET
        grants = {
            "client_credentials": form.get("scope") == f"http://{self.headers['Host']}/.default",
            "refresh_token": form.get("refresh_token") == SECRET,
        }
        is_known = (form.get("client_id"), form.get("client_secret")) == ("app", SECRET)
        return self.path == "/corp/oauth2/v2.0/token" and is_known and grants.get(form.get("grant_type"))

    def item(self, path):
        status = path.lstat()
        item = {"id": self.server.id_of(path), "name": path.name, "parentReference": {"driveId": "b!lake"}}
        item |= {"lastModifiedDateTime": iso(status.st_mtime), "eTag": str(status.st_ctime_ns), "size": status.st_size}
        if path.is_symlink():
            target = path.resolve()
            facet = "folder" if target.is_dir() else "file"
            drive = "b!lake" if "lake" in target.parts else "b!far"
            item["remoteItem"] = {"id": self.server.id_of(target), "parentReference": {"driveId": drive}, facet: {}}
        elif path.is_dir():
            item["package" if path.suffix == ".one" else "folder"] = {}
        else:
            item |= {"file": {"hashes": {"quickXorHash": checksum(path)}}, "cTag": str(status.st_ctime_ns)}
            # SharePoint lists a size for Office files and pages that their downloads do not have.
            item["size"] += 700 * (path.suffix in (".xlsx", ".html") or path.stem == "missized")
        return {key: value for key, value in item.items() if key in self.query.get("$select", key).split(",")}

    def send_page(self, items, describe=dict):
        items, after = self.page(items, int(self.query.get("$skiptoken", 0)), self.query.get("$top", 200))
        page = {"value": [describe(item) for item in items]}
        if after:
            query = urlencode(self.query | {"$skiptoken": after})
            page["@odata.nextLink"] = f"http://{self.headers['Host']}{self.path.split('?')[0]}?{query}"
        self.send(200, self.server.edit_page(page))

    def answer(self, *segments):
        server = self.server
        match segments:
            case "v1.0", "sites":
                word = self.query["search"].lower()
                self.send_page([site for site in (*OTHER_SITES, SITE) if word in site["displayName"].lower()])
            case ("v1.0", "sites", "corp.example:", "sites", "fin") | ("v1.0", "sites", "corp.example,1,2"):
                self.send(200, SITE)
            case "v1.0", "sites", "corp.example:", "sites", "fin", "tax":
                self.send(200, SUBSITE)
            case "v1.0", "sites", "corp.example,1,9", "drives":
                self.send_page([{**LIBRARIES[1], "name": "Returns"}])
            case "v1.0", "sites", "corp.example,1,2", "drives":
                self.send_page(LIBRARIES)
            case ("v1.0", "sites", "corp.example,1,2", "drive") | ("v1.0", "users", "ann@corp.example", "drive"):
                self.send(200, LIBRARIES[1])
            case "v1.0", "drives", "b!lake", "root":
                self.send(200, self.item(server.root))
            case "v1.0", "drives", _, "items", parent, name if parent.endswith(":"):
                child = server.path_of(parent[:-1]) / name
                if not child.exists():
                    raise Refusal(404, "itemNotFound")
                self.send(200, self.item(child))
            case "v1.0", "drives", _, "items", item:
                self.send(200, self.item(server.path_of(item)))
            case "v1.0", "drives", _, "items", item, "children":
                if server.path_of(item).name == "shut":
                    raise Refusal(403, "accessDenied")
                shows_shortcuts = self.headers["Prefer"] == "Include-Feature=AddToOneDrive"
                children = sorted(server.path_of(item).iterdir())
                self.send_page([path for path in children if shows_shortcuts or not path.is_symlink()], self.item)
            case "v1.0", "drives", _, "items", item, "content":
                if "Range" in self.headers:
                    server.faults.append("a range belongs on the download link")
                self.redirect_to(server.path_of(item).name, server.path_of(item).read_bytes())
            case _:
                raise Refusal(404, "itemNotFound")
