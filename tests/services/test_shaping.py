"""Hashed columns in every format; child tables and history under `--load`."""

import hmac
import json
import os
import subprocess
import unittest
from pathlib import Path

from harness import DAY, T0
from houses import InDelta, InPostgres
from servers import documents, wait_for

SNAPSHOTS = {"sync": "snapshot", "file_date_format": "yyyyMMdd", "key_properties": ["id"], "history": True}


class Masks(InDelta, unittest.TestCase):
    def test_every_format_gives_the_same_hashes(self):
        files, keys = documents()
        names = (f"Zoë {id * 7919 % 1000}".encode() for id in range(1, 601))
        hashes = [hmac.new(b"k", name, "sha256").hexdigest() for name in names]
        for name, content in files.items():
            with self.subTest(name):
                masks = {"hash_columns": ["name"], "hash_key": "k", "drop_columns": ["total"]}
                run = self.lake.put(name, content).sync(path=str(self.lake.root / name), **masks, **keys)
                self.assertEqual(run.column("name"), hashes)
                self.assertEqual(list(run.types()), ["id", "name", "day"])
                self.assertNotIn("Zo", run.err + json.dumps(run.records()))

    def test_what_waits_in_the_temporary_folder_is_encrypted(self):
        rows = "".join(f"{id},CANARY{id * 7919}\n" for id in range(3_000_000))
        (self.lake.home / "a.csv").write_text(f"id,email\n{rows}")
        subprocess.run(["tar", "-I", "gzip -1", "-cf", "lake/a.tgz", "a.csv"], cwd=self.lake.home, check=True)
        temporary = self.lake.home / "tmp"
        temporary.mkdir()
        command, quiet = self.lake.command(drop_columns=["email"]), subprocess.DEVNULL
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=quiet, env={"TMPDIR": temporary}) as tap:

            def spools():
                links = Path(f"/proc/{tap.pid}/fd").iterdir()
                return [link for link in links if str(temporary) in os.path.realpath(link) and link.stat().st_size]

            try:
                tap.stdout.readline()
                wait_for(spools, "a temporary file")
                self.assertFalse(any(b"CANARY" in link.read_bytes() for link in spools()))
            finally:
                tap.kill()


class Tables:
    def orders(self, name, lists):
        self.lake.put(name, "".join(json.dumps({"id": id, "tags": list(tags)}) + "\n" for id, tags in lists.items()))

    def spans(self, house):
        rows = house.holds("id", "plan", "_valid_from", "_valid_to", table="t_history")
        return [(id, plan, int(start[8:10]), end and int(end[8:10])) for id, plan, start, end in rows]

    def test_children_follow_corrections_and_withdrawals(self):
        house = self.house(explode="tags", on_missing="delete")
        self.orders("b.jsonl", {9: "z"})
        for last in ("efg", "e"):
            self.orders("a.jsonl", {1: "a", 2: "b", 3: "c", 4: "d", 5: last})
            house.sync().ok()
        self.assertEqual(house.holds("tags"), [*"abcdez"])
        (self.lake.root / "a.jsonl").unlink()
        house.sync().ok()
        self.assertEqual(house.holds("tags"), ["z"])

    def test_a_parent_that_comes_again_replaces_its_children(self):
        house = self.house(explode="tags", key_properties=["id"])
        self.orders("a.jsonl", {1: "abc", 2: "d", 3: "ef", 4: ""})
        house.sync().ok()
        self.orders("b.jsonl", {1: "xy", 3: "", 4: "g"})
        self.orders("c.jsonl", {1: "z"})
        house.sync().ok()
        self.assertEqual(house.holds("id", "tags"), [(1, "z"), (2, "d"), (3, None), (4, "g")])

    def test_a_late_snapshot_redoes_the_history_unless_later_ones_are_gone(self):
        house = self.house(**SNAPSHOTS)
        self.lake.put("c_20260101.csv", "id,plan\n1,free\n2,free\n").put("c_20260105.csv", "id,plan\n1,paid\n2,free\n")
        house.sync().ok()
        self.lake.put("c_20260103.csv", "id,plan\n1,paid\n")
        house.sync().ok()
        spans = [(1, "free", 1, 3), (1, "paid", 3, None), (2, "free", 1, 3), (2, "free", 5, None)]
        self.assertEqual(self.spans(house), spans)
        (self.lake.root / "c_20260103.csv").unlink()
        self.lake.put("c_20260102.csv", "id,plan\n1,gold\n")
        house.sync().fails(1, "c_20260102.csv", "gone")
        house.sync(exclude="0102").ok()
        self.assertEqual(self.spans(house), spans)

    def test_upserts_are_dated_by_their_files_and_an_equal_row_opens_nothing(self):
        house = self.house(key_properties=["id"], history=True)
        self.lake.put("a.csv", "id,plan\n1,free\n2,free\n", T0)
        house.sync().ok()
        self.lake.put("b.csv", "id,plan\n1,paid\n2,free\n", T0 + DAY).put("c.csv", "id,plan\n1,gold\n", T0 + 2 * DAY)
        house.sync().ok()
        spans = [(1, "free", 1, 2), (1, "gold", 3, None), (1, "paid", 2, 3), (2, "free", 1, None)]
        self.assertEqual(self.spans(house), spans)

    def test_the_history_gains_the_tables_columns_and_types(self):
        house = self.house(**SNAPSHOTS)
        self.lake.put("c_20260101.csv", "id,plan\n1,5\n2,6\n")
        house.sync().ok()
        self.lake.put("c_20260102.csv", "id,plan,seats\n1,5,\n2,6,3\n")
        house.sync().ok()
        self.assertEqual(house.holds("id", "seats", table="t_history"), [(1, None), (2, None), (2, 3)])


class DeltaTables(Tables, InDelta, unittest.TestCase):
    pass


class PostgresTables(Tables, InPostgres, unittest.TestCase):
    pass
