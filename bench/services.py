#!/usr/bin/env python3
"""Time the tap against real servers on loopback: services.py DIR [stores|wide|targets]."""

import json
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
import servers
from database import postgres
from measure import best, measure
from proxy import Proxy

OBJECTS, LATENCY = 2000, 0.030
WIDE_LATENCY = 0.050
TARGET_ROWS = 200_000


def bucket(prefix: str, port: int) -> dict[str, Any]:
    storage = {"endpoint": f"http://127.0.0.1:{port}", "access_key_id": "tester", "secret_access_key": servers.SECRET}
    return {"path": f"s3://lake/{prefix}", "storage": storage}


def stores(root: Path, scratch: Path) -> None:
    for file in sorted((root / "small_files").iterdir())[:OBJECTS]:
        shutil.copy(file, scratch)
    with servers.minio() as port, Proxy(port) as proxy:
        servers.upload_s3(port, scratch, "lake/small/")
        servers.upload_s3(port, root / "csv", "lake/csv/")
        proxy.delay = LATENCY
        small = best(bucket("small", proxy.port))
        assert int(small.out) > OBJECTS * 20
        serial = OBJECTS * LATENCY
        print(
            f"{OBJECTS} objects: {small.seconds:.2f} s, 1/{serial / small.seconds:.0f} of the {serial:.0f} s of waiting in turn, {small.mib:.0f} MiB"
        )
        local, remote = best({"path": str(root / "csv")}), best(bucket("csv", port))
        print(
            f"csv from MinIO: {remote.seconds:.2f} s, {local.seconds / remote.seconds:.0%} of its local speed, {remote.mib:.0f} MiB"
        )


def wide(_: Path, scratch: Path) -> None:
    """About 100 MB of Parquet in 120 columns, as one row group and as many, from near and from far."""
    rows = 60_000
    codes = pl.int_range(rows, eager=True)
    table = pl.DataFrame(
        {f"c{i}": "x" + codes.hash(i).cast(pl.String) if i % 2 else codes.hash(i) // 4 for i in range(120)}
    )
    for groups in (1, 6, 60):
        table.write_parquet(scratch / f"{groups}.parquet", row_group_size=rows // groups, compression="snappy")
    with servers.minio() as port, Proxy(port) as proxy:
        servers.upload_s3(port, scratch, "lake/wide/")
        for file in sorted(scratch.iterdir()):
            runs = []
            for proxy.delay in (0.0, WIDE_LATENCY):
                runs.append(best(bucket(f"wide/{file.name}", proxy.port)))
            near, far = runs
            print(
                f"{file.stat().st_size / 1e6:.0f} MB in {file.stem} row group(s): {near.seconds:.2f} s near, "
                f"{far.seconds:.2f} s far, {far.seconds / near.seconds:.1f} times, {far.mib:.0f} MiB"
            )
            assert int(far.out) > rows and far.seconds <= 3 * near.seconds


def targets(root: Path, scratch: Path) -> None:
    with (root / "csv/orders.csv").open() as whole:
        (scratch / "orders.csv").write_text("".join(islice(whole, TARGET_ROWS + 1)))
    rates: dict[str, float] = {}
    with postgres() as db:
        for way, use_copy in (("record", False), ("jsonl", False), ("parquet", False), ("parquet", True)):
            schema = f"{way}_with_copy" if use_copy else way
            (scratch / "target.json").write_text(json.dumps({**db.target_settings(schema), "use_copy": use_copy}))
            batches = {"encoding": {"format": way}, "storage": {"root": str(scratch / "batches")}}
            target = f"{servers.tool('target-postgres/bin/target-postgres')} --config {scratch}/target.json 2>/dev/null"
            run = measure(
                {"path": str(scratch / "orders.csv")},
                top={} if way == "record" else {"batch_config": batches},
                reader=target,
            )
            assert db.sql(f"select count(*) from {schema}.orders") == [str(TARGET_ROWS)]
            rate = rates[schema] = TARGET_ROWS / run.seconds
            print(f"into PostgreSQL by {schema}: {rate:.0f} rows a second, {rate / rates['record']:.1f} times RECORD")


def main() -> None:
    for part in (stores, wide, targets):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(sys.argv[1]).resolve(), Path(scratch))


if __name__ == "__main__":
    main()
