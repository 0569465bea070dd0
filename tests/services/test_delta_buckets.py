"""`--load` into Delta tables in buckets."""

import http.client
import json
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import servers
from harness import Lake, Warehouse
from lakehouse import Lakehouse
from servers import SECRET, TAP


class InBucket:
    """A store gives `destination(port)`, and `options` for deltalake."""

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = f"{self.lake.home.name}/tables"
        self.table = Lakehouse(self.lake, self.destination(self.port), self.options())

    def test_a_table_loads_is_corrected_and_is_read_back_as_a_source(self):
        for run in range(12):
            self.lake.ids(**{f"f{run}": range(run * 3, run * 3 + 3)})
            self.assertNotIn(SECRET, self.table.sync().ok().err)
        self.lake.ids(f0=[0, 2])
        self.table.sync().ok()
        ids = [0, *range(2, 36)]
        self.assertEqual(self.table.holds("id"), ids)
        copy = Warehouse(
            self.lake, path=f"{self.table.destination['url']}/t", storage=self.table.destination["storage"]
        )
        copy.sync().ok()
        self.assertEqual(copy.holds("id"), ids)

    def test_writers_side_by_side(self):
        self.lake.ids(**{f"f{file}": range(file * 10, file * 10 + 10) for file in range(8)})
        command = self.table.command(top={"checkpoint_rows": 10})
        for tap in [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(3)]:
            self.assertIn(tap.wait(), (0, 1))
        self.table.sync().ok()
        self.assertEqual(self.table.holds("id"), list(range(80)))


def s3(port, folder, bucket="lake"):
    storage = {"endpoint": f"http://127.0.0.1:{port}", "access_key_id": "tester", "secret_access_key": SECRET}
    return {"url": f"s3://{bucket}/{folder}", "storage": storage | {"region": "us-east-1"}}


class Relay(BaseHTTPRequestHandler):
    """Passes requests on. The server's `answer` may change a request, or give another status than the store's."""

    def relay(self):
        body, headers = self.rfile.read(int(self.headers.get("Content-Length", 0))), dict(self.headers)
        store = http.client.HTTPConnection("127.0.0.1", self.server.upstream)

        def ask():
            store.request(self.command, self.path, body, headers)
            return store.getresponse()

        reply = self.server.answer(self, headers, ask)
        self.send_response_only(reply if isinstance(reply, int) else reply.status)
        sent = [] if isinstance(reply, int) else reply.getheaders()
        for name, value in sent:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read() if sent else b"")
        store.close()

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay


class Minio(InBucket, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.minio())

    def destination(self, port):
        return s3(port, self.folder)

    def options(self):
        return self.destination(self.port)["storage"] | {"allow_http": "true"}

    def test_a_bucket_that_refuses_writes(self):
        self.lake.ids(a=[1])
        readable = {
            "url": f"s3://public/{self.folder}",
            "storage": {"endpoint": f"http://127.0.0.1:{self.port}", "anonymous": True},
        }
        Lakehouse(self.lake, readable).sync().fails(1, "cannot write to s3://public", "403")


class Faults(unittest.TestCase):
    """moto checks no signature, so a relay can change what it is asked."""

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.moto())
        servers.upload_s3(cls.port, "/nonexistent", "lake/")

    def through(self, answer):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory())).ids(a=[1])
        relay = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Relay))
        relay.upstream, relay.answer = self.port, answer
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        self.addCleanup(relay.shutdown)
        direct = s3(self.port, self.lake.home.name)
        self.table = Lakehouse(self.lake, direct, direct["storage"] | {"allow_http": "true"})
        return Lakehouse(self.lake, s3(relay.server_port, self.lake.home.name))

    def test_a_store_that_cannot_put_if_absent_is_refused(self):
        def ignores(request, headers, ask):
            headers.pop("if-none-match", None)
            return ask()

        def refuses(request, headers, ask):
            return 501 if "if-none-match" in headers else ask()

        for answer, words in ((ignores, "If-None-Match"), (refuses, "501")):
            self.through(answer).sync().fails(1, words)
            self.assertFalse(self.table.run("show(DeltaTable.is_deltatable(path, storage))"))
            self.table.sync().ok()
            self.assertEqual(self.table.holds("id"), [1])

    def test_a_commit_whose_answer_is_lost_counts_once(self):
        lost = set()

        def loses(request, headers, ask):
            reply, is_first = ask(), request.command == "PUT" and request.path not in lost
            lost.add(request.path if is_first else None)
            return 500 if is_first and "_delta_log" in request.path else reply

        table = self.through(loses)
        table.sync().ok()
        self.lake.ids(b=[2])
        table.sync().ok()
        self.assertEqual(self.table.holds("id"), [1, 2])


class Azure(InBucket, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.azurite())
        servers.python(servers.UPLOAD_AZURE, servers.azure_connection(cls.port), "/nonexistent", "")

    def destination(self, port):
        return {"url": f"az://lake/{self.folder}", "storage": {"connection_string": servers.azure_connection(port)}}

    def options(self):
        endpoint = f"http://127.0.0.1:{self.port}/tester"
        return {"account_name": "tester", "account_key": servers.AZURE_KEY, "endpoint": endpoint, "allow_http": "true"}


class Gcs(unittest.TestCase):
    """No emulator of GCS's XML API knows its preconditions, so a relay gives moto S3's own."""

    setUpClass, through = classmethod(Faults.setUpClass.__func__), Faults.through

    def test_commits_ask_for_generation_zero(self):
        def translates(request, headers, ask):
            headers["authorization"] = "AWS4-HMAC-SHA256 Credential=tester/1/us-east-1/s3/aws4_request"
            if headers.pop("x-goog-if-generation-match", None) == "0":
                headers["if-none-match"] = "*"
            return ask()

        table = self.through(translates)
        key = {"private_key": "CANARY", "private_key_id": "1", "client_email": "tester", "disable_oauth": True}
        storage = {"service_account": json.dumps(key), "endpoint": table.destination["storage"]["endpoint"]}
        table.destination = {"url": table.destination["url"].replace("s3:", "gs:"), "storage": storage}
        for ids in ([1, 2, 3], [1, 3]):
            self.lake.ids(a=ids)
            table.sync().ok()
            self.assertEqual(self.table.holds("id"), ids)
