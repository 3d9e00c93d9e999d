//! Prints the model's types, in a namespace for each operation.

use std::collections::HashSet;

use heck::ToUpperCamelCase;
use serde_json::{Value, json};

use crate::model::{Family, Id, Model, Record, Shape, Target, Type};
use crate::text::Text;

/// The name of each operation's namespace.
pub(super) struct Names(Vec<String>);

impl Names {
    pub(super) fn new(model: &Model) -> Self {
        let preferred = model.operations.iter().map(|operation| {
            let suffix = match operation.family {
                Family::Tool => "",
                Family::Prompt => "Prompt",
                Family::Resource => "Resource",
            };
            operation.ident.to_upper_camel_case() + suffix
        });
        Self(distinct(preferred, &[]))
    }

    pub(super) fn namespace(&self, operation: usize) -> &str {
        &self.0[operation]
    }
}

/// Camel case can join names that differ in snake case. A later one then gains a `_`.
pub(super) fn distinct(preferred: impl Iterator<Item = String>, reserved: &[&str]) -> Vec<String> {
    let mut taken: HashSet<_> = reserved.iter().map(|name| (*name).to_owned()).collect();
    let names = preferred.map(|mut name| {
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    });
    names.collect()
}

pub(super) fn declare(text: &mut Text, name: &str, model: &Model, names: &Names) {
    text.gap();
    text.line("/** The arguments and the result of each tool, by its name on the wire. */");
    text.block(format!("export type {name}Tools = {{"), "};", |text| {
        for (operation, namespace) in model.operations.iter().zip(&names.0) {
            if operation.family == Family::Tool {
                let key = key(&operation.name);
                text.line(format!(
                    "{key}: {{ arguments: {namespace}.Arguments; output: {namespace}.Output }};"
                ));
            }
        }
    });
    for (operation, namespace) in model.operations.iter().zip(&names.0) {
        if let Target::Uri(_) = operation.target {
            continue;
        }
        text.gap();
        text.block(
            format!("export declare namespace {namespace} {{"),
            "}",
            |text| {
                operation
                    .types
                    .clone()
                    .for_each(|id| declaration(text, model, id, names));
                if operation.family == Family::Tool && !model.declares_output(operation) {
                    let output = operation.output.as_ref().unwrap_or(&Type::Any);
                    text.line(format!("type Output = {};", format_type(model, output)));
                }
            },
        );
    }
}

fn declaration(text: &mut Text, model: &Model, id: Id, names: &Names) {
    let own = &model.types[id];
    let (name, original) = (&own.name, &model.types[own.original]);
    if own.original != id {
        let home = names.namespace(original.owner);
        return text.line(format!("type {name} = {home}.{};", original.name));
    }
    comment(text, &own.docs);
    let members: Vec<_> = match &own.shape {
        Shape::Record(record) => {
            return text.block(format!("type {name} = {{"), "};", |text| {
                fields(text, model, record)
            });
        }
        Shape::Choice(constants) => constants
            .iter()
            .map(|one| literal(&json!(one.value)))
            .collect(),
        Shape::Union(members) => members
            .iter()
            .map(|member| format_type(model, &member.ty))
            .collect(),
    };
    let union = if members.is_empty() {
        "never".to_owned()
    } else {
        members.join(" | ")
    };
    text.line(format!("type {name} = {union};"));
}

fn fields(text: &mut Text, model: &Model, record: &Record) {
    for field in &record.fields {
        comment(text, &field.docs);
        let mark = if field.is_required { "" } else { "?" };
        text.line(format!(
            "{}{mark}: {};",
            key(&field.key),
            format_type(model, &field.ty)
        ));
    }
    // An index signature covers the declared properties too, and `{}` would take anything.
    let others = match (&record.rest, record.fields.is_empty()) {
        (Some((_, ty)), true) => format_type(model, ty),
        (Some(_), false) => "unknown".to_owned(),
        (None, true) => "never".to_owned(),
        (None, false) => return,
    };
    text.line(format!("[key: string]: {others};"));
}

/// It names no global type, since one of the server's could hide it.
fn format_type(model: &Model, ty: &Type) -> String {
    match ty {
        Type::Any | Type::Custom(_) => "unknown".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer { .. } | Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Text => "string | number | boolean".into(),
        Type::List(item) => match **item {
            Type::Nullable(_) | Type::Text => format!("({})[]", format_type(model, item)),
            _ => format!("{}[]", format_type(model, item)),
        },
        Type::Tuple(items) => {
            let items: Vec<_> = items.iter().map(|item| format_type(model, item)).collect();
            format!("[{}]", items.join(", "))
        }
        Type::Map(value) => format!("{{ [key: string]: {} }}", format_type(model, value)),
        Type::Nullable(inner) => format!("{} | null", format_type(model, inner)),
        Type::Named(id) => model.types[*id].name.clone(),
    }
}

fn key(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain {
        name.to_owned()
    } else {
        literal(&json!(name))
    }
}

/// `value` as JavaScript, with escapes for what would end a line or a `<script>`, or reorder text.
pub(super) fn literal(value: &Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        match c {
            '<' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", u32::from(c));
            }
            c => text.push(c),
        }
    }
    text
}

/// `markdown` as a doc comment that it cannot end, and in which it makes no tag.
pub(super) fn comment(text: &mut Text, markdown: &str) {
    let inert = markdown
        .replace("*/", "*\\/")
        .replace("</", "<\\/")
        .replace('@', "&#64;");
    match inert.lines().collect::<Vec<_>>().as_slice() {
        [] => {}
        [only] => text.line(format!("/** {only} */")),
        lines => {
            text.line("/**");
            lines
                .iter()
                .for_each(|line| text.line(format!(" * {line}").trim_end()));
            text.line(" */");
        }
    }
}
