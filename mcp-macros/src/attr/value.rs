//! Parses the values of options. A literal is checked here, and any other expression by the SDK,
//! when the handler is registered.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::parse::ParseStream;
use syn::{Expr, LitBool, LitStr, Token};

/// `[a, b]`, or one expression for the whole list.
#[derive(Clone)]
pub(crate) enum List {
    Each(Vec<Expr>),
    Whole(Box<Expr>),
}

impl List {
    pub(super) fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(match input.parse()? {
            Expr::Array(array) => Self::Each(array.elems.into_iter().collect()),
            text if string_literal(&text).is_some() => {
                let message = format!("write a list: `[{}]`", text.to_token_stream());
                return Err(syn::Error::new_spanned(text, message));
            }
            whole => Self::Whole(Box::new(whole)),
        })
    }
}

/// The text of a string literal. `None` for any other expression.
pub(crate) fn string_literal(expression: &Expr) -> Option<String> {
    let text = syn::parse2::<LitStr>(expression.to_token_stream());
    text.ok().map(|text| text.value())
}

/// Rejects unknown and repeated options.
pub(super) struct OptionSet {
    known: Vec<&'static str>,
    seen: Vec<String>,
}

impl OptionSet {
    pub(super) fn new(known: Vec<&'static str>) -> Self {
        Self {
            known,
            seen: Vec::new(),
        }
    }

    pub(super) fn insert(&mut self, meta: &ParseNestedMeta<'_>) -> syn::Result<String> {
        let name = meta.path.to_token_stream().to_string();
        let message = if !self.known.contains(&name.as_str()) {
            let known = self.known.join(", ");
            format!("`{name}` is not an option here; use one of: {known}")
        } else if self.seen.contains(&name) {
            format!("`{name}` is given twice; remove one")
        } else {
            self.seen.push(name.clone());
            return Ok(name);
        };
        Err(syn::Error::new_spanned(&meta.path, message))
    }
}

/// Skips the rest of an option that has an error.
pub(super) fn skip_option(input: ParseStream<'_>) -> syn::Result<()> {
    while !(input.is_empty() || input.peek(Token![,])) {
        input.parse::<TokenTree>()?;
    }
    Ok(())
}

pub(super) fn parse_flag(meta: &ParseNestedMeta<'_>) -> syn::Result<bool> {
    if meta.input.peek(Token![=]) {
        Ok(meta.value()?.parse::<LitBool>()?.value)
    } else {
        Ok(true)
    }
}

pub(super) fn parse_bare_or_quoted<T: syn::parse::Parse>(input: ParseStream<'_>) -> syn::Result<T> {
    if input.peek(LitStr) {
        input.parse::<LitStr>()?.parse()
    } else {
        input.parse()
    }
}

/// Accepts an expression that is not a literal, or a string that satisfies `is_valid`.
fn check_literal(expression: Expr, is_valid: fn(&str) -> bool, hint: &str) -> syn::Result<Expr> {
    match string_literal(&expression) {
        Some(text) if is_valid(&text) => Ok(expression),
        None if !matches!(expression, Expr::Lit(_)) => Ok(expression),
        _ => Err(syn::Error::new_spanned(expression, hint)),
    }
}

pub(super) fn parse_text(input: ParseStream<'_>) -> syn::Result<Expr> {
    check_literal(input.parse()?, |_| true, "write a string, or a constant")
}

/// Parses the input of `json!`.
pub(super) fn parse_object(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    if input.peek(syn::token::Brace) {
        return Ok(input.parse::<Group>()?.into_token_stream());
    }
    let hint = r#"write a JSON object: `meta = { "com.example/key": 1 }`"#;
    Ok(check_literal(input.parse()?, |_| false, hint)?.into_token_stream())
}

pub(super) fn parse_scopes(input: ParseStream<'_>) -> syn::Result<List> {
    let is_token: fn(&str) -> bool = |text| {
        let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
        !text.is_empty() && text.bytes().all(is_allowed)
    };
    let hint =
        r#"write each scope as a string of its own, with no spaces: `["a:read", "a:write"]`"#;
    let list = List::parse(input)?;
    if let List::Each(scopes) = &list {
        for scope in scopes {
            check_literal(scope.clone(), is_token, hint)?;
        }
    }
    Ok(list)
}

fn is_duration(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    ["ms", "s", "m", "h"].contains(&unit) && text[..text.len() - unit.len()].parse::<u32>().is_ok()
}

pub(super) fn parse_duration(input: ParseStream<'_>) -> syn::Result<Expr> {
    let hint = r#"write a duration such as "500ms", "30s", "5m" or "1h""#;
    check_literal(input.parse()?, is_duration, hint)
}

pub(super) fn parse_rate(input: ParseStream<'_>) -> syn::Result<Expr> {
    let is_rate: fn(&str) -> bool = |text| {
        text.split_once('/').is_some_and(|(calls, period)| {
            calls.parse::<u32>().is_ok()
                && (is_duration(period) || is_duration(&format!("1{period}")))
        })
    };
    let hint = r#"write calls per period, such as "10/s" or "100/5m""#;
    check_literal(input.parse()?, is_rate, hint)
}
