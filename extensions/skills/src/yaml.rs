//! YAML 1.2 as JSON.
//!
//! The tree is built here from the parser's events, because a client reads a server's YAML, and the
//! library's own loader bounds neither its depth nor what its aliases expand to.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};
use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser, Tag};
use yaml_rust2::scanner::{Marker, ScanError, TScalarStyle};

const MAX_DEPTH: usize = 64;
/// The maximum estimated size of the tree, including the copies for anchors and aliases.
const MAX_TREE_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;

/// The value of a document. An error has the line and the column.
pub(crate) fn to_json(text: &str) -> Result<Value, String> {
    // YAML forbids these, and the parser would treat a NUL as the end of the text.
    if let Some(line) = find_line(text, |c| c.is_ascii_control() && !matches!(c, '\t' | '\r')) {
        return Err(format!("line {line} has a control character"));
    }
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        tree_bytes: 0,
    };
    reader.read_document().map_err(|error| {
        let (line, column) = (error.marker().line(), error.marker().col() + 1);
        let hint = match find_line(text, |c| c == '\u{a0}') {
            Some(line) => {
                format!("; line {line} has a no-break space, which YAML takes for a letter")
            }
            None if error.info().starts_with("mapping values") => {
                "; put a value that has \": \" in quotes".to_owned()
            }
            None => String::new(),
        };
        format!("line {line}, column {column}: {}{hint}", error.info())
    })
}

fn find_line(text: &str, predicate: fn(char) -> bool) -> Option<usize> {
    Some(text.lines().position(|line| line.contains(predicate))? + 1)
}

#[derive(Clone)]
struct Node {
    value: Value,
    /// The number of collections on its longest path.
    height: usize,
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// Each with its estimated size.
    anchors: HashMap<usize, (Node, usize)>,
    tree_bytes: usize,
}

impl Reader<'_> {
    fn read_document(&mut self) -> Result<Value, ScanError> {
        let mut document = None;
        loop {
            match self.parser.next_token()? {
                (Event::StreamEnd, _) => return Ok(document.unwrap_or_default()),
                (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
                (_, marker) if document.is_some() => {
                    return Err(ScanError::new(marker, "a second document begins"));
                }
                (event, marker) => document = Some(self.read_node(event, marker, 0)?.value),
            }
        }
    }

    fn read_node(&mut self, event: Event, marker: Marker, depth: usize) -> Result<Node, ScanError> {
        let too_deep =
            || ScanError::new_string(marker, format!("this nests deeper than {MAX_DEPTH} levels"));
        let initial_bytes = self.tree_bytes;
        self.add_size(NODE_BYTES, marker)?;
        let (node, anchor) = match event {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Event::Scalar(text, style, anchor, tag) => {
                self.add_size(text.len(), marker)?;
                let value = parse_scalar(text, style, tag).ok_or_else(|| {
                    ScanError::new(marker, "JSON has no such number; put it in quotes")
                })?;
                (Node { value, height: 0 }, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.read_sequence(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.read_mapping(depth + 1)?, anchor),
            Event::Alias(anchor) => {
                let anchored = self.anchors.get(&anchor).cloned();
                let (node, size) = anchored
                    .ok_or_else(|| ScanError::new(marker, "this alias is inside what it names"))?;
                self.add_size(size, marker)?;
                if depth + node.height > MAX_DEPTH {
                    return Err(too_deep());
                }
                (node, 0)
            }
            _ => return Err(ScanError::new(marker, "a value is missing")),
        };
        if anchor != 0 {
            let size = self.tree_bytes - initial_bytes;
            self.add_size(size, marker)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn read_sequence(&mut self, depth: usize) -> Result<Node, ScanError> {
        let (mut items, mut height) = (Vec::new(), 1);
        loop {
            let item = match self.parser.next_token()? {
                (Event::SequenceEnd, _) => {
                    return Ok(Node {
                        value: items.into(),
                        height,
                    });
                }
                (event, marker) => self.read_node(event, marker, depth)?,
            };
            height = height.max(item.height + 1);
            items.push(item.value);
        }
    }

    fn read_mapping(&mut self, depth: usize) -> Result<Node, ScanError> {
        let (mut members, mut height) = (Map::new(), 1);
        loop {
            let (event, marker) = self.parser.next_token()?;
            if event == Event::MappingEnd {
                return Ok(Node {
                    value: members.into(),
                    height,
                });
            }
            let key = match self.read_node(event, marker, depth)?.value {
                Value::String(key) => key,
                Value::Array(_) | Value::Object(_) => {
                    return Err(ScanError::new(marker, "a key must be text"));
                }
                other => other.to_string(),
            };
            if members.contains_key(&key) {
                let key = crate::protocol::quote(&key);
                return Err(ScanError::new_string(
                    marker,
                    format!("the key {key} is there twice"),
                ));
            }
            let (event, marker) = self.parser.next_token()?;
            let member = self.read_node(event, marker, depth)?;
            height = height.max(member.height + 1);
            members.insert(key, member.value);
        }
    }

    fn add_size(&mut self, bytes: usize, marker: Marker) -> Result<(), ScanError> {
        self.tree_bytes += bytes;
        match self.tree_bytes > MAX_TREE_BYTES {
            true => Err(ScanError::new(marker, "this expands to more than 16 MiB")),
            false => Ok(()),
        }
    }
}

/// `None` for an infinity or a NaN.
fn parse_scalar(text: String, style: TScalarStyle, tag: Option<Tag>) -> Option<Value> {
    if style != TScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str") {
        return Some(text.into());
    }
    Some(match Yaml::from_str(&text) {
        Yaml::Null => Value::Null,
        Yaml::Boolean(flag) => flag.into(),
        Yaml::Integer(number) => number.into(),
        real @ Yaml::Real(_) => Number::from_f64(real.as_f64()?)?.into(),
        // The core schema has these too.
        _ if matches!(&*text, "Null" | "NULL") => Value::Null,
        _ => text.into(),
    })
}
