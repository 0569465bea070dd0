"""Attachments, on Dovecot."""

import base64
import imaplib
import itertools
import os
import re
import ssl
import tempfile
import time
import unittest
from email import policy
from email.message import EmailMessage
from email.utils import formatdate
from pathlib import Path

from harness import T0, Warehouse, workbook, zipped
from imap_relay import relay
from servers import SECRET, certificate, free_port, serving, tool, wait_for
from store_suite import Commands, Folders

USER = "ann@corp.example"
NUMBERS = itertools.count()
SETTINGS = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{home}/server.crt
ssl_key = <{home}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:{home}/mail
mail_fsync = never
mail_max_userip_connections = 50
passdb {{
  driver = passwd-file
  args = {home}/users
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def dovecot(home):
    """It takes the password for a token too."""
    program, port = tool("/usr/sbin/dovecot"), free_port()
    if os.geteuid() != 0:
        raise unittest.SkipTest("the tests of Dovecot, which runs only as root")
    (home / "mail").mkdir()
    for folder in (home, home / "mail"):
        folder.chmod(0o777)
    (home / "users").write_text(f"{USER}:{{PLAIN}}{SECRET}\nbob:{{PLAIN}}{SECRET}ß\n")
    (home / "conf").write_text(SETTINGS.format(home=home, port=port))
    return serving([program, "-F", "-c", home / "conf"], port)


def mail(*attachments, **options):
    """Each attachment is a name and its bytes."""
    message, number = EmailMessage(policy.SMTP), next(NUMBERS)
    message["Subject"], message["Message-ID"], message["Date"] = "Report (", f"<{number}@corp>", formatdate(T0 + number)
    message.set_content("id\n999\n")
    for name, content in attachments:
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=name, **options)
    return message


def rows(*ids):
    return ("id,v\n" + "".join(f"{number},x\n" for number in ids)).encode()


class Dovecot(Folders, Commands, unittest.TestCase):
    wrong_credentials, refusal = {"password": "CANARY-wrong"}, "storage.password"
    secrets = {"LAKEFILES_PASSWORD": SECRET}
    odd_names = ["a  b.csv", "ü+%20#?&=.csv", "q';\".csv", "-l.csv", "[x]*{3}.csv", "配 達" * 20 + ".csv"]
    # An attachment has no folders, and never changes.
    test_only_what_is_new_loads = test_a_file_that_changes_in_mid_read_is_never_spliced = None
    test_a_parquet_file_is_hashed_alike_by_a_load_and_by_a_comparison = None

    @classmethod
    def setUpClass(cls):
        home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.env = {"SSL_CERT_FILE": str(certificate(home, "server", "subjectAltName=IP:127.0.0.1"))}
        cls.port = cls.enterClassContext(dovecot(home))
        trust = ssl.create_default_context(cafile=home / "server.crt")
        cls.client = wait_for(lambda: imaplib.IMAP4_SSL("127.0.0.1", cls.port, ssl_context=trust), "Dovecot")
        cls.addClassCleanup(cls.client.shutdown)
        cls.client.login(USER, SECRET)

    def open_mailbox(self):
        self.client.create(self.folder)
        self.client.select(self.folder)

    def deliver(self, message, moment=T0, mailbox=None):
        """Returns its uid."""
        status, [reply] = self.client.append(mailbox or self.folder, None, moment, bytes(message))
        self.assertEqual(status, "OK")
        return reply.split(b"]")[0].split()[-1].decode()

    def setUp(self):
        super().setUp()
        self.sent = {}
        self.open_mailbox()

    def source(self, port):
        return {"path": f"imap://{USER}@127.0.0.1:{port}/{self.folder}", "storage": {"password": SECRET}}

    def keys(self, file=None, **keys):
        others = [re.escape(other.name) for other in self.lake.root.iterdir() if file and other.name != file]
        return super().keys(**{"exclude": "|".join(f"/{name}$" for name in others) or None, **keys})

    def paths(self, run):
        return sorted(path.split("/", 1)[1] for path in run.column("_file_path"))

    def publish(self):
        """Each file is a message, and a changed file a new one."""
        files = [(file.stat().st_mtime, file) for file in self.lake.root.iterdir()]
        for gone in self.sent.keys() - files:
            self.client.uid("STORE", self.sent.pop(gone), "+FLAGS", r"\Deleted")
        self.client.expunge()
        for moment, file in sorted(files - self.sent.keys()):
            self.sent[moment, file] = self.deliver(mail((file.name, file.read_bytes())), moment)

    def test_every_way_to_attach_and_to_name(self):
        plain = mail(("a.csv", rows(1)), ("a.csv", rows(2)), ("../b.csv", rows(3)), ("empty.csv", b""))
        plain.add_attachment(b"\x89PNG\0", maintype="image", subtype="png", filename="logo.png")
        plain.add_attachment(mail(("forwarded.xlsx", workbook({"S": [["id", "v"], [4, "x"]]}))))
        plain.add_attachment("id,v\n5,é=\n", subtype="csv", filename="text.csv", cte="quoted-printable")
        self.deliver(plain, T0 + 7)
        for number, header in enumerate(
            [
                b'Content-Type: text/csv; name="=?iso-8859-1?Q?M=E4rz?= =?utf-8?B?LmNzdg==?="',
                b"Content-Disposition: attachment;\r\n filename*0*=iso-8859-1'de'M%E4; filename*1=\"rz.csv\"",
                'Content-Disposition: inline; filename="März.csv"'.encode(),
            ],
            6,
        ):
            self.deliver(b"MIME-Version: 1.0\r\n" + header + b"\r\n\r\n" + rows(number), T0 + 7)
        self.deliver(mail())
        run = self.sync()
        got = {record["_file_path"]: record["id"] for record in run.ok().records()}
        first = {"1/a.csv": 1, "1/2/a.csv": 2, "1/b.csv": 3, "1/forwarded.xlsx": 4, "1/text.csv": 5}
        self.assertEqual(got, first | {"2/März.csv": 6, "3/März.csv": 7, "4/März.csv": 8})
        self.assertIn("é=", run.column("v"))
        self.assertEqual(set(run.column("_file_modified")), {"2025-01-01T00:00:07Z"})

    def through(self, **changes):
        port = self.enterContext(relay(self.port, Path(self.env["SSL_CERT_FILE"]), **changes))
        return self.source(port)["path"]

    def test_a_message_whose_outline_cannot_be_read_is_fetched_whole(self):
        odd = mail(("a.csv", rows(2)), ("b.csv", "id,v\n3,é\n".encode("latin-1")))
        odd.add_attachment(mail(("a.csv", rows(4))))
        for message in (mail(("a.csv", rows(1))), odd):
            self.deliver(message)
        first = self.sync()
        path = self.through(edit=lambda line: line.replace(b'"rfc822"', b"NIL ("))
        self.assertEqual(self.sync(path=path).records(), first.records())
        self.assertEqual((sorted(first.column()), self.sync(path=path, state=first.state).column()), ([1, 2, 3, 4], []))

    def test_encodings_are_undone_as_the_standard_asks(self):
        def encoded(kind, encoding, body):
            return (
                f"MIME-Version: 1.0\r\nContent-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n".encode()
                + body
            )

        forwarded = base64.encodebytes(bytes(mail(("a.csv", rows(1)))))
        self.deliver(encoded("message/rfc822", "base64", forwarded))
        stray = base64.b64encode(rows(2, 30)).replace(b"s", b"s!\x1a", 1) + b"\r\n-- \r\nThe list's footer"
        self.deliver(encoded("text/csv; name=b.csv", "base64", stray))
        self.deliver(encoded("text/csv; name=c.csv", "quoted-printable", b"id,v\r\n4,a=z=\r\n=3D\r\n"))
        padded = b"".join(base64.encodebytes(line) for line in rows(5, 6).splitlines(keepends=True))
        self.deliver(encoded("text/csv; name=d.csv", "base64", padded))
        run = self.sync()
        self.assertEqual((run.column(), run.column("v")[3]), ([1, 2, 30, 4, 5, 6], "a=z="))

    def test_throttling_is_waited_out(self):
        self.deliver(mail(("a.csv", rows(1))))
        refusals = {
            b"LOGIN": b"A NO [ALERT] Too many simultaneous connections. (Failure)\r\n",
            b"EXAMINE": b"A NO [OVERQUOTA] Account exceeded command or bandwidth limits.\r\n",
            b"PEEK": b"A BAD Request is throttled. Suggested Backoff Time: 1500 milliseconds\r\n",
        }
        path = self.through(
            answer=lambda command: next((refusals.pop(w) for w in list(refusals) if w in command), None)
        )
        began = time.monotonic()
        self.assertEqual((self.sync(path=path).column(), refusals), ([1], {}))
        self.assertGreater(time.monotonic() - began, 1.5)

    def test_a_refresh_token_goes_to_no_service_by_default(self):
        self.sync(storage={"password": None, "refresh_token": SECRET, "client_id": "app"}).fails(1, "token_endpoint")

    def test_no_message_is_changed_and_none_is_fetched_twice(self):
        self.deliver(mail(("a.csv", rows(*range(50_000))), ("b.zip", zipped({"b.csv": rows(*range(50_000))}))))
        first = self.sync()
        self.assertEqual(len(first.column()), 100_000)
        self.assertNotIn(b"Seen", self.client.fetch("1", "FLAGS")[1][0])
        self.proxy.received = 0
        self.assertEqual(self.sync(state=first.state).column(), [])
        self.assertLess(self.proxy.received, 10_000)

    def test_new_uids_load_nothing_again(self):
        messages = [mail(("a.csv", rows(1))), mail(("a.csv", rows(2)), ("b.zip", zipped({"b.csv": rows(3)})))]
        for message in messages:
            self.deliver(message)
        warehouses = [Warehouse(self), Warehouse(self, on_change="replace", on_missing="delete")]
        for warehouse in warehouses:
            self.assertEqual(sorted(warehouse.sync().column()), [1, 2, 3])
        self.client.close()
        self.client.delete(self.folder)
        self.open_mailbox()
        for message in (mail(("a.csv", rows(4))), *reversed(messages)):
            self.deliver(message, T0 + 99)
        for warehouse in warehouses:
            self.assertEqual((warehouse.sync().column(), warehouse.holds("id")), ([4], [1, 2, 3, 4]))
        self.client.uid("STORE", "3", "+FLAGS", r"\Deleted")
        warehouses[1].sync().ok()
        self.assertEqual(warehouses[1].holds("id"), [2, 3, 4])

    def test_a_report_that_is_mailed_twice_is_a_copy(self):
        self.deliver(mail(("a.csv", rows(*range(100)))))
        first = self.sync(duplicate_files="skip")
        self.deliver(mail(("again.csv", rows(*range(100)))))
        self.assertEqual(
            (len(first.column()), self.sync(duplicate_files="skip", state=first.state).column()), (100, [])
        )

    def test_a_message_that_is_deleted_during_a_run(self):
        self.lake.put("a.csv", rows(*range(300_000)))
        self.publish()
        self.proxy.after, self.proxy.cuts = 100_000, 1
        self.proxy.on_cut = lambda: ((self.lake.root / "a.csv").unlink(), self.publish())
        self.sync().fails(1, "a.csv", "changed")

    def test_mailboxes_by_name(self):
        self.client.create("Berichte.P&-L.M&AOQ-rz")
        self.deliver(mail(("a.csv", rows(1))), mailbox="Berichte.P&-L.M&AOQ-rz")
        start = f"imap://{USER}@127.0.0.1:{self.port}"
        self.assertEqual(self.sync(path=f"{start}/Berichte/P&L/März").column(), [1])
        self.sync(path=f"{start}/absent").fails(1, "no such mailbox", "absent")
        self.sync().ok().says("files may arrive later")

    def test_other_logins(self):
        self.deliver(mail(("a.csv", rows(1))))
        path = f"imap://bob:{SECRET}ß@127.0.0.1:{self.port}/{self.folder}"
        self.assertEqual(self.sync(path=path, storage={"password": None}).column(), [1])
        self.assertEqual(self.sync(storage={"password": None, "access_token": SECRET}).column(), [1])
        self.sync(storage={"access_token": "CANARY-wrong"}).fails(1, "IMAP.AccessAsUser.All")

    def test_an_unknown_certificate_is_refused(self):
        self.lake.call(self.lake.command(**self.keys())).fails(1, "certificate")

    def test_the_fork_s_config(self):
        self.deliver(mail(("a.csv", rows(1)), ("a.json", b'[{"id": 9}]')))
        top = {"compat": "tap-spreadsheets-anywhere", "username": USER, "password": SECRET}
        keys = {"path": f"imap://127.0.0.1:{self.port}/{self.folder}/*/*.csv", "pattern": "", "top": top}
        keys |= {"storage": {"password": None}, "skip_empty_rows": True, "state_based_discovery": True}
        first = self.sync(**keys)
        self.assertEqual((first.column(), self.sync(**keys, state=first.state).column()), ([1], []))
        self.assertEqual(self.sync(**keys, state=first.state, ignore_state=True).column(), [1])
        self.sync(top={"password": SECRET}).fails(2, "password needs compat")
