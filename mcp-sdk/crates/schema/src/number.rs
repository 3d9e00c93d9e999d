//! JSON numbers compared by value, regardless of notation and serde_json's features.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Integer(i128),
    /// A fraction, or too large for `Integer`.
    Float(f64),
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        if let Some(integer) = number.as_i128() {
            return Self::Integer(integer);
        }
        // `as_f64` returns `None` for 1e999, which `arbitrary_precision` permits.
        match number
            .as_f64()
            .or_else(|| number.to_string().parse().ok())
            .unwrap_or(f64::NAN)
        {
            float if float.fract() == 0.0 && float.abs() < 1e38 => Self::Integer(float as i128),
            float => Self::Float(float),
        }
    }
}

impl Number {
    /// Reads a well-formed JSON number as serde_json does.
    pub(super) fn parse(text: &str) -> Self {
        match text.parse::<i64>() {
            Ok(integer) => Self::Integer(integer.into()),
            Err(_) => match text.parse::<serde_json::Number>() {
                Ok(number) => Self::from(&number),
                Err(_) => Self::Float(text.parse().unwrap_or(f64::NAN)),
            },
        }
    }

    /// Rounds to the nearest value of a Rust float type.
    pub(super) fn round_to(self, precision: Precision) -> Self {
        match precision {
            Precision::Exact => self,
            Precision::Single => Self::Float(f64::from(self.float() as f32)),
            Precision::Double => Self::Float(self.float()),
        }
    }

    fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub(super) fn is_integer(self) -> bool {
        self.float().fract() == 0.0
    }

    pub(super) fn is_multiple_of(self, step: Self) -> bool {
        if let (Self::Integer(integer), Self::Integer(step)) = (self, step) {
            return integer.checked_rem(step) == Some(0);
        }
        // 0.07 / 0.01 is not quite 7 in binary.
        let steps = self.float() / step.float();
        (steps - steps.round()).abs() <= steps.abs() * 4.0 * f64::EPSILON
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.partial_cmp(right),
            _ => self.float().partial_cmp(&other.float()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

/// The range of the Rust integer type that schemars calls `format`.
pub(super) fn get_integer_range(format: &str) -> Option<(Number, Number)> {
    let (min, max): (i128, i128) = match format {
        "int8" => (i8::MIN.into(), i8::MAX.into()),
        "int16" => (i16::MIN.into(), i16::MAX.into()),
        "int32" => (i32::MIN.into(), i32::MAX.into()),
        "int64" | "int" => (i64::MIN.into(), i64::MAX.into()),
        "int128" => (i128::MIN, i128::MAX),
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        "uint64" | "uint" => (0, u64::MAX.into()),
        "uint128" => return Some((Number::Integer(0), Number::Float(u128::MAX as f64))),
        _ => return None,
    };
    Some((Number::Integer(min), Number::Integer(max)))
}

/// The arithmetic of the Rust type that receives a number.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Precision {
    /// An integer type, or a schema with no Rust type.
    #[default]
    Exact,
    Single,
    Double,
}

impl Precision {
    /// Parses a well-formed JSON number to the value that the Rust type receives.
    pub(super) fn parse(self, text: &str) -> Number {
        match self {
            Self::Exact => Number::parse(text),
            Self::Single => Number::Float(text.parse::<f32>().map_or(f64::NAN, f64::from)),
            Self::Double => Number::Float(text.parse().unwrap_or(f64::NAN)),
        }
    }

    /// The magnitude up to which every integer is representable.
    pub(super) fn get_max_exact_integer(self) -> i64 {
        match self {
            Self::Exact => i64::MAX,
            Self::Single => 1 << f32::MANTISSA_DIGITS,
            Self::Double => 1 << f64::MANTISSA_DIGITS,
        }
    }
}

/// Returns the integer that a JSON float literal such as `7.0` or `1e2` denotes exactly.
///
/// Returns `None` from 2^53 on, where the sender's float may already have been rounded.
pub(super) fn parse_exact_integer(text: &str) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = integer_part
        .bytes()
        .filter(u8::is_ascii_digit)
        .chain(fraction.bytes());
    let Some(trailing_zeros) = digits.rev().position(|digit| digit != b'0') else {
        return Some(0);
    };
    let scale =
        i64::from(exponent.parse::<i32>().ok()?) + trailing_zeros as i64 - fraction.len() as i64;
    let value: f64 = text.parse().ok()?;
    (scale >= 0 && value.abs() < Precision::Double.get_max_exact_integer() as f64)
        .then_some(value as i64)
}
