use mcp_codegen::{ClientGenerator, ToolList, TypeGenerator};
use serde_json::{Value, json};

use crate::manifest::Manifest;
use crate::support::{assert_golden, path};

fn awkward() -> ToolList {
    ToolList::read(path("fixtures/awkward.json")).unwrap()
}

#[test]
fn the_client_matches_its_golden_file() {
    assert_golden(
        "golden/awkward.rs",
        &ClientGenerator::new("Awkward")
            .generate(&awkward())
            .unwrap(),
    );
}

#[test]
fn the_types_match_their_golden_file() {
    let schema: Value =
        serde_json::from_str(include_str!("../fixtures/manifest.schema.json")).unwrap();
    assert_golden(
        "golden/manifest.rs",
        &TypeGenerator::new("Manifest").generate(&schema).unwrap(),
    );
}

#[test]
fn one_schema_is_one_type_also_where_a_part_of_it_is_an_input() {
    use crate::shared::{current, refine};

    let list = ToolList::read(path("fixtures/shared.json")).unwrap();
    assert_golden(
        "golden/shared.rs",
        &ClientGenerator::new("Shared").generate(&list).unwrap(),
    );
    let filter = refine::Filter::new("open");
    let output: current::Output = serde_json::from_value(json!({ "filter": filter })).unwrap();
    let same: refine::Output = output;
    // The name that the result's part had as a type of its own is still there.
    let part: refine::OutputFilter = same.filter;
    assert_eq!(refine::Arguments::new(part).filter, filter);
}

#[test]
fn the_order_of_the_tools_changes_nothing() {
    let reversed = ToolList::new(awkward().tools().iter().rev().collect::<Vec<_>>()).unwrap();
    let generator = ClientGenerator::new("Awkward");
    assert_eq!(
        generator.generate(&reversed),
        generator.generate(&awkward())
    );
}

#[test]
fn only_the_invalid_schema_falls_back() {
    let module = ClientGenerator::new("Awkward")
        .generate(&awkward())
        .unwrap();
    let paths: Vec<_> = module
        .warnings()
        .iter()
        .map(|warning| warning.path())
        .collect();
    assert_eq!(
        paths,
        ["dangling", "invalid", "remote"].map(|name| format!("move/inputSchema/properties/{name}"))
    );
    assert!(module.warnings()[2].to_string().contains("none is fetched"));
}

#[test]
fn a_subset_keeps_its_identifiers_and_declares_what_it_shared() {
    let generator = ClientGenerator::new("Awkward");
    let whole = generator.generate(&awkward()).unwrap();
    let part = generator
        .clone()
        .only(["search-issues"])
        .generate(&awkward())
        .unwrap();
    let modules: Vec<_> = part
        .source()
        .lines()
        .filter(|line| line.starts_with("pub mod"))
        .collect();
    assert!(
        modules.len() == 1 && whole.source().contains(modules[0]),
        "{modules:?}"
    );

    let part = generator
        .clone()
        .only(["search_issues"])
        .generate(&awkward())
        .unwrap();
    assert!(
        whole.source().contains("pub use super::") && !part.source().contains("pub use super::")
    );
    assert!(generator.only(["nothing"]).generate(&awkward()).is_err());
}

#[test]
fn a_document_round_trips_through_its_types() {
    let document = json!({
        "name": "web",
        "include": [{ "name": "base", "include": [] }],
        "size": [3, 42],
        "level": "low",
        "rule": { "not": [true, { "not": false }] },
        "env": { "HOME": "/srv", "TERM": null },
    });
    let manifest: Manifest = serde_json::from_value(document.clone()).unwrap();
    assert_eq!(json!(manifest), document);
    assert_eq!(json!(Manifest::new("bare")), json!({ "name": "bare" }));
}

#[test]
fn sample_data_is_not_taken_for_a_schema() {
    let error = TypeGenerator::new("Root")
        .generate(&json!({ "port": 80 }))
        .unwrap_err();
    assert!(
        error.to_string().contains("not an example of the data"),
        "{error}"
    );
}

#[test]
fn types_and_bounds_in_other_spellings_give_the_same_module() {
    let generate = |kind: &str, two: Value| {
        let item = json!({ "type": "integer", "minimum": two });
        let schema =
            json!({ "type": kind, "prefixItems": [item, item], "minItems": two, "maxItems": two });
        TypeGenerator::new("Pair").generate(&schema).unwrap()
    };
    let plain = generate("array", json!(2));
    assert!(plain.source().contains("pub type Pair = (u64, u64);"));
    assert_eq!(generate("ARRAY", json!(2.0)), plain);
    assert_eq!(generate("array", json!("2")), plain);
}
