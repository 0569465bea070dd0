"""Tests that run by `--load` into PostgreSQL and into Delta tables alike."""

import json
import tempfile

from database import postgres
from harness import Lake
from lakehouse import Lakehouse, order
from servers import TAP


class Database(Lakehouse):
    """The tables are in PostgreSQL."""

    def __init__(self, lake, db, **keys):
        super().__init__(lake, {"url": db.url}, **keys)
        self.db = db

    def holds(self, *names, table="t"):
        rows = map(json.loads, self.db.sql(f"SELECT json_build_array({', '.join(names)}) FROM {table}"))
        return sorted((tuple(row) if names[1:] else row[0] for row in rows), key=order)

    def change(self, assignments, where):
        self.db.sql(f"UPDATE t SET {', '.join(f'{k} = {v}' for k, v in assignments.items())} WHERE {where}")

    def delete(self, where):
        self.db.sql(f"DELETE FROM t WHERE {where}")

    def delete_all(self):
        self.db.empty()

    def repeat(self, where):
        self.db.sql(f"INSERT INTO t SELECT * FROM t WHERE {where}")


class InDelta:
    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def house(self, **keys):
        return Lakehouse(self.lake, **keys)


class InPostgres(InDelta):
    @classmethod
    def setUpClass(cls):
        cls.db = cls.enterClassContext(postgres("fsync=off"))

    def setUp(self):
        super().setUp()
        self.db.empty()

    def house(self, **keys):
        return Database(self.lake, self.db, **keys)
