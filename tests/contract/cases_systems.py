"""Exports as real systems write them. Each input is invented, in the layout that such a system documents."""

import gzip
import io
import json
import zipfile
from decimal import Decimal
from pathlib import Path

from harness import Warehouse, same, workbook, zipped

ISO = (
    '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02"><BkToCstmrStmt><GrpHdr><MsgId>m</MsgId></GrpHdr>'
)


def _statement(*amounts):
    owner = "<Acct><Ownr><PstlAdr><AdrLine>1 Mill Lane</AdrLine><AdrLine>Bath</AdrLine></PstlAdr></Ownr></Acct>"
    balances = '<Bal><Amt Ccy="EUR">1.00</Amt><Dt>2025-03-13</Dt></Bal>' * 2
    entries = "".join(f'<Ntry><Amt Ccy="EUR">{amount}</Amt><Sts>BOOK</Sts></Ntry>' for amount in amounts)
    return f"<Stmt><Id>s{len(amounts)}</Id>{owner}{balances}{entries}</Stmt>"


def _camt(*statements):
    return ISO + "".join(statements) + "</BkToCstmrStmt></Document>"


def _cells(*cells):
    rows = "".join(f"<tr><td>r{n}</td><td>{cell}</td></tr>" for n, cell in enumerate(cells))
    return f"<table><tr><th>name</th><th>v</th></tr>{rows}</table>"


def a_statement_gives_its_entries(lake):
    house = Warehouse(lake.put("a.xml", _camt(_statement(5))))
    assert house.sync().ok().warns("xml_path")
    lake.put("b.xml", _camt(_statement())).put("c.xml", _camt(_statement(6, 7), _statement(), _statement(8)))
    house.sync().ok()
    same(
        house.holds("amt", "amt__ccy", "stmt__id"),
        [(5, "EUR", "s1"), (6, "EUR", "s2"), (7, "EUR", "s2"), (8, "EUR", "s1")],
    )
    assert not lake.sync(xml_path="BkToCstmrStmt/Stmt/Ntry").ok().warns("left out")


def a_statement_with_no_end_tags(lake):
    entry = "<STMTTRN>\n<TRNTYPE>DEBIT\n<TRNAMT>-%s\n<MEMO>\n<NAME>Ash & Oak\n</STMTTRN>\n"
    text = "OFXHEADER:100\nDATA:OFXSGML\n\n<OFX><BANKMSGSRSV1><STMTTRNRS><TRNUID>1<STMTRS><CURDEF>USD\n<BANKTRANLIST>\n%s</BANKTRANLIST></STMTRS></STMTTRNRS></BANKMSGSRSV1></OFX>"
    run = lake.put("a.ofx", text % (entry % "4.50")).put("b.qfx", text % (entry % "1.25" + entry % "2.75")).sync()
    same(run.column("trnamt"), [Decimal("-4.50"), Decimal("-1.25"), Decimal("-2.75")])
    same((run.column("name")[0], run.column("stmtrs__curdef")[0]), ("Ash & Oak", "USD"))


def observations_have_the_keys_of_their_series(lake):
    def series(land, *values):
        return f'<Series LAND="{land}">' + "".join(f'<Obs YEAR="202{n}" VALUE="{v}"/>' for n, v in enumerate(values)) + "</Series>"  # fmt: skip

    lake.put(
        "a.xml",
        f"<m:Data xmlns:m='m'><m:Header><m:ID>1</m:ID></m:Header><m:DataSet>{series('NO', 1, 2)}{series('BE', 3)}</m:DataSet></m:Data>",
    )
    same([(row["series__land"], row["value"]) for row in lake.sync().rows()], [("NO", 1), ("NO", 2), ("BE", 3)])


def a_plain_child_may_follow_the_records(lake):
    day = '<day><rate of="USD">1.1</rate><rate of="JPY">160</rate><on>2025-03-1%d</on></day>'
    same(
        lake.put("a.xml", f"<rates>{day % 3}{day % 4}</rates>").sync().column("day__on"),
        ["2025-03-13"] * 2 + ["2025-03-14"] * 2,
    )


def a_dump_gives_its_rows_and_not_its_columns(lake):
    structure = "".join(f'<field Field="c{n}" Type="int" Null="NO" Key="" Extra=""/>' for n in range(9))
    row = '<row><field name="id">1</field><field name="note" xsi:nil="true"/></row>'
    lake.put(
        "a.xml",
        f'<mysqldump xmlns:xsi="x"><database name="d"><table_structure name="t">{structure}</table_structure><table_data name="t">{row}</table_data></database></mysqldump>',
    )
    same(lake.sync().rows(), [{"id": 1, "note": None, "database__name": "d", "table_data__name": "t"}])


def an_invoice_is_one_record(lake):
    line = "<InvoiceLine><ID>1</ID><Amount>5</Amount></InvoiceLine>"
    for number, lines in ((1, 3), (2, 1)):
        lake.put(
            f"{number}.xml", f"<Invoice><ID>{number}</ID><IssueDate>2025-03-14</IssueDate>{line * lines}</Invoice>"
        )
    same([(row["id"], len(row["invoiceline"])) for row in lake.sync().rows()], [(1, 3), (2, 1)])


def the_first_day_may_have_one_order_or_none(lake):
    house = Warehouse(lake.put("a.xml", "<export><made>2025-03-13</made><orders/></export>"))
    same(house.sync().rows(), [])
    lake.put(
        "b.xml",
        "<export><orders><order><id>1</id><line><id>7</id></line><line><id>8</id></line></order></orders></export>",
    )
    same(house.sync().column("id"), [1])
    lake.put("c.xml", "<export><refunds><refund><id>2</id></refund><refund><id>3</id></refund></refunds></export>")
    house.sync().fails(1, "c.xml", "xml_path")


def prefixes_and_markup_keep_values_apart(lake):
    item = '<item>%s<m:title>still</m:title><about>See <a href="u">this</a> first</about></item>'
    rows = (
        lake.put("a.xml", f'<rss xmlns:m="m"><channel>{item % "<title>Tea</title>"}{item % ""}</channel></rss>')
        .sync()
        .rows()
    )
    same([(row["title"], row["title_2"]) for row in rows], [("Tea", "still"), (None, "still")])
    same(rows[0]["about"], 'See <a href="u">this</a> first')


def envelopes_give_their_records(lake):
    records = [{"id": 1}, {"id": 2}]
    for document in (
        {"Records": records},
        {"@odata.context": "u", "value": records, "@odata.nextLink": "v"},
        {"status": "ok", "data": {"totalCount": 2, "items": records}, "errors": []},
        {"object": "list", "url": "/v1/payments", "data": records, "has_more": False},
        {"expand": "names", "startAt": 0, "maxResults": 50, "total": 2, "tickets": records},
        {"type": "FeatureCollection", "name": "towns", "features": records, "bbox": [1, 2, 3, 4]},
    ):
        run = lake.put("a.json.gz", gzip.compress(json.dumps(document).encode())).sync()
        same((run.column(), "WARNING" in run.err), ([1, 2], False))


def a_document_with_data_of_its_own_is_one_record(lake):
    run = lake.put("a.json", '{"id":7,"status":"paid","total":9.5,"items":[{"sku":"tea"},{"sku":"jam"}]}').sync()
    same((run.column(), "WARNING" in run.err), ([7], False))
    run = lake.put("a.json", '{"station":"Oslo","data":[{"c":1},{"c":2}]}').sync()
    assert run.column("station") == ["Oslo"] and run.warns("json_path")
    assert not lake.sync(json_path="$").warns("json_path")
    run = lake.put("a.json", '{"url":"/about","start":1990,"count":2,"headings":[{"c":1},{"c":2}]}').sync()
    same((run.column("url"), run.column("start")), (["/about"], [1990]))


def a_doubt_names_the_longest_list(lake):
    result = {"resource_id": "r", "fields": [{"id": "c"}], "records": [{"c": 1}, {"c": 2}, {"c": 3}]}
    assert lake.put("a.json", json.dumps({"success": True, "result": result})).sync().warns('"result.records"')
    same(lake.sync(json_path="result.records").column("c"), [1, 2, 3])


def a_table_keeps_its_list(lake):
    house = Warehouse(lake.put("a.json", '{"count":1,"rows":[{"id":1}]}'))
    house.sync().ok()
    lake.put("b.json", '{"count":0}').put("c.json", '{"shop":"North","rows":[{"id":2}]}')
    assert house.sync().ok().warns("shop")
    same(house.holds("id"), [1, 2])
    lake.put("d.json", '{"error":"slow down"}')
    house.sync().fails(1, "d.json", "json_path")


def an_address_beside_a_known_list_is_data_unless_it_is_a_page(lake):
    house = Warehouse(lake.put("a.json", '{"count":1,"rows":[{"id":1}]}'))
    house.sync().ok()
    lake.put("b.json", '{"url":"/v1/rows","rows":[{"id":2}],"has_more":false}')
    assert "WARNING" not in house.sync().ok().err
    lake.put("c.json", '{"url":"/about","rows":[{"id":3}]}')
    assert house.sync().ok().warns("url")


def arrays_are_a_grid_wherever_they_lie(lake):
    grid = [["town", "homes"], ["Alder", "840"], ["Birch", None]]
    want = [{"town": "Alder", "homes": 840}, {"town": "Birch", "homes": None}]
    for name, text in (
        ("a.json", json.dumps({"count": 2, "values": grid})),
        ("a.jsonl", "\n".join(map(json.dumps, grid))),
    ):
        same(lake.put(name, text).sync(glob=name).rows(), want)


def document_stores_give_plain_values(lake):
    lake.put(
        "a.jsonl",
        '{"_id":{"$oid":"65f2a0"},"at":{"$date":{"$numberLong":"1741942800000"}},"tags":[{"n":{"$numberInt":"4"}}],"sum":{"$numberDecimal":"1.10"},"$note":"x"}\n',
    )
    same(
        lake.sync().rows(),
        [{"_id": "65f2a0", "at": "2025-03-14T09:00:00Z", "tags": [{"n": 4}], "sum": Decimal("1.10"), "note": "x"}],
    )
    item = {"id": {"N": "7"}, "who": {"M": {"name": {"S": "Ida"}, "tags": {"L": [{"BOOL": True}, {"NULL": True}]}}}}
    for name, document in (("b.jsonl", {"Item": item}), ("b.json", {"Items": [item], "Count": 1, "ScannedCount": 1})):
        same(
            lake.put(name, json.dumps(document)).sync(glob=name).rows(),
            [{"id": 7, "who": {"name": "Ida", "tags": [True, None]}}],
        )
    same(lake.put("c.jsonl", '{"size":{"S":"small"},"id":1}').sync(glob="c.*").column("size"), [{"S": "small"}])


def a_database_escapes_with_backslashes(lake):
    lake.put("a.tsv", 'id\tnote\n1\ttwo\\nlines\\tand a \\\\\n2\t\\N\n\\N\t\\N\n4\t"quoted"\n')
    same(lake.sync().column("note"), ["two\nlines\tand a \\", None, None, '"quoted"'])
    same(lake.put("a.tsv", "id\tpath\n1\tC:\\new\\users\n2\t\\N\n").sync().column("path"), ["C:\\new\\users", None])
    assert lake.put("a.tsv", "id\tnote\n1\ta\\nb\n").sync().ok().warns("escapechar")
    same(lake.sync(escapechar="\\").column("note"), ["a\nb"])


def a_last_mark_costs_no_first_row(lake):
    rows = "1\tAnn\t\\N\n2\tBo\t2025-01-01\n3\tCy\t2025-01-02\n"
    same(lake.put("a.dat", rows + "\\.\n\n\n").sync().column("column_1"), [1, 2, 3])
    same(lake.put("a.dat", rows + "EOF\n").sync().column("column_2")[:3], ["Ann", "Bo", "Cy"])


def what_consoles_print(lake):
    for text in (
        " id | name \n----+------\n  1 | a|b\n  2 | 佐藤\n(2 rows)\n\n",
        "+----+------+\n| id | name |\n+----+------+\n|  1 | a|b  |\n|  2 | 佐藤 |\n+----+------+\n2 rows in set (0.00 sec)\n",
        "┌────┬──────┐\n│ id │ name │\n├────┼──────┤\n│  1 │ a|b  │\n│  2 │ 佐藤 │\n└────┴──────┘\n",
        "id          name\n----------- ------\n          1 a|b\n          2 佐藤\n\n(2 rows affected)\n",
        "id,name\n--,----\n1,a|b\n2,佐藤\n\n(2 rows affected)\n",
        "id,name\n1,a|b\n2,佐藤\n(2 rows)\n",
    ):
        same(
            (text, lake.put("a.txt", text).sync().rows()), (text, [{"id": 1, "name": "a|b"}, {"id": 2, "name": "佐藤"}])
        )
    same(lake.put("a.txt", "id\n1\n2\n(2 rows)\n").sync().column(), [1, 2])
    assert lake.put("a.txt", "id,v\n1,x\n2,y\n(3 rows)\n").sync().ok().warns("cut off")


def a_log_may_change_its_fields(lake):
    text = "#Software: a server\n#Fields: date cs-method sc-bytes\n2025-03-14 GET 10\n2025-03-14 PUT -\n#Date: 2025-03-15\n#Fields: date sc-bytes c-ip\n2025-03-15 30 10.0.0.1\n"
    run = lake.put("a.log", text).sync()
    same(
        [(row["sc_bytes"], row.get("cs_method"), row.get("c_ip")) for row in run.rows()],
        [(10, "GET", None), (None, "PUT", None), (30, None, "10.0.0.1")],
    )
    same(run.rescued(), [None] * 3)


def a_log_is_not_split_inside_its_times(lake):
    line = '10.0.0.{0} - - [14/Mar/2025:09:30:0{0} +0100] "GET /a{0} HTTP/1.1" 200 51{0}\n'
    run = lake.put("a.log", "".join(map(line.format, range(3)))).sync()
    same((run.column("column_6")[2], run.column("column_8")), ("GET /a2 HTTP/1.1", [510, 511, 512]))


def a_drawn_line_is_no_title(lake):
    lake.put("a.csv", "------\nVisits\n------\n\npage,views\n/a,12\n/b,56\n\nday,views\n2025-03-14,68\n")
    same([row["_section"] for row in lake.sync().records()][:2], ["Visits"] * 2)


def records_frame_a_file(lake):
    same(lake.put("a.txt", "HDR|20250314\nid|name|qty\n1|bolt|4\n2|nut|5\nTRL|2\n").sync().column(), [1, 2])
    same(
        lake.put("a.txt", "H|stock|20250314|x\nD|bolt|red\nD|nut|tan\nT|000002|0\n").sync().column("column_2"),
        ["bolt", "nut"],
    )
    same(lake.put("a.txt", "H|id|name\nD|1|bolt\nD|2|nut\nT|2\n").sync().column(), [1, 2])
    same(lake.put("a.txt", "grade,pupils,room\nH,2,a\nT,2,b\n").sync().column("grade"), ["H", "T"])


def accounts_go_to_their_section(lake):
    rows = [[None, "Date", "Payee", "Debit"], ["Costs"], ["Fuel"], [None, "2025-03-14", "Alder", 40], [None, "2025-03-15", "Birch", 25], ["Total for Fuel", None, None, 65],
            [None, "2025-03-16", "Cedar", 5], ["Total for Costs", None, None, 70], ["Sales"], [None, "2025-03-17", "Delta", 9], ["Total for Sales", None, None, 9]]  # fmt: skip
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
    for name, data in (("a.csv", text), ("a.xlsx", workbook({"s": rows}))):
        run = lake.put(name, data).sync(glob=name)
        same(
            list(zip(run.column("_section"), run.column("debit"), strict=True)),
            [("Costs / Fuel", 40), ("Costs / Fuel", 25), ("Costs", 5), ("Sales", 9)],
        )


def a_long_account_is_still_a_section(lake):
    def account(name):
        return f"{name}\n" + "2025-03-14,Alder,1\n" * 900 + f"{name} total,,900\n"  # fmt: skip

    run = lake.put("a.csv", "Date,Payee,Debit\n" + account("Fuel") + account("Rent")).sync()
    same(run.column("_section"), ["Fuel"] * 900 + ["Rent"] * 900)


def a_wider_table_follows_its_settings(lake):
    run = lake.put(
        "a.csv", "key,value\nsite,Oslo\nmast,B\nmode,dry\nstation,temp,wind\nnorth,4.1,3.5\nsouth,4.2,3.6\n"
    ).sync()
    same([row["wind"] for row in run.rows() if row.get("wind")], [Decimal("3.5"), Decimal("3.6")])


def what_a_browser_hides(lake):
    page = "<style>.key{display:none} @media print{.wide{display:none}}</style>" + _cells(
        '<span class="key">9<span>9</span>9</span>1',
        "<b hidden>7</b>2",
        '<i class="wide">3</i>',
        '4<span style="DISPLAY: none">5',
    )
    same(lake.put("a.html", page).sync().column("v"), [1, 2, 3, 4])
    same(
        lake.put("a.html", _cells(1, 2).replace("<tr><td>r1", '<tr style="display:none"><td>r1')).sync().column("v"),
        [1, 2],
    )


def raised_marks_and_what_only_looks_like_one(lake):
    same(
        lake.put(
            "a.html",
            _cells("310<sup>2</sup>", "1,200<sup><a href=#n>[3]</a></sup>", "<sup>1</sup>45", "7.5<sup>a</sup>"),
        )
        .sync()
        .column("v"),
        [310, 1200, 45, Decimal("7.5")],
    )
    same(
        lake.put("a.html", _cells("10<sup>6</sup>", "$19<sup>99</sup>", "1<sup>st</sup>", "1<sup>1</sup>/2"))
        .sync()
        .column("v"),
        ["10⁶", "$19⁹⁹", "1st", "1 1/2"],
    )
    with zipfile.ZipFile(
        io.BytesIO(workbook({"s": [["mill", "staff"], ["Alder", "MARKED"], ["Birch", "3102"]]}))
    ) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    runs = '<r><t>310</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>2</t></r>'
    sheet, inline = parts["xl/worksheets/sheet1.xml"], '<t xml:space="preserve">MARKED</t>'
    same(
        lake.put("b.xlsx", zipped({**parts, "xl/worksheets/sheet1.xml": sheet.replace(inline, runs)}))
        .sync(glob="b.*")
        .column("staff"),
        [310, 3102],
    )
    parts["xl/worksheets/sheet1.xml"] = sheet.replace(f'"inlineStr"><is>{inline}</is>', '"s"><v>1</v>')
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>x</t></si><si>{runs}</si></sst>"
    same(lake.put("b.xlsx", zipped(parts)).sync(glob="b.*").column("staff"), [310, 3102])


def files_that_describe_the_data(lake):
    lake.ids(costs=[1]).put("README.pdf", "%PDF-1.7").put("read me.txt", "These are the costs.\nAsk Ida.\n").put(
        "manifest.csv", "file,rows\ncosts.csv,1\n"
    )
    for keys in ({}, {"sync": "latest"}, {"sync": "rebuild"}):
        house = Warehouse(lake, **keys)
        same((house.sync().says("3 a manifest").column(), house.sync().says("3 a manifest").column()), ([1], []))
    same(list(lake.discover().json()["streams"][0]["schema"]["properties"])[:3], ["id", "v", "_file_date"])
    same(lake.put("shipping_manifest.csv", "id,port\n2,Oslo\n").sync().column(), [1, 2])


def each_rule_can_be_skipped(lake):
    lake.put("a.json", '{"Records":[{"id":1},{"id":2}]}')
    same(len(lake.sync(skip_rules=["json_envelopes"]).rows()), 1)
    same(len(lake.sync(skip_rules=["json_grids"]).rows()), 2)
    lake.sync(skip_rules=["json_envelope"]).fails(2, "skip_rules")


def compat_gives_the_records_of_the_release(lake):
    """The fixture has the inputs of these cases, each with the records that commit 0c9151e gave under compat."""
    released = json.loads(
        (Path(__file__).parent.parent / "fixtures/compat_exports.json").read_text(), parse_float=Decimal
    )
    for name, (text, records) in released.items():
        run = lake.put(name, text).sync(top={"compat": "tap-spreadsheets-anywhere"}, glob=name)
        same((name, run.rows() if run.code == 0 else None), (name, records))
