"""SharePoint, OneDrive and Google Drive, on stand-ins."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from drive_server import DriveServer, Refusal
from gdrive_server import Gdrive
from graph_server import Graph
from harness import T0, Warehouse, workbook, zipped
from servers import SECRET
from store_suite import Commands, Folders

COMPAT = {"compat": "tap-spreadsheets-anywhere"}


def book(ids):
    return workbook({"S": [["id", "v"], *[[number, "x"] for number in ids]]})


class Drives(Folders, Commands):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(DriveServer(cls.handler))
        cls.port = cls.server.port

    def setUp(self):
        super().setUp()
        self.server.reset(self.lake.home)

    def tearDown(self):
        self.assertEqual(self.server.faults, [])

    def test_a_run_with_nothing_new_downloads_only_sheets(self):
        sheets = [self.workbook] * self.workbook.endswith(".sheet")
        self.lake.ids(a=[1]).put(self.workbook, book([2])).put("c.zip", zipped({"c.csv": "id,v\n3,x\n"}))
        for keys in ({}, {"on_change": "replace"}):
            first = self.sync(**keys)
            self.assertEqual(first.column(), [1, 2, 3])
            self.server.downloads.clear()
            os.utime(self.lake.root / "a.csv", (T0 + 70 + len(keys),) * 2)
            self.assertEqual((self.sync(state=first.state, **keys).column(), self.server.downloads), ([], sheets))

    def test_a_workbook_that_the_server_writes_anew_loads_only_if_its_rows_change(self):
        warehouse = Warehouse(self)
        self.lake.put(self.workbook, book([1, 2]))
        self.assertEqual(warehouse.sync().column(), [1, 2])
        self.assertEqual(len(self.server.downloads), 1)
        self.lake.put(self.workbook, book([1, 2])[:-2] + b"\4\0note")
        self.assertEqual(warehouse.sync().column(), [])
        self.lake.put(self.workbook, book([1, 2, 3]))
        self.assertEqual(warehouse.sync().column(), [3])
        self.lake.put(self.workbook, book([1, 2, 3, 4]))
        self.assertEqual(warehouse.sync(on_change="append").column(), [4])
        self.lake.put(self.workbook, book([1, 2, 9, 4]))
        self.assertEqual(warehouse.sync(on_change="append").column(), [1, 2, 9, 4])

    def test_throttling_is_waited_out(self):
        self.lake.ids(a=[1])
        self.server.throttles = [self.own_throttle, Refusal(429, "slow", {"Retry-After": "1"})]
        self.assertEqual((self.sync().column(), self.server.throttles), ([1], []))

    def test_a_quota_gets_twice_the_retries_of_a_fault(self):
        self.lake.ids(a=[1])
        self.server.throttles = [Refusal(429, "slow")] * 2
        self.assertEqual(self.sync(storage={"retries": 1}).column(), [1])
        self.server.throttles = [Refusal(500, "broken")] * 2
        self.sync(storage={"retries": 1}).fails(1, "gave up")

    def test_a_token_that_expires_is_renewed(self):
        self.lake.ids(**{f"f{number}": [number] for number in range(5)})
        self.server.token_uses, self.server.page_size = 6, 1
        self.assertEqual(self.sync(storage={"retries": 0}).column(), list(range(5)))
        self.assertGreater(self.server.logins, 1)

    def test_a_given_token_that_expires_is_named(self):
        self.lake.ids(a=[1])
        storage = {**dict.fromkeys(self.wrong_credentials), "access_token": SECRET}
        self.assertEqual(self.sync(storage=storage).column(), [1])
        self.server.tokens[SECRET] = 1
        self.sync(storage=storage).fails(1, "has expired")

    def test_a_missing_permission_is_named(self):
        self.server.may_read = False
        self.sync().fails(1, "cannot list", self.permission)

    def test_a_missing_folder_is_an_error(self):
        self.sync(file="absent").fails(1, "absent", "no such")

    def test_shortcuts_are_followed_without_loops(self):
        self.lake.ids(**{"in/a": [1], "../far/b": [2], "../keyed": [3]})
        for name, target in {"in/loop": "..", "a.csv": "in/a.csv", "far": "../far", "c.csv": "../keyed.csv"}.items():
            (self.lake.root / name).symlink_to(target)
        self.server.page_size = 1
        self.assertEqual(self.paths(self.sync()), ["c.csv", "far/b.csv", "in/a.csv"])
        self.assertEqual(self.sync(file="far/b.csv").column(), [2])

    def test_a_folder_that_cannot_be_opened_fails_the_listing(self):
        self.lake.ids(**{"a": [1], "../shut/b": [2]})
        (self.lake.root / "link").symlink_to("../shut")
        self.assertEqual(self.sync(sync="rebuild").fails(1, "cannot list", "link").of("ACTIVATE_VERSION"), [])
        self.assertEqual(self.sync(exclude="link/").column(), [1])

    def test_a_page_that_is_no_listing_is_not_an_empty_one(self):
        self.lake.ids(a=[1])
        self.server.edit_page = lambda page: b"<html>Sign in</html>"
        self.sync().fails(1, "cannot list", "storage.endpoint")


class SharePoint(Drives, unittest.TestCase):
    handler, workbook, permission = Graph, "b.xlsx", "Sites.Read.All"
    wrong_credentials, refusal = {"client_secret": "CANARY-wrong"}, "client_secret"
    own_throttle = Refusal(503, "serviceNotAvailable", {"Retry-After": "1"})
    secrets = {"LAKEFILES_CLIENT_SECRET": SECRET}

    def source(self, port):
        urls = dict.fromkeys(("endpoint", "token_endpoint"), f"http://127.0.0.1:{port}")
        login = {"tenant_id": "corp", "client_id": "app", "client_secret": SECRET}
        return {"path": "sharepoint://Finance/Documents/lake", "storage": urls | login}

    def test_every_way_to_name_a_drive(self):
        self.lake.ids(a=[1])
        self.server.page_size = 1
        for start in (
            "sharepoint://finance/Shared%20Documents",
            "sharepoint://corp.example/sites/fin/Shared Documents",
            "sharepoint://corp.example,1,2/documents",
            "sharepoint://corp.example/sites/fin/tax/Returns",
            "sharepoint://Finance/tax/Returns",
            "onedrive://ann@corp.example",
        ):
            self.assertEqual(self.sync(path=f"{start}/lake/").column(), [1], start)
        self.sync(path="sharepoint://Twin/Documents").fails(1, "several sites", "sites/s1", "sites/s2")
        self.sync(path="sharepoint://Sales/Documents").fails(1, "no such site")
        self.sync(path="sharepoint://Finance/Papers").fails(1, "no such library or subsite", "Assets, Documents")
        self.sync(path="onedrive://bob@corp.example").fails(1, "no such user")

    def test_addresses_as_a_browser_has_them(self):
        self.lake.ids(a=[1])
        library = "sites/fin/Shared%20Documents"
        for page in (
            f"{library}/Forms/AllItems.aspx?id=%2Fsites%2Ffin%2FShared%20Documents%2Flake&viewid=1",
            f":f:/r/{library}/lake?csf=1&web=1&e=CANARY",
            f":x:/r/{library}/lake/a.csv?d=w1",
        ):
            self.assertEqual(self.sync(path=f"sharepoint://corp.example/{page}").column(), [1], page)
        run = self.sync(path=f"sharepoint://corp.example/{library}/Forms/AllItems.aspx", glob="lake/*")
        self.assertEqual(run.column(), [1])
        self.sync(path="https://corp.sharepoint.com/:f:/s/fin/CANARY").fails(2, "copy that address")

    def test_sizes_that_are_wrong(self):
        self.lake.put("a.html", "<table><tr><th>id<th>v<tr><td>1<td>x</table>").ids(missized=[2])
        first = self.sync()
        self.assertEqual((first.column(), self.sync(state=first.state).column()), ([1, 2], []))

    def test_a_link_that_has_expired_is_asked_for_again(self):
        self.lake.ids(a=[1]).put("notes.one/section.csv", "id\n9\n")
        self.server.dead_links = 2
        self.assertEqual((self.sync().column(), self.server.dead_links), ([1], 0))

    def test_the_token_follows_no_page_to_another_server(self):
        self.server.edit_page = lambda page: page | {"@odata.nextLink": f"http://localhost:{self.port}/download"}
        self.sync().fails(1, "another server")

    def test_azure_s_variables_serve_as_the_login(self):
        self.lake.ids(a=[1])
        env = {"AZURE_TENANT_ID": "corp", "AZURE_CLIENT_ID": "app", "AZURE_CLIENT_SECRET": SECRET}
        storage = dict.fromkeys(("tenant_id", "client_id", "client_secret"))
        self.assertEqual(self.sync(storage=storage, env=env).column(), [1])
        self.sync(storage=storage).fails(1, "storage.tenant_id")

    def test_the_fork_s_logins(self):
        self.lake.ids(**{"in/a": [1], "b": [2]})
        storage, url = dict.fromkeys(("tenant_id", "client_id", "client_secret")), f"http://127.0.0.1:{self.port}"
        by_client = {"tenant_id": "corp", "client_id": "app", "client_secret": SECRET}
        by_proxy = {"refresh_proxy_url": f"{url}/proxy", "refresh_proxy_url_auth": f"Bearer {SECRET}"}
        for login, more in ((by_client, {}), (by_proxy, {"token_endpoint": None})):
            top = COMPAT | {"oauth_credentials": {"access_token": "CANARY-old", "refresh_token": SECRET, **login}}
            self.assertEqual(self.sync(storage=storage | more, top=top, search_prefix="a*.csv").column(), [1])


class GoogleDrive(Drives, unittest.TestCase):
    handler, workbook, permission = Gdrive, "b.sheet", "drive.readonly"
    refusal, own_throttle = "storage.service_account", Refusal(403, "userRateLimitExceeded")

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server.key = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "key.pem"
        subprocess.run(
            ["openssl", "genpkey", "-algorithm", "RSA", "-out", cls.server.key], check=True, capture_output=True
        )
        cls.secrets = {"LAKEFILES_SERVICE_ACCOUNT": cls.account("tap")}
        cls.wrong_credentials = {"service_account": cls.account("other")}

    @classmethod
    def account(cls, name):
        key = {"type": "service_account", "client_email": f"{name}@corp.example", "private_key_id": "CANARY"}
        return json.dumps(
            key | {"private_key": cls.server.key.read_text(), "token_uri": f"http://127.0.0.1:{cls.port}/token"}
        )

    def source(self, port):
        storage = {"endpoint": f"http://127.0.0.1:{port}", "service_account": self.account("tap")}
        return {"path": "gdrive://shared/lake", "storage": storage}

    def test_only_files_and_sheets_are_read(self):
        self.lake.put("P|L 1.2.sheet", book([1])).put("memo.doc", "id\n8\n").put("old.binned", "id\n9\n")
        run = self.sync()
        self.assertEqual((run.column(), self.paths(run)), ([1], ["P%2FL 1.2.xlsx"]))
        sheet = self.server.id_of(self.lake.root / "P|L 1.2.sheet")
        self.assertEqual(self.sync(path=f"gdrive://{sheet}").column(), [1])

    def test_files_with_one_name_each_load_once(self):
        warehouse = Warehouse(self)
        self.lake.ids(a=[1])
        warehouse.sync().ok()
        self.lake.ids(**{"a~2": [2], "a~3": [3]}).put("b~1.zip", zipped({"b.csv": "id,v\n4,x\n"}))
        self.lake.put("b~2.zip", zipped({"b.csv": "id,v\n5,x\n"}))
        warehouse.sync().ok().says("the same name")
        for name in ("a.csv", "b~1.zip"):
            (self.lake.root / name).unlink()
        warehouse.sync().ok()
        self.assertEqual(warehouse.holds("id"), [1, 2, 3, 4, 5])
        self.sync(file="a.csv").fails(1, "several things")

    def test_addresses_as_a_browser_has_them(self):
        folder = self.server.id_of(self.lake.ids(a=[1]).root)
        keyed = self.server.id_of(self.lake.ids(**{"../keyed": [1]}).home / "keyed.csv")
        for path in (
            f"gdrive://{folder}?usp=sharing",
            f"gdrive://drive.google.com/drive/u/0/folders/{folder}",
            f"https://drive.google.com/open?id={folder}",
            f"gdrive://{keyed}/view?usp=drive_link&resourcekey=key",
        ):
            self.assertEqual(self.sync(path=path).column(), [1], path)

    def test_a_folder_of_a_shared_drive_lists_for_one_who_is_no_member(self):
        self.lake.ids(**{"a": [1], "in/b": [2]})
        self.server.is_member = False
        self.assertEqual(self.sync(path=f"gdrive://{self.server.id_of(self.lake.root)}").column(), [1, 2])
        self.lake.ids(**{"limited/c": [3]})
        self.sync().fails(1, "cannot list", "limited")

    def test_a_sheet_whose_rows_change_under_its_old_time(self):
        for keys in ({}, {"on_change": "replace"}, {"sync": "rebuild"}):
            warehouse = Warehouse(self, **keys)
            for ids in ([1, 2], [1, 2, 3], [1, 5, 3]):
                self.lake.put("a.sheet", book(ids), mtime=T0)
                warehouse.sync().ok()
                self.assertEqual((warehouse.holds("id"), warehouse.sync().column()), (sorted(ids), []))

    def test_an_export_may_be_silent_for_long(self):
        self.lake.put("a.sheet", book([1]))
        self.server.export_seconds = 3
        self.assertEqual(self.sync(storage={"timeout_seconds": 1, "retries": 0}).column(), [1])

    def test_a_sheet_too_large_for_the_api(self):
        self.lake.put("large.sheet", book(range(2000)))
        self.assertEqual(len(self.sync().column()), 2000)
        self.lake.put("huge.sheet", book(range(2000)))
        self.sync().fails(1, "huge.xlsx", "too large", "exclude")

    def test_a_shortcut_to_what_is_not_shared_fails_only_if_it_is_selected(self):
        (self.lake.ids(a=[1]).root / "b.csv").symlink_to("../nothing.csv")
        self.sync(invalid_format_action="ignore").fails(1, "b.csv", "not shared")
        self.assertEqual(self.sync(glob="a.csv").column(), [1])

    def test_an_incomplete_search_is_an_error(self):
        self.server.edit_page = lambda page: page | {"incompleteSearch": True}
        self.sync().fails(1, "cannot list", "incomplete")
