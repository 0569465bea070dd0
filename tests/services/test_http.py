"""A file behind a URL, on a server with ranges and on one without."""

import tempfile
import threading
import unittest
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import servers
from store_suite import OneFile, long_file


class HttpWithRanges(OneFile, unittest.TestCase):
    """A public bucket is a plain HTTP server, with ETags and ranges."""

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.minio())

    def publish(self):
        servers.upload_s3(self.port, self.lake.root, f"public/{self.folder}/")

    def source(self, port):
        return {"path": f"http://127.0.0.1:{port}/public/{self.folder}"}


class HttpWithoutRanges(OneFile, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *call: Handler(*call, directory=tempfile.gettempdir()))
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cls.addClassCleanup(server.shutdown)
        cls.port = server.server_port

    def test_an_outage_is_not_skipped_as_an_invalid_file(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.cuts = 3_500_000, 1000
        keys = {"sample_rate": 1, "invalid_format_action": "ignore", "storage": {"retries": 0}}
        self.sync(file="a.csv", **keys).fails(1, "a.csv")

    def source(self, port):
        return {"path": f"http://127.0.0.1:{port}/{self.lake.root.relative_to(tempfile.gettempdir())}"}
