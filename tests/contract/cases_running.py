"""`--strict`, `--table`, and the advice of each warning."""

from harness import Warehouse, same, workbook

# A file, and the setting that its warning advises.
DOUBTS = [
    ("a.csv", "id,day\n1,03/04/2025\n", {"date_order": "dmy"}),
    ("a.csv", "id;n\n1;1.500\n2;7\n", {"decimal": "."}),
    ("a.csv", "id,born\n1,13/03/55\n", {"century_start": 1930}),
    ("a.csv", "id,name\n1,Zoë\n".encode("cp1252"), {"encoding": "cp1252"}),
    ("a.csv", "1,2.5,2025-01-01\n2,3.5,2025-01-02\n", {"header": False}),
    ("a.csv", "id,v\n1,'a'\n2,b\n", {"quotechar": "'"}),
    ("a.csv", "id,v\n1,x\n\nname,town,age\nAda,Oslo,36\nBo,Gent,41\n", {"skip_initial": 3}),
    ("a.csv", "id,n\n1,5\n2,6\n\nTowns\nname,age\nAda,36\nBo,41\n", {"section": 1}),
    ("a.csv", "item,n\na,1\nb,2\nTotal,9\n", {"drop_rows": "^Total"}),
    ("a.csv", "id,n\n1,5\n2,6\n3,#DIV/0!\n", {"null_values": ["#DIV/0!"]}),
    ("a.xlsx", workbook({"One": [["id"], [1]], "Two": [["name"], ["a"]]}), {"worksheet_name": "One"}),
    (
        "a.xml",
        "<a><head><day>2025-03-14</day><by><n>x</n></by></head><r><id>1</id></r><r><id>2</id></r></a>",
        {"xml_path": "r"},
    ),
]


def _strict(lake, *flags, **keys):
    return lake.call(lake.command("--strict", *flags, **keys)).read_messages()


def following_a_warnings_advice_ends_it(lake):
    for number, (name, content, advice) in enumerate(DOUBTS):
        path = str(lake.put(f"{number}/{name}", content).root / str(number))
        first, second = _strict(lake, path=path), _strict(lake, path=path, **advice)
        assert first.code == 1 and first.warns(*advice) and second.code == 0, (content, first.err, second.err)


def the_advice_on_files_works_too(lake):
    house = Warehouse(lake.ids(sales_1=range(60)), pattern=r"sales_\d+\.csv")
    house.sync().ok()
    lake.ids(sales_2=range(30, 90), **{"Sales_3 FINAL": [1]}).put("sales_4.csv", "id,value\n99,x\n")
    keys = {**house.keys, "state": house.state}
    _strict(lake, **keys).fails(1, "overlap: keep", "exclude", "rename")
    keys |= {"overlap": "keep", "exclude": "FINAL", "rename": {"value": "v"}}
    same(_strict(lake, **keys).fails(1, "1 warning", "--reload '**'").records()[-1]["v"], "x")
    _strict(lake, "--reload", "**", **keys).ok()


def what_needs_no_decision_is_no_warning(lake):
    report = "Costs,,\n,,\nid,item,amount\n1,tea,4.50\n2,jam,N/A\n3,oat,5.25\nTotal,,9.75\n,,\nSource: the till.,,\n"
    lake.put("a.csv", report).put("a - Copy.csv", report).put("empty.csv", "")
    run = _strict(lake).ok().says("title", "totals", "notes", "N/A", "same bytes", "no bytes")
    same(run.column(), [1, 2, 3])
    lake.call(lake.command("--strict", "--preview")).ok()
    lake.put("b.csv", "id,day\n1,03/04/2025\n").call(lake.command("--strict", "--preview")).fails(1, "--strict")


def table_limits_any_command(lake):
    lake.ids(a=[1], b=[2])

    def call(*flags, **keys):
        return lake.call(lake.command(*flags, mode="each_file", **keys))

    first = call("--table", "b").read_messages()
    same(first.tables(), {"b": [2]})
    second = call(state=first.state).read_messages()
    same(second.tables(), {"a": [1]})
    again = call("--table", "b", "--full-refresh", state=second.state).read_messages()
    same((again.tables(), call(state=again.state).read_messages().tables()), ({"b": [2]}, {}))
    same([stream["stream"] for stream in call("--discover", "--table", "a").json()["streams"]], ["a"])
    (group,) = call("--preview", "--format", "json", "--table", "a").json()["groups"]
    same([table["name"] for table in group["tables"]], ["a"])
    call("--table", "c").fails(2, "--table c")
