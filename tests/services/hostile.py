"""Writes one small file that decodes to very much: hostile.py KIND FOLDER. It needs the test tools."""

import gzip
import io
import json
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pyarrow as pa
from pyarrow import parquet

MIB = 1 << 20


def write_arrow(column, **options):
    table = pa.table({"a": column})
    with pa.ipc.new_file("a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)


def one_text(rows, length):
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), rows), ["x" * length])


def as_one_list(values):
    return pa.LargeListArray.from_arrays([0, len(values)], values)


def arrow_dictionary():
    write_arrow(one_text(30_000, 100_000))


def arrow_dictionary_within_the_ratio():
    write_arrow(one_text(8000, 100_000))


def arrow_dictionary_in_a_list():
    write_arrow(as_one_list(one_text(9000, 100_000)))


def arrow_nulls():
    write_arrow(as_one_list(pa.Array.from_buffers(pa.null(), 1 << 30, [None])))


def arrow_rows_of_nothing():
    write_arrow(pa.Array.from_buffers(pa.null(), 1 << 40, [None]), allow_64bit=True)


def arrow_zeros():
    write_arrow(pa.repeat(pa.scalar(0), 60 * MIB), compression="zstd")


def parquet_dictionary():
    parquet.write_table(pa.table({"a": one_text(30_000, 100_000)}), "a.parquet", write_statistics=False)


def parquet_dictionary_in_a_list():
    parquet.write_table(pa.table({"a": as_one_list(one_text(9000, 100_000))}), "a.parquet", write_statistics=False)


def parquet_nulls():
    parquet.write_table(pa.table({"a": as_one_list(pa.nulls(40 * MIB, pa.int8()))}), "a.parquet")


def parquet_page():
    options = {"compression": "zstd", "use_dictionary": False, "data_page_size": 1 << 30, "write_statistics": False}
    parquet.write_table(pa.table({"a": pa.repeat("x" * MIB, 300)}), "a.parquet", **options)


def number(value):
    value, out = value << 1, b""
    while value > 127:
        value, out = value >> 7, out + bytes([value & 127 | 128])
    return out + bytes([value])


def write_avro(kind, count, records, codec=b"null"):
    def sized(data):
        return number(len(data)) + data

    fields = [{"name": "id", "type": "int"}, {"name": "a", "type": kind}]
    schema, mark = json.dumps({"type": "record", "name": "r", "fields": fields}).encode(), b"m" * 16
    head = b"Obj\1" + number(2) + sized(b"avro.schema") + sized(schema) + sized(b"avro.codec") + sized(codec) + b"\0"
    Path("a.avro").write_bytes(head + mark + number(count) + sized(records) + mark)


def avro_nulls():
    write_avro({"type": "array", "items": "null"}, 1, b"\0" + number(1 << 30) + b"\0")


def avro_many_lists_of_nulls():
    write_avro({"type": "array", "items": "null"}, 5000, (b"\0" + number(1 << 20) + b"\0") * 5000)


def avro_doubling_types():
    kind, name = "null", "null"
    for level in range(30):
        fields = [{"name": "a" * 40, "type": kind}, {"name": "b" * 40, "type": name}]
        kind, name = {"type": "record", "name": f"t{level}", "fields": fields}, f"t{level}"
    write_avro(kind, 1, b"\0")


def avro_endless_record():
    write_avro("r", 1, b"\0" * 100_000)


def avro_block():
    write_avro("int", 200 * MIB, zlib.compress(bytes(400 * MIB), 1)[2:-4], b"deflate")


def tar_name():
    with gzip.open("a.tar.gz", "wb", 1) as out:
        header = tarfile.TarInfo("././@LongLink")
        header.type, header.size = tarfile.GNUTYPE_LONGNAME, 300 * MIB
        out.write(header.tobuf(tarfile.GNU_FORMAT))
        out.writelines([b"x" * MIB] * 300)
        out.write(tarfile.TarInfo("a.csv").tobuf() + bytes(1024))


def xz_dictionary():
    packed = bytearray(lzma.compress(b"id\n1\n", check=lzma.CHECK_CRC32))
    # The block's header holds the dictionary's size, and ends with its own checksum.
    packed[16] = 35
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    Path("a.csv.xz").write_bytes(packed)


def write_page(rows):
    Path("a.html").write_text(f"<html><table><tr><th>a<th>b{rows}</table></html>")


def html_wide_span():
    write_page("<tr><td colspan=1000>" + "x" * 3_000_000 + "<td>1<tr><td>2")


def html_tall_spans():
    write_page("<tr>" + "<td rowspan=0></td>" * 9000 + "<tr>" * 500_000)


def html_rows_without_tags():
    write_page("<td></tr>" * 300_000)


def json_long_keys():
    inner = json.dumps({f"k{number}": 1 for number in range(9000)})
    Path("a.json").write_text(f'{{"{"x" * 2_000_000}":{inner}}}')


def xml_long_names():
    name, attributes = "x" * 400_000, " ".join(f'k{number}="1"' for number in range(9000))
    Path("a.xml").write_text(f"<rows><row><id>1</id></row><row><{name} {attributes}/></row></rows>")


def write_zip(name, parts):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for part, pieces in parts.items():
            with book.open(part, "w") as out:
                out.writelines(piece.encode() for piece in pieces)


def write_workbook(strings, rows, after=""):
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    with zipfile.ZipFile(empty) as book:
        parts = {name: [book.read(name).decode()] for name in book.namelist()}
    parts["xl/sharedStrings.xml"] = ["<sst>", *strings, "</sst>"]
    parts["xl/worksheets/sheet1.xml"] = ["<worksheet><sheetData>", *rows, f"</sheetData>{after}</worksheet>"]
    write_zip("a.xlsx", parts)


LONG_STRING = [f"<si><t>{'x' * MIB}</t></si>"]
ITS_CELL = '<c t="s"><v>0</v></c>'


def xlsx_strings():
    write_workbook(["<si/>" * 200_000] * 200, [f"<row>{ITS_CELL}</row>"])


def xlsx_long_cell():
    write_workbook([], ['<row><c t="inlineStr"><is><t>', *["x" * MIB] * 400, "</t></is></c></row>"])


def xlsx_one_string_across():
    write_workbook(LONG_STRING, [f"<row>{ITS_CELL * 5000}</row>"])


def xlsx_one_string_down():
    write_workbook(
        [f"<si><t>h</t></si>{LONG_STRING[0]}"], [f"<row>{ITS_CELL}</row>", '<row><c t="s"><v>1</v></c></row>' * 99_000]
    )


def xlsx_merged_sheet():
    write_workbook(LONG_STRING, [f"<row>{ITS_CELL}</row>"], '<mergeCells><mergeCell ref="A1:XFD1000000"/></mergeCells>')


def write_ods(pieces):
    start, end = '<office:spreadsheet><table:table table:name="s">', "</table:table></office:spreadsheet>"
    write_zip("a.ods", {"content.xml": [start, *pieces, end]})


def ods_long_cell():
    start, end = "<table:table-row><table:table-cell><text:p>", "</text:p></table:table-cell></table:table-row>"
    write_ods([start, *["x" * MIB] * 400, end])


def ods_long_cells():
    write_ods(
        [f"<table:table-row><table:table-cell><text:p>{'x' * MIB}</text:p></table:table-cell></table:table-row>"] * 400
    )


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    globals()[sys.argv[1]]()
