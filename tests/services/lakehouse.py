"""Delta tables that the tap loads, as the deltalake package sees them."""

import json
import shutil
import subprocess
from pathlib import Path

from servers import tool

PRELUDE = """
import json, os, sys, pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
path, storage = sys.argv[1], json.loads(sys.argv[2])
def table(): return DeltaTable(path, storage_options=storage)
def show(value): print(json.dumps(value, default=str), flush=True)
"""


def deltalake(path, code, storage=None):
    """Runs code that has `path`, `table()` and `show()`, and gives what it shows."""
    # The package may abort as Python winds down.
    command = [
        tool("delta/bin/python"),
        "-Wignore",
        "-c",
        f"{PRELUDE}{code}\nos._exit(0)",
        str(path),
        json.dumps(storage),
    ]
    return json.loads(subprocess.check_output(command) or "null")


def by_all_readers(path):
    command = [tool("delta/bin/python"), "-Wignore", Path(__file__).with_name("delta_readers.py"), path]
    return json.loads(subprocess.check_output(command, cwd=path))


class Lakehouse:
    """The table t, with the methods of harness.Warehouse."""

    def __init__(self, lake, destination=None, storage=None, **keys):
        self.lake, self.storage, self.keys = lake, storage, keys
        self.root = lake.home / "tables"
        self.destination = destination or {"url": str(self.root)}

    def command(self, *flags, **keys):
        keys = self.keys | keys
        keys["top"] = {"destination": self.destination, **keys.get("top", {})}
        return self.lake.command("--load", *flags, **keys)

    def sync(self, *flags, **keys):
        return self.lake.call(self.command(*flags, **keys))

    def run(self, code, table="t"):
        return deltalake(f"{self.destination['url']}/{table}", code, self.storage)

    def holds(self, *names, table="t"):
        rows = self.run(f"show(table().to_pyarrow_table(columns={list(names)}).to_pylist())", table)
        return sorted((tuple(row.values()) if names[1:] else row[names[0]] for row in rows), key=order)

    def change(self, assignments, where):
        self.run(f"table().update({assignments!r}, predicate={where!r})")

    def delete(self, where):
        self.run(f"table().delete({where!r})")

    def delete_all(self):
        shutil.rmtree(self.root, ignore_errors=True)

    def repeat(self, where):
        rows = (
            f"pa.table(QueryBuilder().register('t', table()).execute({f'SELECT * FROM t WHERE {where}'!r}).read_all())"
        )
        self.run(f"write_deltalake(path, {rows}, mode='append')")

    def types(self):
        return self.run("show({field.name: field.type.type for field in table().schema().fields})")

    def files(self):
        return {Path(uri).name for uri in self.run("show(table().file_uris())")}


def order(row):
    return [(value is not None, value) for value in row] if isinstance(row, tuple) else (row is not None, row)
