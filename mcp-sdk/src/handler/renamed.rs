//! Arguments whose names are constants. serde's `rename` accepts only a literal, so their fields
//! are renamed to placeholders, which this module maps to the wire names.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

type Names = &'static [(&'static str, &'static str)];

pub trait Renames {
    /// Each placeholder, with its name on the wire.
    const NAMES: Names;
}

pub struct Renamed<T>(pub T);

impl<T: JsonSchema + Renames> JsonSchema for Renamed<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        rename(T::json_schema(generator), T::NAMES)
    }
}

fn rename(mut schema: Schema, names: Names) -> Schema {
    let to_wire_name = |key: &str| {
        let entry = names.iter().find(|(placeholder, _)| *placeholder == key);
        entry.map_or(key, |(_, name)| name).to_owned()
    };
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (key, property) in std::mem::take(properties) {
            properties.insert(to_wire_name(&key), property);
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        for key in required {
            *key = to_wire_name(key.as_str().unwrap_or_default()).into();
        }
    }
    schema
}

impl<'de, T: Deserialize<'de> + Renames> Deserialize<'de> for Renamed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + Renames> Visitor<'de> for ObjectVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object of arguments")
            }

            fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(RenamingMap(members, T::NAMES)))
            }
        }

        deserializer
            .deserialize_map(ObjectVisitor(PhantomData))
            .map(Self)
    }
}

struct RenamingMap<A>(A, Names);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for RenamingMap<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.0.next_key::<String>()? {
            // A value sent under the placeholder would bypass validation.
            if self.1.iter().any(|(placeholder, _)| *placeholder == key) {
                self.0.next_value::<serde::de::IgnoredAny>()?;
                continue;
            }
            let entry = self.1.iter().find(|(_, name)| *name == key);
            let key = entry.map_or(key.as_str(), |(placeholder, _)| placeholder);
            return seed.deserialize(key.into_deserializer()).map(Some);
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}
