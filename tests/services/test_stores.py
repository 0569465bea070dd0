"""One suite for every store, each on a real server."""

import getpass
import gzip
import itertools
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import servers
from harness import Lake, Run, select, workbook, zipped
from proxy import Proxy
from servers import SECRET, TAP

ROWS = 30_000
FOLDERS = itertools.count()
PARQUET = (servers.PROJECT / "tests/fixtures/three_groups.parquet").read_bytes()


def long_file(letter="x", rows=ROWS):
    return "id,v\n" + "".join(f"{i},{letter * 160}\n" for i in range(rows))


class OneFile:
    """What every store must do. A store gives `publish()`, and `source(port)`: the entry keys of the lake's folder."""

    env = {}

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = f"in{next(FOLDERS)}"
        self.proxy = self.enterContext(Proxy(self.port))

    def publish(self):
        pass

    def keys(self, file=None, storage=None, **keys):
        source = self.source(self.proxy.port)
        source["path"] += f"/{file}" if file else ""
        return {**source, "storage": {**source.get("storage", {}), **(storage or {})}, **keys}

    def call(self, *flags, env=None, **keys):
        run = self.lake.call(
            self.lake.command(*flags, **self.keys(**keys)), {"RUST_LOG": "trace", **self.env, **(env or {})}
        )
        self.assertNotIn("CANARY", run.out + run.err)
        self.assertNotIn(servers.AZURE_KEY, run.out + run.err)
        return run

    def sync(self, **keys):
        return self.call(**keys).read_messages()

    def test_a_parquet_file_is_hashed_alike_by_a_load_and_by_a_comparison(self):
        content = (servers.PROJECT / "tests/fixtures/three_groups.parquet").read_bytes()
        state = self.lake.put("a.parquet", content).sync().state
        self.publish()
        self.assertEqual(self.sync(file="a.parquet", state=state).ok().records(), [])

    def test_every_format_reads(self):
        files = {
            "a b+ü.csv": "id,v\n1,x\n",
            "a.jsonl.gz": gzip.compress(b'{"id":1}\n'),
            "a.xlsx": workbook({"S": [["id"], [1]]}),
            "a.zip": zipped({"b.json": '[{"id":1}]'}),
            "a.parquet": PARQUET,
        }
        for name, data in files.items():
            self.lake.put(name, data)
        self.publish()
        for name in files:
            self.assertEqual(self.sync(file=name).column(), list(range(1, 3001)) if "parquet" in name else [1], name)

    def test_every_command_works(self):
        self.lake.ids(a_20250115=[1])
        self.publish()
        file = "a_20250115.csv"
        self.assertEqual(self.call("--discover", file=file).json()["streams"][0]["stream"], "t")
        self.assertEqual(
            self.call("--preview", "--format", "json", file=file).json()["groups"][0]["tables"][0]["rows"][0]["id"], 1
        )
        self.assertIn("was read", self.call("--test", file=file).ok().out)
        for mode in ("incremental", "file_date", "latest", "full", "rebuild"):
            first = self.sync(file=file, sync=mode, file_date_format="yyyyMMdd")
            second = self.sync(file=file, sync=mode, file_date_format="yyyyMMdd", state=first.state)
            self.assertEqual((first.column(), second.column()), ([1], [1] * (mode == "full")), mode)

    def test_a_broken_download_resumes(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.cuts = 1_500_000, 3
        self.assertEqual(self.sync(file="a.csv").column(), list(range(ROWS)))
        self.assertEqual(self.proxy.cuts, 0)

    def test_a_stall_is_retried(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.stalls = 2_500_000, 1
        self.assertEqual(len(self.sync(file="a.csv", storage={"timeout_seconds": 2}).column()), ROWS)
        self.assertEqual(self.proxy.stalls, 0)

    def test_a_slow_target_breaks_nothing(self):
        self.lake.put("a.csv", long_file(rows=4 * ROWS))
        self.publish()
        command = self.lake.command(**self.keys(file="a.csv", storage={"timeout_seconds": 2, "retries": 0}))
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | self.env
        ) as tap:
            head = tap.stdout.read(1000)
            time.sleep(3)
            self.assertEqual(((head + tap.stdout.read()).count(b'"RECORD"'), tap.wait()), (4 * ROWS, 0))

    def test_a_file_that_changes_in_mid_read_is_never_spliced(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.cuts = 3_500_000, 1
        self.proxy.on_cut = lambda: (self.lake.put("a.csv", long_file("y")), self.publish())
        run = self.sync(file="a.csv", sample_rate=1).fails(1, "a.csv", "changed")
        self.assertNotIn("yyyyyyyy", run.out)
        self.assertEqual(self.sync(file="a.csv", state=run.state).column("v"), ["y" * 160] * ROWS)

    def test_a_listing_that_fails_is_not_an_empty_one(self):
        self.proxy.cuts = 100
        self.sync(storage={"retries": 1}).fails(1, "cannot list")


class Folders(OneFile):
    def test_only_what_is_new_loads(self):
        self.lake.ids(**{"a": [1], "deep/er/b": [2], "other": [9]}).put(".hidden/c.csv", "id,v\n9,x\n")
        self.publish()
        first = self.sync(exclude="other")
        self.assertEqual(sorted(first.column("_file_path")), ["a.csv", "deep/er/b.csv"])
        self.lake.ids(**{"a": [1], "deep/er/b": [3], "late": [4]})
        self.publish()
        self.assertEqual(sorted(self.sync(exclude="other", state=first.state).column()), [3, 4])
        self.assertEqual(self.sync(search_prefix="deep/e").column(), [3])
        self.sync(pattern="zzz").ok().says("files may arrive later")

    def test_many_files_come_in_order(self):
        self.lake.ids(**{f"f{i:03}": [i] for i in range(150)})
        self.publish()
        records = self.sync().ok().records()
        self.assertEqual(sorted(record["id"] for record in records), list(range(150)))
        order = [(record["_file_modified"].removesuffix("Z"), record["_file_path"]) for record in records]
        self.assertEqual(order, sorted(order))

    def test_wrong_credentials_fail_at_once(self):
        run = self.sync(storage=self.wrong_credentials).fails(1, "cannot list", self.refusal)
        self.assertNotIn("retr", run.err)


class Bucket(Folders):
    def test_passing_faults_are_retried(self):
        self.lake.ids(a=[1])
        self.publish()
        self.proxy.statuses = [503, 429, 500]
        self.assertEqual((self.sync().column(), self.proxy.statuses), ([1], []))

    def test_the_prefix_goes_to_the_server(self):
        self.sync(search_prefix="sales_").ok()
        self.assertIn(b"sales_", self.proxy.requests[0])

    def test_a_missing_bucket_is_named(self):
        source = self.source(self.port)
        self.sync(path=source["path"].split("://")[0] + "://absent/in").fails(1, "absent", "HTTP 40")

    def test_discovery_fetches_only_what_it_samples(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.call("--discover", max_sampling_read=10).json()
        self.assertLess(self.proxy.received, 1 << 20)


class OddKeys:
    odd_keys = ["a//b.csv", "c#%20&<.csv", "/d.csv", "e.csv "]

    def test_odd_keys_and_folder_markers(self):
        for key in self.odd_keys:
            self.lake.put(key.replace("/", "|"), "id,v\n1,x\n")
        self.lake.put("a|", "")
        self.publish()
        self.assertEqual(sorted(self.sync().column("_file_path")), sorted(self.odd_keys))


class S3(Bucket, unittest.TestCase):
    wrong_credentials, refusal = {"secret_access_key": "CANARY-wrong"}, "SignatureDoesNotMatch"
    no_keys = {"access_key_id": None, "secret_access_key": None, "endpoint": None}
    env = {"THE_SECRET": SECRET}

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.minio())

    def publish(self):
        servers.upload_s3(self.port, self.lake.root, f"lake/{self.folder}/")

    def source(self, port):
        storage = {
            "endpoint": f"http://127.0.0.1:{port}",
            "access_key_id": "tester",
            "secret_access_key": {"env": "THE_SECRET"},
        }
        return {"path": f"s3://lake/{self.folder}", "storage": storage}

    def test_credentials_from_variables_and_profiles(self):
        self.lake.ids(a_20250115=[1])
        self.publish()
        endpoint = f"http://127.0.0.1:{self.port}"
        variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET}
        self.assertEqual(self.sync(storage=self.no_keys, env=variables).column(), [1])
        profiles = self.lake.home / "aws"
        profiles.write_text(
            f"[profile work]\nendpoint_url={endpoint}\naws_access_key_id=tester\naws_secret_access_key={SECRET}\n"
        )
        outranked = {**variables, "AWS_SECRET_ACCESS_KEY": "wrong", "AWS_CONFIG_FILE": str(profiles)}
        self.assertEqual(self.sync(storage={**self.no_keys, "profile": "work"}, env=outranked).column(), [1])
        made = self.lake.call([TAP, "--init", f"s3://lake/{self.folder}"], variables).json()
        self.assertEqual(made["tables"][0]["file_date_format"], "yyyyMMdd")

    def test_a_listing_pages_to_its_end(self):
        self.lake.ids(**{f"f{i}": [i] for i in range(1100)})
        self.publish()
        self.assertEqual(sorted(self.sync().column()), list(range(1100)))

    def test_parquet_is_read_by_ranges(self):
        code = "import os, sys, pyarrow, pyarrow.parquet as p; p.write_table(pyarrow.table({'id': range(4000), 'v': [os.urandom(500).hex() for _ in range(4000)]}), sys.argv[1])"
        servers.python(code, self.lake.root / "a.parquet")
        self.publish()
        catalog = select(self.call("--discover").json(), "t", without=["v"])
        self.assertEqual(self.sync(catalog=catalog).column(), list(range(4000)))
        self.assertLess(self.proxy.received, 500_000)

    def test_batches_go_to_a_bucket(self):
        self.lake.ids(a=range(50))
        self.publish()
        out = f"s3://lake/out{self.folder}"
        batches = {"storage": {"root": out, "params": self.source(self.port)["storage"]}, "batch_size": 20}
        urls = [message["manifest"][0] for message in self.sync(top={"batch_config": batches}).ok().of("BATCH")]
        self.assertEqual(
            [self.sync(path=url).column() for url in urls], [list(range(n, min(n + 20, 50))) for n in (0, 20, 40)]
        )

    def test_an_index_lives_in_a_bucket(self):
        keys = {"sync": "snapshot", "key_properties": ["id"], "index_path": f"s3://lake/index{self.folder}"}
        state = None
        for name, ids, sent in (
            ("a", [1, 2], [1, 2]),
            ("b", [2, 3], [1, 3]),
            ("c", [2, 3, 4], [4]),
            ("d", [4], [2, 3]),
        ):
            self.lake.ids(**{f"2026010{ord(name) - 96}": ids})
            self.publish()
            run = self.sync(state=state, file_date_format="yyyyMMdd", **keys)
            self.assertEqual(sorted(run.column()), sent)
            state = run.state
        removed = [line for line in self.proxy.requests if line.startswith((b"DELETE", b"POST"))]
        self.assertEqual(len(removed), 2)


class S3OnMoto(OddKeys, unittest.TestCase):
    """MinIO refuses odd keys, and has no roles."""

    env, setUp, publish, source = S3.env, OneFile.setUp, S3.publish, S3.source
    keys, call, sync = OneFile.keys, OneFile.call, OneFile.sync

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.moto())

    def test_a_role_is_assumed(self):
        self.lake.ids(a=[1])
        self.publish()
        self.assertEqual(self.sync(storage={"role_arn": "arn:aws:iam::123456789012:role/reader"}).column(), [1])
        self.assertTrue(self.proxy.requests[0].startswith(b"POST"))


class Gcs(Bucket, unittest.TestCase):
    wrong_credentials, refusal = {"service_account": '{"private_key": "CANARY"}'}, "service_account"
    setUpClass = classmethod(S3.setUpClass.__func__)

    def publish(self):
        servers.upload_s3(self.port, self.lake.root, f"public/{self.folder}/")

    def source(self, port):
        key = {"private_key": "CANARY", "private_key_id": "1", "client_email": "tester", "disable_oauth": True}
        return {
            "path": f"gs://public/{self.folder}",
            "storage": {"service_account": json.dumps(key), "endpoint": f"http://127.0.0.1:{port}"},
        }


class Azure(Bucket, OddKeys, unittest.TestCase):
    wrong_credentials, refusal = {"account_key": "d3Jvbmc="}, "403"
    odd_keys = ["c#%20&<.csv", "e.csv "]  # Azurite cannot check the signature of a key with // in it.

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.azurite())
        servers.python(servers.UPLOAD_AZURE, servers.azure_connection(cls.port), os.devnull, "")

    def publish(self):
        servers.python(servers.UPLOAD_AZURE, servers.azure_connection(self.port), self.lake.root, f"{self.folder}/")

    def source(self, port):
        return {"path": f"azure://lake/{self.folder}", "storage": {"connection_string": servers.azure_connection(port)}}

    def test_credentials_from_the_variable_a_key_or_a_signature(self):
        self.lake.ids(a=[1])
        self.publish()
        code = "import sys; from azure.storage.blob import generate_container_sas as g; print(g('tester', 'lake', sys.argv[1], permission='rl', expiry='2099-01-01T00:00:00Z'))"
        bare = {"connection_string": None, "account": "tester", "endpoint": f"http://127.0.0.1:{self.port}/tester"}
        for storage in (
            {"account_key": servers.AZURE_KEY},
            {"sas_token": servers.python(code, servers.AZURE_KEY).strip()},
        ):
            self.assertEqual(self.sync(storage={**bare, **storage}).column(), [1])
        variable = {"AZURE_STORAGE_CONNECTION_STRING": servers.azure_connection(self.port)}
        self.assertEqual(self.sync(storage={"connection_string": None}, env=variable).column(), [1])


class Server(Folders):
    def test_links_are_followed_without_loops(self):
        self.lake.ids(**{"in/a": [1]})
        (self.lake.root / "in/loop").symlink_to("..")
        (self.lake.root / "b.csv").symlink_to("in/a.csv")
        self.assertEqual(sorted(self.sync().column("_file_path")), ["b.csv", "in/a.csv"])

    def test_a_missing_folder_is_an_error(self):
        self.sync(file="absent").fails(1, "absent", "no such")

    def test_the_old_taps_prefix_is_a_glob(self):
        self.lake.ids(**{"s_1": [1], "t_1": [2], "in/s_2": [3]})
        self.assertEqual(self.sync(search_prefix="s_*.csv", top={"compat": "tap-spreadsheets-anywhere"}).column(), [1])


class Sftp(Server, unittest.TestCase):
    wrong_credentials, refusal = {"private_key_path": None, "password": "CANARY-wrong"}, "refused the login"

    @classmethod
    def setUpClass(cls):
        cls.ssh = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.port = cls.enterClassContext(servers.openssh(cls.ssh))
        cls.env = {"HOME": str(cls.ssh)}

    def source(self, port):
        storage = {"private_key_path": str(self.ssh / "user"), "host_key": (self.ssh / "host.pub").read_text()}
        return {"path": f"sftp://{getpass.getuser()}@127.0.0.1:{port}{self.lake.root}", "storage": storage}

    def test_host_keys_are_checked(self):
        self.lake.ids(a=[1])
        self.sync(storage={"host_key": None}).fails(1, "unknown host key", "accept_unknown_host")
        self.sync(storage={"host_key": (self.ssh / "user.pub").read_text(), "accept_unknown_host": True}).fails(
            1, "does not match"
        )
        known = self.lake.home / "known_hosts"
        known.write_text(f"[127.0.0.1]:{self.proxy.port} {(self.ssh / 'host.pub').read_text()}")
        fingerprint = subprocess.check_output(["ssh-keygen", "-lf", self.ssh / "host.pub"], text=True).split()[1]
        for storage in ({"accept_unknown_host": True}, {"known_hosts": str(known)}, {"host_key": fingerprint}):
            self.assertEqual(self.sync(storage={"host_key": None, **storage}).column(), [1])

    def test_login_by_locked_key_agent_or_password(self):
        self.lake.ids(a=[1])
        no_key = {"private_key_path": None}
        self.assertEqual(
            self.sync(
                storage={**no_key, "private_key": (self.ssh / "locked").read_text(), "passphrase": SECRET}
            ).column(),
            [1],
        )
        agent = {"SSH_AUTH_SOCK": str(self.lake.home / "agent")}
        with subprocess.Popen(["ssh-agent", "-D", "-a", agent["SSH_AUTH_SOCK"]], stdout=subprocess.DEVNULL) as running:
            try:
                servers.wait_for(
                    lambda: subprocess.check_output(
                        ["ssh-add", self.ssh / "user"], env=agent, stderr=subprocess.STDOUT
                    ),
                    "ssh-agent",
                )
                self.assertEqual(self.sync(storage=no_key, env=agent).column(), [1])
            finally:
                running.kill()
        with servers.sftp_by_password(self.ssh / "host") as port:
            self.assertEqual(
                self.sync(path=f"sftp://tester:{SECRET}@127.0.0.1:{port}{self.lake.root}", storage=no_key).column(), [1]
            )


class Ftp(Server, unittest.TestCase):
    wrong_credentials, refusal, scheme = {"password": "CANARY-wrong"}, "530", "ftp"
    # Data takes connections of its own, which pass the proxy by. The poor server cuts those.
    test_a_stall_is_retried = test_a_file_that_changes_in_mid_read_is_never_spliced = None

    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.ftp(tempfile.gettempdir()))

    def source(self, port):
        return {
            "path": f"{self.scheme}://tester:{SECRET}@127.0.0.1:{port}/{self.lake.root.relative_to(tempfile.gettempdir())}"
        }

    def test_a_broken_download_resumes(self):
        self.lake.put("in/a.csv", long_file())
        with servers.ftp(self.lake.root, cut_after=1_000_000) as port:
            self.assertEqual(self.sync(path=f"ftp://tester:{SECRET}@127.0.0.1:{port}").column(), list(range(ROWS)))

    def test_a_file_that_changes_between_two_transfers_is_never_spliced(self):
        self.lake.put("a.csv", long_file(rows=4 * ROWS))
        with servers.ftp(self.lake.root, cut_after=1_000_000) as port:
            command = self.lake.command(path=f"ftp://tester:{SECRET}@127.0.0.1:{port}", top={"threads": 1})
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tap:
                tap.stdout.read(1)
                self.lake.put("new", long_file("y", 4 * ROWS)).root.joinpath("new").replace(self.lake.root / "a.csv")
                out, err = tap.communicate()
        self.assertNotIn(
            "yyyyyyyy", Run(subprocess.CompletedProcess(command, tap.returncode, out, err)).fails(1, "changed").out
        )

    def test_init_leaves_the_password_out(self):
        self.lake.ids(a=[1])
        run = self.lake.call([TAP, "--init", self.source(self.port)["path"]], self.env)
        self.assertNotIn("CANARY", run.out + run.err)
        (self.lake.home / "made.json").write_text(run.ok().out)
        made = self.lake.call([TAP, "--config", "made.json"], {"LAKEFILES_PASSWORD": SECRET, **self.env})
        self.assertEqual(made.read_messages().tables(), {"a": [1]})


class Ftps(Ftp):
    scheme = "ftps"
    test_a_broken_download_resumes = test_a_file_that_changes_between_two_transfers_is_never_spliced = None

    @classmethod
    def setUpClass(cls):
        pem = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "server.pem")
        command = [
            servers.tool(shutil.which("openssl") or "openssl"),
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=tester",
        ]
        command += [
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-addext",
            "basicConstraints=critical,CA:FALSE",
            "-keyout",
            pem,
            "-out",
            pem,
        ]
        subprocess.check_output(command, stderr=subprocess.STDOUT)
        cls.port = cls.enterClassContext(servers.ftp(tempfile.gettempdir(), pem))
        cls.env = {"SSL_CERT_FILE": str(pem)}

    def test_an_unknown_certificate_is_refused(self):
        self.lake.call(self.lake.command(**self.keys())).fails(1, "certificate")


class HttpWithRanges(OneFile, unittest.TestCase):
    """A public bucket is a plain HTTP server, with ETags and ranges."""

    setUpClass, publish = classmethod(S3.setUpClass.__func__), Gcs.publish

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
