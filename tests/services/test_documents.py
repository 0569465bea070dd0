"""Files that gpg, 7z, tar, fastavro, pyarrow and msoffcrypto-tool wrote."""

import io
import random
import subprocess
import tarfile
import tempfile
import unittest
from decimal import Decimal

from harness import Lake, Warehouse, zipped
from servers import SECRET, TAP, documents, pgp_key, python

IDS = list(range(1, 601))
ROWS = [
    {"id": n, "name": f"Zoë {n * 7919 % 1000}", "total": Decimal(n * 101) / 100, "day": f"2025-01-{n % 28 + 1:02}"}
    for n in IDS
]


class Documents(unittest.TestCase):
    def lake(self):
        return Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def each(self, check, starts=""):
        files, keys = documents()
        chosen = [name for name in files if name.startswith(starts)]
        self.assertTrue(chosen)
        for name in chosen:
            with self.subTest(name):
                needed = keys if name.startswith(("locked", "sealed")) else {}
                check(self.lake().put(name, files[name]), name, files[name], needed)


class Reading(Documents):
    def test_each_gives_the_same_table_and_resumes_exactly(self):
        def check(lake, name, data, keys):
            first = lake.sync(max_records_per_run=333, **keys)
            rest = lake.sync(state=first.state, **keys)
            self.assertEqual(first.rows() + rest.rows(), ROWS)
            self.assertEqual(first.types(), {"id": "integer", "name": "string", "total": "number", "day": "date"})
            self.assertNotIn(SECRET, first.out + first.err)
            self.assertEqual(lake.put(name, data).sync(state=rest.state, **keys).rows(), [])

        self.each(check)

    def test_each_is_previewed_and_replaced(self):
        def check(lake, name, data, keys):
            self.assertIn("Zoë 919", lake.call(lake.command("--preview", **keys)).ok().out)
            warehouse = Warehouse(lake, on_change="replace", on_missing="delete", **keys)
            warehouse.sync().ok()
            self.assertEqual(warehouse.holds("id"), IDS)
            (lake.ids(other=[7]).root / name).unlink()
            warehouse.sync(expect={"max_deleted_share": 1}).ok()
            self.assertEqual(warehouse.holds("id"), [7])

        self.each(check)

    def test_init_takes_each_or_names_the_key_that_it_needs(self):
        def check(lake, name, data, keys):
            made = lake.call([TAP, "--init", str(lake.root)])
            if keys:
                self.assertRegex(made.err, "password|pgp_key")
            else:
                tables = lake.sync(tables=made.json()["tables"]).tables()
                self.assertEqual(list(tables.values()), [IDS])

        self.each(check)

    def test_types_of_avro_and_arrow(self):
        lake = self.lake()
        python(
            """
import sys, uuid, datetime as d, fastavro, pyarrow as pa, pyarrow.feather as f
at = d.datetime(2025, 1, 15, 8, 30, tzinfo=d.UTC)
row = {"at": at, "kind": "b", "tags": ["x"], "prices": {"eur": 2}, "who": {"name": "Ada"}, "uid": str(uuid.UUID(int=1))}
types = {"at": {"type": "long", "logicalType": "timestamp-millis"}, "kind": {"type": "enum", "name": "k", "symbols": ["a", "b"]},
    "tags": {"type": "array", "items": "string"}, "prices": {"type": "map", "values": "int"},
    "who": ["null", {"type": "record", "name": "w", "fields": [{"name": "name", "type": "string"}]}],
    "uid": {"type": "string", "logicalType": "uuid"}, "any": ["null", "long", "string"]}
with open(sys.argv[1] + "/a.avro", "wb") as out:
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    fastavro.writer(out, {"type": "record", "name": "r", "fields": fields}, [{**row, "any": "x"}])
table = pa.Table.from_pylist([row])
table = table.set_column(1, "kind", table["kind"].dictionary_encode()).append_column("any", pa.array(["x"], pa.string_view()))
f.write_feather(table, sys.argv[1] + "/b.arrow")""",
            lake.root,
        )
        row = {"at": "2025-01-15T08:30:00Z", "kind": "b", "tags": ["x"], "prices": {"eur": 2}, "who": {"name": "Ada"}}
        row |= {"uid": "00000000-0000-0000-0000-000000000001", "any": "x"}
        self.assertEqual(lake.sync().rows(), [row, row])

    def test_odd_avro(self):
        lake = self.lake()
        python(
            """
import sys, decimal, datetime as d, fastavro
decimal.getcontext().prec = 80
def logical(kind, what, **more): return {"type": kind, "logicalType": what, **more}
columns = {
    "wide": (logical("bytes", "decimal", precision=77, scale=38), decimal.Decimal("-" + "1" * 38 + "." + "2" * 38)),
    "small": (logical("fixed", "decimal", name="f", size=4, precision=6, scale=2), decimal.Decimal("-0.05")),
    "next": (["null", "a.b.r"], None),
    "inner": ({"type": "record", "name": "i", "fields": [{"name": "no", "type": "null"}, {"name": "b", "type": "bytes"}]}, {"no": None, "b": b"hi"}),
    "again": ({"type": "array", "items": "i"}, []),
    "clock": (logical("int", "time-millis"), d.time(7, 30)),
    "local": (logical("long", "local-timestamp-micros"), d.datetime(2025, 1, 15, 8, 30)),
    "unknown": (logical("long", "no-such"), 7), "flag": ("boolean", True), "share": ("float", 0.1),
}
row = {name: value for name, (_, value) in columns.items()}
fields = [{"name": name, "type": kind} for name, (kind, _) in columns.items()]
with open(sys.argv[1] + "/a.avro", "wb") as out:
    rows = [{**row, "next": row}] + [row] * 20_000
    fastavro.writer(out, {"type": "record", "name": "r", "namespace": "a.b", "fields": fields}, rows, sync_interval=1 << 30)""",
            lake.root,
        )
        row = {"wide": Decimal("-" + "1" * 38 + "." + "2" * 38), "small": Decimal("-0.05"), "next": None}
        row |= {"inner": {"no": None, "b": "aGk="}, "again": [], "clock": "07:30:00", "local": "2025-01-15T08:30:00Z"}
        row |= {"unknown": 7, "flag": True, "share": Decimal("0.1")}
        first, *others = lake.sync().rows()
        self.assertEqual(first, row | {"next": row | {"local": "2025-01-15T08:30:00"}})
        self.assertEqual(others, [row] * 20_000)
        flat = lake.sync(flatten_depth=1, max_records_per_run=2).rows()
        self.assertEqual([(row["next__unknown"], row["inner__b"]) for row in flat], [(7, "hi"), (None, "hi")])

    def test_decimals_with_a_negative_scale(self):
        lake = self.lake()
        python(
            """
import sys, decimal, pyarrow as pa, pyarrow.feather as f
def column(kind, *texts): return pa.array(map(decimal.Decimal, texts), kind)
short, long = column(pa.decimal128(5, -2), "1.2E3", "0"), column(pa.decimal256(5, -20), "-1E20", "2E20")
f.write_feather(pa.table({"short": short, "long": long}), sys.argv[1] + "/a.arrow")""",
            lake.root,
        )
        self.assertEqual(
            lake.sync().rows(), [{"short": 1200, "long": f"-{10**20}"}, {"short": 0, "long": str(2 * 10**20)}]
        )

    def test_a_parquet_footer_whose_lists_claim_the_wrong_type(self):
        lake = self.lake()
        python(
            "import sys, pyarrow as a, pyarrow.parquet as p; p.write_table(a.table({'n': [[1, 2], None]}), sys.argv[1])",
            lake.root / "a",
        )
        # The two histograms of levels, which are lists of two and of four i64.
        data, right = (lake.root / "a").read_bytes(), b"\x29\x26\x04\x02\x19\x46"
        self.assertEqual(data.count(right), 1)
        lake.put("a", data.replace(right, b"\x29\x24\x04\x02\x19\x44"))
        self.assertEqual(lake.sync().column("n"), [[1, 2], None])

    def test_a_formula_with_no_saved_value_is_told_wherever_it_is(self):
        lake = self.lake()
        code = (
            "import sys, openpyxl; b = openpyxl.Workbook(); [b.active.append([n, n]) for n in ['id', *range(9000)]]; "
        )
        python(code + "b.active.append([9000, '=A2+1']); b.save(sys.argv[1])", lake.root / "a.xlsx")
        lake.sync().ok().says("no saved value", "row 9002")


class Faults(Documents):
    def test_a_cut_off_file_loads_nothing(self):
        def check(lake, name, data, keys):
            # Plain lines have no end that could be missed.
            if name not in ("a.csv", "fixed.txt"):
                run = lake.put(name, data[: len(data) // 2]).sync(**keys)
                self.assertEqual(run.fails(1, name).records(), [])

        self.each(check)

    def test_damage_is_no_crash_and_passes_no_integrity_check(self):
        def check(lake, name, data, keys):
            seeded = random.Random(name)
            for _ in range(3):
                damaged = bytearray(data)
                damaged[seeded.randrange(len(data))] ^= 1 << seeded.randrange(8)
                run = lake.put(name, bytes(damaged)).sync(**keys)
                if keys:
                    self.assertEqual([record["name"] for record in run.records()], [] if run.code else names)

        names = [row["name"] for row in ROWS]
        self.each(check)

    def test_a_missing_or_wrong_secret_is_named(self):
        def check(lake, name, data, keys):
            setting = "pgp_key" if name.startswith("sealed") else "password"
            wrong = [{}, {**keys, "password": "CANARY-wrong"}]
            if setting == "pgp_key":
                wrong.append({**keys, "pgp_key": pgp_key("other.private")})
            for given in wrong:
                run = lake.sync(**given).fails(1, name, setting)
                self.assertEqual(run.records(), [])
                self.assertNotIn("CANARY", run.out + run.err)

        self.each(check, ("locked", "sealed"))

    def test_only_the_signer_s_files_load(self):
        def check(lake, name, data, keys):
            if "signed" in name:
                self.assertEqual(lake.sync(pgp_signer=pgp_key("other.public"), **keys).column(), IDS)
            run = lake.sync(pgp_signer=pgp_key("bank.public"), **keys)
            self.assertEqual(run.fails(1, "pgp_signer").records(), [])

        self.each(check, ("sealed", "signed", "a.csv", "a.parquet", "a.xlsx", "a.tgz"))

    def test_no_decrypted_byte_is_written_to_disk(self):
        lake = self.lake()
        command = ["gpg", "--homedir", lake.home, "--batch", "--no-symkey-cache", "--passphrase", SECRET, "-c"]
        text = "id,v\n" + f"1,{'PLAINTEXT' * 100}\n" * 30_000
        lake.put("a.csv.gpg", subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)
        subprocess.run(["gpgconf", "--homedir", lake.home, "--kill", "gpg-agent"], check=True)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(lake.command(password=SECRET, max_inflate_ratio=10**6), **pipes) as tap:
            next(line for line in tap.stdout if b"RECORD" in line)
            held = [file for file in (lake.home / f"/proc/{tap.pid}/fd").iterdir() if "deleted" in str(file.readlink())]
            spooled = b"".join(file.read_bytes() for file in held if file.is_file())
            tap.kill()
        self.assertGreater(len(spooled), len(text) // 2)
        self.assertNotIn(b"PLAINTEXT", spooled)

    def test_limits_hold_through_nested_wrappers(self):
        def tar(name, data):
            packed, member = io.BytesIO(), tarfile.TarInfo(name)
            member.size = len(data)
            with tarfile.open(fileobj=packed, mode="w:gz") as archive:
                archive.addfile(member, io.BytesIO(data))
            return packed.getvalue()

        def capped(name, data, **keys):
            lake = self.lake().put(name, data)
            return lake.call(["prlimit", f"--data={400 << 20}", *lake.command(**keys)]).read_messages()

        bomb = zipped({"b.tgz": tar("c.csv", b"id,v\n" + b"1,x\n" * 20_000_000)})
        self.assertEqual(capped("a.zip", bomb, max_inflate_ratio=50).fails(1, "max_inflate_ratio").records(), [])
        deep = tar("b.zip", zipped({"c.tgz": tar("d.zip", zipped({"e.csv": "id\n1\n"}))}))
        capped("a.tgz", deep).fails(1, "d.zip", "inside 3 other archives")
        capped("a.tgz", tar("b.xml", b"<r>" + b"<a>" * 10**6 + b"</r>")).fails(1, "max_json_depth")
        capped("a.tgz", tar("b.html", b"<table><tr><td>" * 10**5 + b"</body>")).fails(1, "b.html")
        for name, page in (("b.xml", b"<r><i>%s</i></r>"), ("b.html", b"<table><tr><td>%s</table>")):
            capped("a.tgz", tar(name, page % (b"x" * 2**21)), max_row_bytes=2**20).fails(1, "max_row_bytes")

    def test_a_member_s_name_is_no_path_on_disk(self):
        lake = self.lake().ids(a=[1])
        with tarfile.open(lake.root / "b.tgz", "w:gz") as archive:
            for name in ("../escaped.csv", "in/c.csv"):
                archive.add(lake.root / "a.csv", name)
        self.assertEqual(
            lake.sync(search_prefix="b.tgz/").column("_file_path"), ["b.tgz/../escaped.csv", "b.tgz/in/c.csv"]
        )
        self.assertEqual(list(lake.home.rglob("escaped.csv")), [])
