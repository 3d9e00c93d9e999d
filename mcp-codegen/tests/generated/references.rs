//! `$ref`s with keywords beside them, and to other files.

use std::fs;

use mcp_codegen::{Module, ToolList, TypeGenerator, diff};
use serde_json::{Value, json};

use crate::support::directory;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const CURRENT: &str = "https://json-schema.org/draft/2020-12/schema";

/// The types of the first file.
fn types(test: &str, files: &[(&str, Value)]) -> Module {
    let texts: Vec<_> = files
        .iter()
        .map(|(name, schema)| (*name, format!("\u{feff}{schema}")))
        .collect();
    let directory = directory(test, &texts);
    let module = TypeGenerator::new("Root")
        .path(directory.join(files[0].0))
        .generate(&files[0].1);
    fs::remove_dir_all(directory).unwrap();
    module.unwrap()
}

fn narrowed(dialect: &str) -> Value {
    json!({
        "$schema": dialect,
        "properties": { "size": { "$ref": "#/definitions/size", "minimum": 0, "description": "How big." } },
        "definitions": { "size": { "type": "integer" } },
    })
}

#[test]
fn draft_7_ignores_the_keywords_beside_a_reference() {
    for (dialect, field) in [
        (DRAFT_7, "size: Option<i64>"),
        (CURRENT, "size: Option<u64>"),
    ] {
        let module = TypeGenerator::new("Root")
            .generate(&narrowed(dialect))
            .unwrap();
        assert!(module.source().contains(field), "{}", module.source());
        assert!(module.source().contains("/// How big."));

        let mut tighter = narrowed(dialect);
        tighter["properties"]["size"]["minimum"] = json!(5);
        let [old, new] = [narrowed(dialect), tighter]
            .map(|input| ToolList::new([json!({ "name": "t", "inputSchema": input })]).unwrap());
        assert_eq!(diff(&old, &new).is_breaking(), dialect == CURRENT);
    }
}

#[test]
fn each_file_is_read_in_its_own_dialect() {
    for (outer, inner, field) in [
        (CURRENT, DRAFT_7, "Option<i64>"),
        (DRAFT_7, CURRENT, "Option<u64>"),
    ] {
        let root = json!({ "$schema": outer, "properties": { "box": { "$ref": "crate.json" } } });
        let module = types(
            "dialects",
            &[("root.json", root), ("crate.json", narrowed(inner))],
        );
        assert!(module.source().contains(field), "{}", module.source());
    }
}

#[test]
fn files_within_the_directory_are_resolved() {
    let root = json!({
        "$id": "https://example.com/schemas/root.json",
        "properties": {
            "colour": { "$ref": "colour.json" },
            "same": { "$ref": "https://example.com/schemas/colour.json" },
            "wall": { "$ref": "my%20parts/all.schema.json#/$defs/Wall" },
        },
    });
    let parts = json!({ "$defs": {
        "Wall": { "properties": {
            "paint": { "$ref": "../colour.json" },
            "next": { "$ref": "#/$defs/Wall" },
            "room": { "$ref": "../root.json" },
        } },
    } });
    let colour = json!({ "enum": ["red", "green"] });
    let module = types(
        "resolved",
        &[
            ("root.json", root),
            ("colour.json", colour),
            ("my parts/all.schema.json", parts),
        ],
    );
    assert_eq!(module.warnings(), []);
    for part in [
        "pub enum Colour",
        "same: Option<Colour>",
        "paint: Option<Colour>",
        "next: Option<Box<Wall>>",
        "Root>",
    ] {
        assert!(
            module.source().contains(part),
            "{part}: {}",
            module.source()
        );
    }
}

#[test]
fn any_other_reference_is_a_value_and_says_why() {
    let root = json!({ "properties": {
        "a": { "$ref": "../outside.json" },
        "b": { "$ref": "missing.json" },
        "c": { "$ref": "https://example.com/colour.json" },
    } });
    let module = types(
        "refused",
        &[
            ("in/root.json", root),
            ("outside.json", json!({ "type": "string" })),
        ],
    );
    let causes = [
        "leads out of the schema's folder",
        "cannot be read",
        "none is fetched",
    ];
    assert_eq!(module.warnings().len(), causes.len());
    for (warning, cause) in module.warnings().iter().zip(causes) {
        assert!(warning.to_string().contains(cause), "{warning}");
    }
}
