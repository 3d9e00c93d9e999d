//! The string formats that are enforced. Any other `format` is an annotation.

use std::net::{Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(super) expected: &'static str,
    pub(super) accepts: fn(&str) -> bool,
}

impl Format {
    pub(super) fn named(name: &str) -> Option<Self> {
        let (expected, accepts): (_, fn(&str) -> bool) = match name {
            "date" => ("a date such as 2025-01-31", is_date),
            "time" => ("a time such as 09:30:00Z", is_time),
            "date-time" => ("a date and time such as 2025-01-31T09:30:00Z", |text| {
                text.split_once(['T', 't', ' '])
                    .is_some_and(|(date, time)| is_date(date) && is_time(time))
            }),
            "email" => ("an email address", is_email),
            "uri" => ("an absolute URI", is_uri),
            "uuid" => ("a UUID", |text| {
                text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && text
                        .bytes()
                        .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
            }),
            "ipv4" => ("an IPv4 address", |text| text.parse::<Ipv4Addr>().is_ok()),
            "ipv6" => ("an IPv6 address", |text| text.parse::<Ipv6Addr>().is_ok()),
            _ => return None,
        };
        Some(Self { expected, accepts })
    }

    /// The formats that schemars emits for types whose `Deserialize` parses the string. Only the
    /// empty string is rejected here, so that it can count as absent.
    pub(super) fn for_rust_type(name: &str) -> Option<Self> {
        Some(Self {
            expected: describe_rust_format(name)?,
            accepts: |text| !matches!(text, "" | "null"),
        })
    }
}

/// Describes a format that schemars emits for chrono, jiff or `std::net`, and that this validator
/// does not parse.
pub(crate) fn describe_rust_format(name: &str) -> Option<&'static str> {
    Some(match name {
        "partial-date-time" => "a date and time with no offset, such as 2025-01-31T09:30:00",
        "partial-time" => "a time with no offset, such as 09:30:00",
        "zoned-date-time" => {
            "a date and time with a zone, such as 2025-01-31T09:30:00+01:00[Europe/Oslo]"
        }
        "duration" => "an ISO 8601 duration, such as PT1H30M",
        "ip" => "an IPv4 or IPv6 address",
        _ => return None,
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Reads numbers of fixed widths with `separator` between them.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[u32; N]> {
    let (mut parts, mut numbers) = (text.split(separator), [0; N]);
    for (number, width) in numbers.iter_mut().zip(widths) {
        *number = parts
            .next()
            .filter(|part| part.len() == width && is_digits(part))?
            .parse()
            .ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

fn is_date(text: &str) -> bool {
    numbers(text, '-', [4, 2, 2]).is_some_and(|[year, month, day]| {
        let days = match month {
            2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (1..=days).contains(&day)
    })
}

fn is_time(text: &str) -> bool {
    let Some(zone) = text.find(['Z', 'z', '+', '-']) else {
        return false;
    };
    let (clock, zone) = text.split_at(zone);
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    is_digits(fraction)
        && matches!(numbers(clock, ':', [2; 3]), Some([..24, ..60, ..=60]))
        && match zone.strip_prefix(['+', '-']) {
            Some(offset) => matches!(numbers(offset, ':', [2; 2]), Some([..24, ..60])),
            None => zone.len() == 1,
        }
}

fn is_unbroken(text: &str) -> bool {
    !text.contains(|character: char| character.is_whitespace() || character.is_control())
}

fn is_email(text: &str) -> bool {
    is_unbroken(text)
        && text.split_once('@').is_some_and(|(user, domain)| {
            !domain.contains('@')
                && user
                    .split('.')
                    .chain(domain.split('.'))
                    .all(|part| !part.is_empty())
        })
}

fn is_uri(text: &str) -> bool {
    is_unbroken(text)
        && text.split_once(':').is_some_and(|(scheme, _)| {
            scheme.starts_with(|character: char| character.is_ascii_alphabetic())
                && scheme
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        })
}
