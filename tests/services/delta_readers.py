"""Prints a Delta table as four other programs read it: delta_readers.py PATH. It needs the test tools."""

import io
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import chdb
import duckdb
import duckdb_extension_delta
import polars
import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import parquet


def by_duckdb(path):
    settings = {"autoinstall_known_extensions": False, "extension_directory": str(Path(path).parent / ".extensions")}
    database = duckdb.connect(config=settings)
    (extension,) = Path(duckdb_extension_delta.__file__).parent.rglob("delta.duckdb_extension")
    database.sql(f"LOAD '{extension}'")
    return database.sql(f"FROM delta_scan('{path}')").to_arrow_table()


def by_clickhouse(path):
    return parquet.read_table(io.BytesIO(chdb.query(f"SELECT * FROM deltaLakeLocal('{path}')", "Parquet").bytes()))


def name_of(kind):
    if pa.types.is_timestamp(kind):
        return "timestamp"
    return "string" if "string" in str(kind) else str(kind)


def text_of(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None).isoformat()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def described(table):
    rows = sorted(table.to_pylist(), key=lambda row: row["id"])
    return {"types": {field.name: name_of(field.type) for field in table.schema}, "rows": rows}


if __name__ == "__main__":
    path = sys.argv[1]
    tables = {
        "deltalake": DeltaTable(path).to_pyarrow_table(),
        "polars": polars.read_delta(path).to_arrow(),
        "duckdb": by_duckdb(path),
        "clickhouse": by_clickhouse(path),
    }
    print(json.dumps({reader: described(table) for reader, table in tables.items()}, default=text_of))
