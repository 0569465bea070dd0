"""One suite for every store. Each test_*.py of a store runs it on a real server."""

import gzip
import itertools
import json
import os
import subprocess
import tempfile
import time

import servers
from harness import Lake, Run, Warehouse, workbook, zipped
from proxy import Proxy
from servers import TAP

ROWS = 30_000
FOLDERS = itertools.count()
PARQUET = (servers.PROJECT / "tests/fixtures/three_groups.parquet").read_bytes()


def long_file(letter="x", rows=ROWS):
    return "id,v\n" + "".join(f"{i},{letter * 160}\n" for i in range(rows))


class OneFile:
    """What every store must do. A store gives `publish()`, and `source(port)`: the entry keys of the lake's folder."""

    env = {}

    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))
        self.lake.home.chmod(0o755)
        self.folder = f"in{next(FOLDERS)}"
        self.proxy = self.enterContext(Proxy(self.port))

    def publish(self):
        pass

    def keys(self, file=None, storage=None, **keys):
        source = self.source(self.proxy.port)
        source["path"] += f"/{file}" if file else ""
        return {**source, "storage": {**source.get("storage", {}), **(storage or {})}, **keys}

    def call(self, *flags, env=None, **keys):
        run = self.lake.call(
            self.lake.command(*flags, **self.keys(**keys)), {"RUST_LOG": "trace", **self.env, **(env or {})}
        )
        self.assertNotIn("CANARY", run.out + run.err)
        self.assertNotIn(servers.AZURE_KEY, run.out + run.err)
        return run

    def sync(self, **keys):
        return self.call(**keys).read_messages()

    def test_a_parquet_file_is_hashed_alike_by_a_load_and_by_a_comparison(self):
        content = (servers.PROJECT / "tests/fixtures/three_groups.parquet").read_bytes()
        state = self.lake.put("a.parquet", content).sync().state
        self.publish()
        self.assertEqual(self.sync(file="a.parquet", state=state).ok().records(), [])

    def test_every_format_reads(self):
        files = {
            "a b+ü.csv": "id,v\n1,x\n",
            "a.jsonl.gz": gzip.compress(b'{"id":1}\n'),
            "a.xlsx": workbook({"S": [["id"], [1]]}),
            "a.zip": zipped({"b.json": '[{"id":1}]'}),
            "a.parquet": PARQUET,
        }
        for name, data in files.items():
            self.lake.put(name, data)
        self.publish()
        for name in files:
            self.assertEqual(self.sync(file=name).column(), list(range(1, 3001)) if "parquet" in name else [1], name)

    def test_documents_and_locked_files_read(self):
        files, keys = servers.documents()
        names = ("snappy.avro", "lz4.feather", "stream.arrows", "page.xls", "a.tar", "a.7z", "sealed.txt.pgp")
        for name in names:
            self.lake.put(name, files[name])
        self.publish()
        for name in names:
            self.assertEqual(self.sync(file=name, **keys).column(), list(range(1, 601)), name)

    def test_every_command_works(self):
        self.lake.ids(a_20250115=[1])
        self.publish()
        file = "a_20250115.csv"
        self.assertEqual(self.call("--discover", file=file).json()["streams"][0]["stream"], "t")
        self.assertEqual(
            self.call("--preview", "--format", "json", file=file).json()["groups"][0]["tables"][0]["rows"][0]["id"], 1
        )
        self.assertIn("was read", self.call("--test", file=file).ok().out)
        for mode in ("incremental", "file_date", "latest", "full", "rebuild"):
            first = self.sync(file=file, sync=mode, file_date_format="yyyyMMdd")
            second = self.sync(file=file, sync=mode, file_date_format="yyyyMMdd", state=first.state)
            self.assertEqual((first.column(), second.column()), ([1], [1] * (mode == "full")), mode)

    def test_a_broken_download_resumes(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.cuts = 1_500_000, 3
        self.assertEqual(self.sync(file="a.csv").column(), list(range(ROWS)))
        self.assertEqual(self.proxy.cuts, 0)

    def test_a_stall_is_retried(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.stalls = 2_500_000, 1
        self.assertEqual(len(self.sync(file="a.csv", storage={"timeout_seconds": 2}).column()), ROWS)
        self.assertEqual(self.proxy.stalls, 0)

    def test_a_slow_target_breaks_nothing(self):
        self.lake.put("a.csv", long_file(rows=4 * ROWS))
        self.publish()
        command = self.lake.command(**self.keys(file="a.csv", storage={"timeout_seconds": 2, "retries": 0}))
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | self.env
        ) as tap:
            head = tap.stdout.read(1000)
            time.sleep(3)
            self.assertEqual(((head + tap.stdout.read()).count(b'"RECORD"'), tap.wait()), (4 * ROWS, 0))

    def test_a_file_that_changes_in_mid_read_is_never_spliced(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.cuts = 3_500_000, 1
        self.proxy.on_cut = lambda: (self.lake.put("a.csv", long_file("y")), self.publish())
        run = self.sync(file="a.csv", sample_rate=1).fails(1, "a.csv", "changed")
        self.assertNotIn("yyyyyyyy", run.out)
        again = self.sync(file="a.csv", state=run.state, on_change="replace")
        self.assertEqual(again.column("v"), ["y" * 160] * ROWS)

    def test_a_signal_ends_a_stall_with_a_last_state(self):
        self.lake.put("a.csv", long_file())
        self.publish()
        self.proxy.after, self.proxy.stalls = 100_000, 100
        command = self.lake.command(**self.keys(file="a.csv"))
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | self.env
        ) as tap:
            while self.proxy.stalls == 100 and tap.poll() is None:
                time.sleep(0.01)
            tap.terminate()
            out, err = tap.communicate(timeout=20)
        self.assertEqual((tap.returncode, b'"STATE"' in out, b"signal" in err), (1, True, True), err)

    def test_a_listing_that_fails_is_not_an_empty_one(self):
        self.proxy.cuts = 100
        self.sync(storage={"retries": 1}).fails(1, "cannot list")


class Folders(OneFile):
    # More than one page of any listing.
    many = 1100
    odd_names = ["a  b.csv", " lead.csv", "ü+%20#?&=.csv", "q';.csv", "-l.csv", "[x]*.csv", "配 達/1 Jan 2 2020 x.csv"]

    def paths(self, run):
        return sorted(run.column("_file_path"))

    def test_only_what_is_new_loads(self):
        self.lake.ids(**{"a": [1], "deep/er/b": [2], "other": [9]}).put(".hidden/c.csv", "id,v\n9,x\n")
        self.publish()
        first = self.sync(exclude="other")
        self.assertEqual(sorted(first.column("_file_path")), ["a.csv", "deep/er/b.csv"])
        self.lake.ids(**{"a": [1], "deep/er/b": [2, 3], "late": [4]})
        self.publish()
        self.assertEqual(sorted(self.sync(exclude="other", state=first.state).column()), [3, 4])
        self.assertEqual(self.sync(search_prefix="deep/e").column(), [2, 3])
        self.sync(pattern="zzz").ok().says("files may arrive later")

    def test_many_files_come_in_order(self):
        self.lake.ids(**{f"f{i:03}": [i] for i in range(150)})
        self.publish()
        records = self.sync().ok().records()
        self.assertEqual(sorted(record["id"] for record in records), list(range(150)))
        order = [(record["_file_modified"].removesuffix("Z"), record["_file_path"]) for record in records]
        self.assertEqual(order, sorted(order))

    def test_wrong_credentials_fail_at_once(self):
        run = self.sync(storage=self.wrong_credentials).fails(1, "cannot list", self.refusal)
        self.assertNotIn("retr", run.err)

    def test_thousands_of_files(self):
        self.lake.ids(**{f"f{i}": [i] for i in range(self.many)})
        self.publish()
        first = self.sync()
        self.assertEqual((sorted(first.column()), self.sync(state=first.state).column()), (list(range(self.many)), []))

    def test_odd_names(self):
        for number, name in enumerate(self.odd_names):
            self.lake.put(name, f"id,v\n{number},x\n")
        self.publish()
        self.assertEqual(self.paths(self.sync()), sorted(self.odd_names))

    def test_a_slow_link_is_no_stall(self):
        self.lake.put("a.csv", long_file(rows=5000))
        for number in range(11):
            self.lake.put(f"b{number}.csv", long_file(rows=2000 + number))
        self.publish()
        self.proxy.rate = 2_000_000
        run = self.sync(storage={"timeout_seconds": 1, "retries": 0}, max_sampled_files=1)
        self.assertEqual(len(run.column()), 27_055)


class Commands:
    """For the stores that people set up by `--init`. A store gives `secrets`: the variables that its config names."""

    def test_init_writes_a_config_that_loads(self):
        self.lake.ids(sales_20250101=[1], sales_20250102=[2])
        self.publish()
        keys = self.keys()
        (self.lake.home / "login.json").write_text(json.dumps({"defaults": {"storage": keys["storage"]}}))
        made = self.lake.call([TAP, "--init", keys["path"], "--config", "login.json"], self.env).ok()
        self.assertNotIn("CANARY", made.out + made.err)
        (self.lake.home / "made.json").write_text(made.out)
        self.lake.ids(sales_20250103=[3])
        self.publish()
        run = self.lake.call([TAP, "--config", "made.json"], self.env | self.secrets)
        self.assertEqual(run.read_messages().tables(), {"sales": [1, 2, 3]})

    def test_the_rows_of_a_file_that_is_gone_are_deleted(self):
        warehouse = Warehouse(self, on_change="replace", on_missing="delete")
        self.lake.ids(a=[1, 2], b=[3]).put("c.zip", zipped({"c.csv": "id,v\n4,x\n"}))
        self.publish()
        warehouse.sync().ok()
        self.assertEqual(warehouse.holds("id"), [1, 2, 3, 4])
        for name in ("b.csv", "c.zip"):
            (self.lake.root / name).unlink()
        self.lake.ids(a=[5])
        self.publish()
        warehouse.sync().ok()
        self.assertEqual(warehouse.holds("id"), [5])


class Server(Folders):
    def test_links_are_followed_without_loops(self):
        self.lake.ids(**{"in/a": [1]})
        (self.lake.root / "in/loop").symlink_to("..")
        (self.lake.root / "b.csv").symlink_to("in/a.csv")
        self.assertEqual(sorted(self.sync().column("_file_path")), ["b.csv", "in/a.csv"])

    def test_a_missing_folder_is_an_error(self):
        self.sync(file="absent").fails(1, "absent", "no such")

    def test_the_old_taps_prefix_is_a_glob(self):
        self.lake.ids(**{"s_1": [1], "t_1": [2], "in/s_2": [3]})
        self.assertEqual(self.sync(search_prefix="s_*.csv", top={"compat": "tap-spreadsheets-anywhere"}).column(), [1])

    def test_a_folder_that_cannot_be_opened_fails_the_listing(self):
        self.lake.ids(**{"a": [1], "shut/b": [2], "lost+found/c": [3]})
        (self.lake.root / "lost+found").chmod(0)
        for mode in (0o311, 0):
            (self.lake.root / "shut").chmod(mode)
            self.assertEqual(self.sync(sync="rebuild").fails(1, "cannot list", "shut").of("ACTIVATE_VERSION"), [])
        self.assertEqual(self.sync(exclude="shut/").column(), [1])

    def test_names_that_are_not_utf8_each_load_once(self):
        names = [b"M\xe4rz.csv", b"\xfe.csv", b"%FE.csv", b"\xe9t\xe9/a.csv"]
        state = None
        for number, name in enumerate(names):
            self.lake.put(os.fsdecode(name), f"id,v\n{number},x\n")
            run = self.sync(state=state)
            self.assertEqual(run.column(), [number])
            state = run.state
        self.assertEqual(self.sync(state=state).column(), [])

    def test_a_pipe_is_passed_over(self):
        os.mkfifo(self.lake.ids(a=[1]).root / "pipe.csv")
        self.assertEqual(self.sync().column(), [1])

    def read_while(self, meddle, **keys):
        """The tap has sent a few rows, and waits for its target, when `meddle` is called."""
        self.lake.put("a.csv", long_file(rows=8 * ROWS))
        command = self.lake.command(**self.keys(top={"threads": 1}, **keys))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(command, env=os.environ | self.env, **pipes) as tap:
            head = tap.stdout.read(1)
            time.sleep(0.3)
            with (self.lake.root / "a.csv").open("r+") as file:
                meddle(file)
            out, err = tap.communicate()
        return Run(subprocess.CompletedProcess(command, tap.returncode, head + out, err))

    def test_a_file_that_is_rewritten_in_place_is_never_spliced(self):
        for keys, more in (({}, 0), ({"on_change": "append"}, 5)):
            run = self.read_while(lambda file, more=more: file.write(long_file("y", 8 * ROWS + more)), **keys)
            self.assertNotIn("yyyyyyyy", run.fails(1, "a.csv", "changed").out)

    def test_a_log_may_grow_while_it_is_read(self):
        run = self.read_while(lambda file: (file.seek(0, os.SEEK_END), file.write("-1,y\n")), on_change="append")
        self.assertEqual(run.ok().out.count('"RECORD"'), 8 * ROWS)
