"""The stories of cases_files.py, by `--load` and through real Meltano into target-postgres."""

import inspect
import json
import os
import subprocess
import tempfile
import unittest

import cases_files
from database import postgres
from harness import Lake, Run
from servers import TAP, tool
from test_targets import write_meltano_project

STORIES = [story for _, story in inspect.getmembers(cases_files, inspect.isfunction)]
STORIES = [story for story in STORIES if "house" in inspect.signature(story).parameters]
# Meltano takes seconds a run. LAKEFILES_ALL_STORIES plays the others too.
STORIES_FOR_MELTANO = [
    cases_files.a_correction_replaces_its_rows,
    cases_files.a_file_that_is_written_over_is_a_question,
    cases_files.a_second_version_under_another_name,
    cases_files.overlapping_exports_keep_their_twins,
]


class Loaded:
    """The table t, with the methods of harness.Warehouse."""

    live_rows = "t"

    def __init__(self, db, lake, **keys):
        self.db, self.lake, self.keys = db, lake, keys

    def sync(self, **keys):
        top = {"destination": {"url": self.db.url}}
        return self.lake.call(self.lake.command("--load", top=top, **{**self.keys, **keys}))

    def holds(self, *names):
        rows = map(json.loads, self.db.sql(f"SELECT json_build_array({', '.join(names)}) FROM {self.live_rows}"))
        return sorted(tuple(row) if names[1:] else row[0] for row in rows)


class ThroughMeltano(Loaded):
    live_rows = "t WHERE _sdc_deleted_at IS NULL"

    def sync(self, **keys):
        config = {"tables": [{"name": "t", "path": str(self.lake.root), **self.keys, **keys}]}
        target = tool("target-postgres/bin/target-postgres")
        write_meltano_project(self.lake.home, config, target, self.db.target_settings("public"))
        command = [tool("meltano/bin/meltano"), "run", "tap-lakefiles", "warehouse"]
        return Run(subprocess.run(command, cwd=self.lake.home, capture_output=True, timeout=600))


class Stories(unittest.TestCase):
    def play(self, stories, house):
        db = self.enterContext(postgres())
        for story in stories:
            with self.subTest(story.__name__), tempfile.TemporaryDirectory() as home:
                db.empty()
                story(Lake(TAP, home), lambda lake, **keys: house(db, lake, **keys))

    def test_by_load(self):
        self.play(STORIES, Loaded)

    def test_through_meltano(self):
        self.play(STORIES if os.environ.get("LAKEFILES_ALL_STORIES") else STORIES_FOR_MELTANO, ThroughMeltano)
