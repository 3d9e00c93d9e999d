//! Resolves `Self` and the generic parameters of a block. Most of an expansion is outside the
//! block, where they are not in scope.

use proc_macro2::{Group, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parse;
use syn::{GenericParam, Generics, Ident, ItemImpl, ItemTrait, Type, WhereClause, parse_quote};

#[derive(Default)]
pub(crate) struct Scope {
    /// The type of an `impl` block, or the parameter that stands for a trait's implementation.
    pub(crate) owner: Option<Type>,
    /// Without lifetimes, because a registered value is `'static`.
    pub(crate) generics: Generics,
    lifetimes: Vec<Ident>,
}

impl Scope {
    pub(crate) fn from_impl(item: &ItemImpl) -> Self {
        let declared = item.generics.lifetimes();
        let mut scope = Self {
            lifetimes: declared.map(|param| param.lifetime.ident.clone()).collect(),
            owner: Some((*item.self_ty).clone()),
            generics: Generics::default(),
        };
        scope
            .lifetimes
            .push(Ident::new("_", proc_macro2::Span::call_site()));
        scope.owner = Some(scope.resolved(&*item.self_ty));
        scope.lifetimes.pop();
        let params = (item.generics.params.iter())
            .filter(|param| !matches!(param, GenericParam::Lifetime(_)))
            .map(|param| scope.resolved(param));
        let mut generics: Generics = parse_quote!(<#(#params),*>);
        let clause = item.generics.where_clause.as_ref();
        generics.where_clause = clause.map(|clause| scope.resolved::<WhereClause>(clause));
        Self { generics, ..scope }
    }

    pub(crate) fn from_trait(item: &ItemTrait) -> Self {
        let name = &item.ident;
        Self {
            owner: Some(parse_quote!(__T)),
            generics: parse_quote!(<__T: #name>),
            lifetimes: Vec::new(),
        }
    }

    /// `tokens` as they must be written outside the block.
    pub(crate) fn resolve(&self, tokens: TokenStream) -> TokenStream {
        let Some(owner) = &self.owner else {
            return tokens;
        };
        substitute(tokens, &|ident, before, after| match before {
            Some('\'') if self.lifetimes.contains(ident) => {
                Some(quote_spanned!(ident.span()=> static))
            }
            _ if ident != "Self" => None,
            _ if self.is_param(owner) => {
                let owner = Ident::new(&owner.to_token_stream().to_string(), ident.span());
                Some(owner.into_token_stream())
            }
            _ if after == Some(':') => Some(quote_spanned!(ident.span()=> <#owner>)),
            _ => Some(owner.to_token_stream()),
        })
    }

    pub(crate) fn resolved<T: Parse + ToTokens + Clone>(&self, syntax: &T) -> T {
        syn::parse2(self.resolve(syntax.to_token_stream())).unwrap_or_else(|_| syntax.clone())
    }

    fn params(&self) -> impl Iterator<Item = &Ident> {
        self.generics.params.iter().filter_map(|param| match param {
            GenericParam::Type(param) => Some(&param.ident),
            GenericParam::Const(param) => Some(&param.ident),
            GenericParam::Lifetime(_) => None,
        })
    }

    fn is_param(&self, ty: &Type) -> bool {
        matches!(ty, Type::Path(path) if self.params().any(|param| path.path.is_ident(param)))
    }

    /// Whether resolved `tokens` name a generic parameter.
    pub(crate) fn is_used_by(&self, tokens: impl ToTokens) -> bool {
        mentions(tokens.into_token_stream(), &|ident, before, _| {
            !matches!(before, Some(':' | '.')) && self.params().any(|param| param == ident)
        })
    }
}

fn is_self_value(ident: &Ident, _: Option<char>, after: Option<char>) -> bool {
    ident == "self" && after != Some(':')
}

pub(crate) fn uses_self_value(tokens: impl ToTokens) -> bool {
    mentions(tokens.into_token_stream(), &is_self_value)
}

/// `tokens` with `self` replaced by `value`.
pub(crate) fn with_self_value(tokens: TokenStream, value: &TokenStream) -> TokenStream {
    substitute(tokens, &|ident, before, after| {
        is_self_value(ident, before, after).then(|| quote!((#value)))
    })
}

/// A callback for an identifier and the punctuation on each side of it, where `:` stands for `::`.
type IdentVisitor<'a, T> = dyn Fn(&Ident, Option<char>, Option<char>) -> T + 'a;

fn mentions(tokens: TokenStream, predicate: &IdentVisitor<'_, bool>) -> bool {
    let found = std::cell::Cell::new(false);
    substitute(tokens, &|ident, before, after| {
        found.set(found.get() || predicate(ident, before, after));
        None
    });
    found.get()
}

fn substitute(tokens: TokenStream, replace: &IdentVisitor<'_, Option<TokenStream>>) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let punct = |index: usize| match tokens.get(index) {
        Some(TokenTree::Punct(punct)) => Some((punct.as_char(), punct.spacing())),
        _ => None,
    };
    let is_pair = |index: usize, expected: char| {
        punct(index) == Some((expected, Spacing::Joint))
            && punct(index.wrapping_add(1)).is_some_and(|mark| mark.0 == expected)
    };
    // A lone `:` starts a type, and `..` a bound of a range: neither makes the identifier a member.
    let get_adjacent = |index: usize, pair_index: usize| {
        punct(index).map(|mark| mark.0).filter(|&mark| match mark {
            ':' => is_pair(pair_index, ':'),
            '.' => !is_pair(pair_index, '.'),
            _ => true,
        })
    };
    let substituted = tokens.iter().enumerate().map(|(index, token)| match token {
        TokenTree::Group(group) => {
            let mut new = Group::new(group.delimiter(), substitute(group.stream(), replace));
            new.set_span(group.span());
            new.into_token_stream()
        }
        TokenTree::Ident(ident) => {
            let before = get_adjacent(index.wrapping_sub(1), index.wrapping_sub(2));
            replace(ident, before, get_adjacent(index + 1, index + 1))
                .unwrap_or_else(|| ident.to_token_stream())
        }
        other => other.to_token_stream(),
    });
    substituted.collect()
}
