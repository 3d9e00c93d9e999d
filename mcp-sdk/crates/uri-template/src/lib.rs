//! Parses RFC 6570 URI templates, for the SDK, its macros and the client generator.
//!
//! This is a separate crate with no dependencies, so that the macros can be compiled without first
//! compiling the protocol's types. Expansion and matching are in `mcp_protocol::uri_template`.

/// A segment of a template.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Text outside braces.
    Literal(String),
    /// The contents of a pair of braces.
    Expression(Operator, Vec<Variable>),
}

/// An expression's operator: a column of the table in RFC 6570, appendix A.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operator {
    /// The operator as written. Empty for simple expansion.
    pub symbol: &'static str,
    /// The text before the first value.
    pub first: &'static str,
    /// The text between values.
    pub separator: &'static str,
    /// Whether values are written as `name=value`.
    pub is_named: bool,
    /// Whether reserved characters are left unencoded.
    pub allows_reserved: bool,
}

impl Operator {
    fn parse(expression: &str) -> Self {
        let (symbol, first, separator) = match expression.as_bytes().first() {
            Some(b'+') => ("+", "", ","),
            Some(b'#') => ("#", "#", ","),
            Some(b'.') => (".", ".", "."),
            Some(b'/') => ("/", "/", "/"),
            Some(b';') => (";", ";", ";"),
            Some(b'?') => ("?", "?", "&"),
            Some(b'&') => ("&", "&", "&"),
            _ => ("", "", ","),
        };
        Self {
            symbol,
            first,
            separator,
            is_named: matches!(symbol, ";" | "?" | "&"),
            allows_reserved: matches!(symbol, "+" | "#"),
        }
    }

    /// Whether the expression expands to query parameters.
    pub fn is_query(self) -> bool {
        self.separator == "&"
    }
}

/// A variable of an expression, with its modifier.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The name, without the modifier.
    pub name: String,
    /// Whether it has the modifier `*`, and so takes a list.
    pub explodes: bool,
    /// The `N` of the modifier `:N`: the number of characters of the value that are used.
    pub prefix: Option<u16>,
}

impl Variable {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, explodes, prefix) = match (text.strip_suffix('*'), text.split_once(':')) {
            (_, Some((name, digits))) => {
                let length = digits.parse().ok();
                let length =
                    length.filter(|length| *length < 10_000 && !digits.starts_with(['0', '+']));
                let length = length.ok_or(format!("the length in `{text}` must be 1 to 9999"))?;
                (name, false, Some(length))
            }
            (Some(name), None) => (name, true, None),
            (None, None) => (text, false, None),
        };
        if name.is_empty() || name.contains('{') {
            return Err(describe_invalid_name(name));
        }
        Ok(Self {
            name: name.into(),
            explodes,
            prefix,
        })
    }
}

/// Parses `template`, or returns the rule of RFC 6570 that it violates.
pub fn parse(template: &str) -> Result<Vec<Part>, String> {
    let parts = parse_lenient(template)?;
    match list_variables(&parts)
        .into_iter()
        .find(|name| !is_valid_name(name))
    {
        Some(name) => Err(describe_invalid_name(name)),
        None => Ok(parts),
    }
}

/// Like [`parse`], but accepts any variable name, such as the `user-id` that some servers publish.
pub fn parse_lenient(template: &str) -> Result<Vec<Part>, String> {
    let (mut parts, mut rest) = (Vec::new(), template);
    while !rest.is_empty() {
        if let Some(opened) = rest.strip_prefix('{') {
            let (expression, after) = opened.split_once('}').ok_or("a `{` has no `}`")?;
            let operator = Operator::parse(expression);
            let variables = expression[operator.symbol.len()..]
                .split(',')
                .map(Variable::parse);
            parts.push(Part::Expression(
                operator,
                variables.collect::<Result<_, _>>()?,
            ));
            rest = after;
        } else {
            let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            if literal.contains('}') {
                return Err("a `}` has no `{`; write a literal one as %7D".into());
            }
            parts.push(Part::Literal(literal.into()));
            rest = after;
        }
    }
    Ok(parts)
}

/// Returns each variable's name once, in order of appearance.
pub fn list_variables(parts: &[Part]) -> Vec<&str> {
    let mut names = Vec::new();
    for part in parts {
        let Part::Expression(_, variables) = part else {
            continue;
        };
        for variable in variables {
            if !names.contains(&variable.name.as_str()) {
                names.push(variable.name.as_str());
            }
        }
    }
    names
}

/// Whether `bytes` start with a percent-encoded byte, such as `%2F`.
pub fn starts_with_escape(bytes: &[u8]) -> bool {
    matches!(bytes, [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

fn is_valid_name(name: &str) -> bool {
    name.split('.').map(str::as_bytes).all(|segment| {
        let is_valid = |(index, byte): (usize, &u8)| {
            byte.is_ascii_alphanumeric() || *byte == b'_' || starts_with_escape(&segment[index..])
        };
        !segment.is_empty() && segment.iter().enumerate().all(is_valid)
    })
}

fn describe_invalid_name(name: &str) -> String {
    format!("`{name}` is not a variable name; use letters, digits and `_`")
}
