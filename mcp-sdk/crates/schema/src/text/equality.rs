//! Equality as JSON Schema defines it: numbers by their value, and objects in any order.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};

use serde_json::Value;

use super::string::JsonStr;
use super::value::{JsonDocument, JsonRef, Kind};
use crate::number::Number;

/// Whether `json` equals a value from a schema.
pub(crate) fn equals(json: JsonRef<'_>, value: &Value) -> bool {
    match (json.kind(), value) {
        (Kind::Null, Value::Null) => true,
        (Kind::Boolean, Value::Bool(boolean)) => (json.raw() == "true") == *boolean,
        (Kind::Number, Value::Number(number)) => json.as_number() == Some(number.into()),
        (Kind::String, Value::String(text)) => json.as_str().is_some_and(|actual| actual.is(text)),
        (Kind::Array, Value::Array(items)) => {
            let mut actual = json.items();
            (items.iter()).all(|item| actual.next().is_some_and(|actual| equals(actual, item)))
                && actual.next().is_none()
        }
        (Kind::Object, Value::Object(members)) => {
            let actual = json.members();
            actual.len() == members.len()
                && (members.iter())
                    .all(|(key, it)| actual.get(key).is_some_and(|actual| equals(actual, it)))
        }
        _ => false,
    }
}

fn are_equal(a: JsonRef<'_>, b: JsonRef<'_>) -> bool {
    let strings_equal = |a: JsonStr<'_>, b: JsonStr<'_>| a.compare(b).is_eq();
    a.kind() == b.kind()
        && match a.kind() {
            Kind::Null | Kind::Boolean => a.raw() == b.raw(),
            Kind::Number => a.as_number() == b.as_number(),
            Kind::String => (a.as_str().zip(b.as_str())).is_some_and(|(a, b)| strings_equal(a, b)),
            Kind::Array => {
                let mut others = b.items();
                a.items()
                    .all(|a| others.next().is_some_and(|b| are_equal(a, b)))
                    && others.next().is_none()
            }
            Kind::Object => {
                let (a, b) = (a.members().sorted(), b.members().sorted());
                a.len() == b.len()
                    && (a.iter().zip(b.iter()))
                        .all(|(a, b)| strings_equal(a.name, b.name) && are_equal(a.value, b.value))
            }
        }
}

fn hash(json: JsonRef<'_>, state: &mut DefaultHasher) {
    state.write_u8(json.kind() as u8);
    match (json.as_str(), json.as_number()) {
        (Some(text), _) => text.decode().hash(state),
        (_, Some(Number::Integer(integer))) => integer.hash(state),
        (_, Some(Number::Float(float))) => float.to_bits().hash(state),
        _ if !json.is_container() => json.raw().hash(state),
        _ => {
            json.items().for_each(|item| hash(item, state));
            for member in json.members().sorted().iter() {
                state.write_u8(Kind::String as u8);
                member.name.decode().hash(state);
                hash(member.value, state);
            }
            state.write_u8(u8::MAX);
        }
    }
}

/// The first item of `array` that equals an earlier one.
pub(crate) fn find_duplicate(array: JsonRef<'_>) -> Option<JsonRef<'_>> {
    // An open-addressed table of the items' offsets. A `HashSet` of values that can hash themselves
    // would be several times the size of the text. Fewer than 2,000 distinct items take under five
    // bytes each, so a list of short repeats gets no large table.
    let max = array.items().count().min(2000 + array.raw().len() / 5);
    let mut table = vec![0u32; max + max / 2 + 1];
    let keys = RandomState::new();
    array.items().find(|item| {
        let mut state = keys.build_hasher();
        hash(*item, &mut state);
        let start = (state.finish() % table.len() as u64) as usize;
        for slot in (start..table.len()).chain(0..start) {
            // No item is at 0, where the text's first bracket is at the earliest.
            if table[slot] == 0 {
                table[slot] = item.offset() as u32;
                break;
            }
            if are_equal(array.with_offset(table[slot] as usize), *item) {
                return true;
            }
        }
        false
    })
}

/// Writes well-formed `json` in pieces, as a `Value` with sorted keys would be serialized.
/// `None`, perhaps after some pieces, if serde_json would not read it as that value.
pub fn write_canonical(json: &str, write: &mut dyn FnMut(&str)) -> Option<()> {
    let text = JsonDocument::new(json)
        .ok()
        .filter(|it| !it.has_reserved_key)?;
    write_value(text.root(), write)
}

/// Reads a number as serde_json does without its feature `float_roundtrip`: at most 64 bits of digits,
/// times a power of ten. That can be off in the last digit, and the digests in sealed request state
/// are defined by it.
fn parse_digest_number(literal: &str) -> Option<serde_json::Number> {
    let number: serde_json::Number = literal.parse().ok()?;
    let Some(exact) = number
        .as_f64()
        .filter(|exact| number.is_f64() && exact.is_normal())
    else {
        return Some(number);
    };
    let unsigned = literal.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut significand = 0_u64;
    let mut append_digits = |digits: &str| {
        let append = |digit: u8| {
            significand = significand
                .checked_mul(10)?
                .checked_add(u64::from(digit - b'0'))?;
            Some(())
        };
        digits.bytes().map_while(append).count() as i64
    };
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?);
    exponent += integer.len() as i64 - append_digits(integer);
    exponent -= append_digits(fraction);
    let mut value = significand as f64;
    if exponent < -308 {
        (value, exponent) = (value / 1e308, exponent + 308);
    }
    let power: f64 = format!("1e{}", exponent.abs()).parse().ok()?;
    let value = if exponent < 0 {
        value / power
    } else {
        value * power
    };
    serde_json::Number::from_f64(value.copysign(exact))
}

fn write_value(json: JsonRef<'_>, write: &mut dyn FnMut(&str)) -> Option<()> {
    let comma = |index| if index > 0 { "," } else { "" };
    match (json.kind(), json.as_str()) {
        (Kind::Array, _) => {
            write("[");
            for (index, item) in json.items().enumerate() {
                write(comma(index));
                write_value(item, write)?;
            }
            write("]");
        }
        (Kind::Object, _) => {
            write("{");
            for (index, member) in json.members().sorted().iter().enumerate() {
                write(comma(index));
                write_value(member.key, write)?;
                write(":");
                write_value(member.value, write)?;
            }
            write("}");
        }
        (Kind::Number, _) => write(&parse_digest_number(json.raw())?.to_string()),
        (_, Some(text)) if text.has_escape() => write(&serde_json::to_string(&text.decode()).ok()?),
        _ => write(json.raw()),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_in_the_digests_of_version_1() {
        let mut text = String::new();
        let json =
            "[97.45424510282939,-0.5,7,1E3,123456789012345678901234.5,2.2250738585072014e-300]";
        write_canonical(json, &mut |piece| text.push_str(piece)).unwrap();
        assert_eq!(
            text,
            "[97.4542451028294,-0.5,7,1000.0,1.2345678901234567e+23,2.2250738585072014e-300]"
        );
    }
}
