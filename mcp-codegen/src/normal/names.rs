//! Makes Rust identifiers of any text.

use std::collections::{BTreeSet, HashMap};

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::Error;

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "Self", "abstract", "as", "async", "await", "become", "box", "break", "const", "continue",
    "crate", "do", "dyn", "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if",
    "impl", "in", "let", "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub",
    "ref", "return", "self", "static", "struct", "super", "trait", "true", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// The names that generated code uses without a path, which no generated type may shadow.
#[rustfmt::skip]
pub(crate) const TYPES_IN_SCOPE: &[&str] = &[
    "BTreeMap", "Box", "CallToolResult", "Clone", "Copy", "D", "Debug", "Default", "Deserialize",
    "Deserializer", "Eq", "Err", "From", "Hash", "Into", "JsonNumber", "Map", "None", "Number", "Ok",
    "Option", "Ord", "PartialEq", "PartialOrd", "Result", "Self", "Serialize", "Some", "Stream",
    "String", "Value", "Vec",
];

#[rustfmt::skip]
const SYMBOLS: &[(char, &str)] = &[
    ('!', "not"), ('#', "hash"), ('$', "dollar"), ('%', "percent"), ('&', "and"), ('*', "star"),
    ('+', "plus"), (',', "comma"), ('-', "minus"), ('.', "dot"), ('/', "slash"), (':', "colon"),
    (';', "semicolon"), ('<', "less"), ('=', "equal"), ('>', "greater"), ('?', "question"),
    ('@', "at"), ('^', "caret"), ('|', "or"), ('~', "tilde"), ('\t', "tab"), ('\n', "newline"),
];

/// Longer text is truncated. It is a sentence, not a name.
const MAX_LENGTH: usize = 96;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Case {
    Snake,
    Pascal,
}

impl Case {
    /// An identifier that typify leaves as it is.
    pub(crate) fn identifier(self, text: &str) -> String {
        let signed =
            text.starts_with(['+', '-']) && text[1..].starts_with(|c: char| c.is_ascii_digit());
        self.convert(text, signed || !text.contains(char::is_alphanumeric))
    }

    fn convert(self, text: &str, spell_symbols: bool) -> String {
        let mut words = String::new();
        for c in deunicode::deunicode(text).chars().take(MAX_LENGTH) {
            match SYMBOLS
                .iter()
                .find(|(symbol, _)| spell_symbols && *symbol == c)
            {
                Some((_, word)) => words.extend([" ", word, " "]),
                None => words.push(c),
            }
        }
        let mut name = match words.chars().find(char::is_ascii_alphanumeric) {
            None if text.is_empty() => "empty".to_owned(),
            None => "x".to_owned(),
            Some(first) if first.is_ascii_digit() => format!("x{}", words.to_snake_case()),
            Some(_) => words,
        };
        // `a_b` becomes `AB`, and that becomes `Ab`.
        loop {
            let converted = match self {
                Self::Snake => name.to_snake_case(),
                Self::Pascal => name.to_upper_camel_case(),
            };
            if converted == name {
                break;
            }
            name = converted;
        }
        match (KEYWORDS.contains(&name.as_str()), self) {
            (false, _) => name,
            (true, Self::Snake) => name + "_",
            (true, Self::Pascal) => name + "Value",
        }
    }

    /// A distinct identifier for each of the distinct `texts`, whatever their order.
    ///
    /// Of texts that collide, one that is already the identifier keeps it. The others have their
    /// symbols spelled out, and failing that get digits that depend on their own text alone.
    pub(crate) fn identifiers(self, texts: &[&str], reserved: &[&str]) -> Vec<String> {
        let mut names: Vec<_> = texts.iter().map(|text| self.identifier(text)).collect();
        for index in collisions(texts, &names) {
            // In `get-issue`, the hyphen only separates words.
            let symbols = texts[index].replace(['-', '.'], " ");
            names[index] = self.convert(&symbols, true);
        }
        let mut colliding = collisions(texts, &names);
        let is_reserved = |index: &usize| reserved.contains(&names[*index].as_str());
        let shadowing: Vec<_> = (0..texts.len()).filter(is_reserved).collect();
        let mut taken: BTreeSet<_> = names.iter().cloned().collect();
        for index in shadowing {
            names[index].push('_');
            if !taken.insert(names[index].clone()) {
                colliding.push(index);
            }
        }
        colliding.sort_by_key(|index| texts[*index]);
        colliding.dedup();
        let joint = if self == Self::Snake { "_" } else { "" };
        for index in colliding {
            let stem = names[index].trim_end_matches('_').to_owned();
            let mut digits = fingerprint(texts[index]);
            while {
                names[index] = format!("{stem}{joint}{digits:04}");
                !taken.insert(names[index].clone())
            } {
                digits += 1;
            }
        }
        names
    }
}

/// The name of a client, from the one that the user has `provided`.
pub(crate) fn client(provided: &str) -> Result<String, Error> {
    let is_camel = provided.starts_with(|c: char| c.is_ascii_uppercase())
        && provided.chars().all(|c| c.is_ascii_alphanumeric());
    let name = if is_camel {
        provided.to_owned()
    } else {
        Case::Pascal.identifier(provided)
    };
    if !provided.contains(char::is_alphanumeric) || TYPES_IN_SCOPE.contains(&name.as_str()) {
        return Err(Error::new(format!(
            "{provided:?} cannot name the client; use a name such as `Github`"
        )));
    }
    Ok(name)
}

/// The indices of the names that others have too, except where a name is its own text.
fn collisions(texts: &[&str], names: &[String]) -> Vec<usize> {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name).or_insert(0) += 1;
    }
    let collides = |index: &usize| counts[&names[*index]] > 1 && names[*index] != texts[*index];
    (0..texts.len()).filter(collides).collect()
}

/// Four digits of FNV-1a, which unlike the standard hasher is the same in every release.
fn fingerprint(text: &str) -> u32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    text.bytes().fold(0x811c_9dc5, step) % 10_000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unusual_names_become_readable_identifiers() {
        let fields = ["type", "2fa", "größe", "$ref", "", "pageSize", "self"];
        assert_eq!(
            Case::Snake.identifiers(&fields, &[]),
            [
                "type_",
                "x2fa",
                "grosse",
                "ref_",
                "empty",
                "page_size",
                "self_"
            ]
        );
        let values = ["+1", "-1", "c", "c++", "c#", ">=", "self", "a_b"];
        assert_eq!(
            Case::Pascal.identifiers(&values, &[]),
            [
                "Plus1",
                "Minus1",
                "C",
                "CPlusPlus",
                "CHash",
                "GreaterEqual",
                "SelfValue",
                "Ab"
            ]
        );
    }

    #[test]
    fn a_colliding_name_does_not_depend_on_order_or_on_the_other_names() {
        let two = Case::Snake.identifiers(&["fooBar", "foo_bar"], &[]);
        let three = Case::Snake.identifiers(&["foo_bar", "foo-bar", "fooBar"], &[]);
        assert_eq!(two[1], "foo_bar");
        assert_eq!([&two[0], &two[1]], [&three[2], &three[0]]);
        assert_ne!(three[1], three[2]);
    }
}
