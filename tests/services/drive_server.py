"""What the stand-ins for Microsoft Graph and Google Drive share. Each serves a folder, in which a link is a shortcut."""

import functools
import hashlib
import itertools
import json
import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from servers import SECRET


class Refusal(Exception):
    def __init__(self, status, code, headers=None):
        self.status, self.code, self.headers = status, code, headers or {}


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@functools.lru_cache(4096)
def _checksum(path, _changed):
    return hashlib.md5(path.read_bytes()).hexdigest()


def checksum(path):
    return _checksum(path, (path.stat().st_ctime_ns, path.stat().st_mtime_ns))


class DriveServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port, self.lock, self.numbers = self.server_address[1], threading.RLock(), itertools.count()
        self.reset(Path())

    def reset(self, root):
        self.root, self.paths, self.links = root, {}, {}
        self.tokens = {SECRET: float("inf")}  # the requests that each has left
        self.token_uses, self.logins = 300, 0
        self.page_size = 100
        self.throttles, self.quiet_until = [], 0  # refusals for the next requests
        self.dead_links = 0
        self.may_read = self.is_member = True
        self.export_seconds = 0
        self.downloads = []
        self.faults = []  # what a client did that the references forbid
        self.edit_page = lambda page: page

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):
            raise

    def id_of(self, path):
        own = f"I{path.lstat().st_ino}"
        self.paths[own] = path
        return own

    def path_of(self, item):
        path = self.paths.get(item)
        if not path or not (path.exists() or path.is_symlink()):
            raise Refusal(404, "notFound")
        return path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_content(self, name, content):
        self.server.downloads.append(name)
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked:
            return self.send(200, content)
        start, end = int(asked[1]), min(int(asked[2]) + 1, len(content))
        if start >= len(content):
            return self.send(416, b"")
        self.send(206, content[start:end], {"Content-Range": f"bytes {start}-{end - 1}/{len(content)}"})

    def redirect_to(self, name, content):
        """To another host name on the same port, by a link that serves once."""
        key = f"CANARY-link-{next(self.server.numbers)}"
        self.server.links[key] = (name, content)
        host = self.headers["Host"].replace("127.0.0.1", "localhost")
        self.send(302, b"", {"Location": f"http://{host}/download?tempauth={key}"})

    def download(self):
        server = self.server
        if "Authorization" in self.headers:
            server.faults.append("the token went to the download host")
        link = server.links.pop(self.query.get("tempauth"), None)
        if server.dead_links or not link:
            server.dead_links = max(server.dead_links - 1, 0)
            return self.send(401, b"expired")
        self.send_content(*link)

    def admit(self):
        server, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        with server.lock:
            if time.monotonic() < server.quiet_until:
                server.faults.append("a request came before its Retry-After")
            if server.throttles:
                refusal = server.throttles.pop()
                server.quiet_until = time.monotonic() + int(refusal.headers.get("Retry-After", 0))
                raise refusal
            if server.tokens.get(token, 0) <= 0:
                raise Refusal(401, "InvalidAuthenticationToken")
            server.tokens[token] -= 1
        if not server.may_read:
            raise Refusal(403, "accessDenied")

    def page(self, items, start, asked):
        """The items of one page, and where the next starts."""
        end = start + min(int(asked), self.server.page_size)
        return items[start:end], end if end < len(items) else None

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        try:
            if url.path == "/download":
                return self.download()
            self.admit()
            self.answer(*[unquote(segment) for segment in url.path.split("/")[1:]])
        except Refusal as refusal:
            self.send(refusal.status, {"error": self.error(refusal)}, refusal.headers)

    def do_POST(self):
        server, text = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_json = self.headers["Content-Type"] == "application/json"
        if not self.accepts(json.loads(text) if is_json else dict(parse_qsl(text))):
            return self.send(401, {"error": "invalid_client", "error_description": f"Bad login {text}\r\nTrace: 1"})
        token = f"CANARY-token-{next(server.numbers)}"
        server.tokens[token], server.logins = server.token_uses, server.logins + 1
        self.send(200, {"access_token": token, "token_type": "Bearer", "expires_in": 3599})
