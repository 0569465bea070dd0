#!/usr/bin/env python3
"""Runs the tests against real servers and targets: run.py [PATTERN...]. It names what it left out."""

import io
import os
import sys
import unittest
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "contract"))
# Many of the tests only wait for a server.
CLASSES_AT_ONCE = 3


def suites():
    """One for each class that has a wanted test. The slow ones start first, so that none is left running alone."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in sys.argv[1:]] or None
    modules = list(loader.discover(str(HERE)))
    assert not loader.errors, "\n".join(loader.errors)
    wanted = [suite for module in modules for suite in module if suite.countTestCases()]
    return sorted(wanted, key=lambda suite: not getattr(next(iter(suite)), "IS_SLOW", False))


def run(number):
    report = io.StringIO()
    result = unittest.TextTestRunner(report, verbosity=0, warnings="ignore").run(suites()[number])
    failed = len(result.failures) + len(result.errors)
    if failed:
        print(report.getvalue(), flush=True)
    return max(result.testsRun - failed, 0), failed, [reason for _, reason in result.skipped]


def main():
    with ProcessPoolExecutor(CLASSES_AT_ONCE) as pool:
        passed, failed, reasons = zip(*pool.map(run, range(len(suites()))), strict=True)
    skipped = [reason for own in reasons for reason in own]
    for reason in sorted(set(skipped)):
        print(f"left out: {reason} (.ci/install-tools installs it)")
    print(f"services: {sum(passed)} passed, {sum(failed)} failed, {len(skipped)} skipped")
    return bool(sum(failed) or skipped and os.environ.get("LAKEFILES_REQUIRE_ALL"))


if __name__ == "__main__":
    sys.exit(main())
