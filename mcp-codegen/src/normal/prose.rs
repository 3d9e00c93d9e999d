//! Makes untrusted text into Markdown that rustdoc shows as text.
//!
//! Lists, emphasis, inline code and bare URLs keep their meaning. Nothing becomes a doctest, HTML,
//! an image or a link to an item.

/// Where lines wrap, so that they fit at the depth of a field.
const WIDTH: usize = 86;

pub(crate) fn markdown(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let mut lines = Vec::new();
    let mut fenced = false;
    for line in text
        .trim()
        .split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
    {
        let line: String = line.chars().map(visible).collect();
        let start = line.trim_start();
        let is_fence = start.starts_with("```") && !start.trim_start_matches('`').contains('`');
        if is_fence {
            lines.push(if fenced { "```" } else { "```text" }.to_owned());
            fenced = !fenced;
        } else if fenced {
            lines.push(line.trim_end().replace("```", "` ` `"));
        } else {
            wrap(&words(&line), &mut lines);
        }
    }
    if fenced {
        lines.push("```".into());
    }
    lines.join("\n")
}

/// rustc rejects the characters that reorder text, and terminals obey the controls.
fn visible(c: char) -> char {
    match c {
        '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        c if c.is_control() => char::REPLACEMENT_CHARACTER,
        c => c,
    }
}

/// The escaped words of a line. With its runs of spaces gone, no part of it is indented code.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let (mut word, mut rest) = (String::new(), line);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if c.is_whitespace() {
            words.push(std::mem::take(&mut word));
        } else if let Some(span) = code_span(rest).filter(|_| !word.ends_with('`')) {
            word += span;
            length = span.len();
        } else if let Some(url) = url(rest) {
            word.extend(["<", url, ">"]);
            length = url.len();
        } else {
            if matches!(c, '\\' | '`' | '~' | '[' | ']' | '<') {
                word.push('\\');
            }
            word.push(c);
        }
        rest = &rest[length..];
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// The inline code that `text` starts with. In a table, a `|` would end it early.
fn code_span(text: &str) -> Option<&str> {
    let (code, after) = text.strip_prefix('`')?.split_once('`')?;
    let is_plain = !code.is_empty() && !code.contains('|') && !after.starts_with('`');
    is_plain.then(|| &text[..code.len() + 2])
}

fn url(text: &str) -> Option<&str> {
    let rest = text
        .strip_prefix("https://")
        .or(text.strip_prefix("http://"))?;
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-._~:/?#@&+=%".contains(c);
    let after = rest.trim_start_matches(is_part);
    let url = text[..text.len() - after.len()].trim_end_matches(['.', ':', '?']);
    (after.len() < rest.len()).then_some(url)
}

fn wrap(words: &[String], lines: &mut Vec<String>) {
    let mut line = String::new();
    for word in words {
        if !line.is_empty() && line.len() + word.len() >= WIDTH {
            lines.push(std::mem::take(&mut line));
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line += word;
    }
    lines.push(line);
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

    use super::*;

    #[test]
    fn ordinary_prose_keeps_its_code_and_links() {
        assert_eq!(
            markdown("Use `a<b>` or [c], see https://example.com/x.\r\n```rust\n  f()\n```"),
            "Use `a<b>` or \\[c\\], see <https://example.com/x>.\n```text\n  f()\n```"
        );
    }

    #[test]
    fn no_text_becomes_a_doctest_html_or_a_link_to_an_item() {
        #[rustfmt::skip]
        let pieces = [
            "`", "`", "```", "~~~", "rust", "\n", "\n", "\n\n", "\r", "    ", "\t", " ", "- ", "> ", "1. ",
            "<b>", "[a]", "(b)", ": c", "!", "\\", "|", "|-|", "#", "http://a", "\u{202e}", "\u{1b}",
        ];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..14))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let safe = markdown(&text);
            assert!(!safe.contains(['\r', '\u{1b}', '\u{202e}']), "{text:?}");
            for event in Parser::new_ext(&safe, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
            {
                let is_inert = match &event {
                    Event::Start(Tag::CodeBlock(kind)) => {
                        *kind == CodeBlockKind::Fenced("text".into())
                    }
                    Event::Start(Tag::Link { link_type, .. }) => *link_type == LinkType::Autolink,
                    Event::Start(Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_) => {
                        false
                    }
                    _ => true,
                };
                assert!(is_inert, "{text:?} became {safe:?}, with {event:?}");
            }
        }
    }
}
