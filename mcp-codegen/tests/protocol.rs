//! The protocol pipeline, on a small protocol of our own with two revisions.

use mcp_codegen::protocol::{Overlay, Source, from_file, import, modules, to_file};
use serde_json::{Value, from_value, json};

const OLD: &str = "2001-01-01";
const NEW: &str = "2002-02-02";

fn sources() -> Vec<Source> {
    let old = json!({"definitions": {
        "PaintRequest": {"type": "object", "required": ["method", "params"], "properties": {
            "method": {"type": "string", "const": "paint"},
            "params": {"type": "object", "required": ["colour", "coats"], "properties": {
                "colour": {"type": "string", "description": "Their prose."},
                "coats": {"type": "integer"},
            }},
        }},
    }});
    let new = json!({"$defs": {
        "PaintRequest": {"type": "object", "required": ["method", "params"], "properties": {
            "method": {"type": "string", "const": "paint"},
            "params": {"$ref": "#/$defs/Paint"},
        }},
        "Paint": {"description": "Their prose.", "allOf": [
            {"type": "object", "required": ["colour"], "properties": {"colour": {"type": "string"}}},
            {"type": "object", "required": ["finish"], "properties": {
                "finish": {"anyOf": [{"const": "gloss"}, {"const": "matt"}]},
                "description": {"type": "array", "items": {"type": "number"}},
            }},
        ]},
    }});
    [(OLD, old), (NEW, new)]
        .map(|(revision, document)| Source {
            revision: revision.into(),
            document,
        })
        .into()
}

fn topic() -> Value {
    json!({
        "doc": "Painting.",
        "Paint": {"doc": "A job.", "fields": {"colour": "A.", "coats": "B.", "finish": "C.", "description": "D."}},
        "PaintFinish": {"doc": "A look.", "values": [["matt", "Dull."], ["gloss", "Shiny."]]},
    })
}

fn model(topic: Value) -> Result<Value, mcp_codegen::Error> {
    let topics = [("paint".into(), from_value(topic).unwrap())].into();
    import(
        &sources(),
        &Overlay {
            rules: Default::default(),
            topics,
        },
    )
}

#[test]
fn a_field_is_required_only_if_every_revision_requires_it() {
    assert_eq!(
        model(topic()).unwrap()["$defs"]["Paint"]["required"],
        json!(["colour"])
    );
}

#[test]
fn an_inline_object_of_an_old_revision_merges_with_its_later_name() {
    let model = model(topic()).unwrap();
    let revisions =
        |field: &str| model["$defs"]["Paint"]["properties"][field]["x-revisions"].clone();
    assert_eq!(
        ["coats", "colour", "finish"].map(revisions),
        [json!([OLD]), json!([OLD, NEW]), json!([NEW])]
    );
    assert_eq!(
        model["x-methods"]["paint"],
        json!({"params": "Paint", "revisions": [OLD, NEW]})
    );
}

#[test]
fn official_prose_is_dropped_but_a_property_named_description_is_not() {
    let model = model(topic()).unwrap();
    assert!(!model.to_string().contains("Their prose"));
    assert_eq!(
        model["$defs"]["Paint"]["properties"]["description"]["type"],
        "array"
    );
}

#[test]
fn every_gap_between_the_overlay_and_the_schemas_is_reported_at_once() {
    let topic =
        json!({"doc": "", "Paint": {"doc": "", "fields": {"shade": ""}}, "Brush": {"doc": ""}});
    let error = model(topic).unwrap_err().to_string();
    for gap in [
        "`PaintFinish` is new",
        "describe the field `colour`",
        "no field `shade`",
        "`Brush` is described",
    ] {
        assert!(error.contains(gap), "{error}");
    }
}

#[test]
fn a_topic_becomes_a_module_with_constructors_and_nothing_needless() {
    let files = modules(&model(topic()).unwrap()).unwrap();
    let paint = &files["paint.rs"];
    for wanted in [
        "pub fn new(colour: impl Into<String>)",
        "pub description: Option<Vec<Number>>",
        "/// Dull.",
    ] {
        assert!(paint.contains(wanted), "{paint}");
    }
    assert!(paint.find("Matt,") < paint.find("Gloss,"), "{paint}");
    assert!(
        !paint.contains("ConversionError") && !paint.contains("::std::"),
        "{paint}"
    );
    assert!(files["version.rs"].contains("LATEST: Self = Self::V2002_02_02"));
}

#[test]
fn a_constructor_cannot_take_an_optional_field() {
    let mut topic = topic();
    topic["Paint"]["new"] = json!(["coats"]);
    let error = modules(&model(topic).unwrap()).unwrap_err().to_string();
    assert!(error.contains("`Paint` lists `coats`"), "{error}");
}

#[test]
fn a_model_of_another_format_is_rejected() {
    let mut model = model(topic()).unwrap();
    model["x-format"] = json!(2);
    assert!(
        modules(&model)
            .unwrap_err()
            .to_string()
            .contains("cargo xtask import")
    );
}

const NEXT: &str = "2003-03-03";

/// The two revisions with an extension of the second, and perhaps a third with one more field.
fn extended(has_next: bool, rules: Value) -> Value {
    let mut sources = sources();
    let mut next = sources[1].document.clone();
    let extension = json!({"$defs": {"DryRequest": {"type": "object", "properties": {
        "method": {"type": "string", "const": "dry"},
    }}}});
    sources.push(Source {
        revision: NEW.into(),
        document: extension,
    });
    let mut topic = topic();
    if has_next {
        next["$defs"]["Paint"]["allOf"][0]["properties"]["primer"] = json!({"type": "boolean"});
        topic["Paint"]["fields"]["primer"] = json!("E.");
        sources.push(Source {
            revision: NEXT.into(),
            document: next,
        });
    }
    let overlay = Overlay {
        rules: from_value(rules).unwrap(),
        topics: [("paint".into(), from_value(topic).unwrap())].into(),
    };
    import(&sources, &overlay).unwrap()
}

#[test]
fn a_new_revision_changes_only_the_entries_that_it_changes() {
    let [before, after] = [false, true].map(|has_next| extended(has_next, json!({})));
    let (old, mut new) = (to_file(&before), to_file(&after));
    let properties = new["$defs"]["Paint"]["properties"].as_object_mut().unwrap();
    assert_eq!(
        properties.remove("primer").unwrap()["x-revisions"],
        "2003-03-03.."
    );
    assert_eq!(properties["coats"]["x-revisions"], "2001-01-01..2001-01-01");
    assert_eq!(
        (&old["$defs"], &old["x-methods"]),
        (&new["$defs"], &new["x-methods"])
    );

    let [old, new] = [before, after].map(|model| modules(&model).unwrap()["facts.rs"].clone());
    let added: Vec<_> = new
        .lines()
        .filter(|line| !old.contains(line))
        .map(str::trim)
        .collect();
    assert_eq!(added, [r#"("primer", since(V2003_03_03), Opaque),"#]);
}

#[test]
fn the_model_opens_from_a_file_of_either_format() {
    let model = extended(true, json!({}));
    assert_eq!(from_file(to_file(&model)).unwrap(), model);
    assert_eq!(from_file(model.clone()).unwrap(), model);
    assert!(from_file(json!({"x-format": 3})).is_err());
}

#[test]
fn an_extension_carries_over_to_a_new_revision() {
    let model = extended(true, json!({}));
    assert_eq!(model["x-methods"]["dry"]["revisions"], json!([NEW, NEXT]));
}

#[test]
fn a_revision_is_not_advertised_until_the_overlay_says_so() {
    let source = &modules(&extended(true, json!({"latest": NEW}))).unwrap()["version.rs"];
    assert!(
        source.contains("&[Self::V2001_01_01,Self::V2002_02_02,]"),
        "{source}"
    );
    assert!(source.contains("LATEST: Self = Self::V2002_02_02"));
    assert!(source.contains("not served yet.\nV2003_03_03,"));
}
