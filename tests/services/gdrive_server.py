"""A stand-in for Google Drive and its token service, from their references.

The folder is a shared drive. `x.sheet` is a Sheet, `x.doc` a Doc, `x.binned` in the bin, and `a~2.csv` a second `a.csv`.
"""

import base64
import io
import json
import re
import subprocess
import time
import zipfile

from drive_server import Handler, Refusal, checksum, iso

GOOGLE = "application/vnd.google-apps."
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
EXPORT_LIMIT = 5000


def kind(path):
    native = {".sheet": "spreadsheet", ".doc": "document"}.get(path.suffix, "folder" if path.is_dir() else None)
    return GOOGLE + native if native else "text/csv"


def unpack(text):
    return base64.urlsafe_b64decode(text + "==")


class Gdrive(Handler):
    def error(self, refusal):
        return {"code": refusal.status, "message": "The request was refused.", "errors": [{"reason": refusal.code}]}

    def accepts(self, form):
        signed, _, signature = form["assertion"].rpartition(".")
        claims, key = json.loads(unpack(signed.split(".")[1])), self.server.key
        key.with_name("signature").write_bytes(unpack(signature))
        verify = ["openssl", "dgst", "-sha256", "-prverify", key, "-signature", key.with_name("signature")]
        return (
            subprocess.run(verify, input=signed.encode(), capture_output=True).returncode == 0
            and form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and claims["iss"] == "tap@corp.example"
            and claims["aud"] == f"http://{self.headers['Host']}/token"
            and claims["scope"].endswith("/auth/drive.readonly")
            and claims["iat"] <= time.time() < claims["exp"] <= claims["iat"] + 3600
        )

    def item(self, path):
        status, own = path.lstat(), self.server.id_of(path)
        name = re.sub(r"~\d|\.(sheet|doc|binned)$", "", path.name).replace("|", "/")
        item = {"id": own, "name": name, "mimeType": kind(path), "driveId": "shared", "version": status.st_ctime_ns}
        item |= {"modifiedTime": iso(status.st_mtime), "trashed": path.suffix == ".binned"}
        item["createdTime"] = iso(int(path.name.partition("~")[2][:1] or 0))
        if path.is_symlink():
            target = path.resolve()
            target_id = self.server.id_of(target) if target.exists() else "gone"
            details = {"targetId": target_id, "targetMimeType": kind(target), "targetResourceKey": "key"}
            item |= {"mimeType": GOOGLE + "shortcut", "shortcutDetails": details}
        elif path.suffix == ".sheet":
            item |= {"size": "1024", "exportLinks": {XLSX: f"http://{self.headers['Host']}/menu/{own}"}}
        elif not kind(path).startswith(GOOGLE):
            item |= {"size": str(status.st_size), "md5Checksum": checksum(path)}
        if path.name.startswith("keyed"):
            item["resourceKey"] = "key"
        if path.is_dir():
            item["capabilities"] = {"canListChildren": path.name != "limited"}
        fields = re.findall(r"\w+", self.query.get("fields", "id,name,mimeType"))
        return {key: value for key, value in item.items() if key in fields}

    def find(self, item):
        path = self.server.root if item == "shared" else self.server.path_of(item)
        lacks_key = path.name.startswith("keyed") and self.headers["X-Goog-Drive-Resource-Keys"] != f"{item}/key"
        if lacks_key or path.name == "shut":
            raise Refusal(404, "notFound")
        return path

    def list_files(self):
        parent, hides_bin = re.fullmatch(r"'(\w+)' in parents( and trashed = false)?", self.query["q"]).groups()
        wanted = {"supportsAllDrives": "true", "includeItemsFromAllDrives": "true"}
        if "driveId" in self.query and not self.server.is_member:
            raise Refusal(403, "teamDriveMembershipRequired")
        folder = self.server.path_of(parent)
        # What the caller may not see is simply not listed.
        is_seen = wanted.items() <= self.query.items() and folder.name not in ("shut", "limited")
        children = [
            path for path in sorted(folder.iterdir()) if is_seen and not (hides_bin and path.suffix == ".binned")
        ]
        children, after = self.page(children, int(self.query.get("pageToken", 0)), self.query.get("pageSize", 100))
        page = {"files": [self.item(path) for path in children], "incompleteSearch": False}
        if after and "nextPageToken" in self.query["fields"]:
            page["nextPageToken"] = str(after)
        self.send(200, self.server.edit_page(page))

    def exported(self, path):
        """No two exports have the same bytes."""
        content = io.BytesIO(path.read_bytes())
        with zipfile.ZipFile(content, "a") as book:
            book.comment = b"x" * (next(self.server.numbers) % 500 + 1)
        return content.getvalue()

    def answer(self, *segments):
        match segments:
            case "drive", "v3", "files":
                self.list_files()
            case "drive", "v3", "files", _ if self.query.get("supportsAllDrives") != "true":
                raise Refusal(404, "notFound")
            case "drive", "v3", "files", item if self.query.get("alt") == "media":
                path = self.find(item)
                if kind(path).startswith(GOOGLE):
                    raise Refusal(403, "fileNotDownloadable")
                self.send_content(path.name, path.read_bytes())
            case "drive", "v3", "files", item:
                self.send(200, self.item(self.find(item)))
            case "drive", "v3", "files", item, "export" if self.query["mimeType"] == XLSX:
                path = self.find(item)
                time.sleep(self.server.export_seconds)
                if path.stat().st_size > EXPORT_LIMIT:
                    raise Refusal(403, "exportSizeLimitExceeded")
                self.send_content(path.name, self.exported(path))
            case "menu", item:
                path = self.find(item)
                if path.name.startswith("huge"):
                    raise Refusal(413, "tooLarge")
                self.redirect_to(path.name, self.exported(path))
            case _:
                raise Refusal(404, "notFound")
