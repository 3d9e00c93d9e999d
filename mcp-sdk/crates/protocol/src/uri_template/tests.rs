use serde_json::json;

use super::*;

fn match_template(template: &str, uri: &str) -> Value {
    UriTemplate::parse(template).unwrap().match_uri(uri).into()
}

#[test]
fn every_operator_expands() {
    let values = json!({"a": "x y/z", "n": 7, "e": "", "l": ["p", "q"], "m": {"k": ";"}, "u": null, "z": []});
    for (template, uri) in [
        ("{a,n,u,z}", "x%20y%2Fz,7"),
        ("{+a}é{#a:3,l}", "x%20y/z%C3%A9#x%20y,p,q"),
        ("{.n,l*}{/e,l,u}", ".7.p.q//p,q"),
        ("{;e,l*,m}", ";e;l=p;l=q;m=k,%3B"),
        ("{?u,e,l}{&m*}{?z}", "?e=&l=p,q&k=%3B"),
    ] {
        assert_eq!(
            UriTemplate::parse(template)
                .unwrap()
                .expand(values.as_object().unwrap()),
            uri
        );
    }
}

#[test]
fn matching_returns_the_decoded_variables() {
    for (template, uri, variables) in [
        ("t://{a}/data", "t://x%2Fy%20z/data", json!({"a": "x/y z"})),
        ("t://{a}/data", "t://x/y/data", json!(null)),
        ("t://{a}/data", "t:///data", json!(null)),
        ("t://{a}", "t://%FF", json!(null)),
        ("t://{a}", "t://x?q", json!(null)),
        ("t://é/{a}", "t://%c3%a9/1", json!({"a": "1"})),
        (
            "t://{+path}{?v}",
            "t://a/b.c?v=1",
            json!({"path": "a/b.c", "v": "1"}),
        ),
        (
            "t://{name}{.ext}",
            "t://a.b",
            json!({"name": "a", "ext": "b"}),
        ),
        ("t://{name}.json", "t://a.b.json", json!({"name": "a.b"})),
        ("t:{/a,b}", "t:/1", json!({"a": "1"})),
        ("t:{/all*}", "t:/1/2", json!({"all": ["1", "2"]})),
        (
            "t:{?a,b}{&c*}",
            "t:?c=1&other=0&b=2&c=3",
            json!({"b": "2", "c": ["1", "3"]}),
        ),
        ("t:{?a}", "t:", json!({})),
        ("t:{?a}", "t:?a=1&a=2", json!(null)),
        ("t:{a}/{a}", "t:1/2", json!(null)),
        ("t:{h:2}/{h}", "t:ab/abc", json!({"h": "abc"})),
        ("t:{h:2}/{h}", "t:xx/abc", json!(null)),
    ] {
        assert_eq!(match_template(template, uri), variables, "{template} {uri}");
    }
}

#[test]
fn matching_is_the_inverse_of_expansion() {
    let mut rng = fastrand::Rng::with_seed(1);
    let alphabet: Vec<char> = "aZ0-_~ /?#&=,;:+%é🦀\n".chars().collect();
    for source in [
        "t://{a}/{b}",
        "t://{a,b}{/list*}{?c}",
        "t:{/a,b}{;c,list*}",
        "t:{a}{.b}{?list*}{&c}",
        "t:{list*}/{a}?k={b}{&c}",
        "t:{a}{.list*}{#path}",
        "t:/{+path}",
    ] {
        let template = UriTemplate::parse(source).unwrap();
        for _ in 0..300 {
            let mut text = |characters: &[char]| {
                String::from_iter(
                    (0..rng.usize(1..6)).map(|_| characters[rng.usize(..characters.len())]),
                )
            };
            let mut value = |name| match name {
                "list" => json!([text(&alphabet), text(&alphabet)]),
                _ => json!(text(&alphabet)),
            };
            let values: JsonObject = template
                .variables()
                .map(|name| (name.into(), value(name)))
                .collect();
            // Reserved expansion passes `%0a` through, as if it were encoded already.
            if values
                .get("path")
                .is_none_or(|path| !path.to_string().contains('%'))
            {
                assert_eq!(
                    template.match_uri(&template.expand(&values)),
                    Some(values),
                    "{source}"
                );
            }
        }
    }
}

#[test]
fn an_ambiguous_template_does_not_backtrack() {
    assert_eq!(
        match_template("{+a}x{+b}x{+c}x{+d}x{+e}y", &"x".repeat(20_000)),
        Value::Null
    );
}

#[test]
fn a_malformed_template_is_rejected() {
    for template in [
        "{a",
        "a}",
        "{}",
        "{a,}",
        "{a b}",
        "{=a}",
        "{a:0}",
        "{a:10000}",
        "{a:1*}",
        "{{a}}",
        "{é}",
    ] {
        assert!(
            UriTemplate::parse(template).unwrap_err().contains(template),
            "{template}"
        );
    }
}

#[test]
fn an_equivalent_uri_gets_the_literals_of_its_template() {
    for (template, sent, expected) in [
        (
            "MyApp://Users/{id}",
            "myapp://users/Ada",
            Some("MyApp://Users/Ada"),
        ),
        ("users://{name}", "USERS://Ada/", Some("users://Ada")),
        ("a://h{?q}", "a://h/?q=1", Some("a://h?q=1")),
        ("a://h/{?q}", "a://H?q=1", Some("a://h/?q=1")),
        (
            "a://{t}.Example/{p}",
            "a://X.eXAMPLE/Y",
            Some("a://X.Example/Y"),
        ),
        (
            "a://h/~u/%7e/é/{p}",
            "a://h/%7Eu/~/%c3%a9/%2541",
            Some("a://h/~u/%7e/é/%2541"),
        ),
        ("a://h/b/{+p}", "A://h/x/../b/c", Some("a://h/b/c")),
        ("a://h/b/{+p}", "A://h/b/%2e%2e/c", None),
        ("a://h/b/{p}", "a://h/B/c", None),
        ("a://h{/p}/b", "a://h/c/B", None),
        ("a://u@h/{p}", "a://U@h/c", None),
        ("a://h/{p}", "a://h/b%2Fc/d", None),
    ] {
        let normalized = uri::normalize_preserving_case(sent);
        let canonical = UriTemplate::parse(template)
            .unwrap()
            .canonicalize(&normalized);
        assert_eq!(canonical.as_deref(), expected, "{template} {sent}");
    }
}
