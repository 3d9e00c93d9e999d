//! The JSON Schema Test Suite, from github.com/json-schema-org/JSON-Schema-Test-Suite.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::value::RawValue;

use super::*;

#[derive(Deserialize)]
struct Group {
    description: String,
    schema: Value,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    description: String,
    data: Box<RawValue>,
    valid: bool,
}

#[test]
#[ignore = "needs the suite's `tests` folder in $JSON_SCHEMA_TESTS"]
fn every_schema_that_compiles_gives_the_verdicts_of_the_suite() {
    let suite = PathBuf::from(std::env::var_os("JSON_SCHEMA_TESTS").unwrap());
    let mut wrong = Vec::new();
    for (directory, dialect) in [
        ("draft6", "http://json-schema.org/draft-06/schema#"),
        ("draft7", "http://json-schema.org/draft-07/schema#"),
        (
            "draft2019-09",
            "https://json-schema.org/draft/2019-09/schema",
        ),
        (
            "draft2020-12",
            "https://json-schema.org/draft/2020-12/schema",
        ),
    ] {
        let directory = suite.join(directory);
        let files = fs::read_dir(&directory)
            .unwrap()
            .map(|it| it.unwrap().path());
        let patterns = [
            "optional/ecmascript-regex.json",
            "optional/non-bmp-regex.json",
        ];
        let mut counts = BTreeMap::<_, usize>::new();
        // `format.json` wants no format enforced, and we enforce eight.
        let files = files.filter(|file| file.is_file() && !file.ends_with("format.json"));
        for file in files.chain(patterns.map(|name| directory.join(name))) {
            let groups: Vec<Group> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            for mut group in groups {
                if let Value::Object(schema) = &mut group.schema {
                    schema.entry("$schema").or_insert(dialect.into());
                }
                let Ok(graph) = compile(&group.schema, Origin::Document) else {
                    *counts.entry("schema refused").or_default() += group.tests.len();
                    continue;
                };
                for case in group.tests {
                    *counts.entry("run").or_default() += 1;
                    if fuzzing::accepts_text(&graph, case.data.get()) != case.valid {
                        let (file, group) = (file.strip_prefix(&suite), &group.description);
                        wrong.push(format!("{file:?}: {group}: {}", case.description));
                    }
                }
            }
        }
        println!("{dialect}: {counts:?}");
        assert!(counts["run"] > 4 * counts["schema refused"]);
    }
    assert_eq!(wrong, [""; 0]);
}
