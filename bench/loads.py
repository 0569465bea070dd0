#!/usr/bin/env python3
"""Time the tap from a CSV file to a finished table: loads.py DIR [batch|postgres|upsert|update|memory]...

DIR is what workloads.py wrote. Runs alternate; a figure is the median of three; each run's rows are counted and summed
afterwards. Exits 1 where a floor or a limit on memory is missed.
"""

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
from measure import Measured, measure

# Times the fastest other program.
FLOORS = {"batch": 1.5, "postgres": 1.0, "upsert": 0.9, "update": 0.9}
MOST_MIB = {"batch": 256, "postgres": 128, "upsert": 128}
COLUMNS = """order_id bigint, customer_id bigint, customer text, email text, city text, sku text, quantity bigint,
    price numeric, discount numeric, gift boolean, status text, order_date date, updated_at timestamptz, note text"""
KEYED = {"key_properties": ["order_id"]}
SERVER = "max_wal_size=4GB"
Programs = dict[str, Callable[[], object]]
Seconds = dict[str, float]


def run_tap(path: Path, *flags: str, top: dict[str, Any], **keys: object) -> Measured:
    run = measure({"path": str(path), **keys}, *flags, top=top)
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
            "tap": lambda: load(db, file, "--reload", "*", **KEYED),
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


def update(_: Path, file: Path) -> Seconds:
    return upsert_over(file, file)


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
            "postgres": lambda path: load(db, path),
            "upsert": lambda path: load(db, path, **KEYED),
        }
        for name, job in jobs.items():
            peaks = []
            for path in (file, large):
                db.empty()
                peaks.append(job(path).mib)
            print(f"{name:9} {peaks[0]:.0f} MiB, and {peaks[1]:.0f} at ten times the rows")
            is_within &= max(peaks) <= MOST_MIB[name]
    return is_within


def main() -> int:
    file, missed = Path(sys.argv[1]).resolve() / "csv/orders.csv", False
    races = {"batch": batch, "postgres": new_table, "upsert": upsert, "update": update}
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
