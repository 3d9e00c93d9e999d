//! The published schema, the validator and serde agree, for generated values in each serde layout.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

/// One field of each type that tools commonly use.
#[derive(Deserialize, JsonSchema, Serialize)]
struct Fields {
    #[schemars(range(min = 1, max = 200))]
    byte: u8,
    signed: i64,
    #[schemars(range(max = 0.3), extend("exclusiveMinimum" = 0))]
    single: f32,
    double: f64,
    #[schemars(length(max = 4))]
    text: String,
    flag: Option<bool>,
    order: Option<Order>,
    #[serde(
        default,
        deserialize_with = "deserialize_present",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(extend("x-mcp-nullable" = true))]
    patch: Option<Option<u8>>,
    by_number: BTreeMap<u32, String>,
    any: Value,
    date: chrono::NaiveDate,
    local: Option<chrono::NaiveDateTime>,
    clock: chrono::NaiveTime,
    instant: chrono::DateTime<chrono::Utc>,
    timestamp: jiff::Timestamp,
    civil: jiff::civil::DateTime,
    duration: jiff::SignedDuration,
    #[serde(with = "time::serde::rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    offset_time: time::OffsetDateTime,
    id: Option<uuid::Uuid>,
    url: url::Url,
    decimal: rust_decimal::Decimal,
    bytes: bytes::Bytes,
}

fn deserialize_present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<u8>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

fn generate_fields(random: &mut Rng) -> Fields {
    let seconds = random.i64(0..4_000_000_000);
    let instant = chrono::DateTime::from_timestamp(seconds, random.u32(..1_000_000_000)).unwrap();
    let timestamp = jiff::Timestamp::from_second(seconds).unwrap();
    Fields {
        byte: random.u8(1..=200),
        signed: random.i64(..),
        single: (random.f32() * 0.4).clamp(f32::MIN_POSITIVE, 0.3),
        double: (random.f64() - 0.5) * 10f64.powi(random.i32(-20..20)),
        text: random
            .choice(["", "7", "null", "[1]", "é\"\\"])
            .unwrap()
            .into(),
        flag: random.choice([None, Some(true), Some(false)]).unwrap(),
        order: random.bool().then_some(Order::Asc),
        patch: random.choice([None, Some(None), Some(Some(3))]).unwrap(),
        by_number: (0..random.u8(..3))
            .map(|_| (random.u32(..), "a".into()))
            .collect(),
        any: json!({"list": [random.f64(), "7"]}),
        date: instant.date_naive(),
        local: random.bool().then(|| instant.naive_utc()),
        clock: instant.time(),
        instant,
        timestamp,
        civil: timestamp.to_zoned(jiff::tz::TimeZone::UTC).datetime(),
        duration: jiff::SignedDuration::from_millis(random.i64(-100_000..100_000)),
        offset_time: time::OffsetDateTime::from_unix_timestamp(seconds).unwrap(),
        id: random
            .bool()
            .then(|| uuid::Uuid::from_u128(random.u128(..))),
        url: format!("https://example.com/{}?a=b", random.u32(..))
            .parse()
            .unwrap(),
        decimal: rust_decimal::Decimal::new(random.i64(..), random.u32(..10)),
        bytes: (0..random.u8(..4)).map(|_| random.u8(..)).collect(),
    }
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(tag = "tag")]
enum Tagged<T> {
    Fields(Box<T>),
    Empty,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(untagged)]
enum Untagged<T> {
    Limited {
        #[schemars(range(max = 5))]
        size: u32,
    },
    Fields(Box<T>),
}

/// `serde_json::to_value` would widen an `f32`, and the wire does not.
fn to_wire_value(value: &impl Serialize) -> Value {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Omits each `None`, as the typed client does.
fn omit_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(omit_nulls),
        Value::Object(members) => {
            members.retain(|key, member| !member.is_null() || key == "patch" || key == "any");
            members.values_mut().for_each(omit_nulls);
        }
        _ => {}
    }
}

fn collect_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        collect_pointers(member, format!("{pointer}/{key}"), pointers);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect_pointers(item, format!("{pointer}/{index}"), pointers);
    }
    pointers.push(pointer);
}

/// Replaces, quotes, removes or adds one value.
fn mutate(arguments: &mut Value, random: &mut Rng) {
    let replacements = json!([
        null,
        "",
        "null",
        "x",
        0,
        7,
        -1,
        300,
        1.5,
        1e39,
        1e-50,
        true,
        [],
        {},
        [1]
    ]);
    let replacement = random
        .choice(replacements.as_array().unwrap())
        .unwrap()
        .clone();
    let mut pointers = Vec::new();
    collect_pointers(arguments, String::new(), &mut pointers);
    let pointer = if random.u8(..4) == 0 {
        random
            .choice(["", "/x", "/x/0", "/x/1"])
            .unwrap()
            .to_owned()
    } else {
        random.choice(pointers).unwrap()
    };
    match (random.u8(..3), arguments.pointer_mut(&pointer)) {
        (0, Some(Value::Object(members))) => {
            let key = random.choice([
                "where",
                "size",
                "Flag",
                "3",
                "$serde_json::private::RawValue",
            ]);
            members.insert(key.unwrap().into(), replacement);
        }
        (1, Some(Value::Object(members))) => {
            let removed = random.choice(members.keys().cloned());
            members.retain(|key, _| Some(key) != removed.as_ref());
        }
        (0, Some(value)) => *value = value.to_string().into(),
        (_, Some(value)) => *value = replacement,
        (_, None) => {}
    }
}

/// Whether `received` is `sent`, or a coercion of it that the manual lists.
fn is_delivered(key: &str, sent: &Value, received: &Value) -> bool {
    match (sent, received) {
        (Value::Object(sent), Value::Object(received)) => {
            let is_sent =
                |(key, member): (&String, &Value)| member.is_null() || sent.contains_key(key);
            received.iter().all(is_sent)
                && sent.iter().all(|(key, member)| match received.get(key) {
                    Some(received) => is_delivered(key, member, received),
                    None => member.is_null() && key != "patch",
                })
        }
        (Value::Array(sent), Value::Array(received)) => {
            sent.len() == received.len()
                && sent
                    .iter()
                    .zip(received)
                    .all(|(sent, received)| is_delivered("", sent, received))
        }
        (Value::Array(sent), Value::Object(received)) => {
            sent.is_empty() && received.values().all(Value::is_null)
        }
        (Value::Number(sent), Value::Number(received)) => match key {
            "single" => {
                sent.as_f64().map(|number| number as f32)
                    == received.as_f64().map(|number| number as f32)
            }
            "double" => sent.as_f64() == received.as_f64(),
            _ => sent == received,
        },
        // These two types define a second input form.
        (Value::Number(sent), Value::String(received)) if key == "decimal" => received
            .parse::<f64>()
            .is_ok_and(|received| (received - sent.as_f64().unwrap()).abs() < 1e-28),
        (Value::String(sent), _) if key == "bytes" => json!(sent.as_bytes()) == *received,
        (Value::String(sent), _) if !received.is_string() => serde_json::from_str(sent)
            .is_ok_and(|parsed: Value| !parsed.is_null() && is_delivered(key, &parsed, received)),
        _ => sent == received,
    }
}

fn assert_agreement<T: DeserializeOwned + JsonSchema + Serialize>(wrap: fn(Fields) -> T) {
    let (input, mut random) = (input::<T>(), Rng::with_seed(24));
    let schemas = [
        input.published_schema().clone(),
        derive_output_schema(T::json_schema, true),
    ];
    for schema in &schemas {
        let text = json!(schema).to_string();
        assert!(
            !text.contains(r#""format":"partial"#) && !text.contains("x-mcp-"),
            "{text}"
        );
    }
    let [input_validator, output_validator] =
        schemas.map(|schema| OutputValidator::new(&schema).unwrap());
    let (mut accepted_count, mut rejected_count) = (0, 0);
    for _ in 0..400 {
        let mut sent = to_wire_value(&wrap(generate_fields(&mut random)));
        assert_eq!(output_validator.validate(&sent.to_string()), Ok(()));
        omit_nulls(&mut sent);
        let mutation_count = random.u8(..3);
        (0..mutation_count).for_each(|_| mutate(&mut sent, &mut random));
        match input.decode::<T>(&sent.to_string(), DecodeOptions::TOOL) {
            Ok(value) => {
                let mut received = to_wire_value(&value);
                assert!(
                    is_delivered("", &sent, &received),
                    "sent {sent}\nreceived {received}"
                );
                omit_nulls(&mut received);
                assert_eq!(
                    input_validator.validate(&received.to_string()),
                    Ok(()),
                    "{sent}"
                );
                accepted_count += usize::from(mutation_count > 0);
            }
            Err(error) => {
                assert!(mutation_count > 0, "{sent}: {error}");
                rejected_count += 1;
            }
        }
    }
    assert!(
        accepted_count > 10 && rejected_count > 50,
        "{accepted_count} {rejected_count}"
    );
}

#[test]
fn a_function_receives_what_was_sent_in_plain_containers() {
    assert_agreement(|fields| fields);
    assert_agreement(|fields| One {
        x: vec![Some(fields)],
    });
    assert_agreement(|fields| One { x: (7u8, fields) });
}

#[test]
fn a_function_receives_what_was_sent_where_serde_buffers() {
    assert_agreement(|inner| Flat {
        query: "a".into(),
        inner,
    });
    assert_agreement(|fields| Flat {
        query: "a".into(),
        inner: Some(fields),
    });
    assert_agreement(|fields| Tagged::Fields(fields.into()));
    assert_agreement(|fields| One {
        x: Untagged::Fields(fields.into()),
    });
}

fn wrap_in_list<T>(value: T) -> One<Vec<Option<T>>> {
    One {
        x: vec![Some(value)],
    }
}

fn wrap_in_flattened_option<T>(value: T) -> One<Flat<Option<T>>> {
    One {
        x: Flat {
            query: "a".into(),
            inner: Some(value),
        },
    }
}

fn wrap_in_tagged_enum<T>(value: T) -> One<Tagged<T>> {
    One {
        x: Tagged::Fields(value.into()),
    }
}

fn wrap_in_untagged_enum<T>(value: T) -> One<Untagged<T>> {
    One {
        x: Untagged::Fields(value.into()),
    }
}

/// Generates a type for each ordered pair of layouts, and a test for each outer layout.
macro_rules! test_nested_layouts {
    (@pairs $outer:ident, [$($inner:ident),*]) => {
        $(assert_agreement(|fields| $outer($inner(fields)));)*
    };
    ($inner:tt, $($name:ident: $outer:ident),*) => {
        $(
            #[test]
            fn $name() {
                test_nested_layouts!(@pairs $outer, $inner);
            }
        )*
    };
}

test_nested_layouts!(
    [wrap_in_list, wrap_in_flattened_option, wrap_in_tagged_enum, wrap_in_untagged_enum],
    each_layout_is_delivered_inside_a_list: wrap_in_list,
    each_layout_is_delivered_inside_a_flattened_option: wrap_in_flattened_option,
    each_layout_is_delivered_inside_a_tagged_enum: wrap_in_tagged_enum,
    each_layout_is_delivered_inside_an_untagged_enum: wrap_in_untagged_enum
);

#[test]
fn an_empty_string_is_absent_for_every_formatted_type_of_a_read_only_tool() {
    #[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
    struct Optional {
        id: Option<uuid::Uuid>,
        url: Option<url::Url>,
        date: Option<chrono::NaiveDate>,
        local: Option<chrono::NaiveDateTime>,
        duration: Option<jiff::SignedDuration>,
        decimal: Option<rust_decimal::Decimal>,
        address: Option<std::net::IpAddr>,
    }
    for key in [
        "id", "url", "date", "local", "duration", "decimal", "address",
    ] {
        let raw = json!({key: ""}).to_string();
        assert_eq!(decode(&raw), Ok(Optional::default()), "{key}");
        assert!(
            decode_tool::<Optional>(&raw)
                .unwrap_err()
                .contains("omit the argument"),
            "{key}"
        );
    }
}

#[test]
fn a_format_that_clients_do_not_know_moves_to_the_description() {
    assert_eq!(
        published::<One<chrono::NaiveDateTime>>()["properties"]["x"],
        json!({"type": "string", "description": "Format: a date and time with no offset, such as 2025-01-31T09:30:00."})
    );
}
