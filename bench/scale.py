#!/usr/bin/env python3
"""Show that time follows the input and memory does not: scale.py DIR [PART...].

DIR is what workloads.py wrote. The parts are tenfold, huge, packed, snapshot, shapes, limits, tables and ledger.
"""

import bz2
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measure import Measured, best, measure

GIB = 1 << 30


def report(title: str, run: Measured, more: str = "") -> None:
    print(f"{title:28} {run.seconds:6.2f} s {run.mib:5.0f} MiB  {more}", flush=True)


def write(path: Path, pieces: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(pieces)
    return path


def longer_workbook(source: Path, target: Path, times: int) -> None:
    """Excel's grid ends at a million rows, so ten times the rows are ten sheets."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "xl/workbook.xml":
                data = re.sub(
                    rb"<sheet [^>]*>",
                    lambda found: b"".join(found[0].replace(b"Orders", b"S%d" % i) for i in range(times)),
                    data,
                )
            new.writestr(name, data)


def tenfold(root: Path, scratch: Path) -> None:
    for workload in ("csv", "csv_quoted", "csv_gz", "jsonl", "parquet", "xlsx", "small_files"):
        larger = scratch / workload
        larger.mkdir()
        if workload == "xlsx":
            longer_workbook(next((root / workload).iterdir()), larger / "orders.xlsx", 10)
        else:
            for copy in range(10):
                # Links would be taken for one file.
                shutil.copytree(root / workload, larger / str(copy))
        once, ten = (best({"path": str(path), "excel_layout": "union_all"}) for path in (root / workload, larger))
        report(
            f"{workload} x10",
            ten,
            f"{ten.seconds / once.seconds:.1f} times the time of x1, which takes {once.mib:.0f} MiB",
        )
        shutil.rmtree(larger)


def huge(root: Path, scratch: Path) -> None:
    def run(title: str, path: Path) -> None:
        size, once = path.stat().st_size, measure({"path": str(path)})
        assert once.code == 0, once.log
        report(title, once, f"{size / GIB:.1f} GiB, {int(once.out) / once.seconds / 1e6:.1f} million rows a second")
        path.unlink()

    header, body = (root / "csv/orders.csv").read_bytes().split(b"\n", 1)
    total = b"Total" + b"," * header.count(b",")
    run(
        "one CSV file with a total",
        write(scratch / "a.csv", [header, b"\n", *[body] * (5 * GIB // len(body) + 1), total]),
    )
    body = (root / "jsonl/orders.jsonl").read_bytes().replace(b"\n", b",")
    run("one JSON array", write(scratch / "a.json", [b"[", *[body] * (5 * GIB // len(body) + 1), b"{}]"]))
    table = pq.read_table(root / "parquet/orders.parquet")
    with pq.ParquetWriter(scratch / "a.parquet", table.schema, compression="none", use_dictionary=False) as writer:
        while (scratch / "a.parquet").stat().st_size < 5 * GIB:
            writer.write_table(table, row_group_size=len(table))
    run("one Parquet file", scratch / "a.parquet")


def packed(root: Path, scratch: Path) -> None:
    """Forty bzip2 files on two threads against one."""
    with next((root / "csv").iterdir()).open("rb") as source:
        header = source.readline()
        for number in range(40):
            (scratch / f"{number}.csv.bz2").write_bytes(bz2.compress(header + b"".join(islice(source, 25_000))))
    one, two = (best({"path": str(scratch)}, top={"threads": threads}) for threads in (1, 2))
    report("40 bzip2 files, one thread", one)
    report("40 bzip2 files, two threads", two, f"{one.seconds / two.seconds:.2f} times as fast")


def snapshot(root: Path, scratch: Path) -> None:
    """A snapshot in which one row in a hundred has changed, beside a plain read of it."""
    folder, state = scratch / "snapshots", scratch / "state.json"
    folder.mkdir()
    source = next((root / "csv").iterdir())
    shutil.copy(source, folder / "orders_20260101.csv")
    entry = {"path": str(folder), "sync": "snapshot", "file_date_format": "yyyyMMdd", "key_properties": ["order_id"]}
    index = scratch / "index"
    state.write_text(measure({**entry, "index_path": str(index)}, reader="tail -n 1").out)
    confirmed = set(index.iterdir())
    with source.open("rb") as lines:
        changed = (line.replace(b"@", b"+new@") if row % 100 == 1 else line for row, line in enumerate(lines))
        newest = write(folder / "orders_20260102.csv", changed)
    plain, differences = [], []
    for _ in range(5):
        plain.append(measure({"path": str(newest)}))
        differences.append(measure({**entry, "index_path": str(index)}, "--state", str(state)))
        for unconfirmed in set(index.iterdir()) - confirmed:
            unconfirmed.unlink()
    read, run = sorted(plain)[2], sorted(differences)[2]
    assert (read.code, run.code) == (0, 0), run.log
    rows, times = int(read.out), run.seconds / read.seconds
    a_key = run.mib * (1 << 20) / rows
    report("snapshot, read plainly", read)
    report(
        "snapshot, 1% changed",
        run,
        f"{int(run.out) / rows:.2%} sent, {times:.2f} times as long, {a_key:.0f} bytes a key",
    )
    assert times <= 3 and a_key <= 64, "the snapshot misses its floor"


def shapes(root: Path, scratch: Path) -> None:
    header, row = (",".join(f"{prefix}{i}" for i in range(5000)).encode() + b"\n" for prefix in ("c", ""))
    for rows in (2000, 20_000):
        report(f"5,000 columns, {rows} rows", best({"path": str(write(scratch / "wide.csv", [header, *[row] * rows]))}))
    pq.write_table(pa.table({f"c{i}": range(2000) for i in range(5000)}), scratch / "wide.parquet")
    report("5,000 columns of Parquet", best({"path": str(scratch / "wide.parquet")}))
    batches = {"encoding": {"format": "parquet"}, "storage": {"root": str(scratch / "batches")}}
    narrow = write(scratch / "wide.csv", [header, *[row] * 200])
    report("5,000 columns into a batch", best({"path": str(narrow)}, top={"batch_config": batches}))
    slow = f"{sys.executable} -c 'import sys, time\nwhile sys.stdin.buffer.read(1 << 20): time.sleep(0.01)'"
    for workload in ("csv", "parquet"):
        report(f"{workload}, slow target", measure({"path": str(root / workload)}, reader=slow))


def limits(_: Path, scratch: Path) -> None:
    with (
        zipfile.ZipFile(scratch / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a.csv", "w") as member,
    ):
        for _step in range(1100):
            member.write(b"\n" * (1 << 20))
    cases = [
        ("max_row_bytes", write(scratch / "row.csv", [b"id,v\n1,", b"x" * (200 << 20)])),
        ("max_row_bytes", write(scratch / "row.json", [b'[{"v":"', b"x" * (200 << 20)])),
        ("max_columns", write(scratch / "columns.csv", [b"a," * 10_000_000, b"\n1\n"])),
        ("max_json_depth", write(scratch / "deep.json", [b'{"a":' * 5_000_000])),
        (
            "max_inflate_ratio",
            write(scratch / "bomb.csv.zst", [pa.compress(b"1,x\n" * (4 << 20), "zstd", asbytes=True)] * 300),
        ),
        ("max_inflate_ratio", scratch / "bomb.zip"),
        ("max_inflate_ratio", write(scratch / "bomb.csv.bz2", [bz2.compress(b"1,x\n" * (4 << 20))] * 300)),
    ]
    for setting, path in cases:
        run = measure({"path": str(path)}, cap_mib=512)
        assert run.code == 1 and setting in run.log, f"{path.name}: exit {run.code}: {run.log}"
        report(path.name, run, f"refused by {setting}, under a cap of 512 MiB")


def make_files(folder: Path, numbers: range, name: str) -> None:
    for number in numbers:
        if number % 1000 == 0:
            (folder / str(number // 1000)).mkdir(parents=True)
        file = os.open(
            folder / str(number // 1000) / name.format(table=number % 1000, number=number), os.O_WRONLY | os.O_CREAT
        )
        os.write(file, b"id,v\n%d,x\n" % number)
        os.close(file)


def tables(_: Path, scratch: Path) -> None:
    for start, end in ((0, 50_000), (50_000, 100_000)):
        make_files(scratch, range(start, end), "t{table}_{number}.csv")
        report(
            f"preview of {end} files",
            best({"path": str(scratch), "pattern": r"(?<table>t\d+)_"}, "--preview"),
            "1,000 tables",
        )


def ledger(_: Path, scratch: Path) -> None:
    make_files(scratch / "files", range(1_000_000), "part_{number}.csv")
    entry, state = {"path": str(scratch / "files")}, scratch / "state.json"
    first = measure(entry, reader=f"tail -n 1 > {state}")
    report("1,000,000 files, first run", first, f"state of {state.stat().st_size / 1e6:.1f} MB")

    def find() -> float:
        began = time.perf_counter()
        subprocess.check_output(f"find {scratch}/files -printf '%s %T@\\n' | wc -l", shell=True)
        return time.perf_counter() - began

    idle, floor = best(entry, "--state", str(state)), min(find() for _ in range(3))
    assert "0 file(s) loaded, 1000000 skipped" in idle.log
    report("1,000,000 files, none new", idle, f"{idle.seconds / floor:.2f} times the {floor:.2f} s of find")


def main() -> None:
    root = Path(sys.argv[1]).resolve()
    for part in (tenfold, huge, packed, snapshot, shapes, limits, tables, ledger):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                part(root, Path(scratch))


if __name__ == "__main__":
    main()
