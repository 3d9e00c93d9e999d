//! Recursive untagged enums, which cost serde more with each level.

use std::cell::Cell;

use super::*;

thread_local!(static LEAVES: Cell<usize> = const { Cell::new(0) });

/// An even number, which its schema does not say. It counts how often it is read.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
struct Leaf(u8);

impl TryFrom<u8> for Leaf {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        LEAVES.set(LEAVES.get() + 1);
        assert!(LEAVES.get() < 100_000, "serde was given the text");
        (number.is_multiple_of(2))
            .then_some(Self(number))
            .ok_or("odd")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Term {
    Add {
        #[serde(alias = "on")]
        of: Box<Term>,
        plus: u8,
    },
    Scale {
        #[serde(alias = "on")]
        of: Box<Term>,
        times: u8,
    },
    Leaf(Leaf),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Tree {
    Number(u8),
    List(Vec<Tree>),
    All { all: Vec<Tree> },
    Not { not: Box<Tree> },
}

fn nested(level: &str, depth: usize, leaf: &str) -> String {
    let (opening, closing) = level.split_once('@').unwrap();
    let (opening, closing) = (opening.repeat(depth), closing.repeat(depth));
    format!(r#"{{"x":{opening}{leaf}{closing}}}"#)
}

#[test]
fn variants_that_share_the_recursive_field_are_rejected_before_the_work_doubles() {
    for (level, leaf) in [
        (r#"{"of":@,"times":2}"#, "2"),
        (r#"{"of":@,"plus":2}"#, "1"),
        (r#"{"on":@,"times":2}"#, "2"),
        (r#"{"of":@,"times":"2"}"#, "2"),
    ] {
        let error = decode::<One<Term>>(&nested(level, 40, leaf)).err();
        let is_right = |error: &str| error.contains("untagged enum");
        assert!(error.as_deref().is_some_and(is_right), "{level}: {error:?}");
    }
    let duplicated = nested(r#"{"of":@,"of":2,"times":2}"#, 40, "2");
    assert_rejected::<One<Term>>(&duplicated, "`x.of`: duplicate key");
    assert!(decode::<One<Term>>(&nested(r#"{"of":@}"#, 40, "true")).is_err());
    assert!(decode::<One<Term>>(&nested(r#"{"of":@,"times":2}"#, 12, "2")).is_ok());
}

#[test]
fn a_large_value_is_not_copied_at_each_of_many_levels() {
    let wide = format!("[{}1]", "1,".repeat(100_000));
    let error = decode::<One<Tree>>(&nested("[@]", 90, &wide)).err();
    assert!(error.unwrap().contains("untagged enum"));
    assert!(decode::<One<Tree>>(&nested("[@]", 4, &wide)).is_ok());
}

#[test]
fn depth_alone_is_no_reason_to_reject() {
    #[derive(Deserialize, JsonSchema)]
    enum Plus {
        Plus,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Minus {
        Minus,
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Signed {
        Plus { op: Plus, value: Box<Signed> },
        Minus { op: Minus, value: Box<Signed> },
        Number(u8),
    }
    assert!(decode::<One<Signed>>(&nested(r#"{"op":"Minus","value":@}"#, 90, "1")).is_ok());
    for level in ["[@]", r#"{"not":@}"#, r#"{"all":[1,@]}"#] {
        assert!(
            decode::<One<Tree>>(&nested(level, 45, "1")).is_ok(),
            "{level}"
        );
        assert!(
            decode::<One<Tree>>(&nested(level, 45, r#""1""#)).is_ok(),
            "{level}"
        );
    }
}
