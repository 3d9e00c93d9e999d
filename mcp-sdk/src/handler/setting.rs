//! Converts the values of an attribute's options: literals, constants and run-time expressions.

use std::time::Duration;

use mcp_types::Icon;

/// An optional setting, or the reason why its text is invalid.
pub struct Setting<T>(pub(crate) Result<Option<T>, String>);

impl<T> Default for Setting<T> {
    fn default() -> Self {
        Self(Ok(None))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a duration",
    note = "pass text such as \"30s\", a `Duration`, or an `Option` of either"
)]
pub trait ToDuration {
    fn to_setting(&self) -> Setting<Duration>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a rate",
    note = "pass text such as \"10/s\", a `(u32, Duration)`, or an `Option` of either"
)]
pub trait ToRate {
    fn to_setting(&self) -> Setting<(u32, Duration)>;
}

macro_rules! setting {
    ($trait:ident: $value:ty, $parse:ident, $hint:literal) => {
        impl $trait for $value {
            fn to_setting(&self) -> Setting<$value> {
                Setting(Ok(Some(*self)))
            }
        }

        impl $trait for str {
            fn to_setting(&self) -> Setting<$value> {
                Setting(
                    $parse(self)
                        .map(Some)
                        .ok_or_else(|| format!("{self:?} {}", $hint)),
                )
            }
        }

        impl $trait for String {
            fn to_setting(&self) -> Setting<$value> {
                $trait::to_setting(self.as_str())
            }
        }

        impl<T: $trait + ?Sized> $trait for &T {
            fn to_setting(&self) -> Setting<$value> {
                T::to_setting(self)
            }
        }

        impl<T: $trait> $trait for Option<T> {
            fn to_setting(&self) -> Setting<$value> {
                self.as_ref().map(T::to_setting).unwrap_or_default()
            }
        }
    };
}

setting!(ToDuration: Duration, parse_duration, r#"is not a duration such as "500ms", "30s", "5m" or "1h""#);
setting!(ToRate: (u32, Duration), parse_rate, r#"is not a rate such as "10/s" or "100/5m""#);

fn parse_duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)];
    let (_, millis) = units.into_iter().find(|(name, _)| *name == unit)?;
    Some(Duration::from_millis(
        u64::from(number.parse::<u32>().ok()?) * millis,
    ))
}

fn parse_rate(text: &str) -> Option<(u32, Duration)> {
    let (calls, period) = text.split_once('/')?;
    let period = parse_duration(period).or_else(|| parse_duration(&format!("1{period}")))?;
    Some((calls.parse().ok()?, period))
}

/// Accepts any value that dereferences to `str`.
pub fn to_text(text: &str) -> String {
    text.to_owned()
}

pub fn concat<T, const N: usize>(lists: [Vec<T>; N]) -> Vec<T> {
    lists.into_iter().flatten().collect()
}

#[diagnostic::on_unimplemented(message = "`{Self}` is not a scope", note = "pass a string")]
pub trait ToScope {
    fn to_scope(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str> + ?Sized> ToScope for T {
    fn to_scope(&self) -> String {
        self.as_ref().to_owned()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an icon",
    note = "pass a URL as a string, or a `types::Icon`"
)]
pub trait ToIcon {
    fn to_icon(&self) -> Icon;
}

impl ToIcon for Icon {
    fn to_icon(&self) -> Icon {
        self.clone()
    }
}

impl ToIcon for &str {
    fn to_icon(&self) -> Icon {
        Icon::new(*self)
    }
}

impl ToIcon for String {
    fn to_icon(&self) -> Icon {
        Icon::new(self)
    }
}
