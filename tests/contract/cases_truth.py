"""The table in the warehouse is what the files say."""

import gzip
import os
import random
import shutil
import time
from decimal import Decimal

from harness import DAY, Warehouse, same

REPLACE = {"on_change": "replace", "on_missing": "delete"}
DATED = {"file_date_format": "yyyyMMdd", "key_properties": ["id"]}


def _put(lake, name, **rows):
    return lake.put(f"{name}.csv", "id,v\n" + "".join(f"{key},{value}\n" for key, value in rows.items()))


def a_corrected_file_replaces_its_rows(lake):
    house = Warehouse(lake.ids(a=[1, 2, 3], b=[4]), versions=False, on_change="replace")
    same(house.sync().ok().of("SCHEMA")[0]["key_properties"], ["_row_id"])
    lake.ids(a=[1, 9])
    same((len(house.sync().rows()), house.holds("id")), (3, [1, 4, 9]))
    lake.ids(a=[1, 9, 7, 8])
    (lake.root / "b.csv").unlink()
    house.sync().ok()
    same((house.holds("id"), house.sync().rows()), ([1, 4, 7, 8, 9], []))


def a_withdrawn_file_takes_its_rows(lake):
    house = Warehouse(lake.ids(a=[1, 2], b=[3]), versions=False, **REPLACE)
    house.sync().ok()
    (lake.root / "a.csv").unlink()
    house.sync().ok()
    same(house.holds("id"), [3])
    (lake.root / "b.csv").unlink()
    house.sync().fails(1)
    same(house.holds("id"), [3])


def a_narrower_selector_removes_nothing(lake):
    house = Warehouse(lake.ids(a=[1], b=[2]), **REPLACE)
    house.sync().ok()
    house.sync(glob="a*").ok()
    same(house.holds("id"), [1, 2])


def an_error_page_replaces_nothing(lake):
    house = Warehouse(lake.ids(a=[1, 2]), **REPLACE)
    house.sync().ok()
    lake.put("a.csv", "Error: query timed out\n")
    house.sync().fails(1, "a.csv")
    same(house.holds("id"), [1, 2])


def replace_is_for_keyless_tables_from_the_start(lake):
    lake.ids(a=[1]).sync(on_change="replace", key_properties=["id"]).fails(2, "snapshot")
    lake.sync(on_change="replace", state=lake.sync(lineage=False).state).fails(2, "on_change")


def any_history_of_files(lake):
    chance, files, house = random.Random(1), {}, Warehouse(lake.ids(kept=[0]), versions=False, **REPLACE)
    for step in range(1, 25):
        name = chance.choice("abcd")
        if name in files and chance.random() < 0.3:
            (lake.root / f"{name}.csv").unlink()
            del files[name]
        else:
            files[name] = [100 * step + i for i in range(chance.randrange(5))]
            lake.ids(**{name: files[name]})
        house.sync().ok()
        same(house.holds("id"), sorted(sum(files.values(), [0])))


def the_newest_snapshot_is_the_table(lake):
    house = Warehouse(_put(lake, "c_20260101", A="old", B="old"), sync="snapshot", **DATED)
    house.sync().ok()
    _put(_put(lake, "c_20260103_part1", A="new"), "c_20260103_part2", C="new")
    house.sync().ok()
    same(house.holds("id", "v"), [("A", "new"), ("C", "new")])
    _put(lake, "c_20260102", A="late")
    same(house.sync().rows(), [])
    for part in lake.root.glob("*part*"):
        part.unlink()
    house.sync().ok()
    same(house.holds("id", "v"), [("A", "late")])


def an_index_sends_only_differences(lake):
    house = Warehouse(
        _put(lake, "c_20260101", A="x", B="x", C="x"),
        versions=False,
        sync="snapshot",
        index_path=str(lake.home / "index"),
        **DATED,
    )
    house.sync().ok()
    _put(lake, "c_20260102", A="x", B="y", D="x")
    run = house.sync()
    same((sorted(run.column()), run.of("ACTIVATE_VERSION")), (["B", "C", "D"], []))
    same(house.holds("id", "v"), [("A", "x"), ("B", "y"), ("D", "x")])
    assert {"A", "B", "D"} <= set(lake.sync(**house.keys).column()), "with no state, every row is sent"
    shutil.rmtree(lake.home / "index")
    _put(lake, "c_20260103", A="x")
    house.sync().fails(1, "index_path")


def an_index_survives_a_state_that_was_never_confirmed(lake):
    house = Warehouse(
        _put(lake, "c_20260101", A="x", B="x"),
        versions=False,
        sync="snapshot",
        index_path=str(lake.home / "index"),
        **DATED,
    )
    confirmed = house.sync().ok().state
    _put(lake, "c_20260102", A="y", C="x")
    house.sync().ok()
    house.state = confirmed
    _put(lake, "c_20260103", A="x", B="x")
    house.sync().ok()
    same(house.holds("id", "v"), [("A", "x"), ("B", "x")])


def a_late_file_does_not_win(lake):
    for sync in ("file_date", "rebuild"):
        (lake.root / "o_20260102.csv").unlink(missing_ok=True)
        house = Warehouse(_put(lake, "o_20260103", A="shipped"), sync=sync, **DATED)
        house.sync().ok()
        _put(lake, "o_20260102", A="paid", B="paid")
        house.sync().ok()
        same(house.holds("id", "v"), [("A", "shipped"), ("B", "paid")])


def a_keyed_table_gets_one_schema(lake):
    lake.put("a.jsonl", "".join('{"id":%d}\n' % i for i in range(12_000)) + '{"id":1,"note":"late"}\n')
    run = lake.sync(key_properties=["id"])
    same((len(run.of("SCHEMA")), run.column("note")[-1]), (1, "late"))


def a_rebuild_and_loaded_types(lake):
    state = lake.put("a.csv", "id,amount\n1,100\n").sync(sync="rebuild").state
    same(lake.put("a.csv", "id,amount\n1,\n").sync(sync="rebuild", state=state).types()["amount"], "integer")
    run = lake.put("a.csv", "id,amount\n1,19.99\n").sync(sync="rebuild", type_changes="hold", state=state)
    same((run.types()["amount"], run.rescued()), ("integer", [{"amount": "19.99"}]))
    run = lake.sync(sync="rebuild", state=state)
    assert run.column("amount") == [Decimal("19.99")] and run.warns("amount"), run.err


def an_override_of_a_loaded_type_is_told(lake):
    state = lake.put("a.csv", "id,amount\n1,100\n").sync().state
    run = lake.put("b.csv", "id,amount\n2,19.99\n").sync(state=state, schema_overrides={"amount": {"type": "number"}})
    assert run.ok().warns("amount"), run.err


def a_rebuild_may_gain_a_column(lake):
    lake.ids(a=[1]).put("b.csv", "id,v,hue\n2,x,red\n")
    same(lake.sync(sync="rebuild", new_columns="add").column("hue"), [None, "red"])


def a_parquet_file_corrected_in_the_middle(lake):
    def write(word):
        rows = "".join(
            f"{i},{'m' + word if i == 5 else 'az'[i % 2] + str(i * 7919).zfill(12)}\n" for i in range(20_000)
        )
        (lake.home / "source.csv").write_text("id,note\n" + rows)
        batches = {"encoding": {"format": "parquet", "compression": "none"}, "storage": {"root": str(lake.home / word)}}
        lake.sync(path=str(lake.home / "source.csv"), lineage=False, top={"batch_config": batches}).ok()
        (file,) = (lake.home / word).iterdir()
        return lake.put("a.parquet", file.read_bytes())

    state = write("paid").sync().state
    assert "mvoid" in write("void").sync(state=state).column("note")


def a_new_option_skips_no_unread_row(lake):
    text = "id,v\n1,x\n#c,x\n#c,x\n2,x\n"
    state = lake.put("a.csv", text).sync(on_change="append").state
    run = lake.put("a.csv", text + "3,x\n4,x\n5,x\n").sync(on_change="append", comment_prefix="#", state=state)
    same(run.column()[-3:], ["3", "4", "5"])


def a_cut_off_file_is_not_doubled_when_it_is_whole(lake):
    whole = gzip.compress(b"id,v\n" + b"".join(b"%d,x\n" % i for i in range(600_000)))
    for action in ("fail", "ignore"):
        house = Warehouse(
            lake.put("a.csv.gz", whole[: len(whole) * 3 // 4]), invalid_format_action=action, lineage=False
        )
        house.sync()
        assert action == "fail" or not house.table, "a skipped file sent rows"
        lake.put("a.csv.gz", whole)
        house.sync().ok()
        assert house.holds("id") == list(range(600_000)), len(house.table)


def an_ignored_file_outlives_the_lookback(lake):
    keys, old = {"lookback_days": 7, "invalid_format_action": "ignore"}, time.time() - 30 * DAY
    state = (
        lake.put("a.json", '[{"id":oops}]', mtime=old).put("b.json", '[{"id":2}]', mtime=time.time()).sync(**keys).state
    )
    same(lake.put("a.json", '[{"id":1}]', mtime=old).sync(state=state, **keys).column(), [1])


def a_writer_caught_inside_a_quote(lake):
    house = Warehouse(lake.put("a.csv", 'id,note\n1,x\n2,"one\ntwo'), on_change="append")
    house.sync()
    lake.put("a.csv", 'id,note\n1,x\n2,"one\ntwo"\n3,x\n')
    house.sync().ok()
    same(house.holds("id", "note"), [(1, "x"), (2, "one\ntwo"), (3, "x")])


def a_linked_folder_is_read_once(lake):
    lake.ids(**{"2025/a": [1]})
    os.symlink("2025", lake.root / "latest")
    same(lake.sync().column("_file_path"), ["2025/a.csv"])


def doubts_are_told(lake):
    state = lake.ids(a=[1]).sync().state
    assert lake.sync(state=state, reload={"glob": "none*", "token": "1"}).ok().warns("reload")
    state = lake.put("b.csv", "id,v,amount\n3,x,5\n").sync().state
    assert lake.put("c.csv", "id,v,total\n4,x,6\n").sync(state=state).ok().warns("amount")


def an_error_message_is_no_column(lake):
    run = lake.ids(a=[1]).put("b.csv", "Error: query timed out\n").sync()
    assert list(run.types()) == ["id", "v"] and run.warns("b.csv"), run.types()
