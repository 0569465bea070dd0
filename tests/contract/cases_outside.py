"""What the world outside does: new paths, odd encodings of formats, and small files that decode to much."""

from harness import Warehouse, same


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


def a_total_is_not_counted_as_a_deleted_row(lake):
    def report(*amounts):
        rows = "".join(f"item{place},{amount}\n" for place, amount in enumerate(amounts))
        return lake.put("a.csv", f"name,amount\n{rows}Total,{sum(amounts)}\n")

    table = Warehouse(report(1, 2, 3, 4).put("b.csv", "name,amount\nother,1\n"), on_change="replace", on_missing="delete")
    table.sync().ok()
    report(1, 2, 3, 5)
    assert " deleted" not in table.sync().ok().err
    report(1, 2, 3)
    table.sync().ok().says(", 1 deleted")
    (lake.root / "a.csv").unlink()
    table.sync().ok().says(", 3 deleted")
