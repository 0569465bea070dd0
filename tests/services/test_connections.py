"""psql and the tap get the same settings, and the servers' logs say where and how each has connected."""

import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from database import pgbouncer, postgres
from harness import Lake
from servers import SECRET, TAP, certificate, free_port
from test_load import Loading

RULES = """
local all all trust
hostnossl all plain all trust
hostssl all secure all trust
hostssl all known all cert
host all locked all scram-sha-256
host all tester all trust
"""


def openssl(*words):
    subprocess.run(["openssl", *map(str, words)], check=True, capture_output=True)


def as_in_the_manual(folder, name, issuer):
    """A certificate of version 1, with its name only in the subject. OpenSSL makes those until version 3.2."""
    file, request = folder / f"{name}.crt", folder / f"{name}.csr"
    openssl("req", "-new", "-nodes", "-out", request, "-keyout", file.with_suffix(".key"), "-subj", f"/CN={name}")
    signer = ["-CA", issuer, "-CAkey", issuer.with_suffix(".key"), "-CAcreateserial"]
    openssl("x509", "-req", "-in", request, "-text", "-days", 2, *signer, "-out", file)
    return file


def revocations(issuer, *revoked):
    folder = Path(tempfile.mkdtemp(dir=issuer.parent))
    (folder / "index").touch()
    (folder / "number").write_text("01\n")
    (folder / "ca.cnf").write_text(
        f"[ca]\ndefault_ca=own\n[own]\ndatabase={folder}/index\ncrlnumber={folder}/number\ndefault_md=sha256\n"
    )
    authority = ["ca", "-config", folder / "ca.cnf", "-cert", issuer, "-keyfile", issuer.with_suffix(".key")]
    for file in revoked:
        openssl(*authority, "-revoke", file)
    openssl(*authority, "-gencrl", "-crldays", 2, "-out", folder / "root.crl")
    openssl("rehash", folder)
    return folder / "root.crl"


class LikePsql(unittest.TestCase):
    """The first server has TLS, and the second is a standby without."""

    @classmethod
    def setUpClass(cls):
        cls.servers = [cls.enterClassContext(postgres("log_connections=on")) for _ in range(2)]
        cls.db, cls.standby = cls.servers
        cls.keys = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.root = certificate(cls.keys, "root")
        cls.usual = certificate(cls.keys, "server", "subjectAltName=DNS:localhost", issuer=cls.root)
        cls.db.install("pg_hba.conf", RULES)
        cls.db.install("root.crt", cls.root.read_text())
        roles = [f"CREATE ROLE {name} LOGIN" for name in ("plain", "secure", "known")]
        cls.db.sql(*roles, f"CREATE ROLE locked LOGIN PASSWORD '{SECRET}'", "CREATE DATABASE other")
        cls.db.sql("ALTER SYSTEM SET ssl = on", "ALTER SYSTEM SET ssl_ca_file = 'root.crt'")
        cls.present(cls.usual)
        cls.standby.install("standby.signal", "")
        cls.standby.control("restart")

    @classmethod
    def present(cls, own, *chain):
        cls.db.install("server.crt", "".join(file.read_text() for file in (own, *chain)))
        cls.db.install("server.key", own.with_suffix(".key").read_text())
        cls.db.control("restart")

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory())).ids(a=[1])
        self.at = f"127.0.0.1:{self.db.port}"

    def logged(self, connect):
        """The server, the kind of socket, the user, the database and the TLS version of a login; None if it fails."""
        logs = [server.home / "log" for server in self.servers]
        sizes = [log.stat().st_size for log in logs]
        if not connect():
            return None
        found = []
        for server, log, size in zip(self.servers, logs, sizes, strict=True):
            pattern = r"(?m)^(\S+ \S+).*received: host=(\S+)(?s:.*?)authorized: (.*)"
            for moment, host, login in re.findall(pattern, log.read_bytes()[size:].decode()):
                login = re.sub(r" application_name=(psql|tap-lakefiles)|, cipher=.*", "", login)
                found.append((moment, server.port, host, login))
        return max(found)[1:]

    def tap(self, url, **env):
        command = self.lake.command("--load", "--test", top={"destination": {"url": url}})
        done = self.lake.call(command, {"HOME": str(self.lake.home), **env})
        self.assertNotIn("CANARY", done.out + done.err)
        return done

    def agree(self, url, works=True, **env):
        url, env = f"postgresql://{url}", {name: str(value) for name, value in env.items()}
        psql = [self.db.programs / "psql", "-Xw", "-c", "SELECT 1", url]
        variables = {**os.environ, "HOME": str(self.lake.home), **env}
        with self.subTest(url=url, env=env):
            wanted = self.logged(lambda: subprocess.run(psql, env=variables, capture_output=True).returncode == 0)
            self.assertEqual(wanted is not None, works, "psql")
            self.assertEqual(self.logged(lambda: self.tap(url, **env).code == 0), wanted)

    def test_where(self):
        port, folder = self.db.port, self.db.home
        self.agree(f"tester@{self.at}/other")
        self.agree(f"tester@127.0.0.1/postgres?port={port}")
        self.agree(f"nobody@127.0.0.1:1/none?user=tester&port={port}&dbname=other")
        self.agree(f"tester@/postgres?hostaddr=127.0.0.1&port={port}")
        self.agree(f"tester@/postgres?host={folder}&port={port}")
        self.agree(f"tester@{str(folder).replace('/', '%2F')}:{port}/postgres")
        self.agree("", PGHOSTADDR="127.0.0.1", PGPORT=port, PGUSER="tester", PGDATABASE="other", PGAPPNAME="mine")
        self.agree(f"tester@{self.at}", works=False)
        self.agree(f"tester@127.0.0.1,127.0.0.1/postgres?port=1,2,{port}", works=False)

    def test_the_next_host(self):
        self.agree(f"tester@127.0.0.1:{free_port()},{self.at}/postgres")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.agree(f"tester@127.0.0.1:{silent.getsockname()[1]},{self.at}/postgres?connect_timeout=2")
        self.agree(f"plain@127.0.0.1:{self.standby.port},{self.at}/postgres", works=False)

    def test_target_session_attrs(self):
        both = [f"127.0.0.1:{server.port}" for server in self.servers]
        for wanted in ("any", "read-write", "read-only", "primary", "standby", "prefer-standby"):
            self.agree(f"tester@{','.join(both)}/postgres?target_session_attrs={wanted}")
            self.agree(f"tester@{','.join(both[::-1])}/postgres", PGTARGETSESSIONATTRS=wanted)
        self.agree(f"tester@{self.at}/postgres?target_session_attrs=prefer-standby")
        self.agree(f"tester@{self.at}/postgres?target_session_attrs=standby", works=False)

    def test_services(self):
        file = self.lake.home / "pg_service.conf"
        file.write_text(
            f"[a]\ndbname=none\n\n[b]\n# it\nhost=127.0.0.1\nport={self.db.port}\ndbname=other\n[c]\nuser=x\n"
        )
        usual = {"PGUSER": "tester", "PGDATABASE": "postgres"}
        self.agree("", PGSERVICE="b", PGSERVICEFILE=file, **usual)
        self.agree("/postgres?service=b", PGSERVICE="a", PGSYSCONFDIR=file.parent, **usual)
        self.agree(f"{self.at}", works=False, PGSERVICE="absent", PGSERVICEFILE=file, **usual)
        file.rename(self.lake.home / ".pg_service.conf")
        self.agree("?service=b", **usual)

    def test_each_sslmode_for_each_kind_of_rule(self):
        for mode in ("disable", "allow", "prefer", "require"):
            self.agree(f"tester@{self.at}/postgres?sslmode={mode}")
            self.agree(f"plain@{self.at}/postgres?sslmode={mode}", works=mode != "require")
            self.agree(f"secure@{self.at}/postgres", works=mode != "disable", PGSSLMODE=mode)
        self.agree(f"tester@127.0.0.1:{self.standby.port}/postgres?ssl=true", works=False)
        self.agree(f"tester@127.0.0.1:{self.standby.port}/postgres", works=False, PGREQUIRESSL=1)
        self.agree(f"tester@{self.at}/postgres?ssl_max_protocol_version=TLSv1.2&sslsni=0")

    def test_tls_is_decided_for_each_host(self):
        strict = f"sslmode=verify-full&sslrootcert={self.root}"
        self.agree(f"tester@/postgres?host=/nowhere,localhost&port={self.db.port}&{strict}")
        self.agree(f"tester@/postgres?host=/nowhere,localhost&port={self.standby.port}&{strict}", works=False)
        self.agree(f"tester@/postgres?host={self.db.home},localhost&port={self.db.port}&{strict}")
        self.agree(f"tester@localhost:{self.db.port}/postgres?hostaddr=127.0.0.1&{strict}")
        self.agree(f"tester@{self.at}/postgres?{strict}", works=False)

    def test_certificates_as_the_manual_makes_them(self):
        self.addCleanup(self.present, self.usual)
        middle, stranger = self.keys / "middle.crt", certificate(self.lake.home, "root")
        openssl(
            *["req", "-x509", "-nodes", "-subj", "/CN=middle", "-keyout", middle.with_suffix(".key"), "-out", middle],
            *["-CA", self.root, "-CAkey", self.root.with_suffix(".key")],
        )
        makers = [
            lambda: [as_in_the_manual(self.keys, "localhost", self.root)],
            lambda: [as_in_the_manual(self.keys, "localhost", middle), middle],
            lambda: [certificate(self.keys, "localhost", issuer=self.root)],
        ]
        for make in makers:
            self.present(*make())
            for query in ("prefer", "require&ssl_max_protocol_version=TLSv1.2", f"verify-full&sslrootcert={self.root}"):
                self.agree(f"secure@localhost:{self.db.port}/postgres?sslmode={query}")
            self.agree(f"secure@{self.at}/postgres?sslmode=verify-ca&sslrootcert={self.root}")
            self.agree(f"secure@{self.at}/postgres?sslmode=verify-full&sslrootcert={self.root}", works=False)
            self.agree(f"secure@{self.at}/postgres?sslmode=require&sslrootcert={stranger}", works=False)
        self.present(as_in_the_manual(self.keys, "localhost", self.usual), self.usual)
        self.agree(f"secure@{self.at}/postgres?sslmode=verify-ca&sslrootcert={self.root}", works=False)

    def test_revocations(self):
        url = f"secure@{self.at}/postgres?sslmode=verify-ca&sslrootcert={self.root}"
        self.agree(url, PGSSLCRL=revocations(self.root))
        self.agree(url, works=False, PGSSLCRL=revocations(self.root, self.usual))
        self.agree(url, works=False, PGSSLCRLDIR=revocations(self.root, self.usual).parent)

    def test_a_login_by_certificate(self):
        own = as_in_the_manual(self.keys, "known", self.root)
        url, key, locked = f"known@{self.at}/postgres?sslcert={own}", own.with_suffix(".key"), self.keys / "locked.key"
        openssl("pkcs8", "-topk8", "-in", key, "-out", locked, "-passout", f"pass:{SECRET}")
        self.agree(url, PGSSLKEY=key)
        self.agree(f"{url}&sslkey={locked}&sslpassword={SECRET}")
        self.agree(f"{url}&sslkey={locked}&sslpassword=CANARY-wrong", works=False)
        self.tap(f"postgresql://{url}&sslkey={key}&sslcertmode=disable").fails(1, "certificate")

    def test_passwords_and_channel_binding(self):
        url, file = f"locked@{self.at}/postgres", self.lake.home / "words"
        self.agree(f"{url}?password={SECRET}", PGCHANNELBINDING="require", PGPASSWORD="CANARY-wrong")
        self.agree(f"{url}?sslmode=disable", works=False, PGCHANNELBINDING="require", PGPASSWORD=SECRET)
        self.agree(f"tester@{self.at}/postgres", works=False, PGCHANNELBINDING="require")
        file.write_text(f"# *:*:*:*:no\n127.0.0.1:1:*:*:CANARY-other\n*:{self.db.port}:postgres:locked:{SECRET}:more\n")
        file.chmod(0o600)
        self.agree(f"locked@127.0.0.1:1,{self.at}/postgres", PGPASSFILE=file)

    def test_harmless_parameters(self):
        query = "gssencmode=disable&keepalives_count=3&keepalives_idle=9&keepalives_interval=2&tcp_user_timeout=9000"
        self.agree(f"tester@{self.at}/postgres?{query}&client_encoding=LATIN1&sslcompression=1&krbsrvname=x")
        self.agree(f"tester@{self.at}/postgres?fallback_application_name=x&application_name=y&options=-c%20geqo%3Doff")
        self.tap(f"postgresql://tester@{self.at},{self.at}/postgres?load_balance_hosts=random").ok()

    def test_what_cannot_be_obeyed_is_refused_by_name(self):
        url = f"postgresql://tester@{self.at}/postgres"
        for parameter in ("gssencmode=require", "require_auth=md5", "replication=database", "oauth_issuer=x", "pool=1"):
            self.tap(f"{url}?{parameter}").fails(2, parameter.split("=")[0])
        for name, value in (("PGREQUIREAUTH", "md5"), ("PGSSLCERTMODE", "require"), ("PGSSLNEGOTIATION", "direct")):
            self.tap(url, **{name: value}).fails(2, name.removeprefix("PG") if value == "direct" else name)
        self.tap(f"{url}?host={self.db.home}", PGREQUIREPEER="me").fails(2, "PGREQUIREPEER")

    def test_no_slip_in_a_url_shows_its_password(self):
        for slip in (
            f"locked@{self.at}/postgres?password=CANARY@CANARY",
            f"{self.at}?password=CANARY@127.0.0.1",
            f"locked@{self.at}/postgres&password=CANARY",
            f"locked@{self.at}/postgres;Password=CANARY",
            f"locked@{self.at}/postgres%3Fpassword%3DCANARY",
            f"{self.at}/postgres?user=locked;password=CANARY",
            f"{self.at}/postgres?password=x&CANARY=y",
            f"locked:12/CANARY@{self.at}/postgres",
            f"locked:12?CANARY=x@{self.at}/postgres",
            "locked:CANARY/postgres",
        ):
            self.assertNotEqual(self.tap(f"postgresql://{slip}").code, 0, slip)


class Sessions(Loading):
    def test_a_pool_works_in_session_mode_and_is_named_in_any_other(self):
        self.lake.ids(a=[1])
        for settings in ("pool_mode=transaction", "pool_mode=statement", "pool_mode=transaction\nserver_round_robin=1"):
            with pgbouncer(self.db, settings) as url:
                self.load(top={"destination": {"url": url}}).fails(1, "PgBouncer", "session")
        self.holds("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", "0")
        for size in (1, 5):
            with pgbouncer(self.db, f"default_pool_size={size}") as url:
                self.lake.ids(**{f"b{size}": [size + 1]})
                self.load(top={"destination": {"url": url}}).ok()
        self.holds_ids(1, 2, 6)

    def test_a_roles_timeouts_outlast_a_source_that_stalls(self):
        half = ("".join(f"{number},x\n" for number in range(200_000))).encode()

        class Stalling(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"id,v\n" + half)
                time.sleep(1.5)
                self.wfile.write(half)

            def log_message(self, *_):
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Stalling))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        names = ("statement_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout")
        self.db.sql("CREATE ROLE hasty LOGIN SUPERUSER", *(f"ALTER ROLE hasty SET {name} = 700" for name in names))
        top = {"destination": {"url": self.db.url_for("hasty")}, "checkpoint_rows": 10**9}
        self.load(path=f"http://127.0.0.1:{server.server_port}/a.csv", max_sampling_read=10, top=top).ok()
        self.holds("SELECT count(*) FROM t", "400000")
