"""GnuPG makes the keys and the messages, and the tap must agree with its verdict."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import Lake
from servers import SECRET, TAP, tool

TEXT = b"id,v\n1,x\n"
LONG_AGO = "--faked-system-time=20200101T000000"


class WithGnuPG(unittest.TestCase):
    def setUp(self):
        tool(shutil.which("gpg") or "gpg")
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.home = self.lake.home / "gpg"
        self.home.mkdir(0o700)
        (self.home / "gpg-agent.conf").write_text("s2k-count 65536\n")
        self.addCleanup(subprocess.run, ["gpgconf", "--homedir", self.home, "--kill", "gpg-agent"])

    def gpg(self, *words, given=b"", password="", check=True):
        usual = ["gpg", "--homedir", self.home, "--batch", "--no-tty", "--pinentry-mode", "loopback"]
        command = [*usual, "--trust-model", "always", "--passphrase", password, *words]
        return subprocess.run(command, input=given, capture_output=True, check=check).stdout

    def key(self, name, kind="ed25519", *flags, subkeys=(), expires="never", password=""):
        """Gives its fingerprint."""
        self.gpg(*flags, "--quick-generate-key", name, kind, "sign", expires, password=password)
        listed = self.gpg("--with-colons", "--list-keys", f"={name}").decode()
        own = next(line.split(":")[9] for line in listed.splitlines() if line.startswith("fpr"))
        for subkey in subkeys:
            self.gpg(*flags, "--quick-add-key", own, *subkey, password=password)
        return own

    def export(self, key):
        return self.gpg("--armor", "--export", key).decode()

    def private(self, key, password=""):
        return self.gpg("--armor", "--export-secret-keys", key, password=password).decode()

    def load(self, message, **keys):
        run = self.lake.put("a.csv.gpg", message).sync(**keys)
        self.assertNotIn("CANARY", run.out + run.err)
        return run


class Signers(WithGnuPG):
    def signed(self, key, *flags):
        return [self.gpg(*flags, "-u", key, way, given=TEXT) for way in ("--sign", "--clearsign")]

    def agree(self, messages, signer, verdict):
        for message in messages:
            self.assertIn(verdict, self.gpg("--status-fd", "1", "--verify", given=message, check=False).decode())
            run = self.load(message, pgp_signer=signer)
            if verdict in ("GOODSIG", "EXPKEYSIG"):
                self.assertEqual((run.column(), run.warns("expired")), ([1], verdict == "EXPKEYSIG"))
            else:
                cause = {"REVKEYSIG": "revoked", "EXPSIG": "expired"}.get(verdict, "")
                self.assertEqual(run.fails(1, "pgp_signer", cause).records(), [])

    def test_a_revoked_key_however_its_revocation_comes(self):
        key = self.key("partner", subkeys=[("ed25519", "sign")])
        messages, before = self.signed(key) + self.signed(f"{key}!"), self.export(key)
        self.agree(messages, before, "GOODSIG")
        revocation = (self.home / f"openpgp-revocs.d/{key}.rev").read_text().replace(":-----BEGIN", "-----BEGIN")
        self.gpg("--import", given=revocation.encode())
        for signer in (self.export(key), before + self.export(key), before + revocation):
            self.agree(messages, signer, "REVKEYSIG")

    def test_a_revoked_subkey_spares_the_primary_key(self):
        key = self.key("partner", subkeys=[("ed25519", "sign")])
        by_subkey, by_primary = self.signed(key), self.signed(f"{key}!")
        self.gpg("--command-fd", "0", "--edit-key", key, given=b"key 1\nrevkey\ny\n1\n\ny\nsave\n")
        self.agree(by_subkey, self.export(key), "REVKEYSIG")
        self.agree(by_primary, self.export(key), "GOODSIG")

    def test_expired_keys_and_signatures(self):
        key = self.key("old", "ed25519", LONG_AGO, expires="1y")
        messages = self.signed(key, "--faked-system-time=20200601T000000")
        self.agree(messages, self.export(key), "EXPKEYSIG")
        self.gpg("--quick-set-expire", key, "never")
        self.agree(messages, self.export(key), "GOODSIG")
        messages = self.signed(key, "--faked-system-time=20200601T000000", "--default-sig-expire", "1d")
        self.agree(messages, self.export(key), "EXPSIG")
        key = self.key("other", "ed25519", LONG_AGO, subkeys=[("ed25519", "sign", "1y")])
        self.agree(self.signed(key, "--faked-system-time=20200601T000000"), self.export(key), "EXPKEYSIG")

    def test_unusual_signers(self):
        kinds = ("dsa2048", "rsa1024", "nistp384", "nistp521")
        keys = [self.key(kind, kind) for kind in kinds]
        for key in keys:
            self.agree(self.signed(key), "".join(map(self.export, keys)), "GOODSIG")
        self.agree(
            self.signed(keys[1], "--digest-algo", "MD5", "--allow-weak-digest-algos"), self.export(keys[1]), "ERRSIG"
        )
        key = self.key("brain", "brainpoolP256r1")
        for message in self.signed(key):
            self.load(message, pgp_signer=self.export(key)).fails(1, "brainpool")

    def test_rows_after_a_signature_are_not_dropped(self):
        key = self.key("partner")
        self.load(self.signed(key)[1] + b"2,y\n").fails(1, "after its signature")


class Messages(WithGnuPG):
    def setUp(self):
        super().setUp()
        self.own = self.key("own", subkeys=[("cv25519", "encr")])
        self.keys = {"pgp_key": self.private(self.own)}
        self.armour = self.gpg("--armor", "-r", self.own, "--encrypt", given=TEXT)

    def test_armour_as_editors_and_mail_leave_it(self):
        text = self.armour.decode()
        crlf, in_mail = text.replace("\n", "\r\n"), f"Here is the file.\n\n{text}\nRegards\n"
        for message in (text.encode("utf-8-sig"), crlf.encode("utf-16"), in_mail, text.strip(), f"\n\n{crlf}\x1a"):
            self.assertEqual(self.load(message, **self.keys).column(), [1])

    def test_two_messages_in_one_file_are_refused(self):
        binary, clear = self.gpg("-r", self.own, "--encrypt", given=TEXT), self.gpg("--clearsign", given=TEXT)
        for both in (self.armour * 2, self.armour.strip() * 2, binary * 2, clear * 2):
            self.assertEqual(self.load(both, **self.keys).fails(1, "more than one").records(), [])

    def test_any_of_several_keys_opens_its_messages(self):
        other = self.key("other", subkeys=[("rsa2048", "encr")], password=SECRET)
        both = self.private(other, SECRET) + self.keys["pgp_key"]
        hidden = self.gpg("--throw-keyids", "-r", other, "--encrypt", given=TEXT)
        for message in (self.armour, hidden):
            self.assertEqual(self.load(message, pgp_key=both, password=SECRET).column(), [1])
        self.load(hidden, pgp_key=both).fails(1, "does not unlock")

    def test_a_cipher_that_is_not_supported_is_named(self):
        for primary, subkey, name in (("dsa1024", "elg1024", "elgamal"), ("brainpoolP256r1",) * 2 + ("brainpool",)):
            key = self.key(name, primary, subkeys=[(subkey, "encr")], password=SECRET)
            message, private = self.gpg("-r", key, "--encrypt", given=TEXT), self.private(key, SECRET)
            self.assertNotIn("password", self.load(message, pgp_key=private, password=SECRET).fails(1, name).err)
            self.assertEqual(self.load(self.armour, pgp_key=private + self.keys["pgp_key"]).column(), [1])

    def test_old_ciphers_are_read_but_only_with_an_integrity_check(self):
        for cipher in ("3DES", "CAST5", "IDEA", "TWOFISH", "CAMELLIA256"):
            message = self.gpg("--cipher-algo", cipher, "--s2k-count", "1024", "-c", given=TEXT, password=SECRET)
            self.assertEqual(self.load(message, password=SECRET).column(), [1])
        unchecked = self.gpg("--rfc2440", "--cipher-algo", "CAST5", "-r", self.own, "--encrypt", given=TEXT)
        self.load(unchecked, **self.keys).fails(1, "MDC")

    def test_a_key_in_the_source_folder_is_never_data(self):
        self.lake.put("keys/own.txt", self.keys["pgp_key"])
        run = self.load(self.armour, pgp_key_path=str(self.lake.root / "keys/own.txt"))
        self.assertEqual(run.column(), [1])
        run = self.load(self.armour, **self.keys).fails(1, "own.txt", "exclude")
        self.assertNotIn(self.keys["pgp_key"].splitlines()[2], run.out + run.err)

    def test_no_key_of_a_row_lies_in_clear_in_the_temporary_folder(self):
        def rows(letter):
            text = "id,v\n" + "".join(f"PLAINTEXT-{letter}-{number:060},x\n" for number in range(40_000))
            self.lake.put("a.csv.gpg", self.gpg("-z", "0", "-r", self.own, "--encrypt", given=text.encode()))

        keys = {"sync": "rebuild", "key_properties": ["id"], "index_path": str(self.lake.home / "index"), **self.keys}
        rows("a")
        command = self.lake.command(state=self.lake.sync(**keys).state, **keys)
        rows("b")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tap:
            next(line for line in tap.stdout if b"RECORD" in line)
            held = [file for file in Path(f"/proc/{tap.pid}/fd").iterdir() if "deleted" in str(file.readlink())]
            spooled = b"".join(file.read_bytes() for file in held if "index" not in str(file.readlink()))
            tap.kill()
        self.assertGreater(len(spooled), 1 << 20)
        self.assertNotIn(b"PLAINTEXT", spooled)
