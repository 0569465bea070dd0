"""Runs the tap once and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

TAP = os.environ["LAKEFILES_TAP"]


class Measured(NamedTuple):
    seconds: float
    mib: float
    code: int
    out: str
    log: str


def measure(
    entry: dict[str, Any], *flags: str, top: dict[str, Any] | None = None, reader: str = "wc -l", cap_mib: int = 0
) -> Measured:
    """`reader` is the shell command at the other end of the pipe; `cap_mib` limits the tap's data segment."""
    with (
        tempfile.NamedTemporaryFile("w") as config,
        tempfile.TemporaryFile("w+") as log,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        json.dump({"tables": [{"name": "orders", "lineage": False, **entry}], **(top or {})}, config)
        config.flush()
        # GNU time reports the tap's own peak; a child of this process would inherit Python's.
        command = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, TAP, "--config", config.name, *flags]
        if cap_mib:
            command = ["prlimit", f"--data={cap_mib << 20}", "timeout", "20", *command]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as tap:
            out = subprocess.check_output(reader, shell=True, stdin=tap.stdout, text=True)
        seconds = time.perf_counter() - began
        log.seek(0)
        return Measured(seconds, int(peak.read() or 0) / 1024, tap.returncode, out.strip(), log.read())


def best(entry: dict[str, Any], *flags: str, **options: Any) -> Measured:
    """The fastest of three runs, which must succeed."""
    fastest = min(measure(entry, *flags, **options) for _ in range(3))
    assert fastest.code == 0, fastest.log
    return fastest


def run_jobs(jobs: dict[str, Callable[[Path, Path], bool]]) -> None:
    """Runs the named jobs, or all. Each gets the workloads and an empty folder, and says if it met its target."""
    met = []
    for job in sys.argv[2:] or jobs:
        with tempfile.TemporaryDirectory() as home:
            met.append(jobs[job](Path(sys.argv[1]).resolve(), Path(home)))
    sys.exit(not all(met))
