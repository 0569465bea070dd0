#!/usr/bin/env python3
"""Show that ten times the headers, tables, entries, files or sheets cost about ten times the work: growth.py DIR [CASE...].

Exits 1 where the time grows over twice as much as both the input and the output do.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import xlsxwriter
from database import postgres
from measure import Measured, best, measure

# Each reports the bytes of its output.
COUNT = "wc -c"


def with_headers(folder: Path, headers: list[str]) -> Measured:
    (folder / "a.csv").write_text(f"{','.join(headers)}\n{','.join('1' for _ in headers)}\n")
    return best({"path": str(folder)}, reader=COUNT)


def equal_headers(folder: Path, count: int) -> Measured:
    return with_headers(folder, ["a"] * count)


def long_headers(folder: Path, count: int) -> Measured:
    return with_headers(folder, [f"{'a' * 63}{number}" for number in range(count)])


def new_columns(folder: Path, count: int) -> Measured:
    for number in range(count):
        (folder / f"{number:05}.csv").write_text(f"id,c{number}\n{number},1\n")
    return best({"path": str(folder)}, reader=COUNT)


def colliding_tables(folder: Path, count: int) -> Measured:
    for number in range(count):
        (folder / f"{'a' * 63}{number}.csv").write_text("id\n1\n")
    return best({"path": str(folder), "mode": "each_file"}, reader=COUNT)


def idle_entries(folder: Path, count: int) -> Measured:
    entries = [{"name": f"t{number}", "path": str(folder / str(number))} for number in range(count)]
    for entry in entries:
        Path(entry["path"]).mkdir()
        Path(entry["path"], "a.csv").write_text("id\n1\n")
    state = folder / "state.json"
    state.write_text(measure({}, top={"tables": entries}, reader="tail -n 1").out)
    return best({}, "--state", str(state), top={"tables": entries}, reader=COUNT)


def idle_globs(folder: Path, count: int) -> Measured:
    (folder / "in").mkdir()
    for number in range(count):
        (folder / "in" / f"t{number}_1.csv").write_text("id\n1\n")
    entries = [
        {"name": f"t{number}", "path": str(folder / "in"), "glob": f"t{number}_*.csv"} for number in range(count)
    ]
    state = folder / "state.json"
    state.write_text(measure({}, top={"tables": entries}, reader="tail -n 1").out)
    return best({}, "--state", str(state), top={"tables": entries}, reader=COUNT)


def nested_attributes(folder: Path, count: int) -> Measured:
    attributes = " ".join(f'a{number}="1"' for number in range(count))
    (folder / "a.xml").write_text(f"<rows>{f'<row><outer><inner {attributes}/></outer></row>' * 2}</rows>")
    return best({"path": str(folder)}, reader=COUNT)


def touched_files(folder: Path, count: int) -> Measured:
    files = [folder / f"{number}.csv" for number in range(count)]
    for number, file in enumerate(files):
        file.write_text(f"id\n{number}\n")
    with postgres() as database:
        entry, top = {"path": str(folder), "on_change": "replace"}, {"destination": {"url": database.url}}
        runs = []
        for seconds in range(4):
            for file in files:
                os.utime(file, (1e9 + seconds, 1e9 + seconds))
            runs.append(measure(entry, "--load", top=top, reader=COUNT))
    return min(runs[1:], key=lambda run: run.seconds)


def sheets(folder: Path, count: int) -> Measured:
    for name in ("a", "b"):
        with xlsxwriter.Workbook(folder / f"{name}.xlsx") as book:
            for number in range(count):
                book.add_worksheet(f"s{number}").write_column(0, 0, ["id", number])
    return best({"path": str(folder), "excel_layout": "union_by_sheet"}, reader=COUNT)


CASES: list[tuple[Callable[[Path, int], Measured], int]] = [
    (equal_headers, 10_000),
    (long_headers, 10_000),
    (new_columns, 3000),
    (colliding_tables, 5000),
    (idle_entries, 2000),
    (idle_globs, 3000),
    (nested_attributes, 20_000),
    (touched_files, 6000),
    (sheets, 2000),
]


def main() -> int:
    missed = False
    for case, most in CASES:
        if sys.argv[2:] and case.__name__ not in sys.argv[2:]:
            continue
        runs = []
        for count in (most // 10, most):
            with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
                runs.append(case(Path(scratch), count))
        small, large = runs
        time, output = large.seconds / small.seconds, (int(large.out) + 1) / (int(small.out) + 1)
        print(
            f"{case.__name__:17} {most:6} {small.seconds:5.2f} s to {large.seconds:5.2f} s {large.mib:4.0f} MiB"
            f"  {time:.1f} times the time, {output:.1f} times the output",
            flush=True,
        )
        missed |= time > 2 * max(10, output)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
