"""Real Meltano and real targets, checked by SQL."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import servers
from database import postgres
from harness import Lake
from servers import PROJECT, TAP, tool

ORDERS = "Order ID,zip,total,gift,day,at\n1,00731,91234567890123456.78,true,2025-01-15,2025-01-15T08:30:00+02:00\n2,10115,N/A,false,,\n"


def run(command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def write_meltano_project(home, config, target, settings, **extras):
    """Uses the project's own plugin definition, with the built binary in place of an install."""
    code = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1]))))"
    project = json.loads(servers.python(code, PROJECT / "meltano.yml"))
    (tap,) = project["plugins"]["extractors"]
    del tap["pip_url"]
    tap.update(executable=TAP, config=config, **extras)
    loader = {"name": "warehouse", "namespace": "warehouse", "executable": target, "config": settings}
    project["plugins"]["loaders"] = [loader]
    (home / "meltano.yml").write_text(json.dumps(project))


def duckdb_rows(file, text):
    code = "import duckdb, sys\nhouse = duckdb.connect(sys.argv[1])\nfor row in house.sql(sys.argv[2]).fetchall(): print(*('' if v is None else v for v in row), sep='|')"
    return run([tool("target-duckdb/bin/python"), "-c", code, file, text]).stdout.splitlines()


class Warehouse:
    """The life of a drop folder. A target gives `load()` and `query()`."""

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        root = str(self.lake.root)
        self.tables = [
            {
                "name": "orders",
                "path": root,
                "glob": "orders_*",
                "key_properties": ["Order ID"],
                "file_date_format": "yyyyMMdd",
            },
            {"path": root, "pattern": r"^more/(?<table>[a-z]+)_"},
            {"name": "stock", "path": root, "glob": "stock_*", "sync": "rebuild"},
        ]

    def test_the_life_of_a_drop_folder(self):
        self.lake.put("orders_20250115.csv", ORDERS).put(
            "more/events_1.jsonl", '{"id":1,"box":{"w":2},"tags":["a",1]}\n'
        )
        self.lake.ids(stock_a=[1], stock_b=[2])
        self.load()
        columns = "select data_type from information_schema.columns where table_name = 'orders' and column_name = '{}'"
        found = [
            self.query(columns.format(name))[0].lower() for name in ("order_id", "zip", "total", "gift", "day", "at")
        ]
        self.assertEqual(found, self.types)
        self.assertEqual(
            self.query("select zip, at, _file_date from lake.orders where order_id = 1"),
            ["00731|2025-01-15 06:30:00|2025-01-15 00:00:00"],
        )
        self.assertEqual(self.query(f"select count(*) from lake.orders where total = {self.exact_total}"), ["1"])
        (rescued,) = self.query("select _rescued_data from lake.orders where total is null")
        self.assertEqual(json.loads(rescued), {"total": "N/A", "_file_path": "orders_20250115.csv"})
        self.assertEqual(self.query("select box ->> 'w' from lake.events"), ["2"])

        self.load()
        self.assertEqual(self.query("select count(*) from lake.events"), ["1"])

        self.lake.put("orders_20250101.csv", "Order ID,zip,coupon\n3,01067,SPRING\n", mtime=1_000_000_000).ids(
            **{"more/refunds_1": [7]}
        )
        (self.lake.root / "stock_a.csv").unlink()
        self.load()
        self.assertEqual(self.query("select order_id, coupon from lake.orders order by 1"), ["1|", "2|", "3|SPRING"])
        self.assertEqual(self.query("select id from lake.refunds"), ["7"])
        self.assertEqual(self.query("select count(*) from lake.events"), ["1"])
        self.assertEqual(self.query(self.current_stock), ["2"])


class MeltanoIntoPostgres(Warehouse, unittest.TestCase):
    types = ["bigint", "text", "numeric", "boolean", "date", "timestamp without time zone"]
    exact_total = "91234567890123456.78"
    current_stock = "select id from lake.stock where _sdc_deleted_at is null"

    def setUp(self):
        super().setUp()
        self.meltano, self.target = tool("meltano/bin/meltano"), tool("target-postgres/bin/target-postgres")
        self.db = self.enterContext(postgres())

    def query(self, text):
        return self.db.sql(text)

    def load(self, *flags, config=None, **extras):
        settings = self.db.target_settings("lake")
        write_meltano_project(
            self.lake.home, {"tables": self.tables, **(config or {})}, self.target, settings, **extras
        )
        return run([self.meltano, "run", *flags, "tap-lakefiles", "warehouse"], cwd=self.lake.home)

    def test_select_schema_metadata_and_a_full_refresh(self):
        self.tables = [
            {"name": "orders", "path": str(self.lake.put("a.csv", ORDERS).root)},
            {"name": "left_out", "path": str(self.lake.root)},
        ]
        extras = {
            "select": ["orders.*", "!orders.zip"],
            "schema": {"orders": {"gift": {"type": ["string", "null"]}}},
            "metadata": {"orders": {"table-key-properties": ["order_id"]}},
        }
        self.assertIn("1 file(s) loaded", self.load(**extras).stderr)
        self.assertIn("1 file(s) loaded", self.load("--full-refresh", **extras).stderr)
        self.assertIn("0 file(s) loaded", self.load("--state-strategy", "merge", **extras).stderr)
        self.assertEqual(self.query("select gift from lake.orders order by order_id"), ["true", "false"])
        self.assertEqual(
            self.query(
                "select count(*) from information_schema.columns where column_name = 'zip' or table_name = 'left_out'"
            ),
            ["0"],
        )

    def test_batches(self):
        self.lake.put("a.csv", ORDERS)
        for format in ("jsonl", "parquet"):
            self.tables = [{"name": format, "path": str(self.lake.root), "exclude": format}]
            batches = {
                "encoding": {"format": format, "compression": "gzip"},
                "storage": {"root": f"file://{self.lake.home}/batches"},
            }
            self.load(config={"batch_config": batches})
            found = self.query(f"select zip, total, gift, day, at from lake.{format} order by order_id")
            self.assertEqual(
                found, ["00731|91234567890123456.78|t|2025-01-15|2025-01-15 06:30:00", "10115||f||"], format
            )

    def test_a_rebuild_by_batches_retires_the_old_rows(self):
        for format in ("jsonl", "parquet"):
            self.tables = [{"name": format, "path": str(self.lake.root), "exclude": format, "sync": "rebuild"}]
            batches = {"encoding": {"format": format}, "storage": {"root": f"file://{self.lake.home}/batches"}}
            for ids in ([1, 2], [3]):
                self.lake.ids(a=ids)
                self.load(config={"batch_config": batches})
            self.assertEqual(self.query(f"select id from lake.{format} where _sdc_deleted_at is null"), ["3"], format)


class IntoDuckdb(Warehouse, unittest.TestCase):
    # This target stores numbers as doubles and dates as text, and does not act on ACTIVATE_VERSION.
    types = ["hugeint", "varchar", "double", "boolean", "varchar", "timestamp"]
    exact_total = "91234567890123456.78::double"
    current_stock = "select id from lake.stock where rowid = (select max(rowid) from lake.stock) and (select count(*) from lake.stock) = 3"
    state = None

    def query(self, text):
        return duckdb_rows(self.lake.home / "house.duckdb", text)

    def load(self):
        settings = self.lake.home / "duckdb.json"
        settings.write_text(
            json.dumps(
                {
                    "filepath": str(self.lake.home / "house.duckdb"),
                    "default_target_schema": "lake",
                    "primary_key_required": False,
                }
            )
        )
        tables = [{"name": None, **table} for table in self.tables]
        messages = self.lake.sync(tables=tables, state=self.state).ok().out
        confirmed = run(
            [tool("target-duckdb/bin/target-duckdb"), "--config", settings], input=messages, cwd=self.lake.home
        ).stdout
        self.state = json.loads(confirmed.splitlines()[-1])


class IntoJsonl(unittest.TestCase):
    def setUp(self):
        self.target = tool("target-jsonl/bin/target-jsonl")
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_every_sample_arrives_whole(self):
        for config in sorted(PROJECT.glob("sample_configs/*.json")):
            out = self.home / config.stem
            out.mkdir()
            messages = run([TAP, "--config", config], cwd=PROJECT).stdout
            run([self.target], input=messages, cwd=out)
            sent = [
                message["record"] for message in map(json.loads, messages.splitlines()) if message["type"] == "RECORD"
            ]
            arrived = [json.loads(line) for file in sorted(out.iterdir()) for line in file.read_text().splitlines()]
            self.assertEqual(arrived, sent, config.name)

    def test_the_projects_meltano_yml_runs(self):
        """Links to the programs at hand stand in for its installs, which spares a second build."""
        shutil.copy(PROJECT / "meltano.yml", self.home)
        shutil.copytree(PROJECT / "sample_configs", self.home / "sample_configs")
        for plugin, program in (("extractors/tap-lakefiles", TAP), ("loaders/target-jsonl", self.target)):
            link = self.home / ".meltano" / plugin / "venv/bin" / Path(plugin).name
            link.parent.mkdir(parents=True)
            link.symlink_to(program)
        run([tool("meltano/bin/meltano"), "run", "--no-install", "tap-lakefiles", "target-jsonl"], cwd=self.home)
        self.assertEqual(len((self.home / "output/orders.jsonl").read_text().splitlines()), 5)

    def test_shards_on_a_local_cluster(self):
        lake = Lake(TAP, self.home).ids(**{f"f{i}": [i] for i in range(30)})
        config = lake.command()[-1]
        for shard in (1, 2, 3):
            (self.home / f"{shard}.json").write_text(
                json.dumps({"destination_path": f"out{shard}", "do_timestamp_file": False})
            )
        command = [
            tool("python/bin/python"),
            PROJECT / "examples/shards.py",
            "--tap",
            TAP,
            "--config",
            config,
            "--states",
            "states",
            "--shards",
            3,
        ]
        for count in (30, 31):
            run([*command, "--", self.target, "--config", "{shard}.json"], cwd=self.home, env=os.environ)
            ids = [
                json.loads(line)["id"]
                for file in self.home.glob("out*/t.jsonl")
                for line in file.read_text().splitlines()
            ]
            self.assertEqual((sorted(ids), len(list(self.home.glob("out*")))), (list(range(count)), 3))
            lake.ids(late=[30])
