// Written by `cargo xtask codegen` from schema/mcp.schema.json. Do not edit.

//! The kinds of field that an elicitation form may have.

use std::fmt;

use serde::Deserialize;
use serde::Deserializer;
use serde::Serialize;
use serde::de;
use serde_json::Value;

use super::support;
use crate::*;

/// A yes or no.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BooleanSchema {
    #[serde(rename = "type")]
    type_: support::IsBoolean,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<bool>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl BooleanSchema {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            type_: support::IsBoolean::Fixed,
            default: None,
            description: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: bool) -> Self {
        self.default = Some(default);
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// One labelled option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EnumOption {
    /// The value that is sent when it is chosen.
    #[serde(rename = "const")]
    pub const_: String,
    /// The name to show to people.
    pub title: String,
}

impl EnumOption {
    /// Creates one from its required fields.
    pub fn new(const_: impl Into<String>, title: impl Into<String>) -> Self {
        Self {
            const_: const_.into(),
            title: title.into(),
        }
    }
}

/// A choice of any kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum EnumSchema {
    /// A choice of one plain option.
    UntitledSingleSelect(UntitledSingleSelectEnumSchema),
    /// A choice of one labelled option.
    TitledSingleSelect(TitledSingleSelectEnumSchema),
    /// A choice of several plain options.
    UntitledMultiSelect(UntitledMultiSelectEnumSchema),
    /// A choice of several labelled options.
    TitledMultiSelect(TitledMultiSelectEnumSchema),
    /// A choice of one labelled option, as 2025-06-18 writes it.
    LegacyTitled(LegacyTitledEnumSchema),
}

impl EnumSchema {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "array"
            && !value["items"]["enum"].is_null()
            && !value["items"]["type"].is_null()
        {
            Some(2)
        } else if value["type"] == "string"
            && !value["enum"].is_null()
            && !value["enumNames"].is_null()
        {
            Some(4)
        } else if value["type"] == "string" && !value["enum"].is_null() {
            Some(0)
        } else if value["type"] == "string" && !value["oneOf"].is_null() {
            Some(1)
        } else if value["type"] == "array" && !value["items"]["anyOf"].is_null() {
            Some(3)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for EnumSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::UntitledSingleSelect),
            Some(1) => serde_json::from_value(value).map(Self::TitledSingleSelect),
            Some(2) => serde_json::from_value(value).map(Self::UntitledMultiSelect),
            Some(3) => serde_json::from_value(value).map(Self::TitledMultiSelect),
            Some(4) => serde_json::from_value(value).map(Self::LegacyTitled),
            _ => {
                return Err(de::Error::custom(
                    "invalid EnumSchema: expected `type: array` with `items.enum` with `items.type` or `type: string` with `enum` with `enumNames` or `type: string` with `enum` or `type: string` with `oneOf` or `type: array` with `items.anyOf`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<UntitledSingleSelectEnumSchema> for EnumSchema {
    fn from(value: UntitledSingleSelectEnumSchema) -> Self {
        Self::UntitledSingleSelect(value)
    }
}

impl From<TitledSingleSelectEnumSchema> for EnumSchema {
    fn from(value: TitledSingleSelectEnumSchema) -> Self {
        Self::TitledSingleSelect(value)
    }
}

impl From<UntitledMultiSelectEnumSchema> for EnumSchema {
    fn from(value: UntitledMultiSelectEnumSchema) -> Self {
        Self::UntitledMultiSelect(value)
    }
}

impl From<TitledMultiSelectEnumSchema> for EnumSchema {
    fn from(value: TitledMultiSelectEnumSchema) -> Self {
        Self::TitledMultiSelect(value)
    }
}

impl From<LegacyTitledEnumSchema> for EnumSchema {
    fn from(value: LegacyTitledEnumSchema) -> Self {
        Self::LegacyTitled(value)
    }
}

/// A choice of one labelled option, as 2025-06-18 writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LegacyTitledEnumSchema {
    #[serde(rename = "type")]
    type_: support::IsString,
    /// The options.
    #[serde(rename = "enum")]
    pub enum_: Vec<String>,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Their labels, in the same order.
    #[serde(rename = "enumNames", skip_serializing_if = "Option::is_none")]
    pub enum_names: Option<Vec<String>>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl LegacyTitledEnumSchema {
    /// Creates one from its required fields.
    pub fn new(enum_: impl Into<Vec<String>>) -> Self {
        Self {
            type_: support::IsString::Fixed,
            enum_: enum_.into(),
            default: None,
            description: None,
            enum_names: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<String>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`enum_names`](Self::enum_names).
    #[must_use]
    pub fn with_enum_names(mut self, enum_names: impl Into<Vec<String>>) -> Self {
        self.enum_names = Some(enum_names.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// A choice of several options.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum MultiSelectEnumSchema {
    /// A choice of several plain options.
    Untitled(UntitledMultiSelectEnumSchema),
    /// A choice of several labelled options.
    Titled(TitledMultiSelectEnumSchema),
}

impl MultiSelectEnumSchema {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "array"
            && !value["items"]["enum"].is_null()
            && !value["items"]["type"].is_null()
        {
            Some(0)
        } else if value["type"] == "array" && !value["items"]["anyOf"].is_null() {
            Some(1)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for MultiSelectEnumSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::Untitled),
            Some(1) => serde_json::from_value(value).map(Self::Titled),
            _ => {
                return Err(de::Error::custom(
                    "invalid MultiSelectEnumSchema: expected `type: array` with `items.enum` with `items.type` or `type: array` with `items.anyOf`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<UntitledMultiSelectEnumSchema> for MultiSelectEnumSchema {
    fn from(value: UntitledMultiSelectEnumSchema) -> Self {
        Self::Untitled(value)
    }
}

impl From<TitledMultiSelectEnumSchema> for MultiSelectEnumSchema {
    fn from(value: TitledMultiSelectEnumSchema) -> Self {
        Self::Titled(value)
    }
}

/// A number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NumberSchema {
    /// Whether fractions are allowed.
    #[serde(rename = "type")]
    pub type_: NumberType,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Number>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The greatest value allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<Number>,
    /// The least value allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<Number>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl NumberSchema {
    /// Creates one from its required fields.
    pub fn new(type_: impl Into<NumberType>) -> Self {
        Self {
            type_: type_.into(),
            default: None,
            description: None,
            maximum: None,
            minimum: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<Number>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`maximum`](Self::maximum).
    #[must_use]
    pub fn with_maximum(mut self, maximum: impl Into<Number>) -> Self {
        self.maximum = Some(maximum.into());
        self
    }

    /// Sets [`minimum`](Self::minimum).
    #[must_use]
    pub fn with_minimum(mut self, minimum: impl Into<Number>) -> Self {
        self.minimum = Some(minimum.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// The kind of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NumberType {
    /// A whole number.
    #[serde(rename = "integer")]
    Integer,
    /// Any number.
    #[serde(rename = "number")]
    Number,
}

impl NumberType {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Number => "number",
        }
    }
}

impl fmt::Display for NumberType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One field of a form.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum PrimitiveSchemaDefinition {
    /// Free text.
    String(StringSchema),
    /// A number.
    Number(NumberSchema),
    /// A yes or no.
    Boolean(BooleanSchema),
    /// A choice of one plain option.
    UntitledSingleSelect(UntitledSingleSelectEnumSchema),
    /// A choice of one labelled option.
    TitledSingleSelect(TitledSingleSelectEnumSchema),
    /// A choice of several plain options.
    UntitledMultiSelect(UntitledMultiSelectEnumSchema),
    /// A choice of several labelled options.
    TitledMultiSelect(TitledMultiSelectEnumSchema),
    /// A choice of one labelled option, as 2025-06-18 writes it.
    LegacyTitled(LegacyTitledEnumSchema),
}

impl PrimitiveSchemaDefinition {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "array"
            && !value["items"]["enum"].is_null()
            && !value["items"]["type"].is_null()
        {
            Some(5)
        } else if value["type"] == "string"
            && !value["enum"].is_null()
            && !value["enumNames"].is_null()
        {
            Some(7)
        } else if value["type"] == "string" && !value["enum"].is_null() {
            Some(3)
        } else if value["type"] == "string" && !value["oneOf"].is_null() {
            Some(4)
        } else if value["type"] == "array" && !value["items"]["anyOf"].is_null() {
            Some(6)
        } else if value["type"] == "string" {
            Some(0)
        } else if value["type"] == "boolean" {
            Some(2)
        } else {
            Some(1)
        }
    }
}

impl<'de> Deserialize<'de> for PrimitiveSchemaDefinition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::String),
            Some(1) => serde_json::from_value(value).map(Self::Number),
            Some(2) => serde_json::from_value(value).map(Self::Boolean),
            Some(3) => serde_json::from_value(value).map(Self::UntitledSingleSelect),
            Some(4) => serde_json::from_value(value).map(Self::TitledSingleSelect),
            Some(5) => serde_json::from_value(value).map(Self::UntitledMultiSelect),
            Some(6) => serde_json::from_value(value).map(Self::TitledMultiSelect),
            Some(7) => serde_json::from_value(value).map(Self::LegacyTitled),
            _ => {
                return Err(de::Error::custom(
                    "invalid PrimitiveSchemaDefinition: expected `type: array` with `items.enum` with `items.type` or `type: string` with `enum` with `enumNames` or `type: string` with `enum` or `type: string` with `oneOf` or `type: array` with `items.anyOf` or `type: string` or `type: boolean`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<StringSchema> for PrimitiveSchemaDefinition {
    fn from(value: StringSchema) -> Self {
        Self::String(value)
    }
}

impl From<NumberSchema> for PrimitiveSchemaDefinition {
    fn from(value: NumberSchema) -> Self {
        Self::Number(value)
    }
}

impl From<BooleanSchema> for PrimitiveSchemaDefinition {
    fn from(value: BooleanSchema) -> Self {
        Self::Boolean(value)
    }
}

impl From<UntitledSingleSelectEnumSchema> for PrimitiveSchemaDefinition {
    fn from(value: UntitledSingleSelectEnumSchema) -> Self {
        Self::UntitledSingleSelect(value)
    }
}

impl From<TitledSingleSelectEnumSchema> for PrimitiveSchemaDefinition {
    fn from(value: TitledSingleSelectEnumSchema) -> Self {
        Self::TitledSingleSelect(value)
    }
}

impl From<UntitledMultiSelectEnumSchema> for PrimitiveSchemaDefinition {
    fn from(value: UntitledMultiSelectEnumSchema) -> Self {
        Self::UntitledMultiSelect(value)
    }
}

impl From<TitledMultiSelectEnumSchema> for PrimitiveSchemaDefinition {
    fn from(value: TitledMultiSelectEnumSchema) -> Self {
        Self::TitledMultiSelect(value)
    }
}

impl From<LegacyTitledEnumSchema> for PrimitiveSchemaDefinition {
    fn from(value: LegacyTitledEnumSchema) -> Self {
        Self::LegacyTitled(value)
    }
}

/// A choice of one option.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)]
pub enum SingleSelectEnumSchema {
    /// A choice of one plain option.
    Untitled(UntitledSingleSelectEnumSchema),
    /// A choice of one labelled option.
    Titled(TitledSingleSelectEnumSchema),
}

impl SingleSelectEnumSchema {
    /// The index of the variant that `value` claims to be.
    pub(crate) fn variant_of(value: &Value) -> Option<usize> {
        if value["type"] == "string" && !value["enum"].is_null() {
            Some(0)
        } else if value["type"] == "string" && !value["oneOf"].is_null() {
            Some(1)
        } else {
            None
        }
    }
}

impl<'de> Deserialize<'de> for SingleSelectEnumSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = <Value as Deserialize>::deserialize(deserializer)?;
        let decoded = match Self::variant_of(&value) {
            Some(0) => serde_json::from_value(value).map(Self::Untitled),
            Some(1) => serde_json::from_value(value).map(Self::Titled),
            _ => {
                return Err(de::Error::custom(
                    "invalid SingleSelectEnumSchema: expected `type: string` with `enum` or `type: string` with `oneOf`",
                ));
            }
        };
        decoded.map_err(de::Error::custom)
    }
}

impl From<UntitledSingleSelectEnumSchema> for SingleSelectEnumSchema {
    fn from(value: UntitledSingleSelectEnumSchema) -> Self {
        Self::Untitled(value)
    }
}

impl From<TitledSingleSelectEnumSchema> for SingleSelectEnumSchema {
    fn from(value: TitledSingleSelectEnumSchema) -> Self {
        Self::Titled(value)
    }
}

/// What a text field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StringFormat {
    /// A day, such as `2026-07-28`.
    #[serde(rename = "date")]
    Date,
    /// An RFC 3339 timestamp.
    #[serde(rename = "date-time")]
    DateTime,
    /// An email address.
    #[serde(rename = "email")]
    Email,
    /// A URI.
    #[serde(rename = "uri")]
    Uri,
}

impl StringFormat {
    /// The value as it is written in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Date => "date",
            Self::DateTime => "date-time",
            Self::Email => "email",
            Self::Uri => "uri",
        }
    }
}

impl fmt::Display for StringFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Free text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StringSchema {
    #[serde(rename = "type")]
    type_: support::IsString,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What the text has to be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<StringFormat>,
    /// The most characters allowed.
    #[serde(rename = "maxLength", skip_serializing_if = "Option::is_none")]
    pub max_length: Option<i64>,
    /// The fewest characters allowed.
    #[serde(rename = "minLength", skip_serializing_if = "Option::is_none")]
    pub min_length: Option<i64>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl StringSchema {
    /// Creates one with no optional field set.
    pub fn new() -> Self {
        Self {
            type_: support::IsString::Fixed,
            default: None,
            description: None,
            format: None,
            max_length: None,
            min_length: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<String>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`format`](Self::format).
    #[must_use]
    pub fn with_format(mut self, format: impl Into<StringFormat>) -> Self {
        self.format = Some(format.into());
        self
    }

    /// Sets [`max_length`](Self::max_length).
    #[must_use]
    pub fn with_max_length(mut self, max_length: impl Into<i64>) -> Self {
        self.max_length = Some(max_length.into());
        self
    }

    /// Sets [`min_length`](Self::min_length).
    #[must_use]
    pub fn with_min_length(mut self, min_length: impl Into<i64>) -> Self {
        self.min_length = Some(min_length.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// The labelled options of a multiple choice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TitledEnumItems {
    /// The options.
    #[serde(rename = "anyOf")]
    pub any_of: Vec<EnumOption>,
}

impl TitledEnumItems {
    /// Creates one from its required fields.
    pub fn new(any_of: impl Into<Vec<EnumOption>>) -> Self {
        Self {
            any_of: any_of.into(),
        }
    }
}

/// A choice of several labelled options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TitledMultiSelectEnumSchema {
    #[serde(rename = "type")]
    type_: support::IsArray,
    /// The options.
    pub items: TitledEnumItems,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Vec<String>>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The most options that may be chosen.
    #[serde(rename = "maxItems", skip_serializing_if = "Option::is_none")]
    pub max_items: Option<i64>,
    /// The fewest options that may be chosen.
    #[serde(rename = "minItems", skip_serializing_if = "Option::is_none")]
    pub min_items: Option<i64>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl TitledMultiSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(items: impl Into<TitledEnumItems>) -> Self {
        Self {
            type_: support::IsArray::Fixed,
            items: items.into(),
            default: None,
            description: None,
            max_items: None,
            min_items: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<Vec<String>>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`max_items`](Self::max_items).
    #[must_use]
    pub fn with_max_items(mut self, max_items: impl Into<i64>) -> Self {
        self.max_items = Some(max_items.into());
        self
    }

    /// Sets [`min_items`](Self::min_items).
    #[must_use]
    pub fn with_min_items(mut self, min_items: impl Into<i64>) -> Self {
        self.min_items = Some(min_items.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// A choice of one labelled option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TitledSingleSelectEnumSchema {
    #[serde(rename = "type")]
    type_: support::IsString,
    /// The options.
    #[serde(rename = "oneOf")]
    pub one_of: Vec<EnumOption>,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl TitledSingleSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(one_of: impl Into<Vec<EnumOption>>) -> Self {
        Self {
            type_: support::IsString::Fixed,
            one_of: one_of.into(),
            default: None,
            description: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<String>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// The plain options of a multiple choice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UntitledEnumItems {
    #[serde(rename = "type")]
    type_: support::IsString,
    /// The options.
    #[serde(rename = "enum")]
    pub enum_: Vec<String>,
}

impl UntitledEnumItems {
    /// Creates one from its required fields.
    pub fn new(enum_: impl Into<Vec<String>>) -> Self {
        Self {
            type_: support::IsString::Fixed,
            enum_: enum_.into(),
        }
    }
}

/// A choice of several plain options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UntitledMultiSelectEnumSchema {
    #[serde(rename = "type")]
    type_: support::IsArray,
    /// The options.
    pub items: UntitledEnumItems,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Vec<String>>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The most options that may be chosen.
    #[serde(rename = "maxItems", skip_serializing_if = "Option::is_none")]
    pub max_items: Option<i64>,
    /// The fewest options that may be chosen.
    #[serde(rename = "minItems", skip_serializing_if = "Option::is_none")]
    pub min_items: Option<i64>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl UntitledMultiSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(items: impl Into<UntitledEnumItems>) -> Self {
        Self {
            type_: support::IsArray::Fixed,
            items: items.into(),
            default: None,
            description: None,
            max_items: None,
            min_items: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<Vec<String>>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`max_items`](Self::max_items).
    #[must_use]
    pub fn with_max_items(mut self, max_items: impl Into<i64>) -> Self {
        self.max_items = Some(max_items.into());
        self
    }

    /// Sets [`min_items`](Self::min_items).
    #[must_use]
    pub fn with_min_items(mut self, min_items: impl Into<i64>) -> Self {
        self.min_items = Some(min_items.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

/// A choice of one plain option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UntitledSingleSelectEnumSchema {
    #[serde(rename = "type")]
    type_: support::IsString,
    /// The options.
    #[serde(rename = "enum")]
    pub enum_: Vec<String>,
    /// The value that the form starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// A longer explanation, for people and models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl UntitledSingleSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(enum_: impl Into<Vec<String>>) -> Self {
        Self {
            type_: support::IsString::Fixed,
            enum_: enum_.into(),
            default: None,
            description: None,
            title: None,
        }
    }

    /// Sets [`default`](Self::default).
    #[must_use]
    pub fn with_default(mut self, default: impl Into<String>) -> Self {
        self.default = Some(default.into());
        self
    }

    /// Sets [`description`](Self::description).
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets [`title`](Self::title).
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}
