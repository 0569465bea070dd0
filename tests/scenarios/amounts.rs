//! Money, percentages, and the codes that look like them.

use serde_json::json;

use crate::support::{Lake, Run};

fn column_of(values: &[&str]) -> String {
    values.iter().fold("id|v\n".to_owned(), |file, value| format!("{file}1|{value}\n"))
}

fn load(values: &[&str]) -> Run {
    Lake::with("a.csv", column_of(values)).sync(json!({}))
}

/// Loads `first`, and then `second` from another file.
fn load_later(first: &[&str], second: &[&str]) -> Run {
    let lake = Lake::with("a.csv", column_of(first));
    let state = lake.sync(json!({})).state();
    lake.put("b.csv", column_of(second)).sync(json!({"state": state}))
}

#[test]
fn amounts_are_numbers_however_they_are_written() {
    for (values, want) in [
        (&["$1,840", "($2)", "0"][..], json!([1840, -2, 0])),
        (&["1.250,50 €", "EUR 8,25", "12,-"], json!([1250.5, 8.25, 12])),
        (&["1.250,25-", "80,75", "3-"], json!([-1250.25, 80.75, -3])),
        (&["₹12,34,567.25", "₹5"], json!([1234567.25, 5])),
        (&["１２３４", "－５"], json!([1234, -5])),
        (&["￥１，２００", "￥５"], json!([1200, 5])),
        (&["4,5 %", "-12 %", "0"], json!([0.045, -0.12, 0])),
        (&["1 234,5 kr", "kr. 7"], json!([1234.5, 7])),
        (&["1e+05", "4"], json!([1e5, 4])),
        (&["45E3", "0.5"], json!([45e3, 0.5])),
        (&["$5.25", "$ -", "#WERT!", "####"], json!([5.25, null, null, null])),
    ] {
        assert_eq!(load(values).column("v"), want, "{values:?}");
    }
}

#[test]
fn codes_and_mixtures_stay_as_they_are_written() {
    for values in [
        &["(030)", "(212)"][..],
        &["(212)", "(415)"],
        &["12-", "14-"],
        &["R100", "220"],
        &["PHP 7.4", "PHP 8.1"],
        &["45E3", "731204"],
        &["4", "5+"],
        &["4.5%", "5"],
        &["$5.00", "5%"],
    ] {
        assert_eq!(load(values).column("v"), json!(values));
    }
}

#[test]
fn a_column_has_one_currency_and_says_which() {
    let run = load(&["8,00 €"]);
    run.exits(0, &["column v: Amounts in EUR (€)"]);
    assert_eq!(run.messages("SCHEMA")[0]["schema"]["properties"]["v"]["description"], "Amounts in EUR (€)");
    let lake = Lake::with("a.csv", column_of(&["£5.25"]));
    let run = lake.put("b.csv", column_of(&["€6.25"])).sync(json!({}));
    assert_eq!(run.exits(0, &["GBP", "EUR"]).column("v"), json!(["£5.25", "€6.25"]));
    let run = lake.sync(json!({"schema_overrides": {"v": {"type": "number"}}}));
    assert_eq!((run.column("v"), run.rescued()), (json!([5.25, null]), json!([null, {"v": "€6.25"}])));
}

#[test]
fn a_loaded_column_may_gain_a_currency_but_not_another_scale() {
    assert_eq!(load_later(&["5.25"], &["$6.25"]).column("v"), json!([6.25]));
    assert_eq!(load_later(&["5.25"], &["6.25%"]).rescued(), json!([{"v": "6.25%"}]));
    assert_eq!(load_later(&["5.25%"], &["0.5"]).exits(0, &["percent sign"]).rescued(), json!([{"v": "0.5"}]));
}

#[test]
fn an_override_reads_amounts_in_json_strings() {
    let lake = Lake::with("a.jsonl", "{\"v\":\"none\"}\n{\"v\":\"$1,840.25\"}\n");
    assert_eq!(lake.sync(json!({})).column("v"), json!(["none", "$1,840.25"]));
    assert_eq!(lake.sync(json!({"schema_overrides": {"v": {"type": "number"}}})).column("v"), json!([null, 1840.25]));
}

#[test]
fn the_smallest_float_and_negative_zero_are_numbers() {
    let run = Lake::with("a.jsonl", "{\"v\":5e-324,\"n\":-0}\n{\"v\":0.5,\"n\":1}\n").sync(json!({}));
    assert_eq!(run.rows(), json!([{"v": 5e-324, "n": 0}, {"v": 0.5, "n": 1}]));
}

#[test]
fn text_guarded_for_excel_is_as_if_quoted() {
    let file =
        "zip,part,n\n=\"01234\",=\"nut, zinc\",=\"5\"\n\"=\"\"00501\"\"\",=\"a \"\"b\"\"\",=\"\"\n=A1,=\"a\"&\"b\",7\n";
    assert_eq!(
        Lake::with("a.csv", file).sync(json!({})).rows(),
        json!([
            {"zip": "01234", "part": "nut, zinc", "n": 5},
            {"zip": "00501", "part": "a \"b\"", "n": null},
            {"zip": "=A1", "part": "=\"a\"&\"b\"", "n": 7},
        ])
    );
}

#[test]
fn a_sign_in_a_header_makes_another_column() {
    let lake = Lake::with("a.csv", "Amount (+),E-Mail\n1,x\n");
    let run = lake.put("b.csv", "Amount (-),e mail\n2,y\n").sync(json!({}));
    assert_eq!(
        run.rows(),
        json!([{"amount": 1, "e_mail": "x", "amount_2": null}, {"amount": null, "e_mail": "y", "amount_2": 2}])
    );
}
