#!/usr/bin/env python3
"""Runs the tests against real servers and targets: run.py [PATTERN]. It names what it left out."""

import os
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "contract"))

loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{pattern}*" for pattern in sys.argv[1:]] or None
result = unittest.TextTestRunner(warnings="ignore").run(loader.discover(str(HERE)))
missing = sorted({reason for _, reason in result.skipped})
for reason in missing:
    print(f"left out: {reason} (.ci/install-tools installs it)")
failed = len(result.failures) + len(result.errors)
print(f"services: {max(result.testsRun - failed, 0)} passed, {failed} failed, {len(result.skipped)} skipped")
sys.exit(bool(failed or missing and os.environ.get("LAKEFILES_REQUIRE_ALL")))
