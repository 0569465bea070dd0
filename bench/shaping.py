#!/usr/bin/env python3
"""Time child tables, hashing and history: shaping.py DIR [JOB...]

Runs alternate, and a figure is the median of three; dlt runs once. Exits 1 where a limit is missed.
"""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import polars as pl
from database import postgres
from loads import KEYED, SERVER, run_tap
from measure import run_jobs

ORDERS = 1_000_000


def by_dlt(file: Path, url: str, home: Path) -> float:
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(home / "dlt")}
    import dlt
    from dlt.sources.filesystem import filesystem, read_jsonl

    began = time.perf_counter()
    pipeline = dlt.pipeline(
        "orders", destination=dlt.destinations.postgres(url.replace("@", ":unused@")), dataset_name="peer"
    )
    source = filesystem(str(file.parent), file_glob=file.name) | read_jsonl()
    pipeline.run(source, table_name="orders", loader_file_format="csv")
    return time.perf_counter() - began


def children(root: Path, home: Path) -> bool:
    """Orders with one to four lines each, to two tables in PostgreSQL."""
    file, line = home / "orders.jsonl", pl.struct("sku", "quantity", "price")
    orders = pl.read_parquet(root / "parquet").head(ORDERS)
    items = pl.concat_list(line, line.shift(-1), line.shift(-2), line.shift(-3)).list.head(1 + pl.col("order_id") % 4)
    orders = orders.select("order_id", "customer", "city", "status", "order_date", items=items)
    orders.write_ndjson(file)
    counts = [str(ORDERS), str(orders["items"].list.len().sum())]
    entry = {"path": str(file), "lineage": False}
    parent = {**entry, "name": "orders", "drop_columns": ["items"]}
    child = {**entry, "name": "lines", "explode": "items", "drop_columns": ["customer", "city", "status", "order_date"]}
    with postgres(SERVER) as db:
        runs = []
        for _ in range(3):
            db.empty()
            db.sql("CHECKPOINT")
            runs.append(run_tap(file, "--to", db.url, top={"tables": [parent, child]}))
            assert db.sql("SELECT count(*) FROM orders", "SELECT count(*) FROM lines") == counts
        theirs = by_dlt(file, db.url, home)
        assert db.sql("SELECT count(*) FROM peer.orders", "SELECT count(*) FROM peer.orders__items") == counts
    ours, mib = median(run.seconds for run in runs), max(run.mib for run in runs)
    print(f"children {ours:.2f} s in {mib:.0f} MiB, dlt {theirs:.1f} s: {theirs / ours:.1f} times, of at least 10")
    return theirs >= 10 * ours and mib <= 128


def costs(job: str, run: Callable[[bool], float]) -> bool:
    pairs = [(run(False), run(True)) for _ in range(3)]
    plain, ours = (median(times) for times in zip(*pairs, strict=True))
    print(f"{job} {ours:.2f} s, and {plain:.2f} s without: {ours / plain:.2f} times, of at most 1.5", flush=True)
    return ours <= 1.5 * plain


def hashing(root: Path, _: Path) -> bool:
    keys = {"hash_columns": ["email"], "hash_key": "key"}
    return costs("hashing", lambda hashes: run_tap(root / "csv", top={}, **(keys if hashes else {})).seconds)


def history(root: Path, home: Path) -> bool:
    """The second snapshot, in which every hundredth row has changed."""
    rows, lake = pl.read_parquet(root / "parquet"), home / "lake"
    rows.write_csv(home / "s_20260101.csv")
    rows.with_columns(quantity=pl.col("quantity") + (pl.col("order_id") % 100 == 0)).write_csv(home / "s_20260102.csv")
    keys = {"sync": "snapshot", "file_date_format": "yyyyMMdd", **KEYED}
    with postgres(SERVER) as db:

        def second_snapshot(url: str, keeps_history: bool) -> float:
            db.empty()
            for folder in (lake, home / "out"):
                shutil.rmtree(folder, ignore_errors=True)
            lake.mkdir()
            for file in sorted(home.glob("s_*.csv")):
                os.link(file, lake / file.name)
                db.sql("VACUUM ANALYZE", "CHECKPOINT")
                run = run_tap(lake, "--to", url, top={}, history=keeps_history, **keys)
            return run.seconds

        in_postgres = costs("history in PostgreSQL", lambda keeps: second_snapshot(db.url, keeps))
        assert db.sql("SELECT count(*) FROM orders_history") == [str(len(rows) + len(rows) // 100)]
        return costs("history in Delta", lambda keeps: second_snapshot(str(home / "out"), keeps)) and in_postgres


if __name__ == "__main__":
    run_jobs({"children": children, "hashing": hashing, "history": history})
