#!/usr/bin/env python3
"""Time Avro, Arrow, fixed width, XML and tar on the rows of the `csv` workload: formats.py DIR [JOB...].

Runs alternate, and a figure is the median of five; the script on lxml runs once. Exits 1 where a floor is missed.
"""

import io
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import fastavro
import polars as pl
import pyarrow as pa
from compare import timed
from measure import measure

MOST_MIB = {"xml": 64}
# Format: what it is timed beside, and the least that the other's time over ours may be.
FLOORS = {"avro": ("polars", 2.0), "arrow": ("parquet", 1.0), "fixed": ("csv", 0.5), "xml": ("lxml", 10.0)}


def write_avro(rows: pl.DataFrame, file: Path, times: int) -> None:
    """Polars gives the schema, and fastavro the small blocks that Kafka's sinks write."""
    empty = io.BytesIO()
    rows.head(0).write_avro(empty, name="order")
    schema = fastavro.reader(io.BytesIO(empty.getvalue())).writer_schema
    once = io.BytesIO()
    fastavro.writer(once, schema, rows.iter_rows(named=True), sync_interval=64_000)
    data = once.getvalue()
    blocks_start = data.index(data[-16:]) + 16
    with file.open("wb") as out:
        out.writelines([data, *[data[blocks_start:]] * (times - 1)])


def write_arrow(rows: pl.DataFrame, file: Path, times: int) -> None:
    """As pyarrow writes Feather: LZ4, in batches of 65,536 rows."""
    table = rows.to_arrow()
    with pa.ipc.new_file(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as out:
        for _ in range(times):
            out.write_table(table, max_chunksize=65_536)


def as_text(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("updated_at").dt.strftime("%F %T")).cast(pl.String).fill_null("")


def write_lines(file: Path, start: str, lines: pl.Series, times: int, end: str = "") -> None:
    body = (lines + "\n").str.join("").item()
    with file.open("w", encoding="utf-8") as out:
        out.writelines([start, *[body] * times, end])


def write_fixed(rows: pl.DataFrame, file: Path, times: int) -> None:
    text = as_text(rows)
    widths = {name: max(len(name), text.select(pl.col(name).str.len_chars().max()).item()) + 2 for name in rows.columns}
    lines = text.select(pl.concat_str(pl.col(name).str.pad_end(width) for name, width in widths.items()))
    write_lines(file, "".join(name.ljust(width) for name, width in widths.items()) + "\n", lines.to_series(), times)


def write_xml(rows: pl.DataFrame, file: Path, times: int) -> None:
    fields = pl.concat_str(f"<{name}>" + pl.col(name) + f"</{name}>" for name in rows.columns)
    write_lines(
        file, "<orders>\n", as_text(rows).select("<order>" + fields + "</order>").to_series(), times, "</orders>"
    )


WRITERS: dict[str, Callable[[pl.DataFrame, Path, int], None]] = {
    "avro": write_avro,
    "arrow": write_arrow,
    "fixed": write_fixed,
    "xml": write_xml,
}


def tap_seconds(folder: Path, rows: int) -> float:
    run = measure({"path": str(folder)})
    assert run.code == 0 and int(run.out) > rows and " 0 rescued" in run.log, run.log
    return run.seconds


def peer_seconds(peer: str, folder: Path, rows: int) -> float:
    run = timed([sys.executable, str(Path(__file__).with_name("peers.py")), peer, str(folder)], times_itself=True)
    assert run and run.lines == rows
    return run.wall


def one_format(root: Path, name: str) -> bool:
    rows, folder, (other, floor) = pl.read_parquet(root / "parquet"), root / name, FLOORS[name]
    if not folder.exists():
        folder.mkdir()
        WRITERS[name](rows, folder / f"orders.{name}", 1)
    ours, theirs = [], []
    for turn in range(5):
        ours.append(tap_seconds(folder, len(rows)))
        if other in ("parquet", "csv"):
            theirs.append(tap_seconds(root / other, len(rows)))
        elif other == "polars" or turn == 0:
            theirs.append(peer_seconds(other, folder, len(rows)))
    with tempfile.TemporaryDirectory(dir=root) as large:
        WRITERS[name](rows, Path(large) / f"orders.{name}", 10)
        tenfold = measure({"path": large})
    assert tenfold.code == 0 and int(tenfold.out) > 10 * len(rows), tenfold.log
    ratio = median(theirs) / median(ours)
    print(f"{name:6} {median(ours):.2f} s, {other} {median(theirs):.2f} s: {ratio:.2f}x/{floor:g}", end="; ")
    print(f"at ten times {tenfold.mib:.0f} MiB")
    return ratio >= floor and tenfold.mib <= MOST_MIB.get(name, 128)


def tar(root: Path) -> bool:
    """Inflating it for each member would take thousands of times as long."""
    with tempfile.TemporaryDirectory(dir=root) as folder:
        with tarfile.open(f"{folder}/all.tar.gz", "w:gz", compresslevel=4) as archive:
            archive.add(root / "small_files", "a")
            archive.add(root / "small_files", "b")
        packed = median(tap_seconds(Path(folder), 400_000) for _ in range(5))
        loose = 2 * median(tap_seconds(root / "small_files", 200_000) for _ in range(5))
    print(f"tar    {packed:.2f} s for 20,000 members, and {loose:.2f} s for as many files")
    return packed <= 3 * loose


def main() -> int:
    root = Path(sys.argv[1]).resolve()
    met = [tar(root) if job == "tar" else one_format(root, job) for job in sys.argv[2:] or [*FLOORS, "tar"]]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
