"""`--load` into a real PostgreSQL server, checked by SQL."""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
import unittest

from database import postgres
from harness import Lake
from servers import PROJECT, SECRET, TAP, certificate, tool
from test_targets import run, write_meltano_project


class Loading(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.db = cls.enterClassContext(postgres("timezone=America/New_York"))

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.db.empty()

    def command(self, *flags, top=None, **keys):
        top = {"destination": {"url": self.db.url}, "checkpoint_rows": 20_000, **(top or {})}
        return self.lake.command("--load", *flags, top=top, **keys)

    def load(self, *flags, env=None, **keys):
        done = self.lake.call(self.command(*flags, **keys), {"HOME": str(self.lake.home), **(env or {})})
        self.assertNotIn("CANARY", done.out + done.err)
        return done

    def holds(self, query, *rows):
        self.assertEqual(self.db.sql(query), list(rows))

    def holds_ids(self, *ids, table="t"):
        self.holds(f"SELECT id FROM {table} ORDER BY id", *map(str, ids))

    def holds_each_once(self, count):
        self.holds("SELECT count(*), count(DISTINCT id) FROM t", f"{count}|{count}")

    def start(self, **keys):
        """Returns a run that has committed some of its rows."""
        tap = self.enterContext(subprocess.Popen(self.command(**keys), stderr=subprocess.PIPE, text=True))
        while self.db.sql("SELECT to_regclass('t')") == [""]:
            self.assertIsNone(tap.poll())
        return tap


class Tables(Loading):
    def test_every_type_arrives_exactly_and_once(self):
        record = '{"id":1,"total":91234567890123456.78,"ok":true,"day":"2025-01-15","at":"2025-01-15T08:30:00.25+02:00","tags":[[1,2],[3]],"note":"é"}'
        self.lake.put("a.jsonl", record + '\n{"id":2}\n')
        self.assertEqual([self.load().ok().out for _ in range(2)], ["", ""])
        self.holds(
            "SELECT total, ok, day, at AT TIME ZONE 'UTC', tags, note FROM t ORDER BY id",
            "91234567890123456.78|t|2025-01-15|2025-01-15 06:30:00.25|[[1, 2], [3]]|é",
            "|||||",
        )
        types = ", ".join(f"pg_typeof({name})" for name in ("id", "total", "ok", "day", "at", "tags", "note"))
        self.holds(f"SELECT DISTINCT {types} FROM t", "bigint|numeric|boolean|date|timestamp with time zone|jsonb|text")

    def test_numbers_are_those_that_the_server_reads_from_their_text(self):
        chance = random.Random(1)
        texts = ["0", "0.0", "-0.00010", "10000", "1e30", "1.5e-20", "9999.9999", "-123456789012345678901234567890.5"]
        for _ in range(2000):
            digits = str(chance.randrange(10 ** chance.randrange(1, 22))).zfill(chance.randrange(1, 9))
            texts.append(f"{chance.choice(['', '-'])}{chance.randrange(10 ** chance.randrange(12))}.{digits}")
        self.lake.put("a.csv", "n,text\n" + "".join(f"{text},{text}\n" for text in texts))
        self.load(schema_overrides={"n": {"type": "number"}, "text": {"type": "string"}}).ok()
        self.holds("SELECT count(*) FROM t WHERE n = text::numeric", str(len(texts)))

    def test_names_and_values_are_never_sql(self):
        hostile = "x\"; DROP TABLE kept;--'\\N\t%s $1"
        self.db.sql("CREATE TABLE kept AS SELECT 1 AS id")
        self.lake.put("a'b.jsonl", json.dumps({hostile: hostile, "xmin": 1, "order": "a\0b"}) + "\n")
        top = {"destination": {"url": self.db.url, "schema": 'o"dd'}, "audit": True}
        keys = {"name": "order", "column_names": "keep", "key_properties": [hostile], "top": top}
        for _ in range(2):
            self.load("--reload", "*", **keys).ok()
        (row,) = self.db.sql('SELECT to_json(loaded) FROM "o""dd"."order" loaded')
        self.assertIn(hostile, json.loads(row).values())
        self.holds_ids(1, table="kept")

    def test_columns_come_and_widen(self):
        self.lake.put("a.csv", "id,amount,at\n1,100,2025-01-15\n")
        self.load().ok()
        self.lake.put("b.csv", "id,amount,at,hue\n2,19.99,2025-01-16 10:00:00,red\n")
        self.load().ok()
        self.holds(
            "SELECT amount, at AT TIME ZONE 'UTC', hue, _rescued_data FROM t ORDER BY id",
            "100|2025-01-15 00:00:00||",
            "19.99|2025-01-16 10:00:00|red|",
        )

    def test_a_changed_override_alters_the_column_or_leaves_it(self):
        self.lake.put("a.csv", "id,amount\n1,1.5\n")
        self.load().ok()
        self.lake.put("b.csv", "id,amount\n2,3\n")
        self.load(schema_overrides={"amount": {"type": "integer"}}).fails(1, "amount", "schema_overrides")
        self.holds("SELECT amount FROM t", "1.5")
        self.load(schema_overrides={"amount": {"type": "string"}}).ok()
        self.holds("SELECT amount, pg_typeof(amount) FROM t ORDER BY id", "1.5|text", "3|text")

    def test_the_last_row_of_a_key_wins(self):
        for name, value in (("a", "old"), ("b", "new")):
            rows = "".join(f"{id % 30_000},{value}{id}\n" for id in range(60_000))
            self.lake.put(f"{name}.csv", "id,v\n" + rows)
            self.load(key_properties=["id"]).ok()
            self.holds(f"SELECT count(*), bool_and(v = '{value}' || id + 30000) FROM t", "30000|t")

    def test_corrections_and_withdrawals_delete_rows_and_are_audited(self):
        keys = {"on_change": "replace", "on_missing": "delete", "top": {"audit": True}}
        self.lake.ids(a=[1, 2, 3], b=[4], c=[5])
        self.load(**keys).ok()
        (self.lake.ids(a=[9]).root / "b.csv").unlink()
        self.load(**keys).ok()
        self.holds_ids(5, 9)
        query = "SELECT file_path, action FROM lakefiles_audit WHERE action <> 'loaded' ORDER BY 1"
        self.holds(query, "a.csv|replaced", "b.csv|deleted")

    def test_a_snapshot_changes_whole_or_not_at_all_and_keeps_its_views(self):
        self.lake.ids(a=[1, 2])
        self.load(sync="snapshot").ok()
        self.db.sql("CREATE VIEW seen AS SELECT id FROM t")
        self.lake.ids(b=[3])
        self.load(sync="snapshot").ok()
        self.lake.put("c.csv", "id,v\n4,x\noops,x\n")
        self.load(sync="snapshot", bad_values="fail", top={"audit": True}).fails(1, "c.csv")
        self.holds_ids(3, table="seen")
        self.holds("SELECT file_path, action FROM lakefiles_audit", "c.csv|failed")

    def test_guards_and_rejects(self):
        keys = {"key_properties": ["id"], "rejects": True, "expect": {"min_rows": 2}}
        self.lake.put("a.csv", "id,v\n1,x\n,y\n").ids(b=[7])
        self.load(**keys).fails(1, "b.csv", "min_rows")
        self.lake.ids(b=[7, 8])
        self.load(**keys).ok()
        self.holds_ids(1, 7, 8)
        self.holds("SELECT count(*) FROM t_rejects", "1")

    def test_another_owners_table_is_left_alone_and_a_dropped_one_loads_afresh(self):
        self.db.sql("CREATE TABLE t AS SELECT 77 AS id")
        self.lake.ids(a=[1])
        for flags in ((), ("--full-refresh",)):
            self.load(*flags).fails(2, "not made by")
        self.holds_ids(77)
        for _ in range(2):
            self.db.sql("DROP TABLE t")
            self.load().ok()
            self.holds_ids(1)

    def test_a_full_refresh_finds_the_types_anew(self):
        self.lake.put("a.csv", "id,v,old\nx,1,1\n")
        self.load().ok()
        self.lake.put("a.csv", "id,v\n5,1\n")
        self.load("--full-refresh").ok()
        self.holds("SELECT id, pg_typeof(id), to_jsonb(t) ? 'old' FROM t", "5|bigint|f")

    def test_the_preview_and_the_test_use_the_destinations_state(self):
        self.lake.ids(a=[1])
        self.load().ok()
        self.lake.ids(b=[2])
        (entry,) = self.load("--preview", "--format", "json").json()["groups"]
        self.assertEqual([file["action"] for file in entry["files"]], ["skip", "load"])
        self.assertIn("holds 1", self.load("--test").ok().out)
        self.holds_ids(1)

    def test_the_command_in_meltano_yml(self):
        self.lake.ids(a=[1, 2])
        config = {"tables": [{"name": "t", "path": str(self.lake.root)}], "destination": {"url": self.db.url}}
        write_meltano_project(self.lake.home, config, "unused", {})
        for _ in range(2):
            run([tool("meltano/bin/meltano"), "invoke", "--no-install", "tap-lakefiles:load"], cwd=self.lake.home)
        self.holds_ids(1, 2)

    def test_the_readme_goes_from_a_folder_to_a_table(self):
        (self.lake.home / "config.json").write_text(run([TAP, "--init", PROJECT / "sample_configs/data/orders"]).stdout)
        variables = {"PGHOST": "127.0.0.1", "PGPORT": str(self.db.port), "PGUSER": "tester", "PGDATABASE": "postgres"}
        self.lake.call([TAP, "--config", "config.json", "--load"], variables).ok()
        self.holds("SELECT count(*) FROM orders", "5")


class ExactlyOnce(Loading):
    ROWS = 300_000

    def setUp(self):
        super().setUp()
        self.lake.ids(a=range(self.ROWS - 1000), b=range(self.ROWS - 1000, self.ROWS))

    def test_killed_again_and_again(self):
        for pause in (0.05, 0.2, 0.35, 0.5):
            with subprocess.Popen(self.command(), stderr=subprocess.DEVNULL) as tap:
                time.sleep(pause)
                tap.kill()
        self.load().ok()
        self.holds_each_once(self.ROWS)

    def hold_up(self, tap):
        """Stops a run in the middle of its load, until the returned function is called."""
        tap.send_signal(signal.SIGSTOP)
        return lambda: tap.send_signal(signal.SIGCONT)

    def test_a_restart_of_the_server(self):
        for mode in ("fast", "immediate"):
            self.db.empty()
            tap = self.start()
            go_on = self.hold_up(tap)
            self.db.control("restart", mode)
            go_on()
            self.assertIn("the next run goes on", tap.communicate()[1])
            self.assertEqual(tap.returncode, 1)
            self.load().ok()
            self.holds_each_once(self.ROWS)

    def test_a_second_run_on_the_same_table(self):
        tap = self.start()
        go_on = self.hold_up(tap)
        second = self.load()
        go_on()
        second.fails(1, "another run")
        tap.communicate()
        self.holds_each_once(self.ROWS)

    def test_a_full_disk(self):
        self.load().ok()
        # Long values go to a file that is still empty, in whose place a device has no room.
        (path,) = self.db.sql("SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 't'")
        file = self.db.data / path
        file.unlink()
        file.symlink_to("/dev/full")
        self.lake.put("c.csv", f"id,v\n-1,x\n-2,{random.Random(1).randbytes(20_000).hex()}\n")
        self.load().fails(1, "disk is full")
        self.holds_each_once(self.ROWS)
        file.unlink()
        self.db.install(path, "")
        self.load().ok()
        self.holds_each_once(self.ROWS + 2)


class Model(unittest.TestCase):
    IS_SLOW = True

    def test_random_histories_with_kills(self):
        # Only the tap is killed, so the server need not wait for its disk.
        db = self.enterContext(postgres("fsync=off"))
        variables = {"MODEL_PORT": str(db.port), "PATH": f"{db.programs}:{os.environ['PATH']}"}
        command = ["cargo", "test", "--locked", "--test", "scenarios", "in_postgres", "--"]
        command += ["--ignored", "--test-threads=1"]
        done = subprocess.run(command, cwd=PROJECT, env=os.environ | variables, capture_output=True, text=True)
        self.assertIn("test result: ok. 3 passed", done.stdout, done.stdout[-3000:] + done.stderr[-1000:])


class Shards(Loading):
    def test_shards_load_side_by_side_on_dask(self):
        self.lake.ids(**{f"f{i}": range(i * 100, i * 100 + 100) for i in range(30)})
        command = [tool("python/bin/python"), PROJECT / "examples/shards.py", "--tap", TAP, "--shards", 3, "--load"]
        command += ["--config", self.command()[-1]]
        run(command, cwd=self.lake.home)
        self.holds_each_once(3000)
        for number in range(6):
            self.lake.put(f"late{number}.csv", f"id,v,hue\n{3000 + number}.5,x,red\n")
        run(command, cwd=self.lake.home)
        self.holds_each_once(3006)
        self.holds("SELECT count(*) FROM t WHERE hue = 'red' AND id <> trunc(id)", "6")

    def test_what_shards_cannot_do(self):
        self.lake.ids(a=[1], b=[2], c=[3], d=[4])
        self.load(sync="full", top={"shard": "1/2"}).fails(2, "shard")
        self.load("--full-refresh", top={"shard": "1/2"}).fails(2, "shard")
        for shard in ("1/2", "2/2"):
            self.load(top={"shard": shard}).ok()
        self.load(top={"shard": "1/3"}).fails(2, "2 shards")
        self.holds_ids(1, 2, 3, 4)


class Logins(Loading):
    """The role loader needs TLS and a SCRAM password, and owns only its schema."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.authority = certificate(cls.db.home, "authority")
        own = certificate(cls.db.home, "server", "subjectAltName=IP:127.0.0.1", issuer=cls.authority)
        for file in (own, own.with_suffix(".key")):
            cls.db.install(file.name, file.read_text())
        cls.db.install("pg_hba.conf", "host all tester all trust\nhostssl all loader all scram-sha-256\n")
        cls.db.sql(
            "ALTER SYSTEM SET ssl = on",
            f"CREATE ROLE loader LOGIN PASSWORD '{SECRET}@/'",
            "REVOKE TEMPORARY ON DATABASE postgres FROM public",
        )
        cls.db.control("restart")

    def setUp(self):
        super().setUp()
        self.db.sql(
            "SET client_min_messages = error",
            "DROP SCHEMA IF EXISTS own CASCADE",
            "CREATE SCHEMA own AUTHORIZATION loader",
        )
        self.lake.ids(a=[1, 1, 2])

    def log_in(self, query="", login="loader", host="127.0.0.1", env=None, **keys):
        url = self.db.url_for(login, query).replace("127.0.0.1", host)
        destination = {"url": url, "schema": "own", "password": {"env": "WORD"}, **keys}
        top = {"destination": {key: value for key, value in destination.items() if value}}
        return self.load(top=top, key_properties=["id"], env={"WORD": f"{SECRET}@/", **(env or {})})

    def test_each_sslmode(self):
        root = f"&sslrootcert={self.authority}"
        for query in ("", "?sslmode=require", f"?sslmode=verify-ca{root}", f"?sslmode=verify-full{root}"):
            self.log_in(query).ok()
        self.holds_ids(1, 2, table="own.t")
        self.log_in(f"?sslmode=verify-ca{root}", host="localhost").ok()
        self.log_in(f"?sslmode=verify-full{root}", host="localhost").fails(1, "certificate")
        self.log_in(f"?sslmode=verify-ca&sslrootcert={certificate(self.lake.home, 'other')}").fails(1, "certificate")
        self.log_in(env={"PGSSLMODE": "disable"}).fails(1, "sslmode")

    def test_each_place_for_the_password(self):
        self.log_in(login=f"loader:{SECRET}%40%2F", password=None).ok()
        self.log_in(password=None, env={"PGPASSWORD": f"{SECRET}@/"}).ok()
        (self.lake.home / ".pgpass").write_text(f"*:*:*:other:no\n127.0.0.1:*:postgres:loader:{SECRET}@/\n")
        self.log_in(password=None).ok()

    def test_a_refused_login(self):
        self.log_in(password="CANARY-wrong").fails(1, "destination.password")
        self.log_in(login=f"loader:{SECRET}@/", password=None).fails(2, "percent-encode")

    def test_a_missing_right(self):
        self.log_in(schema="public").fails(1, "permission denied", "destination.schema")
        self.log_in().ok()
        self.db.sql("ALTER TABLE own.t OWNER TO tester")
        self.lake.ids(b=[3])
        self.log_in().fails(1, "permission denied")
        self.db.sql("ALTER TABLE own.t OWNER TO loader")
        self.log_in().ok()
        self.holds_ids(1, 2, 3, table="own.t")
