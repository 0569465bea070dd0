"""`--load` into Delta tables in a folder, checked by readers that are not the tap's."""

import json
import os
import resource
import signal
import subprocess
import tempfile
import time
import unittest

from harness import DAY, Lake, zipped
from lakehouse import Lakehouse, by_all_readers
from servers import PROJECT, TAP, UNPRIVILEGED, python, tool
from test_stories import STORIES

COMPACT = "t = table(); t.optimize.compact(); t.create_checkpoint(); t.cleanup_metadata()\n"
VACUUM = "table().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)"


class Loading(unittest.TestCase):
    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.table = Lakehouse(self.lake)
        self.folder = self.table.root / "t"

    def holds_ids(self, ids):
        self.assertTrue(self.table.holds("id") == list(ids))

    def load_each(self, *texts, **keys):
        for text in texts:
            self.lake.put(f"{len(list(self.lake.root.iterdir()))}.csv", text)
            self.table.sync(**keys).ok()


class Stories(unittest.TestCase):
    def test_a_table_follows_its_files(self):
        for story in STORIES:
            with self.subTest(story.__name__), tempfile.TemporaryDirectory() as home:
                story(Lake(TAP, home), Lakehouse)


class Readers(Loading):
    def agree_on(self, types, rows):
        for reader, table in by_all_readers(self.folder).items():
            with self.subTest(reader):
                self.assertEqual({name: table["types"][name] for name in types}, types)
                self.assertEqual([[row[name] for name in types] for row in table["rows"]], rows)

    def test_four_readers_agree_also_after_checkpoints_and_their_own_compaction(self):
        record = '{"id":0,"total":91234567890123456.78,"ok":true,"day":"2025-01-15","at":"2025-01-15T08:30:00.25+02:00","tags":[[1]],"note":"é"}'
        self.lake.put("a.jsonl", record)
        python(
            "import sys, pyarrow as a, pyarrow.parquet as p; p.write_table(a.table({'id': [1], 'share': [1e-300]}), sys.argv[1])",
            self.lake.root / "b.parquet",
        )
        self.assertEqual(self.table.sync().ok().out, "")
        types = {"id": "int64", "total": "decimal128(38, 2)", "ok": "bool", "day": "date32[day]", "at": "timestamp"}
        types |= {"tags": "string", "note": "string", "share": "double"}
        rows = [[0, "91234567890123456.78", True, "2025-01-15", "2025-01-15T06:30:00.250000", "[[1]]", "é", None]]
        rows.append([1, *[None] * 6, 1e-300])
        self.agree_on(types, rows)
        self.assertEqual(
            self.table.run("p = table().protocol(); show([p.min_reader_version, p.min_writer_version])"), [1, 2]
        )
        for id in range(2, 14):
            self.lake.put(f"more{id}.jsonl", f'{{"id":{id}}}')
            self.table.sync().ok()
            rows.append([id, *[None] * 7])
        self.assertTrue(list(self.folder.glob("_delta_log/*.checkpoint.parquet")))
        self.agree_on(types, rows)
        self.table.run(COMPACT + VACUUM)
        self.lake.put("more5.jsonl", '{"id":5,"note":"mended"}')
        self.table.sync(on_change="replace").ok()
        rows[5][6] = "mended"
        self.agree_on(types, rows)

    def test_statistics_lose_no_row_to_a_filter(self):
        long = "é" * 50
        self.load_each(
            f"id,at,n,v\n1,2025-01-15 08:30:00.999999,12345678901234567.89,{long}z\n",
            "id,at,n,v\n2,2026-01-01 00:00:00,1,a\n",
        )
        code = f"""
import polars as pl, datetime as d, decimal
wanted = {{"id": 1, "at": d.datetime(2025, 1, 15, 8, 30, 0, 999999, d.UTC), "n": decimal.Decimal("12345678901234567.89"), "v": "{long}z"}}
show([pl.scan_delta(path).filter(pl.col(name) == value).collect().height for name, value in wanted.items()]
    + [len(table().file_uris(file_pruning_predicate="id = 1"))])"""
        self.assertEqual(self.table.run(code), [1, 1, 1, 1, 1])

    def test_names_that_readers_refuse_are_changed_and_no_path_leaves_the_table(self):
        self.lake.put("a.csv", 'id,a b,a_b,"x,(y)=.z",_change_type\n1,2,3,4,5\n')
        self.table.sync(column_names="keep").ok()
        names = [name for name in self.table.types() if not name.startswith(("_file", "_rescued"))]
        self.assertEqual(names, ["id", "a_b", "x__y___z", "_change_type_", "a_b_2"])
        self.agree_on(dict.fromkeys(names, "int64"), [[1, 2, 4, 5, 3]])
        self.table.sync(name="../out", pattern=".", format="csv", top={"compat": "tap-spreadsheets-anywhere"}).fails(
            2, "folder"
        )
        self.assertFalse((self.lake.home / "out").exists())


class Tables(Loading):
    def test_one_command_and_no_server(self):
        self.lake.ids(**{"orders_2026-01": [1], "orders_2026-02": [2]})
        for _ in range(2):
            subprocess.run([TAP, "--init", ".", "--load"], cwd=self.lake.root, check=True, capture_output=True)
        self.lake.ids(**{"orders_2026-03": [3]}, other=[9])
        saved = (self.lake.root / "config.json").read_text()
        self.assertEqual(
            subprocess.run([TAP, "--init", ".", "--load"], cwd=self.lake.root, capture_output=True).returncode, 2
        )
        self.assertEqual((self.lake.root / "config.json").read_text(), saved)
        subprocess.run([TAP, "--load"], cwd=self.lake.root, check=True, capture_output=True)
        tables = Lakehouse(self.lake, {"url": str(self.lake.root / "lakehouse")})
        self.assertEqual(tables.holds("id", table="orders"), [1, 2, 3])

    def test_the_readmes_first_command(self):
        flags = (PROJECT / "README.md").read_text().split("cargo run --no-default-features -- ")[1].split("\n")[0]
        (self.lake.home / "sample_configs").symlink_to(PROJECT / "sample_configs")
        self.lake.call([TAP, *flags.split()]).ok()
        tables = Lakehouse(self.lake, {"url": str(self.lake.home / "lakehouse")})
        self.assertEqual(tables.holds("_file_row", table="sales"), [1, 1, 2])

    def test_to_is_saved_and_what_looks_like_a_login_is_no_folder(self):
        self.lake.ids(stock=[1])
        for url in (
            "host=127.0.0.1 port=1 password=CANARY",
            "postgres:/u:CANARY@127.0.0.1:1/db",
            "mysql://u:CANARY@h/db",
        ):
            run = self.lake.call(self.lake.command("--to", url))
            self.assertNotEqual(run.code, 0)
            self.assertNotIn("CANARY", run.err)
        (self.lake.home / "config.json").unlink()
        self.assertEqual(os.listdir(self.lake.home), ["lake"])
        self.lake.call([TAP, "--init", "lake", "--load", "--to", "tables"]).ok()
        self.lake.ids(stock=[1, 2]).call([TAP, "--load"]).ok()
        self.assertEqual(self.table.holds("id", table="stock"), [1, 2])

    def test_columns_come_and_widen_and_no_digit_is_lost(self):
        self.load_each(
            "id,n,at,code\n1,100,2025-01-15,7\n",
            "id,n,at,code,hue\n2,19.99,2025-01-16 10:00:00.1234567,007,red\n",
            timezone="Europe/Berlin",
        )
        rows = [
            ("100.00", "2025-01-14 23:00:00+00:00", "7", None),
            ("19.99", "2025-01-16 09:00:00.123456+00:00", "007", "red"),
        ]
        self.assertEqual(self.table.holds("n", "at", "code", "hue"), rows)
        self.assertIn("10:00:00.1234567", self.table.holds("_rescued_data")[1])
        self.load_each("id,n\n3,9223372036854775807.5\n", f"id,n\n4,0.{'1' * 30}\n")
        self.assertEqual(self.table.holds("n"), [f"0.{'1' * 30}", "100", "19.99", "9223372036854775807.5"])

    def test_a_changed_override_converts_the_column_or_leaves_it(self):
        self.load_each("id,n\n1,1.5\n")
        self.lake.put("b.csv", "id,n\n2,3\n")
        self.table.sync(schema_overrides={"n": {"type": "integer"}}).fails(1, "column n", "schema_overrides")
        self.table.sync(schema_overrides={"n": {"type": "string"}}).ok()
        self.assertEqual(self.table.holds("n"), ["1.5", "3"])
        self.table.sync(schema_overrides={"n": {"type": "number"}}).ok()
        self.assertEqual(self.table.holds("n"), ["1.5", "3.0"])

    def test_an_upsert_and_a_correction_rewrite_only_the_files_that_hold_their_rows(self):
        self.load_each("id,v\n1,a\n9,a\n1,b\n", "id,v\n2,a\n8,a\n", key_properties=["id"])
        before = self.table.files()
        self.load_each("id,v\n2,c\n2,d\n", key_properties=["id"])
        self.assertEqual(self.table.holds("id", "v"), [(1, "b"), (2, "d"), (8, "a"), (9, "a")])
        self.assertEqual(len(before & self.table.files()), 1)
        self.setUp()
        self.load_each("id,v\n1,a\n2,a\n3,a\n", "id,v\n4,a\n", "id,v\n5,a\n")
        before = self.table.files()
        self.lake.put("0.csv", "id,v\n1,a\n3,a\n")
        self.table.sync().ok()
        self.holds_ids([1, 3, 4, 5])
        self.assertEqual(len(before & self.table.files()), 2)

    def test_a_new_key_that_the_rows_repeat_is_refused(self):
        self.load_each("id,v\n1,a\n1,b\n")
        self.table.sync(key_properties=["id"]).fails(1, "repeat the new key")
        self.table.sync(key_properties=["v"]).ok()

    def test_a_snapshot_changes_whole_or_not_at_all_with_its_audit(self):
        for ids in ({"a": [1, 2]}, {"b": [3]}):
            self.lake.ids(**ids)
            self.table.sync(sync="snapshot").ok()
        self.lake.put("c.csv", "id,v\n4,x\noops,x\n")
        self.table.sync(sync="snapshot", bad_values="fail", top={"audit": True}).fails(1, "c.csv")
        self.holds_ids([3])
        self.assertEqual(self.table.holds("file_path", "action", table="lakefiles_audit"), [("c.csv", "failed")])

    def test_rejects_follow_their_file_and_land_once_though_their_own_commit_fails(self):
        self.table.keys = {"key_properties": ["id"], "rejects": True, "top": {"audit": True}}
        self.lake.put("a.csv", "id,v\n1,x\n,y\n")
        self.table.sync().ok()
        log = self.table.root / "t_rejects/_delta_log"
        log.chmod(0o555)
        self.lake.put("b.csv", "id,v\n2,x\n,z\n")
        self.lake.call([*UNPRIVILEGED, *self.table.command()]).fails(1, "cannot write")
        log.chmod(0o755)
        self.lake.put("a.csv", "id,v\n1,x\n3,y\n")
        self.table.sync("--reload", "a.csv").ok()
        self.table.sync().ok()
        self.holds_ids([1, 2, 3])
        self.assertEqual(self.table.holds("_file_path", "raw", table="t_rejects"), [("b.csv", ",z")])
        self.assertEqual(self.table.holds("file_path", table="lakefiles_audit"), ["a.csv", "a.csv", "b.csv"])

    def test_a_run_with_nothing_new_commits_nothing(self):
        self.lake.put("a.zip", zipped({"a.csv": "id\n1\n"}))
        self.table.sync().ok()
        files = sorted(self.folder.rglob("*"))
        self.table.sync().ok()
        self.assertEqual(sorted(self.folder.rglob("*")), files)

    def test_a_full_refresh_finds_the_types_anew(self):
        self.load_each("id,v,old\nx,1,1\n")
        self.lake.put("0.csv", "id,v\n5,1\n")
        self.table.sync("--full-refresh").ok()
        self.assertEqual((self.table.types()["id"], "old" in self.table.types()), ("long", False))
        self.holds_ids([5])


class Owners(Loading):
    def test_another_owners_table_or_folder_is_left_alone(self):
        self.lake.ids(a=[1])
        self.table.run("write_deltalake(path, pa.table({'id': [77]}))")
        for flags in ((), ("--full-refresh",)):
            self.table.sync(*flags).fails(2, "not made by")
        self.holds_ids([77])
        (self.table.root / "u").mkdir()
        (self.table.root / "u/part-0.parquet").write_text("theirs")
        self.table.sync(name="u").fails(2, "not made by")

    def test_a_feature_that_the_tap_cannot_keep_to_is_named(self):
        changes = {
            "checkConstraints": "table().alter.add_constraint({'small': 'id < 2'})",
            "append": "table().alter.set_table_properties({'delta.appendOnly': 'true'})",
        }
        for feature, code in changes.items():
            self.setUp()
            self.load_each("id,v\n1,x\n")
            self.table.run(code)
            self.lake.put("0.csv", "id,v\n2,x\n")
            self.table.sync(on_change="replace").fails(1, feature)
            self.holds_ids([1])

    def test_the_owners_columns_stay_and_an_emptied_table_loads_afresh(self):
        self.load_each("id,v\n1,x\n", "id,v\n2,x\n3,x\n4,x\n")
        self.table.run(
            "t = table().to_pyarrow_table(); write_deltalake(path, t.append_column('mine', pa.array([[7]] * 4)), mode='overwrite', schema_mode='overwrite')"
        )
        self.lake.put("1.csv", "id,v\n2,x\n4,x\n")
        self.table.sync().ok()
        self.assertEqual(self.table.holds("id", "mine"), [(1, [7]), (2, None), (4, None)])
        self.table.run("table().delete()")
        self.table.sync().ok().says("emptied")
        self.holds_ids([1, 2, 4])

    def test_a_dropped_or_narrowed_column_and_a_lost_state_are_stops(self):
        rewrite = "t = table().to_pyarrow_table(); write_deltalake(path, {}, mode='overwrite', schema_mode='overwrite')".format
        for code, words in (
            (rewrite("t.drop_columns('v')"), "dropped"),
            (rewrite("t.set_column(0, 'id', t['id'].cast('int8'))"), "cannot hold"),
        ):
            self.setUp()
            self.load_each("id,v\n1,x\n")
            self.table.run(code)
            self.lake.ids(b=[2])
            self.table.sync().fails(1, words)
        for file in self.folder.glob("_lakefiles/*"):
            file.unlink()
        self.table.sync().fails(2, "state", "--full-refresh")
        self.table.sync("--full-refresh").ok()
        self.holds_ids([1, 2])


class Upkeep(Loading):
    def test_many_small_runs_leave_few_files(self):
        self.load_each(*(f"id\n{id}\n" for id in range(50)))
        self.holds_ids(range(50))
        self.assertLess(len(self.table.files()), 17)
        self.assertLess(len(list(self.folder.glob("_lakefiles/*"))), 40)

    def test_only_the_taps_own_files_go_and_only_after_seven_days(self):
        self.load_each("id\n1\n2\n3\n")
        (replaced,) = self.table.files()
        self.lake.put("0.csv", "id\n1\n3\n")
        self.table.sync().ok()
        old, young, theirs = (
            self.folder / name for name in ("part-lakefiles-0.parquet", "part-lakefiles-1.parquet", "part-0.parquet")
        )
        for file in (old, theirs):
            file.touch()
        for file in self.folder.glob("*.parquet"):
            os.utime(file, (time.time() - 8 * DAY,) * 2)
        young.touch()
        self.table.sync().ok()
        self.assertEqual(
            [file.exists() for file in (old, young, theirs, self.folder / replaced)], [False, True, True, True]
        )
        commit = self.folder / f"_delta_log/{1:020}.json"
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        next(action for action in actions if "remove" in action)["remove"]["deletionTimestamp"] -= 8000 * DAY
        commit.write_text("\n".join(map(json.dumps, actions)))
        self.table.sync().ok()
        self.assertFalse((self.folder / replaced).exists())
        self.holds_ids([1, 3])

    def test_an_old_log_goes(self):
        self.load_each(*(f"id\n{id}\n" for id in range(12)))
        for file in self.folder.glob("_delta_log/*"):
            os.utime(file, (time.time() - 31 * DAY,) * 2)
        self.load_each("id\n12\n", "id\n13\n")
        self.assertEqual(min(file.name for file in self.folder.glob("_delta_log/0*")), f"{10:020}.checkpoint.parquet")
        self.holds_ids(range(14))


class ExactlyOnce(Loading):
    ROWS, OFTEN = 120_000, {"checkpoint_rows": 10_000}

    def setUp(self):
        super().setUp()
        self.lake.ids(a=range(self.ROWS - 10), b=range(self.ROWS - 10, self.ROWS))

    def test_killed_and_stopped_after_a_commit(self):
        for version, ending in ((1, signal.SIGKILL), (4, signal.SIGTERM), (6, signal.SIGKILL)):
            with subprocess.Popen(self.table.command(top=self.OFTEN), stderr=subprocess.DEVNULL) as tap:
                while tap.poll() is None and not (self.folder / f"_delta_log/{version:020}.json").exists():
                    time.sleep(0.002)
                tap.send_signal(ending)
            ids = self.table.holds("id")
            self.assertTrue(ids == list(range(len(ids))))
        self.table.sync().ok()
        self.holds_ids(range(self.ROWS))

    def test_writers_side_by_side(self):
        command = self.table.command(top=self.OFTEN)
        taps = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(3)]
        for tap in taps:
            log = tap.communicate()[1]
            self.assertTrue(tap.returncode == 0 or tap.returncode == 1 and "another run" in log, log)
        self.table.sync().ok()
        self.holds_ids(range(self.ROWS))

    def test_a_full_disk(self):
        def fill_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, 1_000))

        self.table.sync(glob="b.csv").ok()
        done = subprocess.run(self.table.command(), preexec_fn=fill_disk, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"cannot write to {self.folder}", done.stderr)
        self.holds_ids(range(self.ROWS - 10, self.ROWS))
        self.table.sync().ok()
        self.holds_ids(range(self.ROWS))


class Shards(Loading):
    def test_shards_load_side_by_side_on_dask(self):
        self.lake.ids(**{f"f{i}": range(i * 100, i * 100 + 100) for i in range(30)})
        command = [tool("python/bin/python"), PROJECT / "examples/shards.py", "--tap", TAP, "--shards", "3", "--load"]
        command += ["--config", self.table.command(top={"audit": True, "checkpoint_rows": 100})[-1]]
        subprocess.run(command, cwd=self.lake.home, check=True, capture_output=True)
        self.holds_ids(range(3000))
        for number in range(6):
            self.lake.put(f"late{number}.csv", f"id,v,hue\n{3000 + number}.5,x,red\n")
        subprocess.run(command, cwd=self.lake.home, check=True, capture_output=True)
        self.assertEqual(sorted(map(float, self.table.holds("id"))), [*range(3000), *(3000.5 + n for n in range(6))])
        self.assertEqual(len(self.table.holds("file_path", table="lakefiles_audit")), 36)
        self.table.sync(top={"shard": "1/2"}).fails(2, "3 shards")
