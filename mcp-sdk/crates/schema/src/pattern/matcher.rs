//! A compiled pattern.

use std::fmt;
use std::sync::OnceLock;

use regex_lite::Regex;

use super::ascii::Automaton;
use super::translate::{PatternError, translate};

pub(crate) struct Pattern {
    source: String,
    /// `None` matches everything.
    regex: Option<Regex>,
    /// Built on first use, since most patterns of a large server are never used.
    ascii: OnceLock<Option<Automaton>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Result<Self, PatternError> {
        let translated = translate(source)?;
        let regex = Regex::new(&translated).map_err(|error| match error.to_string() {
            cause if cause.contains("size limit") => PatternError::TooLarge,
            cause => PatternError::Malformed(cause),
        })?;
        Ok(Self {
            source: source.into(),
            regex: Some(regex),
            ascii: OnceLock::new(),
        })
    }

    /// Stands for a pattern that is not enforced.
    pub(crate) fn any(source: &str) -> Self {
        Self {
            source: source.into(),
            regex: None,
            ascii: OnceLock::new(),
        }
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        match self.ascii() {
            Some(automaton) if text.is_ascii() => automaton.is_match(text.as_bytes()),
            _ => self.regex_matches(text),
        }
    }

    fn ascii(&self) -> Option<&Automaton> {
        let make = || Automaton::new(self.regex.as_ref()?.as_str());
        self.ascii.get_or_init(make).as_ref()
    }

    pub(crate) fn regex_matches(&self, text: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_reads_as_in_ecma_262() {
        for (source, matching, other) in [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^[+-\d]+$", "+-1", ","),
            (r"^\p{L}+$", "é世a", "a1"),
            (r"^\p{Letter}\P{Lu}$", "Éé", "éÉ"),
            (r"^[\p{Script=Greek}\d]+$", "α1", "a"),
            (r"^[^\P{N}]$", "٣", "a"),
            (r"^\s+$", "\u{a0}\u{2003}\u{feff}\t", "\u{85}"),
            (r"^[\S]$", "\u{85}", "\u{3000}"),
            (r"^\d\w$", "1_", "٣é"),
            (r"^.$", "🦀", "\r"),
            (r"^.$", "\u{85}", "\u{2028}"),
            (r"^a$", "a", "a\n"),
            (r"^[^]$", "\n", ""),
            (r"a[]|b", "b", "a"),
            (r"^[[&&~~]+$", "[&~", "]"),
            (r"^\ud83e\udd80\u{41}\u0042\x43$", "🦀ABC", "ABC"),
            (r"^[^\ud800-\udfff]$", "a", "ab"),
            (r"^\cJ\0[\b]\/\-\<$", "\n\0\x08/-<", "<"),
            (r"^{a}]x{,2}$", "{a}]x{,2}", "xx"),
            (r"^(?<$year>\d{2,4})\b", "2026 ", "2026a"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(
                pattern.is_match(matching) && !pattern.is_match(other),
                "{source}"
            );
        }
    }

    #[test]
    fn what_only_rust_reads_keeps_its_meaning() {
        for (source, matching, other) in [
            (r"(?i)^abc$", "aBC", "ab"),
            (r"(?s)^.$", "\n", ""),
            (r"(?x)^ a b $", "ab", "a b"),
            (r"\A(?P<n>[[:alpha:]]+)\x{21}\z", "ab!", "a1!"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(
                pattern.is_match(matching) && !pattern.is_match(other),
                "{source}"
            );
        }
    }

    #[test]
    fn a_rejection_tells_a_mistake_from_what_cannot_be_enforced() {
        for source in [
            "(",
            "[a",
            "[b-a]",
            r"\p{Nothing}",
            "a\\",
            r"\Z",
            r"\u{110000}",
            "*",
        ] {
            assert!(
                matches!(Pattern::new(source), Err(PatternError::Malformed(_))),
                "{source}"
            );
        }
        for (source, error) in [
            ("(?=a)", PatternError::LookAround),
            ("(?<!a)b", PatternError::LookAround),
            (r"(a)\1", PatternError::BackReference),
            (r"(?<a>.)\k<a>", PatternError::BackReference),
            ("(a{1000}){1000}", PatternError::TooLarge),
        ] {
            assert_eq!(Pattern::new(source).err(), Some(error));
        }
    }

    #[test]
    fn the_automaton_agrees_with_the_regular_expression() {
        let parts = "a b . [ab] [^a] \\d é ( ( ) ) | * + ? {2} {1,3} {2,} *? ^ $";
        let parts = Vec::from_iter(parts.split(' '));
        let (mut random, mut compared) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..4000 {
            let middle = (0..random.usize(..7)).map(|_| parts[random.usize(..parts.len())]);
            let middle = String::from_iter(middle);
            let source = [
                ["^", ""][random.usize(..2)],
                &middle,
                ["$", ""][random.usize(..2)],
            ]
            .concat();
            let Ok(pattern) = Pattern::new(&source) else {
                continue;
            };
            let Some(ascii) = pattern.ascii() else {
                continue;
            };
            for _ in 0..20 {
                let characters =
                    (0..random.usize(..6)).map(|_| ['a', 'a', 'b', '1', '\n'][random.usize(..5)]);
                let text = String::from_iter(characters);
                assert_eq!(
                    ascii.is_match(text.as_bytes()),
                    pattern.regex_matches(&text),
                    "{source} {text:?}"
                );
                compared += 1;
            }
        }
        assert!(compared > 10_000, "{compared}");
    }
}
