//! Each diagnostic of the attributes, with its span and its message. To accept new ones, run with
//! `TRYBUILD=overwrite`.

#[test]
fn misuse_is_a_compile_error_that_names_the_fix() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
#[ignore = "the text around our notes changes with the compiler; these are for Rust 1.95"]
fn an_unsatisfied_bound_is_a_compile_error_that_names_the_fix() {
    trybuild::TestCases::new().compile_fail("tests/ui/bounds/*.rs");
}

/// An inherent method of `Client` would silently shadow a generated one of the same name.
#[test]
fn the_attribute_reserves_exactly_the_methods_of_client() {
    fn collect_client_methods(path: &std::path::Path, names: &mut Vec<String>) {
        if path.is_dir() {
            return path
                .read_dir()
                .unwrap()
                .for_each(|entry| collect_client_methods(&entry.unwrap().path(), names));
        }
        for block in std::fs::read_to_string(path)
            .unwrap()
            .split("\nimpl Client {")
            .skip(1)
        {
            for function in block
                .split("\n}")
                .next()
                .unwrap()
                .split("\n    pub ")
                .skip(1)
            {
                let (name, parameters) = function
                    .split_once("fn ")
                    .unwrap()
                    .1
                    .split_once('(')
                    .unwrap();
                if parameters
                    .trim_start()
                    .trim_start_matches('&')
                    .starts_with("self")
                {
                    names.push(name.to_owned());
                }
            }
        }
    }
    let mut inherent = Vec::new();
    collect_client_methods("../mcp-sdk/src".as_ref(), &mut inherent);
    inherent.sort();
    let diagnostics = std::fs::read_to_string("tests/ui/reserved_method_name.stderr").unwrap();
    let reserved = diagnostics
        .split("the client has a method `")
        .skip(1)
        .map(|rest| rest.split('`').next().unwrap());
    let from_the_prelude = ["clone", "into", "try_into"];
    assert_eq!(
        inherent,
        reserved
            .filter(|name| !from_the_prelude.contains(name))
            .collect::<Vec<_>>()
    );
}
