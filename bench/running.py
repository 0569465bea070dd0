#!/usr/bin/env python3
"""Measure --verify and --watch: running.py DIR [JOB...]. Exits 1 where a limit is missed."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from database import postgres
from deltalake import DeltaTable, write_deltalake
from loads import KEYED, SERVER
from measure import TAP, measure, run_jobs


def verify(root: Path, home: Path) -> bool:
    """Beside the load, by the median of three. Then one row is changed, one deleted and one added."""
    is_met, out = True, home / "out"
    with postgres(SERVER) as db:
        for name, url, keys in [("PostgreSQL", db.url, {}), ("Delta", str(out), {}), ("Delta, keyed", str(out), KEYED)]:
            entry, loads, checks = {"path": str(root / "csv"), "lineage": True, **keys}, [], []
            for _ in range(3):
                db.empty()
                shutil.rmtree(out, ignore_errors=True)
                loads.append(measure(entry, "--to", url))
                checks.append(measure(entry, "--to", url, "--verify"))
            assert not any(run.code for run in loads + checks)
            if url == db.url:
                db.sql("UPDATE orders SET price = price + 0.01 WHERE order_id = 7")
                db.sql("DELETE FROM orders WHERE order_id = 1000000", "INSERT INTO orders (order_id) VALUES (0)")
            else:
                DeltaTable(out / "orders").update({"quantity": "quantity + 1"}, predicate="order_id = 7")
                DeltaTable(out / "orders").delete("order_id = 1000000")
                write_deltalake(
                    out / "orders",
                    DeltaTable(out / "orders").to_pyarrow_dataset().head(1).drop_columns("_file_path"),
                    mode="append",
                    schema_mode="merge",
                )
            found = measure(entry, "--to", url, "--verify", reader="cat")
            assert found.code == 1 and "orders.csv: " in found.out and " 1 missing" in found.out, found.out
            load, check = (median(run.seconds for run in runs) for runs in (loads, checks))
            mib = max(run.mib for run in checks)
            print(f"verify {name}: {check:.2f} s in {mib:.0f} MiB, {check / load:.2f} times the load's {load:.2f} s")
            is_met &= check <= 2 * load and mib <= 256
    return is_met


class Watch:
    def __init__(self, tap: "subprocess.Popen[str]") -> None:
        self.tap, self.files = tap, 0

    def wait_for(self, files: int) -> None:
        """A table's summary is logged once its rows are committed."""
        assert self.tap.stderr
        while self.files < files:
            line = self.tap.stderr.readline()
            assert line, "the watch has ended"
            self.files += int(line.split()[2]) if "file(s) loaded" in line else 0

    def cpu_seconds(self) -> float:
        return sum(map(int, Path(f"/proc/{self.tap.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    def holds(self) -> str:
        time.sleep(2)
        pages = int(Path(f"/proc/{self.tap.pid}/statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGE_SIZE') >> 20} MiB and {len(os.listdir(f'/proc/{self.tap.pid}/fd'))} open files"


@contextmanager
def watching(home: Path) -> Iterator[Watch]:
    (home / "config.json").write_text(json.dumps({"tables": [{"name": "t", "path": "drop"}]}))
    with subprocess.Popen([TAP, "--load", "--watch"], cwd=home, stderr=subprocess.PIPE, text=True) as tap:
        try:
            yield Watch(tap)
        finally:
            tap.terminate()


def drop(home: Path, numbers: range) -> None:
    (home / "drop").mkdir(exist_ok=True)
    for number in numbers:
        (home / f"drop/a_{number}.csv").write_text(f"id,v\n{number},x\n")


def arrivals(_: Path, home: Path) -> bool:
    """Twenty files one by one, and then 10,000 in a hundred waves."""
    drop(home, range(1))
    with watching(home) as watch:
        watch.wait_for(1)
        delays = []
        for number in range(1, 21):
            drop(home, range(number, number + 1))
            written = time.perf_counter()
            watch.wait_for(number + 1)
            delays.append(time.perf_counter() - written)
        print(f"from a file's last write to its rows: {median(delays):.2f} s, and at most {max(delays):.2f} s")
        for wave in range(1, 101):
            drop(home, range(watch.files, watch.files + 100))
            watch.wait_for(watch.files + 100)
            if wave in (10, 50, 100):
                print(f"after {wave * 100} arrivals: {watch.holds()}", flush=True)
    return max(delays) <= 2


def idle(_: Path, home: Path) -> bool:
    """Four minutes, which hold two listings."""
    drop(home, range(100_000))
    with watching(home) as watch:
        watch.wait_for(100_000)
        time.sleep(5)
        before = watch.cpu_seconds()
        time.sleep(240)
        share = (watch.cpu_seconds() - before) / 240
        print(f"idle with 100,000 files: {share:.2%} of a core, {watch.holds()}")
    return share < 0.01


if __name__ == "__main__":
    run_jobs({"verify": verify, "arrivals": arrivals, "idle": idle})
