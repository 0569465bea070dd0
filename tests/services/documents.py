"""Has other programs write one table in every format and wrapper: documents.py FOLDER. It needs the test tools."""

import datetime
import decimal
import os
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import fastavro
import openpyxl
import pyarrow as pa
from msoffcrypto.format.ooxml import OOXMLFile
from msoffcrypto.method import ecma376_agile as agile
from pyarrow import csv, feather, parquet

PASSWORD = "CANARY-secret"
ROWS = [
    {
        "id": n,
        "name": f"Zoë {n * 7919 % 1000}",
        "total": decimal.Decimal(n * 101).scaleb(-2),
        "day": datetime.date(2025, 1, n % 28 + 1),
    }
    for n in range(1, 601)
]
FIELDS = {
    "id": "long",
    "name": ["null", "string"],
    "total": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "day": {"type": "int", "logicalType": "date"},
}


def run(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def formats():
    table = pa.Table.from_pylist(ROWS)
    csv.write_csv(table, "a.csv")
    parquet.write_table(table, "a.parquet")
    for codec in ("uncompressed", "lz4", "zstd"):
        feather.write_feather(table, f"{codec}.feather", compression=codec, chunksize=250)
    with pa.ipc.new_stream("stream.arrows", table.schema) as stream:
        stream.write_table(table, max_chunksize=250)
    schema = {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in FIELDS.items()]}
    for codec in ("null", "deflate", "snappy", "zstandard", "bzip2", "xz"):
        with open(f"{codec}.avro", "wb") as out:
            fastavro.writer(out, schema, ROWS, codec=codec, sync_interval=2000)
    root, page = ElementTree.Element("orders"), ElementTree.Element("table")
    for row in ROWS:
        order = ElementTree.SubElement(root, "order")
        for name, value in row.items():
            ElementTree.SubElement(order, name).text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write("a.xml", encoding="utf-16")
    lines = [list(FIELDS), *(list(row.values()) for row in ROWS)]
    for line in lines:
        row = ElementTree.SubElement(page, "tr")
        for value in line:
            ElementTree.SubElement(row, "td").text = str(value)
    ElementTree.ElementTree(page).write("page.xls", method="html")
    with open("fixed.txt", "w", encoding="utf-8") as out:
        out.writelines("{:>5}  {:<10}{:>9}  {}\n".format(*map(str, line)) for line in lines)
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save("a.xlsx")
    lock_workbook("locked.xlsx")
    use_sha1_and_aes128()
    lock_workbook("locked_sha1.xlsx")


def lock_workbook(name):
    with open("a.xlsx", "rb") as plain, open(name, "wb") as out:
        OOXMLFile(plain).encrypt(PASSWORD, out)


def use_sha1_and_aes128():
    """As Apache POI and Excel 2010 do. Such a hash fills no whole block, so it is padded."""
    usual, encrypt = agile.ECMA376AgileCipherParams, agile._encrypt_aes_cbc

    def weaker():
        params = usual()
        params.hashName, params.hashSize, params.keyBits = "SHA1", 20, 128
        return params

    agile.ECMA376AgileCipherParams = weaker
    agile._encrypt_aes_cbc = lambda data, key, iv: encrypt(data + bytes(-len(data) % 16), key, iv)


def archives():
    run("tar cf a.tar a.csv && tar czf a.tgz ./a.parquet && tar cJf a.tar.xz --format=pax a.xlsx")
    run("7z a a.7z a.xml && 7z a -m0=PPMd ppmd.7z a.csv && 7z a inner.zip a.tgz && tar czf nested.tar.gz inner.zip")
    run(f"7z a -p{PASSWORD} locked.7z a.csv && 7z a -mhe -p{PASSWORD} locked_names.7z a.csv")
    run(f"7z a -p{PASSWORD} locked.zip a.csv && 7z a -mem=AES256 -p{PASSWORD} locked_aes.zip a.csv")


def messages():
    os.mkdir("keys", 0o700)
    gpg = f"gpg --homedir keys --batch --pinentry-mode loopback --passphrase {PASSWORD} --s2k-count 65536"
    with open("keys/gpg-agent.conf", "w") as settings:
        settings.write("s2k-count 65536\n")
    try:
        for name, kind in (("bank", "default"), ("other", "future-default")):
            run(f"{gpg} --quick-generate-key {name}@example.com {kind} default never")
            run(f"{gpg} --armor -o keys/{name}.private --export-secret-keys {name}@example.com")
            run(f"{gpg} --armor -o keys/{name}.public --export {name}@example.com")
        run(f"{gpg} -o locked.csv.gpg --symmetric a.csv")
        run(f"{gpg} -o sealed.txt.pgp -z 0 -r bank@example.com --encrypt fixed.txt")
        run(f"{gpg} -o sealed.tgz.gpg -r bank@example.com --encrypt a.tgz")
        run(f"{gpg} -o sealed_signed.csv.asc --armor -u other@example.com -r bank@example.com -se a.csv")
        run(f"{gpg} -o signed.csv.asc -u other@example.com --clearsign a.csv")
    finally:
        run("gpgconf --homedir keys --kill gpg-agent")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    formats()
    archives()
    messages()
