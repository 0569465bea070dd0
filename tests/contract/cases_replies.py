"""What real HTTP and S3 servers answer, from a stand-in on loopback."""

import email.utils
import gzip
import itertools
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import same, zipped

CSV = b"id,v\n1,x\n2,y\n"
OBJECT = '<Contents><Key>a.csv</Key><Size>13</Size><LastModified>2025-01-15T08:30:00Z</LastModified><ETag>"e"</ETag></Contents>'


@contextmanager
def _serve(answer):
    """The answer takes the request, and gives a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()


def _bucket(url):
    return {
        "path": "s3://lake",
        "storage": {
            "endpoint": url,
            "region": "us-east-1",
            "access_key_id": "test",
            "secret_access_key": "dummy-secret",
            "retries": 1,
        },
    }


def an_export_made_for_each_request(lake):
    def answer(_):
        time.sleep(1.1)
        return 200, CSV, {"Last-Modified": email.utils.formatdate(usegmt=True)}

    with _serve(answer) as url:
        first = lake.sync(path=f"{url}/a.csv")
        same((first.column(), lake.sync(path=f"{url}/a.csv", state=first.state).column()), ([1, 2], []))


def a_file_with_no_time_is_not_young_for_ever(lake):
    with _serve(lambda _: (200, CSV, {"ETag": '"1"'})) as url:
        first = lake.sync(path=f"{url}/a.csv", min_age_seconds=1)
        time.sleep(2)
        same(first.column() + lake.sync(path=f"{url}/a.csv", min_age_seconds=1, state=first.state).column(), [1, 2])


def a_share_link_sets_a_cookie(lake):
    with _serve(
        lambda r: (
            (200, CSV, {})
            if r.headers["Cookie"]
            else (302, b"", {"Location": "/real.csv", "Set-Cookie": "auth=1; path=/"})
        )
    ) as url:
        same(lake.sync(path=f"{url}/share.csv").column(), [1, 2])


def a_download_named_by_its_header(lake):
    with _serve(
        lambda _: (200, zipped({"a.csv": CSV}), {"Content-Disposition": 'attachment; filename="a.zip"'})
    ) as url:
        same(lake.sync(path=f"{url}/download").column(), [1, 2])


def a_job_that_is_still_pending(lake):
    with _serve(lambda _: (202, b'{"status":"pending"}', {})) as url:
        same(lake.sync(path=f"{url}/a.json", storage={"retries": 1}).fails(1, "202").records(), [])


def an_outage_is_no_invalid_format(lake):
    with _serve(
        lambda r: (
            (206, CSV[:1], {"ETag": '"1"', "Content-Range": "bytes 0-0/13"})
            if r.headers["Range"] == "bytes=0-0"
            else (503, b"", {})
        )
    ) as url:
        lake.sync(path=f"{url}/a.csv", invalid_format_action="ignore", storage={"retries": 1}).fails(1, "503")


def a_listing_that_cannot_go_on(lake):
    def answer(request):
        if "a.csv" in request.path.partition("?")[0]:
            return (
                206,
                CSV,
                {"ETag": '"e"', "Last-Modified": "Wed, 15 Jan 2025 08:30:00 GMT", "Content-Range": "bytes 0-12/13"},
            )
        return 200, f"<ListBucketResult><IsTruncated>true</IsTruncated>{OBJECT}</ListBucketResult>".encode(), {}

    with _serve(answer) as url:
        lake.sync(**_bucket(url)).fails(1)


def a_sign_in_page_is_no_empty_bucket(lake):
    with _serve(
        lambda _: (200, b"<!DOCTYPE html><html><body>Sign in</body></html>", {"Content-Type": "text/html"})
    ) as url:
        lake.sync(**_bucket(url)).fails(1)


def _ranged(request, body, headers):
    if not request.headers["Range"]:
        return 200, body, headers
    start, end = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
    return 206, body[start : end + 1], {**headers, "Content-Range": f"bytes {start}-{end}/{len(body)}"}


def etags_that_alternate(lake):
    tags = itertools.cycle(['"a"', '"b"', '"c"'])
    body = b"id,v\n" + b"".join(b"%d,x\n" % i for i in range(90_000))
    with _serve(lambda request: _ranged(request, body, {"ETag": next(tags)})) as url:
        first = lake.sync(path=f"{url}/a.csv")
        same((len(first.column()), lake.sync(path=f"{url}/a.csv", state=first.state).column()), (90_000, []))


def a_wait_until_a_date(lake):
    ready = int(time.time()) + 2
    busy = (503, b"", {"Retry-After": email.utils.formatdate(ready, usegmt=True)})
    with _serve(lambda _: busy if time.time() < ready else (200, CSV, {})) as url:
        same(lake.sync(path=f"{url}/a.csv", storage={"retries": 1}).column(), [1, 2])


def a_dropped_connection_is_not_judged_by_its_path(lake):
    answers = iter([None, (200, CSV, {})])
    with _serve(lambda _: next(answers)) as url:
        same(lake.sync(path=f"{url}/certificate.csv").column(), [1, 2])


def a_redirect_in_raw_utf8(lake):
    moved = (302, b"", {"Location": "/März.csv".encode().decode("latin-1")})
    with _serve(lambda request: (200, CSV, {}) if request.path == "/M%C3%A4rz.csv" else moved) as url:
        same(lake.sync(path=f"{url}/a.csv").column(), [1, 2])


def a_listing_that_is_cut_off_or_goes_in_a_circle(lake):
    again = "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken></ListBucketResult>"
    for end in ("", again):
        with _serve(lambda _, end=end: (200, f"<ListBucketResult>{OBJECT}{end}".encode(), {})) as url:
            lake.sync(**_bucket(url)).fails(1, "cannot list")


def an_outage_is_no_missing_object(lake):
    empty = (200, b"<ListBucketResult></ListBucketResult>", {})
    with _serve(lambda request: (503, b"", {}) if request.command == "HEAD" else empty) as url:
        lake.sync(**{**_bucket(url), "path": "s3://lake/a.csv"}).fails(1, "503")


def google_inflates_a_gzipped_object_unless_told_not_to(lake):
    packed = gzip.compress(CSV)
    headers = {"ETag": '"e"', "Last-Modified": "Wed, 15 Jan 2025 08:30:00 GMT"}

    def answer(request):
        if "list-type" in request.path:
            return (
                200,
                f"<ListBucketResult>{OBJECT.replace('>13<', f'>{len(packed)}<')}</ListBucketResult>".encode(),
                {},
            )
        if request.headers["Authorization"] != "Bearer dummy-token" or request.headers["Accept-Encoding"] != "gzip":
            return 200, CSV, {**headers, "ETag": 'W/"e"'}
        stored = {**headers, "Content-Encoding": "gzip"}
        return _ranged(request, packed, stored) if has_ranges else (200, packed, stored)

    for has_ranges in (True, False):  # noqa: B007
        with _serve(answer) as url:
            same(lake.sync(path="gs://lake", storage={"endpoint": url, "access_token": "dummy-token"}).column(), [1, 2])
