#!/usr/bin/env python3
"""Time the tap from a CSV file to a finished table: loads.py DIR [JOB...]

DIR is what workloads.py wrote. Runs alternate; a figure is the median of three; each run's rows are counted and summed
afterwards. Exits 1 where a floor or a limit on memory is missed.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import polars as pl
from database import Postgres, postgres
from deltalake import DeltaTable, write_deltalake
from measure import Measured, measure

# Times the fastest other program.
FLOORS = {"batch": 2.0, "delta": 2.0, "correction": 1.0, "merge": 1.0, "postgres": 1.4, "upsert": 2.0}
FLOORS |= {"update_none": 1.0, "update_all": 0.9}
# With FILE_COLUMNS set, every table has the tap's default columns, and not only the Delta ones.
HAS_FILE_COLUMNS = bool(os.environ.get("FILE_COLUMNS"))
MOST_MIB = {"batch": 256, "delta": 256, "keyed_delta": 256, "postgres": 128, "upsert": 128}
COLUMNS = """order_id bigint, customer_id bigint, customer text, email text, city text, sku text, quantity bigint,
    price numeric, discount numeric, gift boolean, status text, order_date date, updated_at timestamptz, note text"""
KEYED = {"key_properties": ["order_id"]}
SERVER = "max_wal_size=4GB"
Programs = dict[str, Callable[[], object]]
Seconds = dict[str, float]


def run_tap(path: Path, *flags: str, top: dict[str, Any], **keys: object) -> Measured:
    run = measure({"path": str(path), "lineage": HAS_FILE_COLUMNS, **keys}, *flags, top=top)
    assert run.code == 0, run.log
    return run


def load(db: Postgres, path: Path, *flags: str, **keys: object) -> Measured:
    return run_tap(path, "--load", *flags, top={"destination": {"url": db.url}}, **keys)


def write_batches(path: Path, out: Path) -> Measured:
    config = {"encoding": {"format": "parquet", "compression": "snappy"}, "storage": {"root": str(out)}}
    return run_tap(path, top={"batch_config": config})


def totals(source: str) -> str:
    return "{}|{}".format(*duckdb.sql(f"SELECT count(*), sum(quantity) FROM {source}").fetchall()[0])


def race(programs: Programs, reset: Callable[[str], object], result: Callable[[], str], file: Path) -> Seconds:
    seconds: dict[str, list[float]] = {name: [] for name in programs}
    wanted = totals(f"'{file}'")
    for _ in range(3):
        for name, program in programs.items():
            reset(name)
            began = time.perf_counter()
            program()
            seconds[name].append(time.perf_counter() - began)
            assert result() == wanted, f"{name} gave wrong rows"
    return {name: median(runs) for name, runs in seconds.items()}


def race_into(db: Postgres, programs: Programs, file: Path, prepared: Programs | None = None) -> Seconds:
    def reset(name: str) -> None:
        db.empty()
        if prepared:
            prepared[name]()
        db.sql("CHECKPOINT")

    return race(programs, reset, lambda: db.sql("SELECT count(*), sum(quantity) FROM orders")[0], file)


def batch(home: Path, file: Path) -> Seconds:
    """Typed Parquet files, with Snappy."""
    out = home / "out"
    copy = f"SET enable_progress_bar = false; COPY (FROM '{file}') TO '{out}/a.parquet' (COMPRESSION snappy)"
    programs: Programs = {
        "tap": lambda: write_batches(file, out),
        "duckdb": lambda: duckdb.sql(copy),
        "polars": lambda: pl.scan_csv(file, try_parse_dates=True).sink_parquet(out / "a.parquet", compression="snappy"),
    }

    def reset(_: str) -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    return race(programs, reset, lambda: totals(f"read_parquet('{out}/*')"), file)


def load_delta(path: Path, out: Path, **keys: object) -> Measured:
    """With the tap's default columns."""
    return run_tap(path, "--to", str(out), top={}, lineage=True, **keys)


def delta_totals(out: Path) -> str:
    return "{}|{}".format(*pl.scan_delta(str(out / "orders")).select(pl.len(), pl.sum("quantity")).collect().row(0))


def delta(home: Path, file: Path) -> Seconds:
    out = home / "out"
    programs: Programs = {
        "tap": lambda: load_delta(file, out),
        "duckdb": lambda: write_deltalake(out / "orders", duckdb.sql(f"FROM '{file}'").to_arrow_reader()),
        "polars": lambda: pl.read_csv(file, try_parse_dates=True).write_delta(out / "orders"),
    }
    return race(programs, lambda _: shutil.rmtree(out, ignore_errors=True), lambda: delta_totals(out), file)


def race_on_copies(home: Path, programs: Programs, result: Path) -> Seconds:
    """Each program changes `home/out`, which starts as a copy of the folder that has its name."""

    def reset(name: str) -> None:
        shutil.rmtree(home / "out", ignore_errors=True)
        shutil.copytree(home / name, home / "out")

    return race(programs, reset, lambda: delta_totals(home / "out"), result)


def correction(home: Path, file: Path) -> Seconds:
    """One of 1,000 files loses a row. deltalake is told which, and overwrites that file's rows."""
    rows, lake = pl.read_csv(file, infer_schema=False), home / "lake"
    lake.mkdir()
    for number, part in enumerate(rows.iter_slices(len(rows) // 1000)):
        part.write_csv(lake / f"orders_{number:04}.csv")
    load_delta(lake, home / "tap")

    def read(files: Path) -> pl.DataFrame:
        return pl.scan_csv(files, try_parse_dates=True, include_file_paths="file").collect()

    read(lake / "*.csv").write_delta(home / "deltalake/orders")
    changed = lake / "orders_0500.csv"
    pl.read_csv(changed, infer_schema=False).head(-1).write_csv(changed)
    own_rows = {"predicate": f"file = '{changed}'"}
    programs: Programs = {
        "tap": lambda: load_delta(lake, home / "out"),
        "deltalake": lambda: read(changed).write_delta(
            home / "out/orders", mode="overwrite", delta_write_options=own_rows
        ),
    }
    return race_on_copies(home, programs, lake / "*.csv")


def merge(home: Path, file: Path) -> Seconds:
    """Every hundredth row of a keyed table comes again, changed."""
    rows, lake = pl.read_csv(file, try_parse_dates=True), home / "lake"
    lake.mkdir()
    shutil.copy(file, lake / "a.csv")
    load_delta(lake, home / "tap", **KEYED)
    rows.write_delta(home / "deltalake/orders")
    is_changed = pl.int_range(pl.len()) % 100 == 0
    rows = rows.with_columns(quantity=pl.col("quantity") + is_changed)
    rows.filter(is_changed).write_csv(lake / "b.csv")
    rows.write_parquet(home / "result.parquet")

    def by_deltalake() -> None:
        new = pl.read_csv(lake / "b.csv", try_parse_dates=True).to_arrow()
        merger = DeltaTable(home / "out/orders").merge(new, "new.order_id = old.order_id", "new", "old")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    programs: Programs = {"tap": lambda: load_delta(lake, home / "out", **KEYED), "deltalake": by_deltalake}
    return race_on_copies(home, programs, home / "result.parquet")


def new_table(_: Path, file: Path) -> Seconds:
    """psql is told the types, which the others must find."""
    with postgres(SERVER) as db:
        programs: Programs = {
            "tap": lambda: load(db, file),
            "psql": lambda: db.sql(f"CREATE TABLE orders ({COLUMNS})", rf"\copy orders FROM '{file}' CSV HEADER"),
            "polars": lambda: pl.read_csv(file, try_parse_dates=True).write_database("orders", db.url, engine="adbc"),
        }
        return race_into(db, programs, file)


def upsert_over(first: Path, file: Path) -> Seconds:
    """Every row of the file, into a keyed table that holds those of the first."""
    updates = ", ".join(f"{name} = excluded.{name}" for name in (part.split()[0] for part in COLUMNS.split(",")[1:]))
    with postgres(SERVER) as db:
        prepared: Programs = {
            "tap": lambda: load(db, first, **KEYED),
            "psql": lambda: db.sql(
                f"CREATE TABLE orders ({COLUMNS}, PRIMARY KEY (order_id))", rf"\copy orders FROM '{first}' CSV HEADER"
            ),
        }
        programs: Programs = {
            "tap": lambda: load(db, file, duplicate_files="load", **KEYED),
            "psql": lambda: db.sql(
                f"CREATE TEMP TABLE staged ({COLUMNS})",
                rf"\copy staged FROM '{file}' CSV HEADER",
                f"INSERT INTO orders SELECT * FROM staged ON CONFLICT (order_id) DO UPDATE SET {updates}",
            ),
        }
        return race_into(db, programs, file, prepared)


def upsert(home: Path, file: Path) -> Seconds:
    with file.open() as lines:
        (home / "first.csv").write_text("".join(islice(lines, 1001)))
    return upsert_over(home / "first.csv", file)


def update_none(home: Path, file: Path) -> Seconds:
    shutil.copy(file, home / "first.csv")
    return upsert_over(home / "first.csv", file)


def update_all(home: Path, file: Path) -> Seconds:
    rows = pl.read_csv(file, infer_schema=False)
    rows.with_columns(quantity=pl.col("quantity").cast(pl.Int64) + 1).write_csv(home / "first.csv")
    return upsert_over(home / "first.csv", file)


def memory(home: Path, file: Path) -> bool:
    """Returns whether every peak is within its limit, for the file and for one of ten times its rows."""
    large, is_within = home / "large.csv", True
    with large.open("w") as out:
        for copy in range(10):
            with file.open() as lines:
                header = next(lines)
                out.write("" if copy else header)
                out.writelines(f"{copy + 10}{line}" for line in lines)
    with postgres(SERVER, "fsync=off") as db:
        jobs: dict[str, Callable[[Path], Measured]] = {
            "batch": lambda path: write_batches(path, home / "out"),
            "delta": lambda path: load_delta(path, home / "out"),
            "keyed_delta": lambda path: load_delta(path, home / "out", **KEYED),
            "postgres": lambda path: load(db, path),
            "upsert": lambda path: load(db, path, **KEYED),
        }
        for name, job in jobs.items():
            peaks = []
            for path in (file, large):
                db.empty()
                shutil.rmtree(home / "out", ignore_errors=True)
                peaks.append(job(path).mib)
            print(f"{name:9} {peaks[0]:.0f} MiB, and {peaks[1]:.0f} at ten times the rows")
            is_within &= max(peaks) <= MOST_MIB[name]
    return is_within


def main() -> int:
    file, missed = Path(sys.argv[1]).resolve() / "csv/orders.csv", False
    races = {
        "batch": batch,
        "postgres": new_table,
        "upsert": upsert,
        "update_none": update_none,
        "update_all": update_all,
    }
    races |= {"delta": delta, "correction": correction, "merge": merge}
    for job in sys.argv[2:] or [*races, "memory"]:
        with tempfile.TemporaryDirectory() as home:
            if job == "memory":
                missed |= not memory(Path(home), file)
                continue
            seconds = races[job](Path(home), file)
        times = ", ".join(f"{name} {spent:.2f} s" for name, spent in seconds.items())
        ours = seconds.pop("tap")
        ratio = min(seconds.values()) / ours
        print(f"{job:9} {times}: {ratio:.2f} times the fastest other, of at least {FLOORS[job]:g}", flush=True)
        missed |= ratio < FLOORS[job]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
