"""Seven ways in which a warehouse table goes wrong, through real Meltano into real targets."""

import gzip
import subprocess
import tempfile
import time
import unittest
from decimal import Decimal

from database import postgres
from harness import DAY, Lake
from servers import TAP, tool
from test_targets import duckdb_rows, write_meltano_project

EVENTS = 6000


class Stories:
    """A target gives `target`, `settings` and `query()`."""

    def setUp(self):
        self.meltano = tool("meltano/bin/meltano")
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def load(self, **tables):
        entries = [{"name": name, "path": str(self.lake.root / name), **keys} for name, keys in tables.items()]
        write_meltano_project(self.lake.home, {"tables": entries, "audit": True}, self.target, self.settings)
        command = [self.meltano, "run", "tap-lakefiles", "warehouse"]
        return subprocess.run(command, cwd=self.lake.home, capture_output=True, text=True, timeout=600)

    def live(self, columns, table):
        return self.query(f"select {columns} from lake.{table} where _sdc_deleted_at is null order by 1")

    def put_parquet(self, word):
        """The one cell that differs lies far from the file's end, and within its column's bounds."""
        notes = (f"m{word}" if row == 5 else "az"[row % 2] + str(row * 7919).zfill(300) for row in range(600))
        source = self.lake.home / "source.csv"
        source.write_text("id,note\n" + "".join(f"{row},{note}\n" for row, note in enumerate(notes)))
        root = self.lake.home / word
        batches = {"encoding": {"format": "parquet", "compression": "none"}, "storage": {"root": str(root)}}
        self.lake.sync(path=str(source), lineage=False, top={"batch_config": batches}).ok()
        (file,) = root.iterdir()
        self.lake.put("payments/a.parquet", file.read_bytes())

    def test_the_table_is_what_the_files_say(self):
        dated = {"key_properties": ["id"], "file_date_format": "yyyyMMdd"}
        tables = {
            "report": {"on_change": "replace", "on_missing": "delete"},
            "customers": {"sync": "snapshot", "index_path": str(self.lake.home / "index"), **dated},
            "orders": {"sync": "file_date", **dated},
            "prices": {"sync": "rebuild", "type_changes": "hold", "key_properties": ["id"]},
            "payments": {"key_properties": ["id"]},
            "events": {"invalid_format_action": "ignore"},
            "feed": {},
        }
        events = gzip.compress(b"id,v\n" + b"".join(b"%d,%s\n" % (row, b"x" * 150) for row in range(EVENTS)))
        put = self.lake.put
        put("report/jan.csv", "item,total\na,25000.05\nb,1101.00\nc,300.00\n")
        put("customers/c_20260101.csv", "id,name\n1,Ada\n2,Bo\n")
        put("orders/o_20260103.csv", "id,status\n1,shipped\n")
        put("prices/p.csv", "id,amount\n1,20\n2,30\n")
        self.put_parquet("paid")
        put("events/a.csv.gz", events[: len(events) * 9 // 10])
        put("events/b.csv", f"id,v\n{EVENTS},x\n")
        put("feed/a.csv", "id,v\n1,x\n")
        first = self.load(**tables)
        self.assertEqual(first.returncode, 0, first.stderr[-3000:])
        self.assertEqual(self.query("select count(*) from lake.events"), ["1"])

        put("report/jan.csv", "item,total\na,25000.05\nc,1101.00\n")
        put("customers/c_20260102.csv", "id,name\n1,Ada\n3,Cy\n")
        put("orders/o_20260102.csv", "id,status\n1,paid\n2,paid\n")
        put("prices/p.csv", "id,amount\n1,19.99\n2,30\n")
        self.put_parquet("void")
        put("events/a.csv.gz", events)
        put("feed/b.csv", "Error: query timed out\n")
        second = self.load(**tables)
        self.assertEqual(second.returncode, 0, second.stderr[-3000:])

        self.assertEqual(round(Decimal(*self.live("sum(total)", "report")), 2), Decimal("26101.05"))
        self.assertEqual(self.live("name", "customers"), ["Ada", "Cy"])
        self.assertEqual(self.live("id, status", "orders"), ["1|shipped", "2|paid"])
        self.assertEqual(self.live("id, amount", "prices"), ["1|", "2|30"])
        self.assertIn('"amount":"19.99"', *self.query("select _rescued_data from lake.prices where id = 1"))
        self.assertEqual(self.query("select note from lake.payments where id = 5"), ["mvoid"])
        self.assertEqual(
            self.query("select count(*), count(distinct id) from lake.events"), [f"{EVENTS + 1}|{EVENTS + 1}"]
        )
        self.assertEqual(
            self.query(
                "select count(*) from information_schema.columns where table_name = 'feed' and column_name like 'err%'"
            ),
            ["0"],
        )
        actions = "select action from lake.lakefiles_audit where file_path = 'jan.csv' order by run_at"
        self.assertEqual(self.query(actions), ["loaded", "replaced"])

        put("stopped/a.csv", "id,v\n1,x\n", mtime=time.time() - 365 * DAY)
        stopped = self.load(stopped={"expect": {"fresh_hours": 36}})
        self.assertNotEqual(stopped.returncode, 0)
        self.assertIn("expect.fresh_hours", stopped.stderr)


class IntoPostgres(Stories, unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.target = tool("target-postgres/bin/target-postgres")
        self.db = self.enterContext(postgres())
        self.settings = self.db.target_settings("lake")

    def query(self, text):
        return self.db.sql(text)


class IntoDuckdb(Stories, unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.target, self.file = tool("target-duckdb/bin/target-duckdb"), self.lake.home / "house.duckdb"
        self.settings = {
            "filepath": str(self.file),
            "default_target_schema": "lake",
            "primary_key_required": False,
            "hard_delete": True,
        }

    def query(self, text):
        return duckdb_rows(self.file, text)
