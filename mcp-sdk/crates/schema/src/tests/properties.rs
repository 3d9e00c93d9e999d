use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

#[derive(Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
struct Everything {
    #[schemars(length(max = 20))]
    text: String,
    count: u64,
    ratio: f64,
    order: Option<Order>,
    holes: Vec<Option<i16>>,
    pair: (bool, String),
    by_number: BTreeMap<i32, Option<Order>>,
    outcome: Option<Result<u8, String>>,
    extra: Vec<Value>,
    #[serde(flatten)]
    shape: Shape,
    /// Makes the call fail as a whole, so that coercion runs over all the valid parts.
    quoted: u8,
}

fn text(random: &mut Rng) -> String {
    random
        .choice(["", "7", "007", "true", "null", "[1]", "{}", "4.5", "é\"\\"])
        .unwrap()
        .into()
}

fn maybe<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    random.bool().then(|| make(random))
}

fn some<T, C: FromIterator<T>>(random: &mut Rng, make: impl Fn(&mut Rng) -> T) -> C {
    (0..random.usize(..4)).map(|_| make(random)).collect()
}

fn order(random: &mut Rng) -> Order {
    random
        .choice([Order::Asc, Order::Desc, Order::Any])
        .unwrap()
}

fn shape(random: &mut Rng) -> Shape {
    match random.u8(..5) {
        0 => Shape::Circle {
            radius: random.u32(..),
            line_width: maybe(random, |random| random.u8(..)),
        },
        1 => Shape::Group {
            left: shape(random).into(),
            right: maybe(random, |random| shape(random).into()),
        },
        2 => Shape::Nested(One { x: random.i8(..) }),
        3 => Shape::Label { text: text(random) },
        _ => Shape::Empty,
    }
}

fn everything(random: &mut Rng) -> Everything {
    let shape = shape(random);
    Everything {
        // A flattened label has the same key.
        text: if let Shape::Label { text } = &shape {
            text.clone()
        } else {
            text(random)
        },
        count: random.u64(..),
        ratio: f64::from(random.i16(..)) / 4.0,
        order: maybe(random, order),
        holes: some(random, |random| maybe(random, |random| random.i16(..))),
        pair: (random.bool(), text(random)),
        by_number: some(random, |random| (random.i32(..), maybe(random, order))),
        outcome: maybe(random, |random| {
            maybe(random, |random| random.u8(..)).ok_or(text(random))
        }),
        extra: some(random, |random| text(random).into()),
        shape,
        quoted: 1,
    }
}

/// Leaves out the optional fields that are `None`.
fn canonical(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|key, member| !member.is_null() || key.parse::<i32>().is_ok());
        members.values_mut().for_each(canonical);
    }
}

#[test]
fn portable_schemas_accept_every_value_of_their_type() {
    let sent = derive_output_schema(Everything::json_schema, true).into();
    assert_eq!(lint_schema(&sent, false), []);
    let [taken, sent] =
        [published::<Everything>(), sent].map(|schema| compile(&schema, Origin::Document).unwrap());
    let mut random = Rng::with_seed(1);
    for _ in 0..1000 {
        let mut value = json!(everything(&mut random));
        assert!(fuzzing::accepts(&sent, &value), "{value}");
        canonical(&mut value);
        assert!(fuzzing::accepts(&taken, &value), "{value}");
    }
}

#[test]
fn coercion_never_changes_a_valid_value_nor_a_valid_part() {
    let (input, mut random) = (input::<Everything>(), Rng::with_seed(2));
    for _ in 0..1000 {
        let original = json!(everything(&mut random));
        let mut value = original.clone();
        assert_eq!(
            input
                .decode::<Value>(&value.to_string(), DecodeOptions::FORM)
                .unwrap(),
            original
        );
        value["quoted"] = "1".into();
        assert_eq!(
            input
                .decode::<Value>(&value.to_string(), DecodeOptions::FORM)
                .unwrap(),
            original
        );
    }
}

#[test]
fn the_fuzzing_invariants_hold_for_mixtures_of_keywords() {
    let (cases, mut random) = (Vec::from_iter(keywords::cases()), Rng::with_seed(3));
    for _ in 0..1500 {
        let picked: Vec<_> = (0..random.usize(1..4))
            .map(|_| &cases[random.usize(..cases.len())])
            .collect();
        let mixed: JsonObject = picked
            .iter()
            .flat_map(|case| into_object(case[0].clone()))
            .collect();
        let (mut bare, mut nested) = (
            json!(mixed).to_string(),
            json!({"properties": {"x": mixed}}).to_string(),
        );
        for value in picked.iter().flat_map(|case| &case[1..]) {
            bare += &format!(" {value}");
            nested += &format!("{}{}", json!({"x": value}), json!({"x": value.to_string()}));
        }
        for bytes in [bare, nested] {
            fuzzing::coercion(bytes.as_bytes());
            fuzzing::pattern(bytes.as_bytes());
            fuzzing::normalisation(bytes.as_bytes());
        }
    }
}
