"""Runs the example with which each page of the manual starts, and follows its links."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import servers
from database import postgres
from drive_server import DriveServer
from graph_server import Graph
from servers import PROJECT, SECRET, TAP, tool

ORDERS = PROJECT / "sample_configs/data/orders"
PAGES = sorted((PROJECT / "docs").glob("*.md"))


def first_example(page):
    """Its commands, each with the lines that it is shown to print."""
    block = re.search(r"```console\n(.*?)```", page.read_text().split("\n## ")[0], re.DOTALL)
    steps = []
    for line in block[1].splitlines():
        if line.startswith("$ "):
            steps.append([line[2:], []])
        elif line.startswith("> "):
            steps[-1][0] += line[2:]
        else:
            steps[-1][1].append(line)
    return steps


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


class Manual(unittest.TestCase):
    def run_example(self, name, home=None, programs=(), **variables):
        home = home or self.new_folder()
        (home / "sample_configs").symlink_to(PROJECT / "sample_configs")
        (home / "bin").mkdir()
        (home / "bin/tap-lakefiles").symlink_to(Path(TAP).resolve())
        path = os.pathsep.join(map(str, [home / "bin", *programs, os.environ["PATH"]]))
        environment = os.environ | {"PATH": path, "COLUMNS": "100"} | variables
        steps = first_example(PROJECT / "docs" / name)
        self.assertTrue(steps[-1][1], "the example shows no result")
        for command, shown in steps:
            shell = ["bash", "-o", "pipefail", "-c", command]
            done = subprocess.run(shell, cwd=home, env=environment, capture_output=True, text=True)
            printed = done.stdout + done.stderr
            self.assertEqual(done.returncode != 0, any(line.startswith("ERROR") for line in shown), printed)
            for line in shown:
                self.assertIn(line, printed)

    def new_folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_pages_that_need_no_server(self):
        # test_recipes.py runs every config of its page.
        tested_elsewhere = ("postgres", "sources", "drives-and-mail", "meltano", "recipes")
        for page in PAGES:
            if page.stem not in tested_elsewhere:
                with self.subTest(page.name):
                    self.run_example(page.name)

    def test_postgres(self):
        with postgres() as db:
            login = {"PGHOST": "127.0.0.1", "PGPORT": str(db.port), "PGUSER": "tester", "PGDATABASE": "postgres"}
            self.run_example("postgres.md", programs=[db.programs], **login)

    def test_sources(self):
        with servers.minio() as port:
            servers.upload_s3(port, ORDERS, "lake/orders/")
            login = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
            self.run_example("sources.md", AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}", **login)

    def test_drives(self):
        home, library = self.new_folder(), self.new_folder()
        shutil.copytree(ORDERS, library / "Reports")
        with DriveServer(Graph) as server:
            server.reset(library)
            storage = dict.fromkeys(("endpoint", "token_endpoint"), f"http://127.0.0.1:{server.port}")
            storage |= {"tenant_id": "corp", "client_id": "app", "client_secret": {"env": "APP_SECRET"}}
            (home / "login.json").write_text(json.dumps({"defaults": {"storage": storage}}))
            self.run_example("drives-and-mail.md", home, APP_SECRET=SECRET)

    def test_meltano(self):
        self.run_example("meltano.md", programs=[Path(tool("target-jsonl/bin/target-jsonl")).parent])

    def test_every_link_leads_somewhere(self):
        broken = []
        for page in [*PAGES, PROJECT / "README.md", PROJECT / "CHANGELOG.md"]:
            for link in re.findall(r"\]\((?!https://)([^)]+)\)", page.read_text()):
                path, _, heading = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or heading and heading not in headings(target):
                    broken.append(f"{page.name}: {link}")
        self.assertEqual(broken, [])
