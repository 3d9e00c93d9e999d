//! Serializes a user's value, and rejects the numbers that JSON cannot represent.
//!
//! serde_json writes `NaN` and the infinities as `null`, and its formatter cannot tell them from
//! `None`. So the value passes through a serializer that forwards everything else.

use std::cell::RefCell;
use std::fmt::Display;
use std::io;

use serde::ser::{self, Serialize, Serializer};

use super::write::{to_vec, try_write_value};

/// Like [`try_write_value`]. The error for a non-finite number has its path, and satisfies
/// [`is_non_finite_error`].
pub fn write_finite<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) -> serde_json::Result<()> {
    let rejected = NonFiniteNumber::default();
    try_write_value(out, &Checked(value, &rejected)).map_err(|error| rejected.describe_error(error))
}

/// Such an error is wrapped as an I/O error, which writing to memory cannot otherwise produce.
pub fn is_non_finite_error(error: &serde_json::Error) -> bool {
    error.is_io()
}

/// The rejected number and its path, to which each container prepends as the error propagates.
#[derive(Default)]
struct NonFiniteNumber(RefCell<Option<(f64, String)>>);

impl NonFiniteNumber {
    #[cold]
    fn reject<E: ser::Error>(&self, number: f64) -> E {
        self.0.replace(Some((number, String::new())));
        E::custom("a number is not finite")
    }

    #[cold]
    fn prepend_segment(&self, segment: &dyn Fn() -> String) {
        if let Some((_, path)) = &mut *self.0.borrow_mut() {
            path.insert_str(0, &segment());
        }
    }

    fn prepend_member(&self, name: &str) {
        if !name.is_empty() {
            self.prepend_segment(&|| format!(".{name}"));
        }
    }

    fn describe_error(self, error: serde_json::Error) -> serde_json::Error {
        let Some((number, path)) = self.0.into_inner() else {
            return error;
        };
        let location = match path.strip_prefix('.').unwrap_or(&path) {
            "" => "it".to_owned(),
            path => format!("`{path}`"),
        };
        let message = format!("{location} is {number}, which JSON cannot carry");
        serde_json::Error::io(io::Error::other(message))
    }
}

struct Checked<'a, T: ?Sized>(&'a T, &'a NonFiniteNumber);

impl<T: Serialize + ?Sized> Serialize for Checked<'_, T> {
    fn serialize<S: Serializer>(&self, inner: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Checker::new(inner, self.1, ""))
    }
}

/// A serializer, or one of its containers.
struct Checker<'a, S> {
    inner: S,
    rejected: &'a NonFiniteNumber,
    /// The name of the container's enum variant, or an empty string.
    variant: &'static str,
    index: usize,
}

impl<'a, S> Checker<'a, S> {
    fn new(inner: S, rejected: &'a NonFiniteNumber, variant: &'static str) -> Self {
        Self {
            inner,
            rejected,
            variant,
            index: 0,
        }
    }

    /// Advances to the next element. If `result` is an error, adds the index or `member` to its path.
    fn advance<E>(&mut self, member: Option<&str>, result: Result<(), E>) -> Result<(), E> {
        if result.is_err() {
            match member {
                Some(name) => self.rejected.prepend_member(name),
                None => self
                    .rejected
                    .prepend_segment(&|| format!("[{}]", self.index)),
            }
            self.rejected.prepend_member(self.variant);
        }
        self.index += 1;
        result
    }
}

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($name),*)
        }
    )*};
}

macro_rules! open {
    ($($method:ident($($name:ident: $type:ty),*) -> $container:ident of $variant:expr;)*) => {$(
        type $container = Checker<'a, S::$container>;

        fn $method(self, $($name: $type),*) -> Result<Self::$container, S::Error> {
            Ok(Checker::new(self.inner.$method($($name),*)?, self.rejected, $variant))
        }
    )*};
}

type Name = &'static str;

impl<'a, S: Serializer> Serializer for Checker<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    forward! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    open! {
        serialize_seq(length: Option<usize>) -> SerializeSeq of "";
        serialize_tuple(length: usize) -> SerializeTuple of "";
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct of "";
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant of variant;
        serialize_map(length: Option<usize>) -> SerializeMap of "";
        serialize_struct(name: Name, length: usize) -> SerializeStruct of "";
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant of variant;
    }

    fn serialize_f32(self, value: f32) -> Result<S::Ok, S::Error> {
        match value.is_finite() {
            true => self.inner.serialize_f32(value),
            false => Err(self.rejected.reject(value.into())),
        }
    }

    fn serialize_f64(self, value: f64) -> Result<S::Ok, S::Error> {
        match value.is_finite() {
            true => self.inner.serialize_f64(value),
            false => Err(self.rejected.reject(value)),
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Checked(value, self.rejected))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        (self.inner).serialize_newtype_struct(name, &Checked(value, self.rejected))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = Checked(value, self.rejected);
        let result = (self.inner).serialize_newtype_variant(name, index, variant, &value);
        result.inspect_err(|_| self.rejected.prepend_member(variant))
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }
}

macro_rules! container {
    ($($container:ident::$method:ident($($key:ident)?);)*) => {$(
        impl<S: ser::$container> ser::$container for Checker<'_, S> {
            type Ok = S::Ok;
            type Error = S::Error;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: Name,)?
                value: &T,
            ) -> Result<(), S::Error> {
                let result = self.inner.$method($($key,)? &Checked(value, self.rejected));
                self.advance(None$(.or(Some($key)))?, result)
            }

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

container! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(key);
    SerializeStructVariant::serialize_field(key);
}

impl<S: ser::SerializeMap> ser::SerializeMap for Checker<'_, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<(), S::Error> {
        self.inner.serialize_key(key)
    }

    /// The key is no longer available, so the path has the entry's index.
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), S::Error> {
        let result = self.inner.serialize_value(&Checked(value, self.rejected));
        self.advance(None, result)
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<(), S::Error> {
        let result = self
            .inner
            .serialize_entry(key, &Checked(value, self.rejected));
        result.inspect_err(|_| {
            let key = to_vec(key);
            (self.rejected).prepend_member(String::from_utf8_lossy(&key).trim_matches('"'));
        })
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.inner.end()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;
    use serde_json::value::RawValue;

    use super::*;

    #[derive(Serialize)]
    enum Shape {
        Dot,
        Radius(f32),
        Pair(u128, f64),
        Box { sides: Vec<Option<f64>> },
    }

    fn write_to_string(value: &impl Serialize) -> Result<String, String> {
        let mut out = Vec::new();
        write_finite(&mut out, value).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn a_finite_value_is_written_as_serde_json_writes_it() {
        let sides = vec![None, Some(0.1)];
        let shapes = [
            Shape::Dot,
            Shape::Radius(0.1),
            Shape::Pair(u128::MAX, -0.0),
            Shape::Box { sides },
        ];
        let raw = RawValue::from_string("[1e400]".into()).unwrap();
        let value = (
            BTreeMap::from([(1, shapes)]),
            raw,
            'é',
            (),
            format_args!("a").to_string(),
        );
        assert_eq!(
            write_to_string(&value),
            Ok(serde_json::to_string(&value).unwrap())
        );
    }

    #[test]
    fn the_error_has_the_path_of_the_number() {
        let sides = vec![None, Some(f64::NEG_INFINITY)];
        for (shape, location) in [
            (Shape::Radius(f32::NAN), "`a[0].Radius` is NaN"),
            (Shape::Pair(1, f64::INFINITY), "`a[0].Pair[1]` is inf"),
            (Shape::Box { sides }, "`a[0].Box.sides[1]` is -inf"),
        ] {
            let error = write_to_string(&BTreeMap::from([("a", [shape])])).unwrap_err();
            assert_eq!(error, format!("{location}, which JSON cannot carry"));
        }
    }
}
