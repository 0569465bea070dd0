#!/usr/bin/env python3
"""Fan one load out over a Dask cluster: one tap for each shard, with one shared catalog.

shards.py --config config.json --shards 8 [--scheduler tcp://...] --load
shards.py --config config.json --shards 8 [--scheduler tcp://...] --states states -- TARGET [ARGUMENT...]

Each worker needs the tap and any target installed, and must be able to reach the files.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from dask.distributed import Client, as_completed


def load_shard(
    tap: str, target: list[str], config: str, catalog: str, shard: str, state: str | None
) -> tuple[str | None, bool]:
    """Returns the last state that the target confirmed, and whether all went well. No target means --load."""
    with tempfile.TemporaryDirectory() as folder:
        command = [tap]
        inputs = [
            ("--config", config),
            ("--config", json.dumps({"shard": shard})),
            ("--catalog", catalog),
            ("--state", state),
        ]
        for number, (flag, text) in enumerate(inputs):
            if text is not None:
                file = Path(folder, f"{number}.json")
                file.write_text(text)
                command += [flag, str(file)]
        if not target:
            return None, subprocess.run([*command, "--load"], check=False).returncode == 0
        with subprocess.Popen(command, stdout=subprocess.PIPE) as tapping:
            loading = subprocess.run(target, stdin=tapping.stdout, stdout=subprocess.PIPE, text=True, check=False)
    confirmed = loading.stdout.splitlines()
    return (confirmed[-1] if confirmed else state), tapping.returncode == loading.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tap", default="tap-lakefiles")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--states", type=Path, help="with a target, the folder that keeps a state for each shard")
    parser.add_argument("--load", action="store_true", help="write to the config's destination, which keeps the states")
    parser.add_argument("--shards", type=int, required=True)
    parser.add_argument("--scheduler", help="a running cluster; without it, a local one is started")
    parser.add_argument("target", nargs="*", help="{shard} in an argument becomes the shard's number")
    options = parser.parse_args()
    if bool(options.target) != bool(options.states) or bool(options.target) == options.load:
        parser.error("give either --load, or --states and a target")

    if options.states:
        options.states.mkdir(parents=True, exist_ok=True)
        if any(not file.name.endswith(f"-of-{options.shards}.json") for file in options.states.glob("*.json")):
            sys.exit("these states are for another number of shards; changing it would load files again")
    catalog = subprocess.check_output([options.tap, "--config", options.config, "--discover"], text=True)
    local = {} if options.scheduler else {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    failed = []
    with Client(options.scheduler, **local) as client:
        state_files = {}
        for number in range(1, options.shards + 1):
            file = Path(options.states or "", f"{number}-of-{options.shards}.json")
            target = [word.replace("{shard}", str(number)) for word in options.target]
            state = file.read_text() if options.states and file.exists() else None
            work = (options.tap, target, options.config.read_text(), catalog, f"{number}/{options.shards}", state)
            state_files[client.submit(load_shard, *work, pure=False)] = file
        for future, (state, succeeded) in as_completed(state_files, with_results=True):
            file = state_files[future]
            if state is not None:
                file.with_suffix(".new").write_text(state)
                file.with_suffix(".new").replace(file)
            if not succeeded:
                failed.append(file.stem)
    print(f"failed: {', '.join(failed)}" if failed else f"{options.shards} shards loaded", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
