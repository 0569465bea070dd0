//! Number formats in xlsb and in Excel 95's xls, which no tool at hand writes.

use std::io::{Cursor, Write};

use serde_json::json;

use crate::support::{Lake, zip_of_bytes};

fn xlsb_record(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    let short =
        |value: usize| if value < 128 { vec![value as u8] } else { vec![value as u8 | 128, (value >> 7) as u8] };
    [short(kind.into()), short(body.len()), body].concat()
}

fn wide(text: &str) -> Vec<u8> {
    let units = text.encode_utf16().flat_map(u16::to_le_bytes);
    (text.len() as u32).to_le_bytes().into_iter().chain(units).collect()
}

/// Cell style 1 pads to five digits, and style 2 is a currency. Each row has a column, a style and a value a cell.
fn xlsb(rows: &[&[(Option<u32>, u32, f64)]]) -> Vec<u8> {
    let number = u32::to_le_bytes;
    let style = |format: u16| xlsb_record(0x2F, &[&[0, 0], &format.to_le_bytes(), &[0; 12]]);
    let styles = [
        xlsb_record(0x267, &[&number(2)]),
        xlsb_record(0x2C, &[&164_u16.to_le_bytes(), &wide("00000")]),
        xlsb_record(0x2C, &[&165_u16.to_le_bytes(), &wide("#,##0.00 USD")]),
        // A named style, which cells do not count.
        xlsb_record(0x272, &[&number(1)]),
        style(164),
        xlsb_record(0x269, &[&number(3)]),
        [0, 164, 165].map(style).concat(),
    ];
    let workbook = [
        xlsb_record(0x9C, &[&number(0), &number(1), &wide("r7"), &wide("Shops")]),
        xlsb_record(0x90, &[]),
        xlsb_record(0x84, &[]),
    ];
    let row = |index: u32| xlsb_record(0, &[&number(index), &[0; 13]]);
    let mut sheet = vec![xlsb_record(0x94, &[&[0; 16]]), xlsb_record(0x91, &[]), row(0)];
    for (name, column) in ["id", "zip", "paid"].into_iter().zip(0..) {
        sheet.push(xlsb_record(6, &[&number(column), &number(0), &wide(name)]));
    }
    for (cells, index) in rows.iter().zip(1..) {
        sheet.push(row(index));
        for &(column, style, value) in *cells {
            sheet.push(match column {
                Some(column) => xlsb_record(5, &[&number(column), &number(style), &value.to_le_bytes()]),
                None => xlsb_record(0x10, &[&number(style), &value.to_le_bytes()]),
            });
        }
    }
    sheet.push(xlsb_record(0x92, &[]));
    let relations = r#"<Relationships><Relationship Id="r7" Target="worksheets/sheet3.bin"/></Relationships>"#;
    zip_of_bytes(&[
        ("xl/workbook.bin", workbook.concat()),
        ("xl/_rels/workbook.bin.rels", relations.into()),
        ("xl/styles.bin", styles.concat()),
        ("xl/worksheets/sheet3.bin", sheet.concat()),
    ])
}

#[test]
fn a_format_in_xlsb_says_what_a_number_is() {
    let book = xlsb(&[
        &[(Some(0), 0, 1.0), (Some(1), 1, 501.0), (Some(2), 2, 1234.5)],
        &[(Some(0), 0, 2.0), (None, 1, 2134.0), (None, 2, 7.25)],
        &[(Some(0), 0, 3.0), (Some(2), 0, 9.5)],
    ]);
    assert_eq!(
        Lake::with("a.xlsb", book).sync(json!({})).rows(),
        json!([
            {"id": 1, "zip": "00501", "paid": 1234.5},
            {"id": 2, "zip": "02134", "paid": 7.25},
            {"id": 3, "zip": null, "paid": 9.5},
        ])
    );
}

/// Its body is 16-bit fields and then other bytes.
fn xls_record(kind: u16, fields: &[u16], rest: &[u8]) -> Vec<u8> {
    let head = [kind, (2 * fields.len() + rest.len()) as u16];
    head.iter().chain(fields).flat_map(|field| field.to_le_bytes()).chain(rest.iter().copied()).collect()
}

#[test]
fn a_format_of_excel_95_pads_a_number() {
    let (beginning, end) = (|kind| xls_record(0x0809, &[0x0500, kind, 0, 0], b""), xls_record(0x0A, &[], b""));
    let globals = |sheet_start: usize| {
        [
            beginning(5),
            xls_record(0x42, &[1252], b""),
            xls_record(0x041E, &[164], b"\x0500000"),
            xls_record(0xE0, &[0, 0], &[0; 12]),
            xls_record(0xE0, &[0, 164], &[0; 12]),
            xls_record(0x85, &[sheet_start as u16, 0, 0], b"\x01S"),
            end.clone(),
        ]
        .concat()
    };
    let records = [
        globals(globals(0).len()),
        beginning(0x10),
        xls_record(0x0204, &[0, 0, 0, 3], b"zip"),
        xls_record(0x0203, &[1, 0, 1], &501_f64.to_le_bytes()),
        xls_record(0x0203, &[2, 0, 1], &90210_f64.to_le_bytes()),
        end.clone(),
    ];
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Book").unwrap().write_all(&records.concat()).unwrap();
    let run = Lake::with("a.xls", file.into_inner().into_inner()).sync(json!({}));
    assert_eq!(run.column("zip"), json!(["00501", "90210"]));
}
