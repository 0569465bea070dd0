#!/usr/bin/env python3
"""Draw the output of compare.py as an SVG chart: chart.py < results > chart.svg."""

import re
import sys

PROGRAMS = {"tap": ("tap-lakefiles", "#1a7f5a"), "polars": ("Polars", "#6b8cc7"), "duckdb": ("DuckDB", "#c9a227")}
LEFT, LONGEST, BAR = 110, 440, 15


def main() -> None:
    runs: dict[str, dict[str, tuple[float, str]]] = {}
    for workload, program, wall, mib in re.findall(r"(\w+) +(\w+) +([\d.]+) s wall.*?(\d+) MiB", sys.stdin.read()):
        runs.setdefault(workload, {})[program] = (float(wall), mib)
    shapes, y = (
        ['<text x="10" y="20" font-weight="bold">Seconds and peak memory; each workload has its own scale</text>'],
        36,
    )
    for workload, results in runs.items():
        slowest = max(wall for wall, _ in results.values())
        shapes.append(f'<text x="10" y="{y + 12}">{workload}</text>')
        for program, (name, colour) in PROGRAMS.items():
            if program in results:
                wall, mib = results[program]
                width = round(LONGEST * wall / slowest)
                shapes.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{colour}"/>')
                shapes.append(f'<text x="{LEFT + width + 6}" y="{y + 11}">{name}: {wall:.2f} s, {mib} MiB</text>')
                y += BAR
        y += 12
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{y}" font-family="sans-serif" font-size="12">')
    print('<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
