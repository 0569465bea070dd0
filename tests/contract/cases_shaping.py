"""Dropped and hashed columns, and child tables, over Singer."""

import hmac
import json

from harness import Warehouse, same, select, workbook

HASHING = {"hash_columns": ["email"], "hash_key": "pepper"}


def _hashed(text, key="pepper"):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def _lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _kept_secret(lake, **keys):
    """Runs every command, and gives the sync."""
    keys |= {"rejects": True, "top": {"audit": True}}
    sync = lake.sync(**keys)
    others = [["--preview"], ["--preview", "--format", "json"], ["--discover"], ["--test"], ["--load"]]
    for run in (sync, *(lake.call(lake.command(*flags, **keys)) for flags in others)):
        for secret in ("canary", "pepper"):
            assert secret not in (run.out + run.err).lower(), run.out + run.err
    for file in (lake.home / "lakehouse").rglob("*"):
        assert not file.is_file() or b"canary" not in file.read_bytes().lower(), file
    return sync


def a_column_goes_by_its_header_or_its_name(lake):
    lake.put("a.csv", "id,E-Mail,Tax No\n1,CANARY@example.org,CANARY-1\n2,,CANARY-2\n3,007,CANARY-3\n")
    for email, number in (("E-Mail", "Tax No"), ("e_mail", "tax_no")):
        run = _kept_secret(lake, hash_columns=[email], hash_key="pepper", drop_columns=[number])
        same(run.column("e_mail"), [_hashed("CANARY@example.org"), None, _hashed("007")])
        same(run.types(), {"id": "integer", "e_mail": "string"})


def the_key_may_come_from_a_variable(lake):
    command = lake.put("a.csv", "id,email\n1,a\n").command(hash_columns=["email"], hash_key={"env": "KEY"})
    same(lake.call(command, {"KEY": "salt"}).read_messages().column("email"), [_hashed("a", "salt")])
    lake.call(command).fails(2, "KEY")


def mistakes_send_nothing(lake):
    lake.put("a.csv", "id,email\n1,CANARY\n")
    same(lake.sync(hash_columns=["email"]).fails(2, "hash_key").records(), [])
    for key in ("drop_columns", "explode"):
        same(lake.sync(**{key: ["emial"]}).fails(2, key, "emial").records(), [])
    lake.sync(history=True, key_properties=["id"]).fails(2, "history", "--load")
    lake.call(lake.command("--load", history=True)).fails(2, "history", "key")


def bad_rows_give_nothing_away(lake):
    good = "".join(f"{n},n{n},CANARY{n},{n}\n" for n in range(1, 30))
    bad = ["90,Okafor, Ada,CANARY,5", "91,CANARY,6", '92,x,"CANARY,7', ",x,CANARY,8", "93,x,y,z,CANARY,CANARY"]
    for row in bad:
        lake.put("a.csv", f"id,name,email,n\n{good}{row}\n")
        for keys in (HASHING, {"drop_columns": ["email"]}):
            _kept_secret(lake, **keys, key_properties=["id"])
            _kept_secret(lake, **keys, bad_values="fail")


def bad_rows_give_nothing_away_when_they_are_reshaped(lake):
    rows = ["Ann,CANARY-1,North,1,2", "Bo, Jr,CANARY-2,South,3,4", "Cy,CANARY-3,,5,6", "CANARY-4,East,7,8"]
    lake.put("a.csv", "\n".join(["name,email,region,jan,feb", *rows, "Di,CANARY-5,West,9,10"]))
    filled = _kept_secret(lake, drop_columns=["email"], fill_down=["region"])
    same(filled.column("region"), ["North", None, None, "7", "West"])
    long = _kept_secret(lake, drop_columns=["email"], unpivot={"keep": ["name", "email"], "name": "kind"})
    same(long.column("name")[:4], ["Ann", "Ann", "Ann", "Bo"])
    same(long.column("value")[:5], ["North", "1", "2", None, "South"])


def titles_notes_and_totals_give_nothing_away(lake):
    rows = [["id", "email", "pay"], [1, "CANARY", 5], [2, "CANARY", 6], ["Total", None, 11]]
    lake.put("a.xlsx", workbook({"s": [["Staff of CANARY"], [], *rows, [], ["Source: ask CANARY for the rest."]]}))
    same(_kept_secret(lake, **HASHING).column(), [1, 2])


def records_that_do_not_parse_give_nothing_away(lake):
    files = {
        "a.jsonl": '{"id":1,"email":"CANARY"}\n{"id":2,"email":CANARY}\n"CANARY"\n{"id":3,"email":"CANARY',
        "a.json": '[{"id":1,"email":"CANARY"},{"id":2,"email":CANARY}]',
        "a.xml": "<a><r><id>1</id><email>CANARY</email></r><r><id>2</id><email><CANARY></email></r></a>",
    }
    for name, text in files.items():
        _kept_secret(lake.put(name, text), **HASHING, glob=name)


def a_header_that_is_renamed_or_missing_is_a_stop(lake):
    state = lake.put("a.csv", "id,email\n1,CANARY\n").sync(**HASHING).ok().state
    for text in ("id,mail\n2,CANARY\n", "2,CANARY\n3,CANARY2\n"):
        run = _kept_secret(lake.put("b.csv", text), **HASHING, state=state)
        same(run.fails(1, "b.csv").records(), [])
    lake.put("b.csv", "id,mail\n2,CANARY\n")
    same(lake.sync(**HASHING, rename={"mail": "email"}, state=state).column("email"), [_hashed("CANARY")])


def nothing_that_is_kept_depends_on_a_dropped_value(lake):
    def row_ids(secret):
        lake.put("a.csv", f"id,email\n1,{secret}\n2,b\n")
        return lake.sync(drop_columns=["email"]).column("_row_id")

    same(row_ids("a"), row_ids("z"))


def paths_lead_into_objects_lists_and_json_in_cells(lake):
    people = [{"email": "CANARY", "age": 3}, {"email": None}]
    lake.put("a.jsonl", _lines({"id": 1, "team": {"people": people, "pin": "CANARY"}}))
    keys = {"hash_columns": ["team.people.email"], "hash_key": "pepper", "drop_columns": ["team.pin"]}
    masked = [{"email": _hashed("CANARY"), "age": 3}, {"email": None}]
    same(_kept_secret(lake, **keys).column("team"), [{"people": masked}])
    same(lake.sync(**keys, flatten_depth=1).rows(), [{"id": 1, "team__people": masked}])
    lake.put("b.csv", 'id,team\n1,"{""pin"":""CANARY"",""n"":1}"\n2,"{""pin"":""CANARY"\n')
    _kept_secret(lake, drop_columns=["team.pin"], glob="b.csv", name="cells")


def masking_a_loaded_table_warns_of_its_old_rows(lake):
    state = lake.put("a.csv", "id,email\n1,a\n").sync().state
    assert lake.put("b.csv", "id,email\n2,b\n").sync(**HASHING, state=state).ok().warns("in clear")


def a_full_refresh_keeps_deselected_columns_out(lake):
    lake.put("a.csv", "id,email\n1,CANARY\n")
    state = lake.sync(catalog=select(lake.discover().json(), "t", without=["email"])).ok().state
    same(lake.call(lake.command("--full-refresh", state=state)).read_messages().rows(), [{"id": 1}])


def elements_become_typed_records(lake):
    lists = [[{"day": "2026-01-02", "n": 1}, {"n": 2.5}], [], {"n": 3}, None]
    run = lake.put("a.jsonl", _lines(*({"id": id, "items": own} for id, own in enumerate(lists)))).sync(explode="items")
    same(run.types(), {"id": "integer", "items__day": "date", "items__n": "number", "items__position": "integer"})
    rows = [(row["id"], row["items__n"], row["items__position"]) for row in run.rows()]
    same(rows, [(0, 1, 1), (0, 2.5, 2), (1, None, None), (2, 3, 1), (3, None, None)])


def lists_within_lists(lake):
    lake.put("a.jsonl", _lines({"id": 1, "boxes": [{"n": 7, "tags": ["a", "b"]}, {"n": 8, "tags": []}]}))
    rows = lake.sync(explode=["boxes", "boxes.tags"]).rows()
    names = ("boxes__n", "boxes__position", "boxes__tags", "boxes__tags__position")
    same([tuple(row[name] for name in names) for row in rows], [(7, 1, "a", 1), (7, 1, "b", 2), (8, 2, None, None)])


def xml_explodes_too(lake):
    order = "<order><id>{}</id>{}</order>"
    lines = ["<line><sku>a</sku></line><line><sku>b</sku></line>", "<line><sku>c</sku></line>"]
    lake.put("a.xml", "<orders>" + "".join(order.format(*pair) for pair in enumerate(lines)) + "</orders>")
    same(lake.sync(explode="line").column("line__sku"), ["a", "b", "c"])


def a_parent_and_its_children_need_no_warning(lake):
    lake.put("a.jsonl", _lines({"id": 1, "items": [4, 5]}))
    run = lake.sync(tables=[{"drop_columns": ["items"]}, {"name": "items", "explode": "items"}])
    same((run.rows(), run.column("items", "items"), "WARNING" in run.err), ([{"id": 1}], [4, 5], False))


def a_shorter_list_leaves_no_child_behind(lake):
    house = Warehouse(lake, explode="tags")
    for last in ("xyz", "x"):
        lake.put("a.jsonl", _lines(*({"id": id, "tags": list(tags)} for id, tags in enumerate([*"abcd", last]))))
        house.sync().ok()
    same(house.holds("tags"), [*"abcdx"])


def a_key_of_the_parent_gains_the_position(lake):
    lake.put("a.jsonl", _lines({"id": 1, "tags": ["a"]}))
    lake.sync(explode="tags", key_properties=["id"]).fails(2, "rebuild")
    run = lake.sync(explode="tags", key_properties=["id"], sync="rebuild").ok()
    same(run.of("SCHEMA")[0]["key_properties"], ["id", "tags__position"])


def a_row_that_multiplies_too_far_is_refused(lake):
    lake.put("a.jsonl", _lines({"a": [0] * 3000, "b": [0] * 3000}))
    lake.sync(explode=["a", "b"]).fails(1, "a.jsonl", "max_row_bytes")
