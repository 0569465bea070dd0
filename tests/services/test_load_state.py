"""The state that `--load` keeps in PostgreSQL."""

from harness import zipped
from servers import PROJECT
from test_load import Loading


class State(Loading):
    def test_the_tables_of_state_version_2_go_on(self):
        """They hold the ids 1 to 4, but for part_way, which was stopped after 3."""
        self.db.sql((PROJECT / "tests/fixtures/postgres_v2.sql").read_text())
        tables = [
            {"name": "part_way"},
            {"name": "replaced", "on_change": "replace", "on_missing": "delete"},
            {"name": "rebuilt", "sync": "rebuild"},
        ]
        self.lake.ids(b=[3, 4], c=[5])
        for _ in range(2):
            self.load(tables=tables).ok()
            self.holds_ids(1, 2, 3, 4, 5, table="part_way")
            self.holds_ids(3, 4, 5, table="replaced")
            self.holds_ids(3, 4, 5, table="rebuilt")

    def test_a_table_of_state_version_2_follows_its_files(self):
        self.db.sql((PROJECT / "tests/fixtures/postgres_v2.sql").read_text())
        self.lake.ids(a=[1, 2], b=[3, 4])
        self.lake.move("a.csv", "archive/a.csv")
        self.load(name="part_way").ok()
        self.holds("SELECT _file_path FROM part_way ORDER BY id", "archive/a.csv", "archive/a.csv", "b.csv", "b.csv")
        self.lake.ids(**{"archive/a": [1, 7]})
        self.load(name="part_way").fails(1, "archive/a.csv", "on_change: replace")
        self.load(name="part_way", on_change="replace").ok()
        self.holds_ids(1, 3, 4, 7, table="part_way")

    def test_an_integer_column_that_meets_a_code_becomes_text(self):
        self.lake.put("a.csv", "id,zip\n1,10115\n")
        self.load().ok()
        self.lake.put("b.csv", "id,zip\n2,01067\n")
        self.load().ok()
        self.holds("SELECT zip, _rescued_data FROM t ORDER BY id", "10115|", "01067|")

    def test_a_commit_writes_only_what_changed(self):
        pieces = "SELECT length(records) FROM _lakefiles_files ORDER BY piece"
        self.lake.ids(**{f"part_{number}": [number] for number in range(500)})
        self.load().ok()
        [whole] = self.db.sql(pieces)
        self.lake.ids(part_500=[500])
        for _ in range(2):
            self.load().ok()
            first, change = self.db.sql(pieces)
            self.assertEqual(first, whole)
            self.assertLess(int(change) * 100, int(whole))
        self.holds_each_once(501)

    def test_a_lost_piece_of_the_ledger_is_noticed(self):
        self.lake.ids(a=[1])
        self.load().ok()
        self.db.sql("DELETE FROM _lakefiles_files")
        self.load().fails(2, "_lakefiles_files", "--full-refresh")
        self.load("--full-refresh").ok()
        self.holds_ids(1)

    def test_a_member_that_left_its_archive_goes_though_the_run_that_saw_it_stopped(self):
        keys = {"on_change": "replace", "on_missing": "delete"}
        self.lake.put("a.zip", zipped({"a.csv": "id,v\n1,x\n", "b.csv": "id,v\n2,x\n"}))
        self.load(**keys, max_records_per_run=2).ok()
        self.lake.put("a.zip", zipped({"a.csv": "id,v\n1,x\n"})).ids(c=[3, 4])
        for _ in range(3):
            self.load(**keys, max_records_per_run=2).ok()
        self.holds_ids(1, 3, 4)
