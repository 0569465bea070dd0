"""Guards, the audit, and the configs that --init writes."""

import json
import time
from decimal import Decimal

from harness import Warehouse, same


def a_file_that_breaks_a_guard_sends_no_row(lake):
    lake.ids(a=[1, 2])
    late = "id,v\n" + "7,x\n" * 200_000 + "oops,x\n" * 200_000
    for key, value, text in (
        ("columns", ["v"], "id,w\n7,x\n8,x\n"),
        ("min_rows", 2, "id,v\n7,x\n"),
        ("max_rescued_share", 0.1, late),
    ):
        keys = {"expect": {key: value}, "schema_overrides": {"id": {"type": "integer"}}}
        run = lake.put("b.csv", text).sync(**keys).fails(1, "b.csv", key)
        assert all(record["_file_path"] == "a.csv" for record in run.records()), key
        same(lake.sync(invalid_format_action="ignore", **keys).column(), [1, 2])


def a_trailer_counts_the_rows(lake):
    keys = {"expect": {"trailer": r"^TRL,(\d+)"}}
    same(lake.put("a.csv", "id,v\n1,x\n2,x\nTRL,2\n").sync(**keys).column(), [1, 2])
    for text in ("id,v\n1,x\nTRL,2\n", "id,v\n1,x\n2,"):
        same(lake.put("a.csv", text).sync(**keys).fails(1, "a.csv", "trailer").records(), [])


def a_short_snapshot_deletes_nothing(lake):
    house = Warehouse(lake.ids(a=range(10)), sync="snapshot", expect={"max_deleted_share": 0.5})
    house.sync().ok()
    lake.ids(b=[1])
    house.sync().fails(1, "max_deleted_share")
    same(house.holds("id"), list(range(10)))


def a_feed_that_has_stopped(lake):
    same(len(lake.ids(a=[1]).sync(expect={"fresh_hours": 36}).fails(1, "fresh_hours").records()), 1)
    same(lake.put("b.csv", "id,v\n2,x\n", mtime=time.time() - 3600).sync(expect={"fresh_hours": 36}).column(), [1, 2])


def files_wait_for_their_marker(lake):
    lake.ids(**{"one/a": [1], "two/b": [2]}).put("one/_SUCCESS", "")
    same(lake.sync(ready_marker="_SUCCESS").column(), [1])
    same(lake.put("two/b.csv.done", "ok\n").sync(ready_marker="{file}.done").column(), [2])


def the_audit_names_each_file(lake):
    def audit(run):
        return sorted((r["table"], r["file_path"], r["action"], r["rows"]) for r in run.ok().records("lakefiles_audit"))

    keys = {"on_change": "replace", "on_missing": "delete", "top": {"audit": True}}
    first = lake.ids(a=[1, 2], b=[3]).sync(**keys)
    same(audit(first), [("t", "a.csv", "loaded", 2), ("t", "b.csv", "loaded", 1)])
    (lake.root / "b.csv").unlink()
    same(
        audit(lake.ids(a=[5]).sync(state=first.state, **keys)),
        [("t", "a.csv", "replaced", 1), ("t", "b.csv", "deleted", 1)],
    )


def a_reload_from_the_command_line(lake):
    state = lake.ids(a=[1], b=[2]).sync().state
    same(lake.call(lake.command("--reload", "b*", state=state)).read_messages().column(), [2])


def _after_init(lake, arrive=lambda: None):
    (lake.home / "made.json").write_text(json.dumps(lake.call([lake.tap, "--init", str(lake.root)]).json()))
    arrive()
    return lake.call([lake.tap, "--config", str(lake.home / "made.json")]).read_messages().ok()


def init_takes_next_months_file(lake):
    lake.ids(**{"Sales January 2026": [1], "Sales February 2026": [2]})
    same(list(_after_init(lake, lambda: lake.ids(**{"Sales March 2026": [3]})).tables().values()), [[1, 2, 3]])


def init_sees_through_random_suffixes(lake):
    for i, suffix in enumerate(("hT4kQz9LmPa2XyWb", "ZrVnKqWpTsLmBcXd", "u8Ee0oNw3JfYgRs5")):
        lake.put(f"trail_2026010{i + 1}T0800Z_{suffix}.json", json.dumps({"Records": [{"id": i}]}))
    same(list(_after_init(lake).tables().values()), [[0, 1, 2]])


def init_foresees_amounts_codes_and_folders(lake):
    lake.put("land=nz/pay_20260101.csv", "id,amount,zip\n1,100,10115\n")
    (lake.home / "state.json").write_text(json.dumps(_after_init(lake).state))
    lake.put("land=au/pay_20260102.csv", "id,amount,zip\n2,19.99,01067\n")
    run = lake.call([lake.tap, "--config", "made.json", "--state", "state.json"]).read_messages().ok()
    same(
        [[m["record"][name] for name in ("amount", "zip", "land")] for m in run.of("RECORD")],
        [[Decimal("19.99"), "01067", "au"]],
    )


def init_writes_a_config_that_runs(lake):
    lake.put("a.json", '{"Orders__r":[{"id":1},{"id":2}]}').put("Q1: sales.zip", "PKbroken")
    same(list(_after_init(lake).tables().values()), [[1, 2]])
