"""SFTP, on OpenSSH and on asyncssh."""

import getpass
import subprocess
import tempfile
import unittest
from pathlib import Path

import servers
from harness import zipped
from servers import SECRET
from store_suite import Server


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
        with servers.asyncssh(self.ssh / "host") as port:
            self.assertEqual(
                self.sync(path=f"sftp://tester:{SECRET}@127.0.0.1:{port}{self.lake.root}", storage=no_key).column(), [1]
            )

    def test_known_hosts_is_read_as_openssh_reads_it(self):
        self.lake.ids(a=[1])
        key, port = (self.ssh / "host.pub").read_text(), self.proxy.port
        known = self.lake.home / "known_hosts"

        def sync(text, hashed=False, **storage):
            known.write_text(text)
            if hashed:
                subprocess.run(["ssh-keygen", "-Hf", known], check=True, capture_output=True)
            path = self.source(port)["path"].replace("127.0.0.1", "LocalHost")
            return self.sync(path=path, storage={"host_key": None, "known_hosts": str(known), **storage})

        plain = f"[localhost]:{port} {key}"
        for text in (f"junk\n  [LOCALHOST]:{port}\t{key}", f"other,[l?cal*]:* {key}", f"localhost {key}"):
            self.assertEqual(sync(text).column(), [1], text)
        self.assertEqual(sync(plain, hashed=True).column(), [1])
        sync(f"*,![localhost]:*,!localhost {key}").fails(1, "unknown host key")
        for storage in ({}, {"accept_unknown_host": True}, {"host_key": key}):
            sync(f"{plain}@revoked * {key}", **storage).fails(1, "revoked")

    def test_a_host_certificate_and_other_algorithms(self):
        self.lake.ids(a=[1])
        keys = Path(self.enterContext(tempfile.TemporaryDirectory()))
        settings = ["KexAlgorithms=ecdh-sha2-nistp384", "Ciphers=aes128-gcm@openssh.com"]
        with servers.openssh(keys, *settings, certified_as="127.0.0.1") as port:
            (keys / "known").write_text(f"@cert-authority * {(keys / 'user.pub').read_text()}")
            storage = {"host_key": None, "known_hosts": str(keys / "known"), "private_key_path": str(keys / "user")}
            path = self.source(port)["path"]
            self.assertEqual(self.sync(path=path, storage=storage).column(), [1])
            self.sync(path=path.replace("127.0.0.1", "localhost"), storage=storage).fails(1, "unknown host key")


class Asyncssh(Server, unittest.TestCase):
    wrong_credentials, refusal = {"password": "CANARY-wrong"}, "refused the login"

    @classmethod
    def setUpClass(cls):
        cls.key = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "host")
        subprocess.check_call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", cls.key])
        cls.port = cls.enterClassContext(servers.asyncssh(cls.key))
        cls.env = {"HOME": str(cls.key.parent)}

    def source(self, port):
        storage = {"password": SECRET, "accept_unknown_host": True}
        return {"path": f"sftp://tester@127.0.0.1:{port}{self.lake.root}", "storage": storage}

    def test_servers_that_tell_little_or_much(self):
        self.lake.ids(**{"a": range(3000), "in/b": [3000], "empty": []})
        for quirk in ("terse listing", "no sizes", "extended", "no fstat", "short reads"):
            with servers.asyncssh(self.key, quirk) as port:
                self.assertEqual(sorted(self.sync(path=self.source(port)["path"]).column()), list(range(3001)), quirk)

    def test_a_server_that_offers_a_password_and_takes_only_a_prompt(self):
        self.lake.ids(a=[1])
        with servers.asyncssh(self.key, "prompt") as port:
            self.assertEqual(self.sync(path=self.source(port)["path"]).column(), [1])

    def test_a_mailbox_that_deletes_what_was_read(self):
        with servers.asyncssh(self.key, "mailbox") as port:
            for keys in ({}, {"expect": {"min_rows": 1}}, {"max_sampling_read": 5}, {"key_properties": ["id"]}):
                self.lake.ids(a=range(100_000), b=[-1], b_copy=[-1]).put("c.zip", zipped({"c.csv": "id,v\n-2,x\n"}))
                run = self.sync(path=self.source(port)["path"], **keys)
                self.assertEqual(set(run.column()), set(range(-2, 100_000)), keys)
                self.assertEqual(list(self.lake.root.iterdir()), [])
