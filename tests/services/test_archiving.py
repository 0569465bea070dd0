"""`archive_to` never loses a file: in a folder, and on real S3, SFTP and FTP servers."""

import getpass
import json
import os
import subprocess
import tempfile
import time
import unittest
from itertools import count
from pathlib import Path

import ftp_servers
import servers
from harness import zipped
from houses import InDelta, InPostgres
from proxy import Proxy
from servers import SECRET, UNPRIVILEGED

FOLDERS = count()
LIST_S3 = """
import boto3, json, sys
port, secret, prefix = sys.argv[1:]
s3 = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", aws_access_key_id="tester", aws_secret_access_key=secret)
keys = [item["Key"] for item in s3.list_objects_v2(Bucket="lake", Prefix=prefix).get("Contents", [])]
print(json.dumps({key.removeprefix(prefix): s3.get_object(Bucket="lake", Key=key)["Body"].read().decode() for key in keys}))
"""


def ids(*numbers):
    return "id,v\n" + "".join(f"{number},x\n" for number in numbers)


class AnyStore:
    def keys(self):
        return {}

    def put(self, name, text):
        self.lake.put(name, text)

    def files(self):
        root = self.lake.root
        return {str(file.relative_to(root)): file.read_text() for file in root.rglob("*") if file.is_file()}

    def table(self, **keys):
        table = self.house()
        table.keys = {"archive_to": "done", **self.keys(), **keys}
        return table

    def deliver(self, name, text):
        self.put(name, text)
        self.put(f"{name}.ok", "")

    def test_a_later_file_of_one_name_is_new_and_overwrites_nothing(self):
        table = self.table(ready_marker="{file}.ok")
        for text in (ids(1, 2), ids(3, 4, 5)):
            self.deliver("in/a.csv", text)
            table.sync("--strict").ok()
        table.sync("--strict").ok()
        files = self.files()
        self.assertEqual(table.holds("id"), [1, 2, 3, 4, 5])
        self.assertEqual([name for name in files if not name.startswith("done/in/a.")], [])
        self.assertEqual((files["done/in/a.csv"], set(files.values())), (ids(1, 2), {"", ids(1, 2), ids(3, 4, 5)}))


class Local(AnyStore, InPostgres, unittest.TestCase):
    def test_a_later_file_that_passes_for_a_correction_is_a_stop_that_either_advice_settles(self):
        table = self.table()
        self.put("a.csv", ids(1, 2, 3, 4))
        table.sync().ok()
        self.put("a.csv", ids(1, 2, 9, 4))
        table.sync().fails(1, "archived", "on_change: replace", "on_change: reload")
        self.assertIn("a.csv", self.files())
        table.sync(on_change="replace").ok()
        self.assertEqual(table.holds("id"), [1, 2, 4, 9])
        self.put("a.csv", ids(1, 2, 8, 4))
        table.sync(on_change="reload").ok()
        self.assertEqual((table.holds("id"), len(self.files())), ([1, 1, 2, 2, 4, 4, 8, 9], 3))

    def test_a_writer_that_pauses_keeps_its_file(self):
        table, file = self.table(), self.lake.root / "a.csv"
        with file.open("w") as writer:
            print(ids(1), end="", file=writer, flush=True)
            os.utime(file, (time.time() - 3600,) * 2)
            table.sync().ok()
            self.assertEqual(list(self.files()), ["a.csv"])
            writer.write("2,x\n")
        table.sync().ok()
        self.assertEqual((list(self.files()), table.holds("id")), (["a.csv"], [1, 2]))
        os.utime(file, (time.time() - 61,) * 2)
        table.sync().ok()
        self.assertEqual(self.files(), {"done/a.csv": ids(1, 2)})

    def test_what_failed_or_is_needed_elsewhere_stays(self):
        self.lake.ids(a=[1], b=[2]).put("c.csv.gz", b"\x1f\x8b\x08 no more").put("d.csv", ids(3))
        mirror = {"name": "mirror", "glob": "b.csv", "sync": "rebuild"}
        tables = [{"archive_to": "done"}, mirror, {"name": "later", "glob": "**/a.csv"}]

        def left():
            return sorted(file.name for file in self.lake.root.glob("*.*"))

        self.house(tables=tables).sync("--table", "t").fails(1, "c.csv.gz")
        self.assertEqual(left(), ["a.csv", "b.csv", "c.csv.gz", "d.csv"])
        for _ in range(2):
            self.house(tables=tables).sync().fails(1, "c.csv.gz")
        self.assertEqual((left(), self.house().holds("id", table="later")), (["b.csv", "c.csv.gz", "d.csv"], [1]))

    def test_with_no_right_to_move_the_rows_stay_and_the_next_run_moves(self):
        table = self.table(archive_to="../done")
        self.lake.put("a.zip", zipped({"a.csv": ids(1), "b.csv": ids(2)}))
        self.lake.root.chmod(0o555)
        self.lake.call([*UNPRIVILEGED, *table.command()]).fails(1, "a.zip", "archive_to", "rows stay loaded")
        self.lake.root.chmod(0o755)
        table.sync().ok()
        self.assertEqual(
            (table.holds("id"), self.files(), os.listdir(self.lake.home / "done")), ([1, 2], {}, ["a.zip"])
        )

    def test_a_folder_on_another_disk_gets_a_copy(self):
        other = self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        (self.lake.home / "done").symlink_to(other)
        self.put("a.csv", ids(1))
        self.table(archive_to="../done").sync().ok()
        self.assertEqual((self.files(), Path(other, "a.csv").read_text()), ({}, ids(1)))

    def test_what_needs_the_files_to_stay_is_refused_and_singer_moves_nothing(self):
        self.put("a.csv", ids(1))
        for keys in ({"sync": "rebuild"}, {"sync": "snapshot"}, {"on_missing": "delete"}, {"archive_to": "../lake"}):
            self.table(**keys).sync().fails(2, "archive_to")
        self.assertEqual((self.lake.sync(archive_to="done").column(), list(self.files())), ([1], ["a.csv"]))


class Remote(AnyStore, InDelta):
    def setUp(self):
        super().setUp()
        self.proxy, self.folder = self.enterContext(Proxy(self.port)), f"in{next(FOLDERS)}/"

    def test_a_kill_at_each_step_loses_nothing(self):
        table, texts = self.table(ready_marker="{file}.ok"), []
        for last_step in count(1):
            texts.append(ids(last_step))
            self.deliver(f"a_{last_step}.csv", texts[-1])
            steps = count(1)
            with subprocess.Popen(table.command(), stderr=subprocess.PIPE) as tap:
                commits = len(list(table.root.glob("t/_delta_log/*.json")))

                def kill_in_turn(tap=tap, steps=steps, commits=commits, last_step=last_step):
                    if len(list(table.root.glob("t/_delta_log/*.json"))) > commits and next(steps) == last_step:
                        tap.kill()

                self.proxy.on_request = kill_in_turn
                log = tap.communicate()[1]
            self.proxy.on_request = lambda: None
            if tap.returncode >= 0:
                break
            table.sync().ok()
        self.assertEqual((tap.returncode, last_step > 6), (0, True), log)
        self.assertEqual(table.holds("id"), list(range(1, last_step + 1)))
        self.assertEqual(sorted(text for text in self.files().values() if text), sorted(texts))
        self.assertEqual([name for name in self.files() if not name.startswith("done/")], [])


class Sftp(Remote, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.ssh = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.port = cls.enterClassContext(servers.openssh(cls.ssh))

    def keys(self):
        storage = {"private_key_path": str(self.ssh / "user"), "host_key": (self.ssh / "host.pub").read_text()}
        return {"path": f"sftp://{getpass.getuser()}@127.0.0.1:{self.proxy.port}{self.lake.root}", "storage": storage}


class Ftp(Remote, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(ftp_servers.pyftpdlib(rights="elrfm"))

    def keys(self):
        return {"path": f"ftp://ftp:{SECRET}@127.0.0.1:{self.proxy.port}{self.lake.root}"}

    def test_with_no_right_to_move_the_rows_stay(self):
        self.put("a.csv", ids(1))
        with ftp_servers.pyftpdlib() as self.proxy.upstream:
            self.table().sync().fails(1, "550", "rows stay loaded")
        self.assertEqual((self.table().holds("id"), list(self.files())), ([1], ["a.csv"]))


class S3(Remote, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.port = cls.enterClassContext(servers.minio())

    def keys(self):
        login = {"access_key_id": "tester", "secret_access_key": SECRET}
        return {
            "path": f"s3://lake/{self.folder}",
            "storage": {"endpoint": f"http://127.0.0.1:{self.proxy.port}", **login},
        }

    def deliver(self, name, text):
        super().deliver(name, text)
        servers.upload_s3(self.port, self.lake.root, f"lake/{self.folder}")
        for own in (name, f"{name}.ok"):
            (self.lake.root / own).unlink()

    def files(self):
        return json.loads(servers.python(LIST_S3, self.port, SECRET, self.folder))
