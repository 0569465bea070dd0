//! The schema, the docs, the samples and the fuzzer's finds stay true to the code.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, TAP, project_file};

fn tap(arguments: &[&str]) -> Run {
    let mut command = Command::new(TAP);
    command.args(arguments).current_dir(project_file("")).env("COLUMNS", "100");
    Run::of(command)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(project_file(path)).unwrap()
}

#[test]
fn the_published_schema_is_the_generated_one() {
    let (generated, path) = (&tap(&["--about", "--format", "json"]).json()["settings"], "schemas/config.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(project_file(path), format!("{generated:#}\n")).unwrap();
    }
    assert!(*generated == serde_json::from_str::<Value>(&read(path)).unwrap(), "run the tests with UPDATE_SCHEMA=1");
}

#[test]
fn every_key_is_in_the_reference_and_every_setting_in_meltano_yml() {
    let (schema, reference, meltano) =
        (&tap(&["--about", "--format", "json"]).json()["settings"], read("docs/config.md"), read("meltano.yml"));
    let keys = |object: &Value| {
        object["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>()
    };
    for key in schema["$defs"].as_object().unwrap().values().chain([schema]).flat_map(keys) {
        assert!(reference.contains(&format!("`{key}`")), "docs/config.md lacks {key}");
    }
    keys(schema)
        .iter()
        .for_each(|key| assert!(meltano.contains(&format!("- name: {key}\n")), "meltano.yml lacks {key}"));
}

#[test]
fn every_sample_config_loads_its_tables() {
    let expected = json!({
        "arrow": {"readings": 3},
        "avro": {"clicks": 3},
        "compressed": {"history": 4},
        "encrypted": {"payments": 3},
        "fixed": {"payments": 3},
        "html": {"statement": 3},
        "xml": {"orders": 2},
        "csv": {"orders": 5},
        "excel": {"budget": 2},
        "json": {"customers": 2},
        "jsonl": {"events": 3},
        "layout_each_sheet": {"north_feb": 2, "north_jan": 2, "south_feb": 2, "south_jan": 2},
        "layout_union_all": {"budget": 8},
        "layout_union_by_sheet": {"feb": 4, "jan": 4},
        "layout_union_in_workbook": {"north": 4, "south": 4},
        "mode_dynamic": {"refunds": 1, "sales": 3},
        "mode_each_file": {"refunds_20250116": 1, "sales_20250115": 2, "sales_20250116": 1},
        "parquet": {"readings": 3},
        "report": {"costs": 11},
        "tsv": {"stock": 3},
    });
    let names = std::fs::read_dir(project_file("sample_configs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let loaded = names.filter_map(|name| {
        Some((name.strip_suffix(".json")?.to_owned(), tap(&["--config", &format!("sample_configs/{name}")]).counts()))
    });
    assert_eq!(loaded.collect::<Value>(), expected);
}

#[test]
fn completions_name_the_flags() {
    assert!(tap(&["--completions", "bash"]).out.contains("--preview"));
}

#[test]
fn the_finds_of_the_fuzzer_pass() {
    let mut replayed = 0;
    for find in std::fs::read_dir(project_file("tests/fixtures/fuzz")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = find.file_name().unwrap().to_string_lossy().into_owned();
        let (_, parser) =
            tap_lakefiles::fuzzing::PARSERS.iter().find(|(parser, _)| name.starts_with(&format!("{parser}-"))).unwrap();
        parser(&std::fs::read(&find).unwrap());
        replayed += 1;
    }
    assert!(replayed > 0);
}

/// Each folder of `src/` may import only those before it.
const LAYERS: [&str; 16] = [
    "base", "value", "store", "input", "shape", "format", "table", "schema", "state", "plan", "encode", "output",
    "config", "engine", "cli", "fuzzing",
];

fn sources_in(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() { sources_in(&path, found) } else { found.push(path) }
    }
}

#[test]
fn layers_import_in_one_direction() {
    let (root, mut sources) = (project_file("src"), Vec::new());
    sources_in(&root, &mut sources);
    sources.retain(|path| *path != root.join("lib.rs") && *path != root.join("main.rs"));
    assert!(sources.len() > LAYERS.len());
    let import = regex::Regex::new(r"\bcrate::(\w*)|\bsuper::super\b").unwrap();
    for path in sources {
        let folder = path.strip_prefix(&root).unwrap().iter().next().unwrap();
        let own = LAYERS.iter().position(|layer| folder == *layer).unwrap_or_else(|| panic!("{path:?} is in no layer"));
        for found in import.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            let is_allowed = found.get(1).is_some_and(|layer| LAYERS[..=own].contains(&layer.as_str()));
            assert!(is_allowed, "{path:?} may not import {}", &found[0]);
        }
    }
}
