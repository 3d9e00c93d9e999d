//! An instrumented deserializer that observes what a type's schema does not show.
//!
//! For a key that occurs twice, serde raises "duplicate field" with the field's declared name. An
//! untagged enum and a flattened `Option` discard their errors, so the error type records each error
//! when it is constructed. Scalars are delegated to serde_json.

use std::any::type_name;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    self, DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess, Unexpected, Visitor,
};

use crate::error::truncate;
use crate::text::value::{JsonRef, Kind};

/// Deserializes the argument type, and returns whether that succeeded.
pub(crate) type ProbeFn<'a> = &'a dyn Fn(Probe<'_>) -> bool;

/// What a run does with the marked members.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Yields each one twice in a row.
    Duplicate,
    /// Also yields `"7"` as 7, since serde reaches the duplicate only after a value that it accepts.
    DuplicateUnquoted,
    /// Yields each one again after the object's last member.
    DuplicateAtEnd,
    /// Fails if the type buffers one. It may ignore them or read them as a concrete type.
    ForbidBuffering,
    /// Records the [`ValueKind`] of the marked value. The offset is the value's, not its key's.
    Inspect,
}

/// How a type reads the inspected value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ValueKind {
    Ignored,
    /// With `deserialize_any`, which hides the type.
    Buffered,
    /// As an `Option` of a type that is not an `Option`, so null means the same as absence.
    PlainOption,
    /// As a nested `Option`, or with a custom deserializer.
    CustomOption,
    Other,
}

/// The observations of one run.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) succeeded: bool,
    /// All errors that were raised, including the discarded ones.
    pub(crate) error_count: usize,
    /// The errors that reject a value of the right type, such as a string that does not parse.
    pub(crate) value_error_count: usize,
    pub(crate) first_value_error: Option<String>,
    /// The number of "missing field" errors for each field.
    pub(crate) missing_fields: BTreeMap<&'static str, usize>,
    /// The field of the first "duplicate field" error.
    pub(crate) duplicate_field: Option<&'static str>,
    /// Whether a marked value was read with `deserialize_any`.
    pub(crate) is_buffered: bool,
    /// `None` if the run did not reach the inspected value.
    pub(crate) value_kind: Option<ValueKind>,
    inspected_type_name: &'static str,
    /// The field names of the first struct, in declaration order, with their aliases.
    pub(crate) field_names: Option<&'static [&'static str]>,
}

// serde's error constructors receive no deserializer, so the report cannot be a field of one.
thread_local!(static REPORT: RefCell<Report> = RefCell::default());

/// Deserializes `root`, applying `mode` to the members for whose offset `is_marked` is true.
pub(crate) fn run(
    deserialize: ProbeFn<'_>,
    root: JsonRef<'_>,
    mode: Mode,
    is_marked: &dyn Fn(usize) -> bool,
) -> Report {
    // Runs can nest: a type's `Deserialize` may use a `Validator`.
    let outer = REPORT.take();
    let succeeded = deserialize(Probe {
        value: root,
        mode,
        is_marked,
        role: Role::Value,
    });
    Report {
        succeeded,
        ..REPORT.replace(outer)
    }
}

/// Deserializes `root` with no marked member.
pub(crate) fn run_unmodified(deserialize: ProbeFn<'_>, root: JsonRef<'_>) -> Report {
    run(deserialize, root, Mode::Duplicate, &|_| false)
}

/// An error with no payload. Its details are in the [`Report`].
#[derive(Debug)]
pub(crate) struct ProbeError;

impl ProbeError {
    fn record(update: impl FnOnce(&mut Report)) -> Self {
        REPORT.with_borrow_mut(|report| {
            report.error_count += 1;
            update(report);
        });
        Self
    }
}

impl fmt::Display for ProbeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("invalid value")
    }
}

impl std::error::Error for ProbeError {}

impl de::Error for ProbeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = truncate(message, 120);
        Self::record(|report| {
            // An untagged enum raises this after its variants' errors.
            if !message.starts_with("data did not match any variant") {
                report.value_error_count += 1;
                report.first_value_error.get_or_insert(message);
            }
        })
    }

    fn invalid_type(_: Unexpected<'_>, _: &dyn Expected) -> Self {
        Self::record(|_| {})
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::record(|_| {})
    }

    fn unknown_field(_: &str, _: &'static [&'static str]) -> Self {
        Self::record(|_| {})
    }

    fn missing_field(field: &'static str) -> Self {
        Self::record(|report| *report.missing_fields.entry(field).or_default() += 1)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::record(|report| _ = report.duplicate_field.get_or_insert(field))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    /// A map key, which serde_json also parses as a number or a boolean.
    Key,
    Unquoted,
    Unbuffered,
    Inspected,
}

#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    value: JsonRef<'a>,
    mode: Mode,
    is_marked: &'a dyn Fn(usize) -> bool,
    role: Role,
}

type JsonDeserializer<'a> = serde_json::Deserializer<serde_json::de::StrRead<'a>>;

impl<'a> Probe<'a> {
    fn child(self, value: JsonRef<'a>, role: Role) -> Self {
        let is_inspected = self.mode == Mode::Inspect && (self.is_marked)(value.offset());
        let role = if is_inspected { Role::Inspected } else { role };
        Self {
            value,
            role,
            ..self
        }
    }

    fn feed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, ProbeError> {
        if self.role == Role::Inspected {
            REPORT.with_borrow_mut(|report| {
                report.value_kind = Some(ValueKind::Other);
                report.inspected_type_name = type_name::<S::Value>();
            });
        }
        seed.deserialize(self)
    }

    /// Records the first method that the inspected value's type calls.
    fn record_kind(self, kind: ValueKind) {
        if self.role == Role::Inspected {
            REPORT.with_borrow_mut(|report| {
                if report.value_kind == Some(ValueKind::Other) {
                    report.value_kind = Some(kind);
                }
            });
        }
    }

    fn record_option(self, option_type_name: &str) {
        REPORT.with_borrow_mut(|report| {
            // `deserialize_with` wraps the field in a private type, so the names differ.
            let is_plain = report.value_kind == Some(ValueKind::Other)
                && report.inspected_type_name == option_type_name;
            let kind = if is_plain {
                ValueKind::PlainOption
            } else {
                ValueKind::CustomOption
            };
            report.value_kind = Some(kind);
        });
    }

    fn to_json_deserializer(self) -> JsonDeserializer<'a> {
        serde_json::Deserializer::from_str(self.value.raw())
    }

    /// A deserializer for the number or boolean that the value is, or that a key contains.
    fn to_literal_deserializer(self) -> Result<JsonDeserializer<'a>, ProbeError> {
        let raw = self.value.raw();
        let literal = match self.role {
            Role::Key | Role::Unquoted => raw.trim_matches('"'),
            _ => raw,
        };
        // serde_json would copy a whole string into its error, and would ignore trailing text.
        let is_literal = matches!(literal, "true" | "false")
            || literal
                .bytes()
                .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        is_literal
            .then(|| serde_json::Deserializer::from_str(literal))
            .ok_or(ProbeError)
    }

    fn items(self) -> Result<impl SeqAccess<'a, Error = ProbeError>, ProbeError> {
        let items = self
            .value
            .items()
            .map(move |item| self.child(item, Role::Value));
        (self.value.kind() == Kind::Array)
            .then_some(Items(items))
            .ok_or(ProbeError)
    }

    fn entries(self) -> Result<impl MapAccess<'a, Error = ProbeError>, ProbeError> {
        let to_entry = move |(key, value): (JsonRef<'a>, JsonRef<'a>)| {
            let is_marked = (self.is_marked)(key.offset());
            let role = match self.mode {
                Mode::DuplicateUnquoted if is_marked => Role::Unquoted,
                Mode::ForbidBuffering if is_marked => Role::Unbuffered,
                _ => Role::Value,
            };
            let (key, value) = (self.child(key, Role::Key), self.child(value, role));
            // Duplicates inside the duplicate would double the work at each level.
            let duplicate = (
                key,
                Self {
                    is_marked: &|_| false,
                    ..value
                },
            );
            ((key, value), is_marked.then_some(duplicate))
        };
        let is_adjacent = matches!(self.mode, Mode::Duplicate | Mode::DuplicateUnquoted);
        let entries = (self.value.pairs().map(to_entry)).flat_map(move |(entry, duplicate)| {
            [entry].into_iter().chain(duplicate.filter(|_| is_adjacent))
        });
        let trailing =
            (self.mode == Mode::DuplicateAtEnd).then(|| self.value.pairs().map(to_entry));
        let trailing = trailing
            .into_iter()
            .flatten()
            .filter_map(|(_, duplicate)| duplicate);
        (self.value.kind() == Kind::Object)
            .then_some(Entries(entries.chain(trailing), None))
            .ok_or(ProbeError)
    }
}

struct Items<I>(I);

impl<'a, I: Iterator<Item = Probe<'a>>> SeqAccess<'a> for Items<I> {
    type Error = ProbeError;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ProbeError> {
        self.0.next().map(|item| item.feed(seed)).transpose()
    }
}

struct Entries<'a, I>(I, Option<Probe<'a>>);

impl<'a, I: Iterator<Item = (Probe<'a>, Probe<'a>)>> MapAccess<'a> for Entries<'a, I> {
    type Error = ProbeError;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ProbeError> {
        let Some((key, value)) = self.0.next() else {
            return Ok(None);
        };
        self.1 = Some(value);
        seed.deserialize(key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, ProbeError> {
        self.1.take().ok_or(ProbeError)?.feed(seed)
    }
}

/// Defines methods that forward to the serde_json deserializer `$reader`.
macro_rules! delegate {
    (|$probe:ident| $reader:expr; $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
            let $probe = self;
            $reader.$method(visitor).or(Err(ProbeError))
        }
    )*};
}

impl<'a> Deserializer<'a> for Probe<'a> {
    type Error = ProbeError;

    delegate! { |probe| probe.to_literal_deserializer()?;
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    delegate! { |probe| probe.to_json_deserializer();
        deserialize_char deserialize_str deserialize_string
        deserialize_bytes deserialize_byte_buf deserialize_unit
    }

    /// serde buffers through this method, and `Value` is built through it.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        match (self.role, self.value.kind()) {
            (Role::Unbuffered | Role::Inspected, _) => {
                self.record_kind(ValueKind::Buffered);
                Err(ProbeError::record(|report| report.is_buffered = true))
            }
            (_, Kind::Object) => visitor.visit_map(self.entries()?),
            (_, Kind::Array) => visitor.visit_seq(self.items()?),
            (role, _) => {
                // serde cannot parse a buffered string as an integer key, so buffer the integer.
                let is_literal =
                    role == Role::Unquoted || (role == Role::Key && self.value.is_integer_key());
                let literal = is_literal
                    .then(|| self.to_literal_deserializer().ok())
                    .flatten();
                let mut deserializer = literal.unwrap_or_else(|| self.to_json_deserializer());
                deserializer.deserialize_any(visitor).or(Err(ProbeError))
            }
        }
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        self.deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        self.record_kind(ValueKind::Ignored);
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        if self.role == Role::Inspected {
            self.record_option(type_name::<V::Value>());
            // Stopping at a nested `Option` also ends the run for `struct List(Option<Box<List>>)`.
            let is_plain =
                REPORT.with_borrow(|report| report.value_kind == Some(ValueKind::PlainOption));
            return if is_plain {
                visitor.visit_some(self)
            } else {
                Err(ProbeError)
            };
        }
        match self.value.kind() {
            Kind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        // `RawValue` requests its text with this name.
        if name.starts_with("$serde_json") {
            return self
                .to_json_deserializer()
                .deserialize_newtype_struct(name, visitor)
                .or(Err(ProbeError));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        visitor.visit_seq(self.items()?)
    }

    fn deserialize_tuple<V: Visitor<'a>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, ProbeError> {
        visitor.visit_map(self.entries()?)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        REPORT.with_borrow_mut(|report| _ = report.field_names.get_or_insert(fields));
        match self.value.kind() {
            Kind::Array => self.deserialize_seq(visitor),
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ProbeError> {
        match self.entries() {
            Ok(entries) => visitor.visit_enum(MapAccessDeserializer::new(entries)),
            Err(_) => self
                .to_json_deserializer()
                .deserialize_enum(name, variants, visitor)
                .or(Err(ProbeError)),
        }
    }
}
