"""`--verify`, `--watch`, `--table`, reloads and the audit, in PostgreSQL and in Delta tables."""

import json
import shutil
import subprocess
import time
import unittest
from contextlib import contextmanager

from houses import InDelta, InPostgres
from servers import documents

KEYED = {"key_properties": ["id"]}


class Verifying:
    def verdict(self, table, **keys):
        run = table.sync("--verify", "--format", "json", **keys)
        (verdict,) = json.loads(run.out)["tables"]
        self.assertEqual((run.code, verdict["error"]), (int(not verdict["matches"]), None))
        return verdict

    def faults(self, table):
        differing = self.verdict(table)["differing"].items()
        return {path: [kind for kind, rows in counts.items() for _ in range(rows)] for path, counts in differing}

    def test_it_finds_a_changed_a_missing_and_an_extra_row_and_a_reload_mends_them(self):
        table = self.house()
        self.lake.ids(a=range(50), b=range(50, 99), c=range(100, 150), d=[200, 200])
        table.sync().ok()
        self.assertEqual(self.verdict(table)["rows_checked"], 151)
        table.change({"v": "'y'"}, "id = 7")
        table.delete("id = 70")
        table.repeat("id = 100")
        self.assertEqual(self.faults(table), {"a.csv": ["changed"], "b.csv": ["missing"], "c.csv": ["extra"]})
        table.sync("--reload", "[abc].csv").ok()
        self.assertEqual(self.faults(table), {})

    def test_every_format_and_odd_value_matches(self):
        files, keys = documents()
        odd = r"""{"id":1,"n":1e3,"z":-0.00,"at":"2025-01-15T08:30:00.1234567Z","o":{"b":1.50,"a":[1e2,"\u00e9\/"],"b":0},"big":1e60}"""
        files = {name: files[name] for name in ("a.parquet", "locked.xlsx", "a.tgz", "xz.avro", "a.xml")}
        files |= {"odd.jsonl": odd, "report.csv": 'Costs,\n,\nid,n\n1,$0.0040\n2,N/A\n3,"$10,000",stray\n'}
        for number, (name, content) in enumerate(files.items()):
            self.lake.put(name, content)
            table = self.house(name=f"t{number}", path=str(self.lake.root / name), **keys)
            table.sync().ok()
            self.assertTrue(self.verdict(table)["matches"], name)

    def test_it_loads_nothing_and_says_what_it_cannot_check(self):
        table = self.house()
        self.lake.ids(a=[1, 2], b=[3])
        self.assertEqual(list(self.verdict(table)["not_loaded"]), ["a.csv", "b.csv"])
        table.sync().ok()
        self.lake.move("b.csv", "old/b.csv")
        (self.lake.root / "a.csv").unlink()
        verdict = self.verdict(table)
        self.assertEqual((verdict["matches"], verdict["unchecked"], verdict["rows_checked"]), (True, {"a.csv": 2}, 1))
        self.lake.ids(c=[4])
        self.assertIn("c.csv: not loaded yet", table.sync("--verify").fails(1).out)
        self.assertEqual(table.holds("id"), [1, 2, 3])

    def test_the_newest_row_of_a_key_must_have_won(self):
        table = self.house(**KEYED, hash_columns=["mail"], hash_key="k")
        self.lake.put("a_20260102.csv", "id,v,mail\n1,new,m\n").put("a_20260101.csv", "id,v,mail\n1,old,m\n2,x,n\n")
        table.sync().ok()
        self.assertEqual(self.faults(table), {})
        table.change({"v": "'old'", "_file_path": "'a_20260101.csv'"}, "id = 1")
        table.delete("id = 2")
        self.assertEqual(self.faults(table), {"a_20260102.csv": ["changed"], "a_20260101.csv": ["missing"]})

    def test_children_merged_rows_and_tables_without_lineage(self):
        self.lake.put("a.jsonl", '{"id":1,"tags":["a","b","c"]}\n{"id":2,"tags":["d","d"]}\n')
        self.lake.put("b.jsonl", '{"id":1,"tags":["a","e"]}\n')
        for keys in (KEYED, {"overlap": "merge"}, {"lineage": False}):
            table = self.house(explode="tags", **keys)
            table.delete_all()
            table.sync().ok()
            self.assertEqual(self.faults(table), {})
            table.delete("tags = 'e'")
            self.assertEqual(list(self.faults(table)), ["b.jsonl"])


class Reloading:
    def test_the_advice_on_dates_works_word_for_word(self):
        table = self.house(top={"audit": True})
        self.lake.put("a.csv", "id,day\n1,03/01/2026\n")
        table.sync("--strict").fails(1, "date_order")
        self.assertIn("date_order", *table.holds("warnings", table="lakefiles_audit"))
        self.assertTrue(table.sync(date_order="dmy").ok().warns("--reload '**'"))
        table.sync("--strict", "--reload", "**", date_order="dmy").ok()
        self.assertEqual(table.holds("day"), ["2026-01-03"])

    def test_a_reload_of_all_keeps_the_rows_of_files_that_are_gone_or_written_over(self):
        table = self.house(on_change="reload")
        for numbers in ([1], [2, 3]):
            self.lake.ids(a=numbers)
            table.sync().ok()
        table.sync("--reload", "**").ok().says("keep their types")
        table.sync("--full-refresh").fails(2, "--force")
        self.assertEqual((table.holds("id"), self.verdict(table)["unchecked"]), ([1, 2, 3], {"a.csv": 1}))

    def test_a_refresh_needs_force_only_to_drop_rows_and_may_be_of_one_table(self):
        table = self.house(tables=[{"glob": "**/a*"}, {"name": "u", "glob": "b*"}])
        self.lake.ids(a=[1], a_2=[2], b=[3], b_2=[4])
        table.sync().ok()
        self.lake.move("a.csv", "old/a.csv")
        (self.lake.root / "b.csv").unlink()
        table.sync("--full-refresh").fails(2, "b.csv", "--force")
        table.sync("--full-refresh", "--table", "t").ok()
        self.assertEqual((table.holds("id"), table.holds("id", table="u")), ([1, 2], [3, 4]))
        table.sync("--full-refresh", "--force").ok()
        self.assertEqual(table.holds("id", table="u"), [4])

    def test_the_audit_names_the_files_that_were_held_back(self):
        table = self.house(top={"audit": True})
        self.lake.ids(a=[1]).put("b.csv.gz", b"\x1f\x8b\x08 no more").ids(c=[2])
        table.sync().fails(1)
        actions = [("a.csv", "loaded"), ("b.csv.gz", "failed"), ("c.csv", "held_back")]
        self.assertEqual(table.holds("file_path", "action", table="lakefiles_audit"), actions)


class Watching:
    @contextmanager
    def watching(self, table):
        self.log = self.lake.home / "log"
        with self.log.open("w") as log, subprocess.Popen(table.command("--watch"), stderr=log) as tap:
            try:
                yield
                tap.terminate()
                self.assertEqual(tap.wait(30), 0)
            finally:
                tap.kill()

    def until(self, check):
        deadline = time.monotonic() + 60
        while not check():
            self.assertLess(time.monotonic(), deadline, self.log.read_text())
            time.sleep(0.05)

    def after_loads(self, count):
        self.until(lambda: self.log.read_text().count("file(s) loaded") >= count)

    def test_it_waits_for_a_writer_and_outlives_its_source(self):
        table = self.house(on_missing="delete")
        with self.watching(table), (self.lake.root / "open.csv").open("w") as writer:
            print("id,v\n2,x", file=writer, flush=True)
            self.lake.ids(a=[1])
            self.after_loads(1)
            self.assertEqual(table.holds("id"), [1])
            writer.close()
            self.after_loads(2)
            away = self.lake.root.rename(self.lake.home / "away")
            self.until(lambda: "cannot list" in self.log.read_text())
            shutil.copytree(away, self.lake.home / "back")
            (self.lake.home / "back").rename(self.lake.root)
            self.lake.ids(**{"later/b": [3]})
            self.after_loads(3)
            self.assertEqual(table.holds("id"), [1, 2, 3])
        self.assertNotIn("rows are removed", self.log.read_text())

    def test_a_stop_is_logged_once_and_tried_again_when_its_file_changes(self):
        table = self.house()
        self.lake.ids(a=[1, 2, 3])
        with self.watching(table):
            self.after_loads(1)
            self.lake.ids(a=[7, 8, 9])
            self.until(lambda: "written over" in self.log.read_text())
            self.lake.ids(b=[4])
            self.after_loads(2)
            self.lake.ids(a=[1, 3])
            self.after_loads(3)
        self.assertEqual((table.holds("id"), self.log.read_text().count("written over")), ([1, 3, 4], 1))


class Delta(Verifying, Reloading, Watching, InDelta, unittest.TestCase):
    def test_a_table_that_was_restored_to_an_older_version_is_a_stop(self):
        table = self.house()
        for name in "ab":
            self.lake.ids(**{name: [ord(name)]})
            table.sync().ok()
        table.delete("id = 97")
        table.run("table().restore(1)")
        table.sync().ok()
        table.run("table().restore(0)")
        table.sync().fails(1, "restored", "--reload")
        table.sync("--reload", "**").ok()
        table.sync().ok()
        self.assertEqual(table.holds("id"), [97, 98])

    def test_a_keyed_rebuild_keeps_the_owners_values_in_rows_that_stay_the_same(self):
        table = self.house(sync="rebuild", **KEYED)
        self.lake.ids(a=[1, 2, 3])
        table.sync().ok()
        table.run("from deltalake import Field; table().alter.add_columns(Field('mine', 'string'))")
        table.change({"mine": "'kept'"}, "id > 0")
        self.lake.put("a.csv", "id,v\n1,x\n2,y\n4,x\n")
        table.sync().ok()
        self.assertEqual(table.holds("id", "v", "mine"), [(1, "x", "kept"), (2, "y", None), (4, "x", None)])


class Postgres(Verifying, Reloading, Watching, InPostgres, unittest.TestCase):
    def test_a_watch_outlives_a_restart_of_the_server(self):
        table = self.house()
        self.lake.ids(a=[1])
        with self.watching(table):
            self.after_loads(1)
            self.db.control("stop", "immediate")
            try:
                self.lake.ids(b=[2])
                self.until(lambda: "ERROR" in self.log.read_text())
            finally:
                self.db.control("start")
            self.after_loads(2)
        self.assertEqual(table.holds("id"), [1, 2])
