//! JSON numbers.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// A JSON number that keeps its kind: 50 is sent on as `50`, and 50.0 as `50.0`.
///
/// Numbers compare by value. JSON has no NaN or infinity, so converting from a float turns NaN
/// into zero and an infinity into the nearest finite value.
///
/// ```
/// use mcp_types::Number;
///
/// assert_eq!(Number::from(50).to_string(), "50");
/// assert_eq!(Number::from(0.25).as_f64(), 0.25);
/// assert_eq!(Number::from(50), Number::from(50.0));
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Number(serde_json::Number);

impl Number {
    /// The nearest `f64`.
    pub fn as_f64(&self) -> f64 {
        // Only `arbitrary_precision` admits a number that no `f64` is near.
        let overflow = || {
            if self.0.to_string().starts_with('-') {
                f64::MIN
            } else {
                f64::MAX
            }
        };
        self.0.as_f64().unwrap_or_else(overflow)
    }

    /// The exact value, if it is written as an integer and fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.0.as_i64()
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self.0.as_i128(), other.0.as_i128()) {
            (Some(left), Some(right)) => left == right,
            _ => self.as_f64() == other.as_f64(),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        let finite = serde_json::Number::from_f64(value.clamp(f64::MIN, f64::MAX));
        Self(finite.unwrap_or_else(|| 0.into()))
    }
}

impl From<f32> for Number {
    fn from(value: f32) -> Self {
        // Widening 0.7 directly would send 0.699999988079071.
        Self::from(value.to_string().parse().unwrap_or(f64::from(value)))
    }
}

macro_rules! from_exact {
    ($($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Self(value.into())
            }
        }
    )*};
}

from_exact!(
    i8,
    i16,
    i32,
    i64,
    isize,
    u8,
    u16,
    u32,
    u64,
    usize,
    serde_json::Number
);

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        number.as_f64()
    }
}

impl From<Number> for serde_json::Value {
    fn from(number: Number) -> Self {
        Self::Number(number.0)
    }
}

/// Reads a duration. The specification has a negative one read as zero, not rejected.
pub(crate) fn milliseconds<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let number = Option::<Number>::deserialize(deserializer)?;
    Ok(number.map(|number| number.0.as_u64().unwrap_or_else(|| number.as_f64() as u64)))
}
