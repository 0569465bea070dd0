"""What the world outside does: new paths, odd encodings of formats, and small files that decode to much."""

from harness import Warehouse, same, zipped


def a_new_path_with_none_of_the_files_deletes_nothing(lake):
    for keys in ({"on_missing": "delete"}, {"sync": "rebuild"}, {"sync": "snapshot"}):
        table = Warehouse(lake.ids(**{"old/a": [1], "wrong/b": [2], "moved/a": [1]}), **keys)
        table.sync(path=str(lake.root / "old")).ok()
        for _ in range(2):
            table.sync(path=str(lake.root / "wrong")).fails(1, "path has changed", "max_deleted_share")
        table.sync(path=str(lake.root / "moved")).ok()
        same(table.holds("id"), [1])
        table.sync(path=str(lake.root / "wrong"), expect={"max_deleted_share": 1}).ok()
        same(table.holds("id"), [2])


def a_formula_with_no_saved_value_is_told_in_every_kind_of_workbook(lake):
    cell = '<Cell><Data ss:Type="String">{}</Data></Cell>'.format
    rows = f'<Row>{cell("a")}{cell("b")}</Row><Row>{cell("x")}<Cell ss:Formula="=1+1"/></Row>'
    book = f'<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet><Table>{rows}</Table></Worksheet></Workbook>'
    lake.put("a", book).sync().ok().says("no saved value", "row 2")
    cell = "<table:table-cell><text:p>{}</text:p></table:table-cell>".format
    rows = (cell("a") + cell("b"), cell("x") + '<table:table-cell table:formula="of:=1+1"/>')
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    book = f'<office:spreadsheet><table:table table:name="s">{table}</table:table></office:spreadsheet>'
    lake.put("a", zipped({"content.xml": book})).sync().ok().says("no saved value", "row 2")


def fixed_width_that_ends_inside_its_last_row_is_told(lake):
    whole = "id   name     amount\n1    Zoë        1200\n2    Grace      3400\n3    Alan       5600"
    assert "cut off" not in lake.put("a.fwf", whole).sync().ok().err
    lake.put("a.fwf", whole[:-2]).sync().ok().says("may be cut off", "line 4")


def entries_that_share_a_listing_each_get_their_own_files(lake):
    lake.ids(**{"a_1": [1], "x/a_2": [2], "b/y/c": [3], "d": [4]}).put("e.zip", zipped({"a_5.csv": "id\n5\n"}))
    globs = {"one": "a_*.csv", "all": "**/a_?.csv", "deep": "b/**", "either": "{d,z}.csv"}
    tables = [{"name": name, "path": str(lake.root), "glob": glob} for name, glob in globs.items()]
    found = {name: sorted(ids) for name, ids in lake.sync(tables=tables).tables().items()}
    same(found, {"one": [1], "all": [1, 2, 5], "deep": [3], "either": [4]})


def a_total_is_not_counted_as_a_deleted_row(lake):
    def report(*amounts):
        rows = "".join(f"item{place},{amount}\n" for place, amount in enumerate(amounts))
        return lake.put("a.csv", f"name,amount\n{rows}Total,{sum(amounts)}\n")

    table = Warehouse(
        report(1, 2, 3, 4).put("b.csv", "name,amount\nother,1\n"), on_change="replace", on_missing="delete"
    )
    table.sync().ok()
    report(1, 2, 3, 5)
    assert " deleted" not in table.sync().ok().err
    report(1, 2, 3)
    table.sync().ok().says(", 1 deleted")
    (lake.root / "a.csv").unlink()
    table.sync().ok().says(", 3 deleted")
