//! The options file.

use mcp_codegen::{Error, Generator, Module, ToolList};
use serde_json::json;

use crate::support::directory;
use crate::{generator, list};

fn generate(test: &str, options: &str) -> Result<Module, Error> {
    let files = [
        ("options.toml", options.to_owned()),
        ("sample.json", r#"{"login": "ada"}"#.to_owned()),
    ];
    let directory = directory(test, &files);
    let generator = Generator::read(directory.join("options.toml"));
    std::fs::remove_dir_all(directory).unwrap();
    generator?.rust(&list("tracker"))
}

#[test]
fn an_invalid_option_is_rejected_with_its_cause() {
    #[rustfmt::skip]
    let cases = [
        ("", "the client has no name"),
        ("name = 'T'\nderive = []", "options.toml: line 2: unknown field `derive`"),
        ("name = 'T'\nnumbers = 'whole numbers'", "\"whole numbers\" is not a Rust type"),
        ("name = 'T'\nonly = ['cpy']", "no tool, prompt or resource \"cpy\""),
        ("name = 'T'\n[replace]\n'*/hour' = 'f64'", "\"*/hour\" in [replace] matches nothing"),
        ("name = 'T'\n[rename]\ncopy = 'my copy'", "write \"my_copy\""),
        ("name = 'T'\n[rename]\ncopy = 'find'", "gives both copy and find the name `find`"),
        ("name = 'T'\n[results]\ncopy = 'sample.json'", "not an example of the data"),
        ("name = 'T'\n[results]\ncopy = 'gone.json'", "options.toml: gone.json: "),
    ];
    for (options, expected) in cases {
        let error = generate("mistakes", options).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_module() {
    let plain = "name = 'T' # The client.\n[results.copy]\nproperties.bytes.type = 'integer'\n";
    let module = generate("saved", plain).unwrap();
    assert!(module.source().contains("pub bytes: Option<i64>"));
    let saved = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    assert_eq!(generate("saved", &saved).unwrap(), module);
}

#[test]
fn the_most_specific_pattern_wins_and_a_fraction_exempts_a_number() {
    let options = "name = 'T'\nnumbers = 'i64'\n[replace]\n'*/id' = 'u32'\n'find/*/id' = 'u8'";
    let module = generate("patterns", options).unwrap();
    for field in [
        "id: u32",
        "id: u8",
        "hours: Option<i64>",
        "weight: Option<Number>",
    ] {
        assert!(module.source().contains(field), "{field}");
    }
}

#[test]
fn a_subset_may_omit_the_target_of_a_setting() {
    let module = generator()
        .only(["find", "review"])
        .rust(&list("tracker"))
        .unwrap();
    assert!(
        module.source().contains("pub fn review(") && !module.source().contains("create_issue")
    );
}

#[test]
fn a_build_script_learns_every_file_that_was_read() {
    let generator = generator();
    let names: Vec<_> = generator
        .files()
        .iter()
        .map(|file| file.file_name().unwrap())
        .collect();
    assert_eq!(names, ["tracker.toml", "user.schema.json"]);
}

#[test]
fn a_malformed_prompt_or_template_is_omitted_with_a_warning() {
    let snapshot = json!({ "tools": [], "prompts": [{}], "resourceTemplates": [{ "name": "n", "uriTemplate": "n://{id" }] });
    let module = Generator::new("T")
        .rust(&ToolList::new(snapshot).unwrap())
        .unwrap();
    let paths: Vec<_> = module
        .warnings()
        .iter()
        .map(|warning| warning.path())
        .collect();
    assert_eq!(paths, ["prompts/0", "resourceTemplates/0"]);
}
