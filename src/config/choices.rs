//! The settings that take one of a few words. The first word of each is its default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($($name:ident { $first:ident = $first_word:literal $(, $other:ident = $word:literal)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        #[schemars(inline)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $other,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { Self::$first => $first_word, $(Self::$other => $word,)* })
            }
        }
    )*};
}

choices! {
    Compat { SpreadsheetsAnywhere = "tap-spreadsheets-anywhere" }
    Mode { Union = "union", EachFile = "each_file", Dynamic = "dynamic" }
    ExcelLayout { UnionAll = "union_all", EachSheet = "each_sheet", UnionBySheet = "union_by_sheet", UnionInWorkbook = "union_in_workbook" }
    NewTables { Catalog = "catalog", Allow = "allow", Review = "review" }
    Format { Detect = "detect", Csv = "csv", Tsv = "tsv", Json = "json", Jsonl = "jsonl", Parquet = "parquet", Excel = "excel" }
    Decimal { Detect = "detect", Point = ".", Comma = "," }
    DateOrder { Detect = "detect", DayFirst = "dmy", MonthFirst = "mdy" }
    ColumnNames { Snake = "snake", Keep = "keep" }
    FileDateFrom { Name = "name", Path = "path" }
    BadValues { Rescue = "rescue", Fail = "fail" }
    NewColumns { Add = "add", Rescue = "rescue", Fail = "fail" }
    InvalidFormatAction { Fail = "fail", Ignore = "ignore" }
    SyncMode { Incremental = "incremental", FileDate = "file_date", Latest = "latest", Full = "full", Rebuild = "rebuild" }
    OnChange { Reload = "reload", Append = "append", Ignore = "ignore" }
    DuplicateFiles { Load = "load", Skip = "skip" }
    BatchFormat { Jsonl = "jsonl", Parquet = "parquet" }
    BatchCompression { Gzip = "gzip", None = "none" }
}
