//! What each revision has, read from the generated tables.

use serde_json::Value;

use crate::ProtocolVersion;
use crate::generated::facts::{METHODS, TYPES};

/// A set of revisions. Bit 0 is the oldest.
pub(crate) type Revisions = u32;

pub(crate) const ALWAYS: Revisions = !0;

/// `first` and every later revision, those still to come too.
pub(crate) const fn since(first: ProtocolVersion) -> Revisions {
    ALWAYS << first as u32
}

/// `first`, `last` and the revisions between them.
pub(crate) const fn between(first: ProtocolVersion, last: ProtocolVersion) -> Revisions {
    since(first) & !(since(last) << 1)
}

pub(crate) enum Shape {
    /// The wire name of each field, the revisions that have it, and what it holds.
    Struct(&'static [(&'static str, Revisions, Link)]),
    /// The function that picks a value's variant, and what each variant holds.
    Union(fn(&Value) -> Option<usize>, &'static [Link]),
    Alias(Link),
}

pub(crate) enum Link {
    /// A value with no fields of the protocol's in it.
    Opaque,
    /// The named type, or an array of it.
    To(&'static str),
    /// A map whose values are the named type.
    Map(&'static str),
}

/// Type names are those of this crate, in any case, so that `ElicitRequestURLParams` is found too.
fn find(name: &str) -> Option<(Revisions, &'static Shape)> {
    let (_, revisions, shape) = TYPES
        .iter()
        .find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
    Some((*revisions, shape))
}

impl ProtocolVersion {
    /// Whether this revision has the request or notification `method`.
    ///
    /// The methods of the tasks extension count from 2026-07-28 on. The experimental tasks of
    /// 2025-11-25 count toward no revision.
    pub fn has_method(self, method: &str) -> bool {
        METHODS
            .iter()
            .any(|&(known, revisions)| known == method && self.is_in(revisions))
    }

    /// Whether this revision has the type of this crate called `name`, under any name or none.
    pub fn has_type(self, name: &str) -> bool {
        find(name).is_some_and(|(revisions, _)| self.is_in(revisions))
    }

    /// Whether the struct `name` has `field` in this revision. The field is spelled as on the
    /// wire, such as `outputSchema`.
    pub fn has_field(self, name: &str, field: &str) -> bool {
        let Some((revisions, Shape::Struct(fields))) = find(name) else {
            return false;
        };
        fields
            .iter()
            .any(|&(known, has, _)| known == field && self.is_in(revisions & has))
    }

    /// Removes from `value`, which is the type `name` or an array of it, every field that this
    /// revision lacks, at any depth.
    ///
    /// It leaves alone keys that no revision has, the `_meta` of results and parameters, and
    /// free-form values such as `inputSchema`. It also leaves a struct that the revision lacks
    /// altogether, such as audio in 2024-11-05, for the caller to find a substitute.
    ///
    /// ```
    /// use mcp_types::ProtocolVersion;
    /// use serde_json::json;
    ///
    /// let mut tool = json!({"name": "add", "title": "Add", "inputSchema": {"title": "Sum"}});
    /// ProtocolVersion::V2025_03_26.prune("Tool", &mut tool);
    /// assert_eq!(tool, json!({"name": "add", "inputSchema": {"title": "Sum"}}));
    /// ```
    pub fn prune(self, name: &str, value: &mut Value) {
        if let Some((revisions, shape)) = find(name) {
            self.prune_shape(revisions, shape, value);
        }
    }

    fn prune_shape(self, revisions: Revisions, shape: &Shape, value: &mut Value) {
        match (shape, value) {
            (_, Value::Array(items)) => {
                items
                    .iter_mut()
                    .for_each(|item| self.prune_shape(revisions, shape, item));
            }
            (Shape::Struct(fields), Value::Object(object)) if self.is_in(revisions) => {
                object.retain(
                    |key, value| match fields.iter().find(|(field, ..)| field == key) {
                        Some((_, has, link)) if self.is_in(*has) => {
                            self.prune_link(link, value);
                            true
                        }
                        known => known.is_none(),
                    },
                );
            }
            (Shape::Struct(_), _) => {}
            (Shape::Union(variant_of, links), value) => {
                if let Some(link) = variant_of(value).and_then(|index| links.get(index)) {
                    self.prune_link(link, value);
                }
            }
            (Shape::Alias(link), value) => self.prune_link(link, value),
        }
    }

    fn prune_link(self, link: &Link, value: &mut Value) {
        match (link, value) {
            (Link::To(name), value) => self.prune(name, value),
            (Link::Map(name), Value::Object(map)) => {
                map.values_mut().for_each(|value| self.prune(name, value))
            }
            (Link::Map(_) | Link::Opaque, _) => {}
        }
    }

    fn is_in(self, revisions: Revisions) -> bool {
        revisions & (1 << self as u32) != 0
    }
}
