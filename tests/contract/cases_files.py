"""With no settings, a table follows its files. tests/services plays the stories with a `house` into real ones."""

import gzip
import json
from urllib.parse import unquote, urlparse

from harness import Warehouse, same, workbook, zipped


def a_correction_replaces_its_rows(lake, house=Warehouse):
    table = house(lake)
    lake.ids(a=[1, 2, 3, 4], b=[9])
    table.sync().ok()
    lake.ids(a=[1, 5, 4])
    table.sync().ok()
    same(table.holds("id"), [1, 4, 5, 9])


def a_file_grows_past_a_half_written_row(lake, house=Warehouse):
    table = house(lake)
    lake.put("a.csv", "id,n\n1,10\n2,20")
    table.sync().ok()
    lake.put("a.csv", "id,n\n1,10\n2,2045\n3,7\n")
    table.sync().ok()
    same(table.holds("id", "n"), [(1, 10), (2, 2045), (3, 7)])


def a_file_is_moved_packed_and_then_corrected(lake, house=Warehouse):
    table = house(lake)
    lake.ids(jan=[1, 2, 3])
    table.sync().ok()
    lake.move("jan.csv", "archive/2026/jan.csv")
    table.sync().ok()
    plain = lake.root / "archive/2026/jan.csv"
    lake.put("archive/2026/jan.csv.gz", gzip.compress(plain.read_bytes()))
    plain.unlink()
    table.sync().ok()
    same(table.holds("id"), [1, 2, 3])
    lake.put("archive/2026/jan.csv.gz", gzip.compress(b"id,v\n1,x\n3,x\n"))
    table.sync().ok()
    same(table.holds("id"), [1, 3])


def a_moved_file_is_not_withdrawn(lake, house=Warehouse):
    table = house(lake, on_missing="delete")
    lake.ids(a=[1], b=[2], c=[3])
    table.sync().ok()
    lake.move("a.csv", "done/a.csv")
    (lake.root / "b.csv").unlink()
    assert table.sync().ok().warns("b.csv")
    same(table.holds("id"), [1, 3])


def copies_load_once_unless_their_paths_differ_in_meaning(lake, house=Warehouse):
    table = house(lake)
    lake.ids(**{"store_12": [1]})
    table.sync().ok()
    lake.ids(**{"store_12 (1)": [1], "store_13": [1]})
    table.sync().ok()
    same(table.holds("_file_path"), ["store_12.csv", "store_13.csv"])


def a_file_that_is_written_over_is_a_question(lake, house=Warehouse):
    table = house(lake)
    lake.ids(today=[1, 2])
    table.sync().ok()
    lake.ids(today=[3, 4])
    table.sync().fails(1, "today.csv", "on_change")
    same(table.holds("id"), [1, 2])
    table.sync(on_change="reload").ok()
    same(table.holds("id"), [1, 2, 3, 4])


def the_answer_may_be_replace(lake, house=Warehouse):
    table = house(lake)
    lake.ids(a=[1, 2])
    table.sync().ok()
    lake.ids(a=[3])
    table.sync(on_change="replace").ok()
    same(table.holds("id"), [3])


def a_sliding_window_loses_nothing(lake, house=Warehouse):
    table = house(lake)
    lake.ids(last_30_days=range(1, 31))
    table.sync().ok()
    lake.ids(last_30_days=range(2, 32))
    table.sync().fails(1, "overlap")
    same(table.holds("id"), list(range(1, 31)))


def a_second_version_under_another_name(lake, house=Warehouse):
    table = house(lake)
    lake.ids(**{"sales_2026-02": [1, 2, 3, 4]})
    table.sync().ok()
    lake.ids(**{"sales_2026-02 v2": [1, 2, 7, 4]})
    for _ in range(2):
        table.sync().ok()
        same(table.holds("id"), [1, 2, 4, 7])
    lake.ids(**{"sales_2026-02 FINAL": [8]})
    table.sync().fails(1, "FINAL", "versions")
    table.sync(versions="newest").ok()
    same(table.holds("id"), [8])


def a_browsers_number_may_be_another_month(lake, house=Warehouse):
    table = house(lake)
    lake.ids(**{"report": [1, 2], "report (1)": [3, 4]})
    table.sync().ok()
    same(table.holds("id"), [1, 2, 3, 4])


def overlapping_exports_keep_their_twins(lake, house=Warehouse):
    table = house(lake, overlap="merge")
    lake.put("jan.csv", "day,what\n2026-01-05,rent\n2026-01-30,tea\n2026-01-30,tea\n")
    table.sync().ok()
    lake.put("feb.csv", "day,what\n2026-01-30,tea\n2026-01-30,tea\n2026-01-30,tea\n2026-02-02,bus\n")
    table.sync().ok()
    same(table.holds("what"), ["bus", "rent", "tea", "tea", "tea"])


def a_late_file_does_not_win_by_default(lake, house=Warehouse):
    table = house(lake, key_properties=["id"])
    lake.put("o_2026-01-23.csv", "id,v\n1,shipped\n")
    table.sync().ok()
    lake.put("o_2026-01-22.csv", "id,v\n1,paid\n2,paid\n")
    table.sync().ok()
    same(table.holds("id", "v"), [(1, "shipped"), (2, "paid")])


def an_empty_snapshot_empties_nothing(lake, house=Warehouse):
    table = house(lake, sync="snapshot")
    lake.ids(a=[1, 2])
    table.sync().ok()
    lake.ids(b=[])
    table.sync().fails(1, "max_deleted_share")
    same(table.holds("id"), [1, 2])


def a_reload_does_not_double(lake, house=Warehouse):
    table = house(lake)
    lake.ids(a=[1], b=[2, 3])
    table.sync().ok()
    table.sync(reload={"glob": "b*", "token": "1"}).ok()
    same(table.holds("id"), [1, 2, 3])


def folders_give_columns(lake, house=Warehouse):
    table = house(lake)
    lake.ids(**{"region=eu/part": [1], "region=us/part": [1]})
    table.sync().ok()
    same(table.holds("region"), ["eu", "us"])


def a_table_that_cannot_take_rows_back_stops(lake):
    table = Warehouse(lake.ids(a=[1, 2, 3]), lineage=False)
    table.sync().ok()
    lake.ids(a=[1, 9, 3])
    table.sync().fails(1, "a.csv", "on_change")
    same(table.holds("id"), [1, 2, 3])


def an_overlap_is_told(lake):
    state = lake.ids(winter=range(1, 61)).sync().state
    assert lake.ids(spring=range(31, 91)).sync(state=state).ok().warns("overlap")


def tombstones_go_in_the_batches(lake):
    top = {
        "batch_config": {
            "encoding": {"format": "jsonl", "compression": "gzip"},
            "storage": {"root": (lake.home / "out").as_uri()},
        }
    }
    state = lake.ids(a=[1, 2, 3, 4]).sync(top=top).state
    run = lake.ids(a=[1, 2, 4]).sync(top=top, state=state).ok()
    rows = [
        json.loads(line)
        for m in run.of("BATCH", "t")
        for url in m["manifest"]
        for line in gzip.open(unquote(urlparse(url).path))
    ]
    same((run.records(), sum(bool(row["_sdc_deleted_at"]) for row in rows)), ([], 1))


def a_near_miss_of_the_selector_is_told(lake):
    state = lake.ids(sales_01=[1]).sync(pattern=r"^sales_\d+\.csv$").state
    assert (
        lake.ids(**{"Sales_02 FINAL": [2]}).sync(pattern=r"^sales_\d+\.csv$", state=state).ok().warns("Sales_02 FINAL")
    )


def the_file_of_an_entry_that_does_not_run_is_no_near_miss(lake):
    tables = [{"name": "one", "glob": "shop_1.csv"}, {"name": "two", "glob": "shop_2.csv"}]
    lake.ids(shop_1=[1], shop_2=[2])
    lake.call(lake.command("--strict", "--table", "one", tables=tables)).ok()


def a_load_names_the_files_that_no_entry_takes(lake):
    lake.ids(sales=[1], returns=[2], draft=[3])
    run = lake.call(lake.command("--load", "--strict", "--to", "out", glob="sales*", exclude="draft")).ok()
    assert "No entry takes returns.csv. " in run.out + run.err, run.err


def a_near_miss_in_an_archive_is_told(lake):
    keys = {"pattern": r"^export\.zip/a\.csv$"}
    first = lake.put("export.zip", zipped({"a.csv": "id\n1\n", "2025/a.csv": "id\n2\n"})).sync(**keys).ok()
    assert "WARNING" not in first.err, first.err
    lake.put("export_v2.zip", zipped({"a.csv": "id\n1\n3\n"}))
    assert lake.sync(**keys, state=first.state).ok().warns("export_v2.zip/a.csv")


def an_older_version_that_is_edited_once_the_newer_is_gone_takes_over(lake, house=Warehouse):
    table = house(lake.ids(a=[1, 2, 3], a_v2=[1, 2, 4]))
    table.sync().ok()
    (lake.root / "a_v2.csv").unlink()
    table.sync().ok()
    same(table.holds("id"), [1, 2, 4])
    for last in (5, 6):
        lake.ids(a=[1, 2, last])
        table.sync().ok()
        same(table.holds("id"), [1, 2, last])


def a_plain_name_after_a_version_that_is_gone_is_a_question(lake, house=Warehouse):
    """It is either the first version, come late, or the last one renamed and corrected."""
    table = house(lake.ids(a_final=[1, 2, 3]))
    table.sync().ok()
    (lake.root / "a_final.csv").unlink()
    lake.ids(a=[1, 2, 4])
    for _ in range(2):
        table.sync().fails(1, "a_final.csv", "versions")
    table.sync(versions="newest").ok()
    same(table.holds("id"), [1, 2, 4])


def an_everyday_word_at_the_end_of_a_name_marks_a_version(lake, house=Warehouse):
    table = house(lake.ids(a=[1, 2, 3], b=[11, 12, 13], c=[21, 22, 23], d_final=[31, 32, 33]))
    table.sync().ok()
    lake.ids(a_updated=[1, 2, 4], b_new=[11, 12, 13, 14], c_new=[24, 25], d_new=[31, 32, 34])
    wanted = [1, 2, 4, 11, 12, 13, 14, 21, 22, 23, 24, 25, 31, 32, 34]
    for _ in range(2):
        table.sync().ok()
        same(table.holds("id"), wanted)
    # It may be a correction, or only the newest rows of c.
    lake.ids(c_update=[22, 23])
    table.sync().fails(1, "c_update", "versions")
    same(table.holds("id"), wanted)


def an_everyday_word_does_not_join_other_feeds(lake):
    lake.ids(assets=[1], fixed_assets=[2], orders_20260105=[3], orders_updated_20260105=[4], york=[5], new_york=[6])
    lake.ids(feed_new=[7], feed_updated=[8])
    same(sorted(lake.sync().ok().column()), [1, 2, 3, 4, 5, 6, 7, 8])


def init_takes_an_everyday_word_for_a_mark_only_beside_the_plain_name(lake):
    lake.ids(**{"plan 2026": [1, 2, 3], "plan 2026 updated": [1, 2, 4], "costs_fixed": [5]})
    lake.ids(**{"20260105_orders_new": [6], "20260105_orders_updated": [7]})
    tables = lake.call([lake.tap, "--init", str(lake.root)]).ok().json()["tables"]
    lake.ids(**{"costs_fixed (1)": [5, 8]})
    wanted = {"plan": [1, 2, 4], "costs_fixed": [5, 8], "orders_new": [6], "orders_updated": [7]}
    same(lake.sync(tables=tables).ok().tables(), wanted)


def rows_that_move_between_files_are_warned_of_only_if_they_double(lake):
    table = Warehouse(lake.ids(a=range(1, 11)))
    table.sync().ok()
    lake.ids(a=range(1, 7), b=range(7, 11))
    assert not table.sync().ok().warns("overlap")
    same(table.holds("id"), list(range(1, 11)))
    lake.ids(a=range(1, 11))
    assert table.sync().ok().warns("overlap")


def a_version_may_undo_the_one_before(lake):
    first, second = [1, 2, 3], [1, 2, 4]
    files = {"a": first, "a_v2": second, "a_v3": first}
    for number, runs in enumerate(("a a_v2 a_v3", "a,a_v2,a_v3", "a a_v2,a_v3", "a a_v3 a_v2")):
        # With a key, the last to arrive wins.
        for keys in ({}, {"key_properties": ["v"]}) if runs.endswith("v3") else ({},):
            folder = f"{number}_{len(keys)}"
            table = Warehouse(lake, path=str(lake.root / folder), **keys)
            for names in runs.split():
                for name in names.split(","):
                    lake.put(f"{folder}/{name}.csv", "id,v\n" + "".join(map("{},{}\n".format, files[name], "xyz")))
                table.sync().ok()
            same((runs, keys, table.holds("id")), (runs, keys, first))


def a_file_that_comes_again_after_it_was_put_away(lake, house=Warehouse):
    table = house(lake.ids(a=[1, 2, 3], b=[11, 12, 13], c=[21, 22, 23]))
    table.sync().ok()
    (lake.root / "done").mkdir()
    for name in ("a.csv", "b.csv", "c.csv"):
        (lake.root / name).rename(lake.root / "done" / name)
    table.sync().ok()
    lake.ids(a=[1, 2, 3, 4], b=[14, 15], c=[21, 22, 24])
    table.sync().fails(1, "done/c.csv", "versions")
    table.sync(versions="newest").ok()
    same(table.holds("id"), [1, 2, 3, 4, 11, 12, 13, 14, 15, 21, 22, 24])


def an_older_state_that_was_put_away_does_not_load_too(lake):
    text = "id,v\n1,x\n2,x\n3,x\n"
    for number, (old, content) in enumerate((("done/a.csv", text), ("a.csv.gz", gzip.compress(text.encode())))):
        for is_late in (False, True):
            folder = lake.root / f"{number}_{is_late}"
            table = Warehouse(lake.put(folder / "a.csv", text + "4,x\n"), path=str(folder))
            if is_late:
                table.sync().ok()
            lake.put(folder / old, content)
            table.sync().ok()
            same(table.holds("id"), [1, 2, 3, 4])
    lake.ids(**{"other/done/a": [1, 2, 3], "other/a": [1, 2, 4]})
    lake.sync(path=str(lake.root / "other")).fails(1, "done/a.csv", "versions")


def archives_are_undone_and_put_away_as_files_are(lake, house=Warehouse):
    table = house(lake)
    for name, last in (("e.zip", 3), ("e_v2.zip", 4), ("e_v3.zip", 3), ("f.zip", 9)):
        lake.put(name, zipped({"a.csv": f"id,v\n1,{name[0]}\n2,{name[0]}\n{last},x\n"}))
        table.sync().ok()
    same(table.holds("id"), [1, 1, 2, 2, 3, 9])
    (lake.root / "done").mkdir()
    (lake.root / "f.zip").rename(lake.root / "done/f.zip")
    table.sync().ok()
    lake.put("f.zip", zipped({"a.csv": "id,v\n1,f\n2,f\n8,x\n"}))
    table.sync().fails(1, "f.zip", "versions")


def a_packed_folder_comes_again_as_a_version(lake, house=Warehouse):
    table = house(lake.put("export.zip", zipped({"export/a.csv": "id\n1\n2\n3\n"})))
    table.sync().ok()
    lake.put("export_v2.zip", zipped({"export_v2/a.csv": "id\n1\n2\n4\n"}))
    table.sync().ok()
    same(table.holds("id"), [1, 2, 4])


def what_init_writes_follows_each_kind_of_variant(lake):
    for first, again, pack in (
        ("umsatz.csv", "umsatz_korrigiert.csv", str),
        ("sales_2026-01.csv", "FINAL sales_2026-01.csv.gz", lambda text: gzip.compress(text.encode())),
        ("stock.csv", "done/stock rev 2.csv", str),
        ("export.zip", "export_v2.zip", lambda text: zipped({"a.csv": text})),
    ):
        folder = first.split(".")[0]
        text = "id,v\n1,x\n2,x\n3,x\n"
        lake.put(f"{folder}/{first}", pack(text) if first.endswith(".zip") else text)
        (entry,) = lake.call([lake.tap, "--init", str(lake.root / folder)]).json()["tables"]
        table = Warehouse(lake, **{**entry, "name": "t"})
        table.sync().ok()
        lake.put(f"{folder}/{again}", pack(text.replace("3,", "4,")))
        table.sync().ok()
        same((again, table.holds("id")), (again, [1, 2, 4]))


def variants_are_taken_only_if_asked_for(lake):
    lake.ids(**{"in/sales_01": [1], "in/done/sales_02 (1)": [2], "in/sales_03_old": [3], "in/sales_04 v2": [4]})
    keys = {"glob": "in/sales_??.csv", "exclude": "_04"}
    same((lake.sync(**keys).column(), lake.sync(**keys, take_variants=True).column()), ([1], [1, 2]))
    same(lake.sync(name=None, pattern=r"^in/(?<table>\w+)_02\.csv$", take_variants=True).tables(), {"sales": [2]})


def init_takes_one_format_of_a_file_that_was_saved_in_two(lake):
    head = ["id", "name", "amount"]
    for month, ids, other_ids in (("01", [1, 2], [1, 2]), ("02", [3, 4], [5, 6])):
        lake.put(f"sales_2026-{month}.xlsx", workbook({"S": [head, *([i, f"n{i}", i + 0.5] for i in ids)]}))
        lake.put(f"sales_2026-{month}.csv", "id,name,amount\n" + "".join(f"{i},n{i},{i}.50\n" for i in other_ids))
    made = lake.call([lake.tap, "--init", str(lake.root)])
    assert made.warns("sales_2026-01.csv (it is sales_2026-01.xlsx in another format)"), made.err
    same(sorted(lake.sync(tables=made.json()["tables"]).column("id", "sales")), [1, 2, 3, 4, 5, 6])


def a_sheet_that_is_added_and_not_read_is_told_once(lake):
    first = lake.put("a.xlsx", workbook({"Jan": [["id"], [1], [2]]})).sync().ok()
    lake.put("a.xlsx", workbook({"Jan": [["id"], [1], [2]], "Feb": [["id"], [3], [4]]}))
    second = lake.sync(state=first.state).ok()
    same((second.column(), second.warns('left out "Feb"')), ([], True))
    assert "WARNING" not in lake.sync(state=second.state).ok().err


def init_takes_the_next_customers_folder_and_the_next_day(lake):
    lake.ids(**{"acme/orders": [1], "bolt/orders": [2], "sales Monday 2nd": [3], "sales Tuesday 3rd": [4]})
    lake.put("sums/sales Monday 2nd.csv", "region,total\nnorth,3\n")
    tables = lake.call([lake.tap, "--init", str(lake.root)]).json()["tables"]
    same(sorted(entry["name"] for entry in tables), ["orders", "sales", "sums_sales"])
    run = lake.ids(**{"crux/orders": [5], "sales Wednesday 4th": [6]}).sync(tables=tables)
    same((run.column("id", "orders"), run.column("id", "sales")), ([1, 2, 5], [3, 4, 6]))


def init_makes_no_table_of_a_note(lake):
    lake.put("todo.txt", "Call Bo about the March file.\nThen ask IT.\n").put("final_grades.txt", "grade\n1\n")
    run = lake.call([lake.tap, "--init", str(lake.root)])
    same(([entry["name"] for entry in run.json()["tables"]], run.warns("todo.txt")), (["final_grades"], True))


def init_takes_names_as_people_type_them(lake):
    lake.ids(**{"sales_2026-01": [1], "sales_2026-02": [2]})
    (lake.home / "made.json").write_text(json.dumps(lake.call([lake.tap, "--init", str(lake.root)]).json()))
    lake.ids(**{"sales_2026-03 FINAL": [3], "Sales_2026-04": [4]})
    same(list(lake.call([lake.tap, "--config", "made.json"]).read_messages().tables().values()), [[1, 2, 3, 4]])


def a_run_with_no_state_overwrites_no_other_batch(lake):
    table = Warehouse(lake.ids(today=[1, 2]))
    table.sync().ok()
    lake.ids(today=[3, 4])
    table.state = None
    table.sync().ok()
    same(table.holds("id"), [1, 2, 3, 4])


def next_months_payroll_deletes_nothing(lake, house=Warehouse):
    table = house(lake)
    lake.ids(payroll=[1, 2, 3, 4])
    table.sync().ok()
    lake.ids(**{"payroll (1)": [1, 2, 7, 4]})
    table.sync().fails(1, "versions")
    table.sync(versions="all").ok()
    same(table.holds("id"), [1, 1, 2, 2, 3, 4, 4, 7])
