"""FTP and FTPS, on pyftpdlib, vsftpd and Pure-FTPd."""

import random
import tempfile
import unittest
from pathlib import Path

import ftp_servers
from harness import zipped
from servers import SECRET, TAP, certificate
from store_suite import ROWS, Server, long_file


class Ftp(Server):
    wrong_credentials, refusal, scheme = {"password": "CANARY-wrong"}, "530", "ftp"

    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.port = cls.enterClassContext(cls.start())

    def source(self, port):
        return {"path": f"{self.scheme}://ftp:{SECRET}@127.0.0.1:{port}{self.lake.root}"}

    def test_a_zip_file_is_downloaded_once(self):
        noise = random.Random(1).randbytes
        self.lake.put("a.zip", zipped({f"{i}.csv": f"id,v\n{i},x{noise(1000).hex()}\n" for i in range(300)}))
        self.assertEqual(sorted(self.sync().column()), list(range(300)))
        self.assertLess(self.proxy.connections, 5)

    def test_init_leaves_the_password_out(self):
        self.lake.ids(a=[1])
        run = self.lake.call([TAP, "--init", self.source(self.port)["path"]], self.env)
        self.assertNotIn("CANARY", run.out + run.err)
        (self.lake.home / "made.json").write_text(run.ok().out)
        made = self.lake.call([TAP, "--config", "made.json"], {"LAKEFILES_PASSWORD": SECRET, **self.env})
        self.assertEqual(made.read_messages().tables(), {"a": [1]})


class Pyftpdlib(Ftp, unittest.TestCase):
    start = ftp_servers.pyftpdlib
    # It drops what is not UTF-8 from a name, and lists a pipe as a file.
    test_names_that_are_not_utf8_each_load_once = None

    def test_an_empty_folder_that_is_answered_with_an_error(self):
        (self.lake.ids(a=[1]).root / "out").mkdir()
        for reply in ("550 No files found.", "450 No such file or directory"):
            with ftp_servers.pyftpdlib(if_empty=reply) as port:
                self.assertEqual(self.sync(path=self.source(port)["path"]).column(), [1])
        with ftp_servers.pyftpdlib(if_empty="550 Permission denied.") as port:
            self.sync(path=self.source(port)["path"]).fails(1, "cannot list", "denied")


class Vsftpd(Ftp, unittest.TestCase):
    @classmethod
    def start(cls):
        return ftp_servers.vsftpd(cls.home)

    def test_a_server_that_allows_one_connection(self):
        self.lake.put("a.csv", long_file(rows=2 * ROWS)).ids(b=[1], c=[2])
        with ftp_servers.vsftpd(self.home, "max_per_ip=1") as port:
            self.assertEqual(len(self.sync(path=self.source(port)["path"]).column()), 2 * ROWS + 2)

    def test_a_server_that_cannot_resume(self):
        self.lake.put("a.csv", long_file())
        with ftp_servers.vsftpd(self.home, "cmds_denied=REST,PASV,MDTM") as port:
            self.proxy.upstream, self.proxy.after, self.proxy.cuts = port, 1_500_000, 2
            self.assertEqual((self.sync().column(), self.proxy.cuts), (list(range(ROWS)), 0))


class PureFtpd(Ftp, unittest.TestCase):
    @classmethod
    def start(cls):
        return ftp_servers.pure_ftpd(cls.home)

    def source(self, port):
        return {"path": f"ftp://tester:{SECRET}@127.0.0.1:{port}/{self.lake.root.relative_to(tempfile.gettempdir())}"}

    def test_a_listing_that_the_server_cuts_short(self):
        for number in range(10_050):
            (self.lake.root / f"{number}.csv").touch()
        self.sync().fails(1, "cannot list", "truncated")


class Ftps(Ftp):
    scheme = "ftps"
    # The proxy cannot see where the data goes.
    test_a_broken_download_resumes = test_a_stall_is_retried = test_a_slow_link_is_no_stall = None
    test_a_file_that_changes_in_mid_read_is_never_spliced = test_a_signal_ends_a_stall_with_a_last_state = None

    @classmethod
    def start(cls):
        cls.certificate = certificate(cls.home, "server", "subjectAltName=IP:127.0.0.1")
        cls.env = {"SSL_CERT_FILE": str(cls.certificate)}
        return cls.start_secured()

    def test_an_unknown_certificate_is_refused(self):
        self.lake.call(self.lake.command(**self.keys())).fails(1, "certificate")


class ExplicitFtps(Ftps, unittest.TestCase):
    test_names_that_are_not_utf8_each_load_once = None

    @classmethod
    def start_secured(cls):
        return ftp_servers.pyftpdlib(cls.certificate)


class ImplicitFtps(Ftps, unittest.TestCase):
    """vsftpd also insists that each transfer resumes the TLS session of its control connection."""

    # A URL cannot ask for it on any port but 990.
    test_init_leaves_the_password_out = None

    @classmethod
    def start_secured(cls):
        files = [f"rsa_cert_file={cls.certificate}", f"rsa_private_key_file={cls.certificate.with_suffix('.key')}"]
        tls = [
            "ssl_enable=YES",
            "implicit_ssl=YES",
            "allow_anon_ssl=YES",
            "force_anon_data_ssl=YES",
            "ssl_ciphers=HIGH",
        ]
        return ftp_servers.vsftpd(cls.home, *files, *tls)

    def source(self, port):
        return {**super().source(port), "storage": {"implicit_tls": True}}

    def test_without_the_setting_the_error_names_it(self):
        self.sync(storage={"implicit_tls": None, "timeout_seconds": 1, "retries": 0}).fails(1, "storage.implicit_tls")
