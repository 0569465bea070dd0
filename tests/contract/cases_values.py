"""Contract section 4: values as banks, ERPs and spreadsheets write them."""

import io
import zipfile
from decimal import Decimal

from harness import formatted, right_or_told, same, workbook


def a_list_sets_the_decimal_mark(lake):
    """A column of ticked options does not turn the thousands of another column into decimals."""
    run = lake.put("a.csv", 'name,salary,shifts\nIda,"52,000","1,2"\nRuben,"48,500",3\nNoor,"61,250","2,4"\n').sync()
    assert run.column("salary") in ([52000, 48500, 61250], ["52,000", "48,500", "61,250"]), run.column("salary")


def a_code_read_as_a_date(lake):
    """A bank's sort code stays text beside a day-first date that is written another way."""
    run = lake.put("a.csv", "Date,Sort Code,Amount\n15/01/2025,20-11-45,4.50\n16/01/2025,09-01-28,5.50\n").sync()
    same(run.column("sort_code"), ["20-11-45", "09-01-28"])


def a_short_year_that_comes_first(lake):
    """25-01-15 is not read day first because a column with slashes is."""
    run = lake.put("a.csv", "exported,booked\n20/01/2025,25-01-15\n20/01/2025,25-01-16\n").sync()
    assert run.column("booked") in (["2025-01-15", "2025-01-16"], ["25-01-15", "25-01-16"]), run.column("booked")


def born_in_the_future(lake):
    """Births of the 1960s with two-digit years do not land in the 2060s unremarked."""
    run = lake.put("a.csv", "name,born\nIda,19-Aug-67\nRuben,21-Feb-61\nNoor,27-May-88\n").sync()
    right_or_told(run, "born", ["1967-08-19", "1961-02-21", "1988-05-27"], "century", "two-digit", "born")


def a_code_read_as_an_exponent(lake):
    """A late code 45E3 in a column of whole numbers does not become 45000."""
    run = lake.put("a.csv", "lot,qty\n" + "731204,4\n" * 12_000 + "45E3,5\n").sync()
    assert run.column("lot")[-1] == "45E3" or run.rescued()[-1] == {"lot": "45E3"}, run.column("lot")[-1]


def zeros_that_a_cell_format_shows(lake):
    """Postcodes under Excel's 00000 format keep the zeros that the sheet shows."""
    book = formatted(
        [["town", "zip"], ["Alder", ("date", 2134)], ["Birch", ("date", 501)], ["Cedar", ("date", 90210)]], "00000"
    )
    same(lake.put("a.xlsx", book).sync().column("zip"), ["02134", "00501", "90210"])


def a_list_read_as_a_decimal(lake):
    """Ticked options in a comma-separated file do not become decimals unremarked."""
    run = lake.put("a.csv", 'guest,meals\nIda,1\nRuben,"2,3"\nNoor,"1,4"\nPia,4\n').sync()
    right_or_told(run, "meals", ["1", "2,3", "1,4", "4"], "decimal")


def the_hour_that_comes_twice(lake):
    """A meter's two 02:30 readings, as the clocks go back, do not get one instant unremarked."""
    lake.put("a.csv", "at,kwh\n2024-10-27 01:30,1\n2024-10-27 02:30,2\n2024-10-27 02:30,3\n2024-10-27 03:30,4\n")
    want = ["2024-10-26T23:30:00Z", "2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z", "2024-10-27T02:30:00Z"]
    right_or_told(lake.sync(timezone="Europe/Berlin"), "at", want, "twice", "timezone", "clocks")


def czech_read_as_western(lake):
    """A few Czech letters under an English header are not read as windows-1252 unremarked."""
    run = lake.put("a.csv", "Item;Amount\nBrno Česká;4,50\nPlzeň město;5,50\n".encode("cp1250")).sync()
    right_or_told(run, "item", ["Brno Česká", "Plzeň město"], "encoding")


def spark_leftovers(lake):
    """A job's _temporary folder does not double its rows."""
    lake.put("part-0.csv", "id,n\n1,2\n").put("_temporary/0/task_7/part-0.csv", "id,n\n1,2\n").put("_SUCCESS", "")
    same(lake.sync(extensions=["csv"]).column(), [1])


def plus_and_minus_in_headers(lake):
    """A+ in one file and A- in another are two columns."""
    rows = lake.put("a.csv", "site,A+\nnorth,5\n").put("b.csv", "site,A-\nsouth,2\n").sync().rows()
    assert [k for k, v in rows[0].items() if v == 5] != [k for k, v in rows[1].items() if v == 2], rows


def columns_in_folder_names(lake):
    """A key=value folder gives a column, or a warning names path_columns."""
    run = lake.put("region=eu/part-0.csv", "id,n\n1,5\n").put("region=us/part-0.csv", "id,n\n2,6\n").sync()
    right_or_told(run, "region", ["eu", "us"], "path_columns")


def text_guarded_for_excel(lake):
    """A field written as ="01234" gives the text inside."""
    run = lake.put("a.csv", 'name;zip\nIda;="01234"\nRuben;="55555"\n').sync()
    same(run.column("zip"), ["01234", "55555"])


def a_reference_blocks_the_decimal_comma(lake):
    """A column that settles its own decimal comma is a number, whatever one reference looks like."""
    run = lake.put(
        "a.csv", '"day","amount","ref"\n"2025-01-14","-337,40","55120034.7781"\n"2025-01-15","+50,00",""\n'
    ).sync()
    same(run.column("amount"), [Decimal("-337.40"), 50])


def money_with_a_currency_sign(lake):
    """Amounts with a euro sign are numbers when the config asks for numbers."""
    run = lake.put("a.csv", "item;amount\nrent;1.250,50 €\ntea;8,00 €\n").sync(
        schema_overrides={"amount": {"type": "number"}}
    )
    same(run.column("amount"), [Decimal("1250.50"), 8])


def a_minus_that_trails(lake):
    """An ERP's 1.250,00- is negative when the config asks for numbers."""
    run = lake.put("a.csv", "beleg;betrag\nB1;1.250,00-\nB2;80,00\n").sync(
        schema_overrides={"betrag": {"type": "number"}}
    )
    same(run.column("betrag"), [-1250, 80])


def zero_dates(lake):
    """MySQL's zero date does not make a date column text."""
    run = lake.put("a.csv", "id,paid\n1,2025-01-14\n2,0000-00-00\n3,2025-01-15\n").sync()
    same(run.column("paid"), ["2025-01-14", None, "2025-01-15"])


def dates_that_end_in_a_point(lake):
    """Croatian dates, which end in a point, are dates."""
    same(
        lake.put("a.csv", "datum;iznos\n14.01.2025.;5\n15.01.2025.;6\n").sync().column("datum"),
        ["2025-01-14", "2025-01-15"],
    )


def money_with_no_setting(lake):
    lake.put(
        "a.csv", 'item,usd,eur,ch,rate\nwage,"$1,840.00","EUR 12.50",1\'234.50,4.5%\nbus,($2.75),EUR 3.00,−3.25,100%\n'
    )
    same(
        [list(row.values())[1:] for row in lake.sync().rows()],
        [[1840, Decimal("12.50"), Decimal("1234.50"), Decimal("0.045")], [Decimal("-2.75"), 3, Decimal("-3.25"), 1]],
    )


def two_currencies_are_never_one_number(lake):
    same(lake.put("a.csv", "id,paid\n1,$5.00\n2,€5.00\n").sync().column("paid"), ["$5.00", "€5.00"])
    state = lake.put("a.csv", "id,paid\n1,$5.00\n").sync().state
    same(lake.put("b.csv", "id,paid\n2,€5.00\n").sync(state=state).rescued(), [{"paid": "€5.00"}])


def a_column_that_loaded_as_text_stays_so(lake):
    state = lake.put("a.csv", "id,paid\n1,$5.00\n").sync(prefer_schema_as_string=True).state
    same(lake.put("b.csv", "id,paid\n2,$6.00\n").sync(state=state).column("paid"), ["$6.00"])


def spreadsheet_errors_have_no_vote(lake):
    run = lake.put("a.csv", "id,ratio\n1,0.5\n2,#DIV/0!\n3,inf\n").sync()
    same((run.types()["ratio"], run.rescued()), ("number", [None, {"ratio": "#DIV/0!"}, {"ratio": "inf"}]))


def epochs_serials_and_month_names(lake):
    lake.put("a.csv", "ms,serial,month,de\n1767225600000,45672,Jan 2026,3. März 2025\n")
    formats = {"ms": ("date-time", "epoch_millis"), "serial": ("date", "excel_serial"), "month": ("date", "MMM yyyy")}
    (row,) = lake.sync(
        header=True,
        schema_overrides={name: {"type": kind, "date_format": form} for name, (kind, form) in formats.items()},
    ).rows()
    assert row.pop("ms") in ("2026-01-01T00:00:00Z", "2026-01-01T00:00:00.000Z")
    same(row, {"serial": "2025-01-15", "month": "2026-01-01", "de": "2025-03-03"})


def a_unit_in_a_number_format_makes_no_date(lake):
    for code in ("#,##0.00 EUR", "0.0 kg", "G/通用格式"):
        same(
            lake.put("a.xlsx", formatted([["id", "v"], [1, ("date", 1234.5)]], code)).sync().column("v"),
            [Decimal("1234.5")],
        )


def a_workbook_with_a_wrong_checksum(lake):
    stored = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook({"s": [["id", "v"], [1, 111111]]}))) as book,
        zipfile.ZipFile(stored, "w") as copy,
    ):
        for name in book.namelist():
            copy.writestr(name, book.read(name))
    lake.put("a.xlsx", stored.getvalue().replace(b"111111", b"911111")).sync().fails(1, "a.xlsx")


def folder_values_are_decoded_and_typed(lake):
    lake.put("year=2026/land=New%20Zealand/a.csv", "id,v\n1,x\n")
    run = lake.sync(
        path_columns="year=(?<year>[^/]+)/land=(?<land>[^/]+)/", schema_overrides={"year": {"type": "integer"}}
    )
    same((run.column("year"), run.column("land")), ([2026], ["New Zealand"]))


def a_log_with_spaces_and_quotes(lake):
    line = 'https 2026-01-01T08:00:0{0}Z app/lb/5{0} 10.0.0.1:80 200 "GET /a HTTP/1.1" "Browser/5.0 (X11; Linux) Kit/537 (KHTML, like Gecko)" TLSv1.2\n'
    rows = lake.put("a.log", "".join(map(line.format, range(4)))).sync().rows()
    same([list(row.values())[4:6] for row in rows], [[200, "GET /a HTTP/1.1"]] * 4)


def a_flattened_key_keeps_its_column(lake):
    first, second = lake.put("a.jsonl", '{"a":{"b":1},"a__b":2}\n{"a__b":2}\n').sync(flatten_depth=1).rows()
    same([name for name, value in first.items() if value == 2], [name for name, value in second.items() if value == 2])


def summer_time_far_ahead(lake):
    run = lake.put("a.csv", "id,at\n1,2150-07-01 12:00:00\n").sync(timezone="America/New_York")
    same(run.column("at"), ["2150-07-01T16:00:00Z"])


def a_mistyped_url_keeps_its_secret(lake):
    run = lake.sync(path="http:/demo:CANARY1@127.0.0.1/a.csv")
    assert run.code and "CANARY1" not in run.err + run.out, run.err
