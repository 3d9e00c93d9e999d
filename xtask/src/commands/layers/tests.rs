use std::fs;

use super::*;

const ROOT: &str = "mod high; mod low; pub use high::High; pub use self::low::*;";
const HIGH: &str = "use crate::Low; pub struct High(Low); pub fn make() {}";

fn find_violations_in(files: &[(&str, &str)], layers: Option<&Layers>) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = directory.path().join("src").join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    find_violations(directory.path(), layers).unwrap()
}

fn check_with_low(added: &str) -> Vec<String> {
    let low = format!("pub struct Low; {added}");
    let files = [("lib.rs", ROOT), ("high/mod.rs", HIGH), ("low.rs", &low)];
    find_violations_in(&files, None)
}

#[test]
fn a_cycle_is_found_however_the_import_is_spelled() {
    for added in [
        "use crate::high::High;",
        "use crate::High;",
        "use super::{high::{High as Tall}};",
        "use crate::high::{self}; fn f(_: high::High) {}",
        "use crate::*; fn f(_: High) {}",
        "pub use crate::High; fn f(_: High) {}",
        "fn f(_: Vec<crate::High>) {}",
        "fn f() { use crate::High; }",
        "fn f() { println!(\"{}\", crate::High::NAME); }",
        "fn f() { 0..crate::High::LIMIT; }",
        "macro_rules! m { () => { $crate::High } }",
        "mod inner { use super::super::High; }",
        "#[cfg(feature = \"x\")] impl crate::High {}",
    ] {
        assert_eq!(
            check_with_low(added),
            ["a cycle: high/mod.rs -> low.rs (`Low`) -> high/mod.rs (`High`)"],
            "{added}"
        );
    }
}

#[test]
fn what_only_looks_like_an_import_makes_no_cycle() {
    for added in [
        "",
        "pub use crate::High;",
        "/// See [`crate::High`].\nfn f() {}",
        "#[cfg(test)] mod tests { use crate::High; }",
        "use crate::high::*; fn f(low: Low) { low.make() }",
        "use other::High; fn f(_: High) {}",
        "fn f(high: u8) -> impl Sized + use<> { high }",
    ] {
        assert_eq!(check_with_low(added), [""; 0], "{added}");
    }
}

#[test]
fn a_cycle_through_a_parent_and_a_third_file_is_found() {
    let files = [
        (
            "main.rs",
            "mod a; mod b; struct Cli; fn main() { a::run() }",
        ),
        ("a.rs", "pub fn run() { crate::b::made_by_a_macro() }"),
        ("b.rs", "use crate::Cli; make!();"),
    ];
    assert_eq!(
        find_violations_in(&files, None),
        ["a cycle: a.rs -> b.rs (`made_by_a_macro`) -> main.rs (`Cli`) -> a.rs (`run`)"]
    );
}

#[test]
fn an_import_that_does_not_point_down_is_named() {
    let files = [
        ("lib.rs", "mod client; mod server; mod store; mod stray;"),
        ("client.rs", "pub struct Client;"),
        ("server/mod.rs", "mod engine; mod state; mod transport;"),
        ("server/transport.rs", "use super::engine::Engine;"),
        (
            "server/engine.rs",
            "use crate::client::Client; struct Engine;",
        ),
        ("server/state.rs", "use super::engine::Engine;"),
        ("store.rs", "use crate::client::Client;"),
        ("stray.rs", ""),
    ];
    assert_eq!(
        find_violations_in(&files, Some(&SDK)),
        [
            "`stray` is in no layer; add it in xtask's `layers`",
            "server/engine.rs imports `Client` from client.rs, which is not below it",
            "server/state.rs imports `Engine` from server/engine.rs, which is not below it",
            "store.rs imports `Client` from client.rs, which is not below it",
        ]
    );
}
