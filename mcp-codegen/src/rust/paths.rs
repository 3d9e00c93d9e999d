//! Shortens the absolute paths in generated code, which people read.

use proc_macro2::{Group, TokenStream, TokenTree};

/// A path, its short form, and the import that the short form needs.
pub(crate) type Rule = (&'static str, &'static str, &'static str);

/// What the prelude has. No generated type has one of these names.
const PRELUDE: &[Rule] = &[
    ("::std::boxed::", "", ""),
    ("::std::convert::", "", ""),
    ("::std::option::", "", ""),
    ("::std::result::", "", ""),
    ("::std::string::", "", ""),
    ("::std::vec::", "", ""),
];

/// Replaces paths token by token, so that it never touches a literal or a doc comment.
pub(crate) struct Shortener(Vec<(Vec<TokenTree>, TokenStream, &'static str)>);

impl Shortener {
    /// The first rule that matches a path applies. Each path starts with `::`.
    pub(crate) fn new(rules: &[Rule]) -> Self {
        let tokens = |code: &str| code.parse::<TokenStream>().unwrap_or_default();
        let rules = rules.iter().chain(PRELUDE);
        Self(
            rules
                .map(|(path, short, import)| {
                    (tokens(path).into_iter().collect(), tokens(short), *import)
                })
                .collect(),
        )
    }

    /// `code` with short paths, and the imports that it needs, in the order of the rules.
    pub(crate) fn shorten(&self, code: TokenStream) -> (TokenStream, Vec<&'static str>) {
        let mut used = vec![false; self.0.len()];
        let code = self.replace(code, &mut used);
        let rules = self.0.iter().zip(used);
        let imports = rules
            .filter_map(|((_, _, import), used)| (used && !import.is_empty()).then_some(*import));
        (code, imports.collect())
    }

    fn replace(&self, code: TokenStream, used: &mut [bool]) -> TokenStream {
        let mut output = Vec::new();
        let mut tokens = code.into_iter().collect::<Vec<_>>().into_iter();
        loop {
            let rest = tokens.as_slice();
            let is_path = matches!(rest, [TokenTree::Punct(a), TokenTree::Punct(b), TokenTree::Ident(_), ..] if a.as_char() == ':' && b.as_char() == ':');
            let found =
                is_path.then(|| self.0.iter().position(|(path, ..)| starts_with(rest, path)));
            if let Some(index) = found.flatten() {
                let (path, short, _) = &self.0[index];
                used[index] = true;
                output.extend(short.clone());
                tokens.nth(path.len() - 1);
                continue;
            }
            output.push(match tokens.next() {
                Some(TokenTree::Group(group)) => {
                    let (delimiter, inner) = (group.delimiter(), group.stream());
                    // The only owner of a stream reads it without a copy.
                    drop(group);
                    Group::new(delimiter, self.replace(inner, used)).into()
                }
                Some(token) => token,
                None => return output.into_iter().collect(),
            });
        }
    }
}

fn starts_with(tokens: &[TokenTree], path: &[TokenTree]) -> bool {
    tokens.len() >= path.len()
        && tokens[2..].iter().zip(&path[2..]).all(|pair| match pair {
            (TokenTree::Ident(left), TokenTree::Ident(right)) => left == right,
            (TokenTree::Punct(left), TokenTree::Punct(right)) => left.as_char() == right.as_char(),
            _ => false,
        })
}
