"""What people do to a loaded PostgreSQL table stays, or stops the load."""

import random
import signal
import subprocess

from test_load import Loading

KEYED = {"key_properties": ["id"]}
CONSTRAINTS = "SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass AND contype <> 'n' ORDER BY 1"
NOTES = ["CREATE TABLE notes (id bigint REFERENCES t (id) ON DELETE CASCADE)", "INSERT INTO notes VALUES (1)"]


class Additions(Loading):
    def test_their_key_stays_and_only_the_taps_own_follows_the_config(self):
        self.lake.put("a.csv", "id,v\n1,a\n")
        self.load().ok()
        self.db.sql("ALTER TABLE t ADD mine serial PRIMARY KEY")
        self.lake.put("b.csv", "id,v\n2,b\n")
        self.load().ok()
        self.lake.put("c.csv", "id,v\n2,c\n")
        self.load(**KEYED).ok()
        self.holds("SELECT id, v, mine FROM t ORDER BY id", "1|a|1", "2|c|2")
        self.load(key_properties=["v"]).ok()
        self.holds(CONSTRAINTS, "t_pkey", "t_v_key")
        self.load("--full-refresh").ok()
        self.holds(CONSTRAINTS, "t_pkey")

    def test_a_keyed_table_is_touched_only_where_it_differs(self):
        for flags, keys in (((), {"sync": "rebuild"}), ((), {"sync": "snapshot"}), (("--full-refresh",), {})):
            self.db.empty()
            self.lake.put("a.csv", "id,v\n1,x\n2,x\n3,x\n")
            self.load(**keys, **KEYED).ok()
            self.db.sql(*NOTES, "ALTER TABLE t ADD mine text", "UPDATE t SET mine = 'kept'")
            (version,) = self.db.sql("SELECT xmin FROM t WHERE id = 1")
            self.lake.put("a.csv", "id,v\n4,old\n2,y\n1,x\n4,new\n")
            self.load(*flags, **keys, **KEYED).ok()
            self.holds(
                f"SELECT id, v, mine, xmin = '{version}' FROM t ORDER BY id", "1|x|kept|t", "2|y|kept|f", "4|new||f"
            )
            self.holds_ids(1, table="notes")

    def test_a_keyed_rebuild_may_change_types_and_columns_and_lose_its_files(self):
        keys = {"sync": "rebuild", "glob": "a*", **KEYED}
        self.lake.put("a.csv", "id,v,old,indexed\n1,x,1,1\n2,x,1,1\n").ids(other=[9])
        self.load(**keys).ok()
        self.db.sql(*NOTES, "CREATE INDEX mine ON t (indexed)")
        self.lake.put("a.csv", "id,v,new\n1,5,a\n2.5,6,b\n")
        self.load(**keys).ok()
        self.holds("SELECT id, v, new, indexed, to_jsonb(t) ? 'old' FROM t ORDER BY id", "1|5|a||f", "2.5|6|b||f")
        self.holds("SELECT id, 'mine'::regclass FROM notes", "1|mine")
        (self.lake.root / "a.csv").unlink()
        self.load(**keys).ok()
        self.holds_ids()

    def test_rows_that_come_again_take_no_others_along(self):
        for keys in ({}, {"sync": "rebuild"}):
            self.db.empty()
            self.lake.ids(a=[1, 2, 3])
            self.load(**keys).ok()
            self.db.sql("ALTER TABLE t ADD PRIMARY KEY (id)", *NOTES)
            self.lake.ids(a=[1, 7, 3])
            self.load(**keys).fails(1, "notes", "key_properties")
            self.load(**keys, **KEYED).ok()
            self.holds("SELECT id FROM notes WHERE 7 IN (SELECT id FROM t)", "1")

    def test_rows_are_deleted_and_renamed_under_a_publication(self):
        self.addCleanup(self.db.sql, "DROP PUBLICATION everything")
        self.lake.ids(a=[1, 2, 3])
        self.load(rejects=True).ok()
        self.db.sql("SET client_min_messages = error", "CREATE PUBLICATION everything FOR ALL TABLES")
        self.lake.ids(a=[1, 4, 3])
        self.load(rejects=True).ok()
        self.lake.move("a.csv", "done/a.csv")
        self.load(rejects=True).ok()
        self.holds("SELECT sum(id), min(_file_path) FROM t", "8|done/a.csv")

    def test_readers_see_the_old_rows_while_a_rebuild_adds_and_widens_columns(self):
        self.lake.ids(a=[1, 2])
        self.load(sync="rebuild").ok()
        self.lake.put("a.csv", "id,v,hue\n" + "".join(f"{number}.5,x,red\n" for number in range(400_000)))
        with subprocess.Popen(self.command(sync="rebuild"), stderr=subprocess.DEVNULL) as tap:
            while not self.db.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'COPY%'"):
                self.assertIsNone(tap.poll())
            tap.send_signal(signal.SIGSTOP)
            try:
                self.assertEqual(self.db.sql("SET lock_timeout = 2000", "SELECT count(*) FROM t"), ["2"])
            finally:
                tap.send_signal(signal.SIGCONT)
        self.holds("SELECT count(hue), min(id) FROM t", "400000|0.5")


class Losses(Loading):
    def setUp(self):
        super().setUp()
        self.lake.put("a.csv", "id,v,amount\n1,x,1.25\n")
        self.load().ok()

    def test_an_emptied_table_loads_afresh(self):
        for statement in ("TRUNCATE t", "DELETE FROM t"):
            self.db.sql(statement)
            (entry,) = self.load("--preview", "--format", "json").json()["groups"]
            self.assertEqual([file["action"] for file in entry["files"]], ["load"])
            self.load().ok()
            self.load().ok()
            self.holds_ids(1)

    def test_a_loaded_column_that_is_dropped_renamed_or_narrowed_is_a_stop(self):
        for column, change in (
            ("v", "DROP v"),
            ("v", "RENAME v TO w"),
            ("v", "ALTER v TYPE varchar(1)"),
            ("amount", "ALTER amount TYPE numeric(9, 1)"),
            ("amount", "ALTER amount TYPE bigint"),
            ("_file_path", "DROP _file_path"),
        ):
            self.db.sql(f"ALTER TABLE t {change}")
            self.load().fails(1, f'"{column}"', "--full-refresh")
            self.load("--full-refresh").ok()
            self.holds("SELECT v, amount, _file_path FROM t", "x|1.25|a.csv")

    def test_a_widened_column_stays_so(self):
        self.db.sql("ALTER TABLE t ALTER id TYPE numeric(38, 0), ALTER v TYPE varchar, ALTER amount TYPE text")
        self.lake.put("b.csv", "id,v,amount\n2,y,2.50\n")
        self.load().ok()
        self.holds("SELECT id, v, amount, pg_typeof(v) FROM t WHERE id = 2", "2|y|2.50|character varying")

    def dump(self, *flags):
        return subprocess.check_output([self.db.programs / "pg_dump", "--clean", *flags, self.db.url])

    def restore(self, dump):
        subprocess.run([self.db.programs / "psql", "-qX", self.db.url], input=dump, check=True, capture_output=True)

    def test_an_older_copy_is_a_stop_and_a_whole_one_is_not(self):
        older = self.dump("-t", "t")
        self.lake.put("b.csv", "id,v,amount\n2,y,2\n")
        self.load().ok()
        self.restore(self.dump())
        self.load().ok()
        self.db.sql("DELETE FROM t WHERE id = 1", "VACUUM FULL t")
        self.load().ok()
        self.restore(older)
        self.load().fails(1, "older copy", "b.csv", "--reload")
        self.load("--reload", "*").ok()
        self.load().ok()
        self.holds_ids(1, 2)


class Values(Loading):
    def test_a_key_too_long_for_the_index_is_a_reject(self):
        long = random.Random(1).randbytes(2000).hex()
        self.lake.put("a.csv", f"id,v\na,x\n{long},x\n{long[:2692]},x\n")
        self.load(**KEYED).fails(1, "a.csv", "line 3", "rejects")
        self.load(rejects=True, **KEYED).ok()
        self.holds("SELECT count(*), (SELECT _file_row FROM t_rejects) FROM t", "2|2")

    def test_a_number_that_the_server_cannot_hold_is_rescued(self):
        nested = ["1e999999", "-1e-999999", "0." + "1" * 17_000, '"1e999999"', "1e308", '"\\ud800"']
        lines = [f'{{"id":{id},"deep":{{"n":[{number}]}},"n":1.5}}\n' for id, number in enumerate(nested)]
        self.lake.put("a.jsonl", "".join(lines) + f'{{"id":9,"n":{nested[2]}}}\n')
        self.load().ok().says("a.jsonl")
        self.holds("SELECT id FROM t WHERE deep IS NULL AND _rescued_data IS NOT NULL ORDER BY id", "0", "1", "2", "9")

    def test_keys_that_differ_by_less_than_a_microsecond_are_told_of(self):
        self.lake.put("a.csv", "id,v\n2025-01-15T08:30:00.0000001Z,a\n2025-01-15T08:30:00.0000002Z,b\n")
        self.assertTrue(self.load(**KEYED).ok().warns("microsecond"))
        self.load("--full-refresh", schema_overrides={"id": {"type": "string"}}, **KEYED).ok()
        self.holds("SELECT v FROM t ORDER BY id", "a", "b")

    def test_tables_keep_their_names_when_they_load_afresh(self):
        keys = {"mode": "each_file"}
        self.lake.ids(a_b=[1])
        self.load(**keys).ok()
        self.lake.ids(**{"a b": [2]})
        for flags in ((), ("--full-refresh",)):
            self.load(*flags, **keys).ok()
            self.holds("SELECT (SELECT id FROM a_b), (SELECT id FROM a_b_2)", "1|2")
