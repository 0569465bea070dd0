"""Runs each config of docs/recipes.md through the story that the page tells of it."""

import getpass
import hmac
import json
import re
import tempfile
import unittest
from decimal import Decimal

import servers
from database import postgres
from harness import Lake, Warehouse, workbook
from houses import Database
from servers import PROJECT, SECRET, TAP, documents, pgp_key

PAGE = (PROJECT / "docs/recipes.md").read_text()
RECIPES = {entry["name"]: entry for entry in map(json.loads, re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL))}


class Recipes(unittest.TestCase):
    def setUp(self):
        self.lake = Lake(TAP, self.enterContext(tempfile.TemporaryDirectory()))

    def warehouse(self, name):
        """The recipe's own path leads to the lake, and its table gets the name that a Warehouse follows."""
        folder = self.lake.home / RECIPES[name]["path"]
        folder.parent.mkdir()
        folder.symlink_to(self.lake.root)
        return Warehouse(self.lake, **{**RECIPES[name], "name": "t"})

    def test_every_recipe_has_a_test(self):
        self.assertEqual([name for name in RECIPES if not hasattr(self, f"test_{name}")], [])

    def test_sales(self):
        def report(month, **sales):
            total = ["Total", sum(sales.values())]
            rows = [["Sales by region"], [], ["Region", "Amount"], *map(list, sales.items()), total]
            self.lake.put(f"sales_{month}.xlsx", workbook({"Sales": rows}))

        warehouse = self.warehouse("sales")
        report("2026-02", North=10, South=20)
        report("2026-03", North=30, South=40, West=50)
        warehouse.sync().ok()
        self.assertEqual(warehouse.holds("amount"), [10, 20, 30, 40, 50])
        report("2026-03", North=30, South=45, West=50)
        (self.lake.root / "sales_2026-02.xlsx").unlink()
        warehouse.sync().ok()
        march = "2026-03-01T00:00:00Z"
        self.assertEqual(warehouse.holds("amount", "_file_date"), [(30, march), (45, march), (50, march)])

    def test_customers(self):
        def snapshot(day, *rows):
            self.lake.put(f"customers_202603{day}.csv", "\n".join(["Customer ID,Plan", *rows]))
            return warehouse.sync()

        warehouse = self.warehouse("customers")
        snapshot(15, "1,free", "2,free", "3,pro", "4,pro").ok()
        # The tombstone of 4 comes before the changed row.
        self.assertEqual(snapshot(16, "1,free", "2,pro", "3,pro").column("customer_id"), [4, 2])
        snapshot(17, "1,free").fails(1, "max_deleted_share")
        self.assertEqual(warehouse.holds("customer_id", "plan"), [(1, "free"), (2, "pro"), (3, "pro")])

    def test_transactions(self):
        def export(name, *rows):
            lines = ["Umsätze", "IBAN: DE00 1234", "", "Buchungstag;Referenz;Betrag", *rows]
            self.lake.put(name, "\r\n".join(lines).encode("cp1252"))
            warehouse.sync().ok()

        warehouse = self.warehouse("transactions")
        export("a.csv", "02.02.2026;A-1;80,00 €", "03.02.2026;A-2;-1.234,50 €")
        export("b.csv", "03.02.2026;A-2;-1.234,50 €", "04.02.2026;A-3;5,25 €")
        days_and_amounts = [("2026-02-02", "80"), ("2026-02-03", "-1234.5"), ("2026-02-04", "5.25")]
        self.assertEqual(
            warehouse.holds("account", "booked_on", "amount"),
            [("DE00 1234", day, Decimal(amount)) for day, amount in days_and_amounts],
        )

    def test_events(self):
        warehouse = self.warehouse("events")
        self.lake.put("app=shop/2026/03/15/events.jsonl", '{"id":1}\n')
        warehouse.sync().ok()
        self.lake.put("app=shop/2026/03/15/events.jsonl", '{"id":1}\n{"id":2}\n')
        self.lake.put("app=till/2026/03/16/events.jsonl", '{"id":3}\n')
        self.lake.put("app=till/2026/01/01/events.jsonl", '{"id":4}\n')
        self.assertEqual(warehouse.sync().column(), [2, 3])
        self.assertEqual(warehouse.holds("id", "app"), [(1, "shop"), (2, "shop"), (3, "till")])

    def loaded(self, name):
        self.warehouse(name)
        return Database(self.lake, self.enterContext(postgres()), **RECIPES[name])

    def test_members(self):
        self.warehouse("members")
        self.lake.put("a.csv", "id,E-mail,Tax No\n1,ada@example.org,123\n")
        run = self.lake.call(self.lake.command(**RECIPES["members"]), {"HASH_KEY": "k"}).read_messages()
        self.assertEqual(
            run.rows("members"), [{"id": 1, "e_mail": hmac.new(b"k", b"ada@example.org", "sha256").hexdigest()}]
        )

    def test_order_lines(self):
        house = self.loaded("order_lines")
        for name, items in (("a.jsonl", [{"sku": "tea"}, {"sku": "jam"}]), ("b.jsonl", [{"sku": "oat"}])):
            self.lake.put(name, json.dumps({"id": 1, "items": items}))
            house.sync().ok()
        self.assertEqual(house.holds("id", "items__sku", table="order_lines"), [(1, "oat")])

    def test_plans(self):
        house = self.loaded("plans")
        for day, plan in (("0201", "free"), ("0301", "pro"), ("0401", "team")):
            self.lake.put(f"plans_2026{day}.csv", f"id,plan\n1,{plan}\n")
        house.sync().ok()
        self.assertEqual(house.db.sql(*re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)), ["1|pro"])

    def test_payments(self):
        files, keys = documents()[0], self.lake.home / "keys"
        keys.mkdir()
        port = self.enterContext(servers.openssh(keys))
        path = f"sftp://{getpass.getuser()}@127.0.0.1:{port}{self.lake.root}"
        env = {"PARTNER_HOST_KEY": (keys / "host.pub").read_text(), "PARTNER_PGP_KEY": pgp_key("other.public")}
        env |= {"OUR_PGP_KEY": pgp_key("bank.private"), "OUR_PGP_PASSPHRASE": SECRET, "HOME": str(keys)}

        def sync():
            command = self.lake.command(**{**RECIPES["payments"], "path": path})
            return self.lake.call(command, env).read_messages()

        self.lake.put("a.csv.asc", files["sealed_signed.csv.asc"])
        self.assertEqual(sync().column(stream="payments"), [])
        self.lake.put("a.csv.asc.done", "")
        self.assertEqual(sync().column(stream="payments"), list(range(1, 601)))
        self.lake.put("a.csv.asc", files["sealed.txt.pgp"])
        self.assertEqual(sync().fails(1, "pgp_signer").records("payments"), [])
