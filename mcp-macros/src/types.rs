//! Syntactic queries and rewrites of types.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Lifetime, PathArguments, Type, TypeImplTrait, TypeParamBound, TypeReference,
    parse_quote,
};

use crate::scope::Scope;

/// `ty` without the parentheses or the invisible group that a `macro_rules!` puts around it.
pub(crate) fn strip_groups(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => strip_groups(&group.elem),
        Type::Paren(paren) => strip_groups(&paren.elem),
        _ => ty,
    }
}

pub(crate) fn is_named(ty: &Type, name: &str) -> bool {
    matches!(strip_groups(ty), Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The `T` of a bound such as `Stream<Item = T>`.
fn find_associated_type(bounds: &TypeImplTrait, name: &str) -> Option<Type> {
    let arguments = bounds.bounds.iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
            _ => None,
        },
        _ => None,
    });
    arguments.flatten().find_map(|argument| match argument {
        GenericArgument::AssocType(binding) if binding.ident == name => Some(binding.ty.clone()),
        _ => None,
    })
}

fn has_bound(bounds: &TypeImplTrait, suffix: &str) -> bool {
    bounds.bounds.iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident.to_string().ends_with(suffix)))
    })
}

/// The `T` of `impl Future<Output = T>`.
pub(crate) fn future_output(ty: &Type) -> Option<Type> {
    match strip_groups(ty) {
        Type::ImplTrait(bounds) if has_bound(bounds, "Future") => {
            find_associated_type(bounds, "Output")
        }
        _ => None,
    }
}

/// Calls `change` on `ty` and each type inside it, outermost first.
fn rewrite(ty: &Type, change: impl FnMut(&mut Type)) -> Type {
    struct Rewriter<F>(F);
    impl<F: FnMut(&mut Type)> VisitMut for Rewriter<F> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            self.0(ty);
            visit_mut::visit_type_mut(self, ty);
        }
    }
    let mut ty = ty.clone();
    Rewriter(change).visit_type_mut(&mut ty);
    ty
}

/// The first type in `ty`, itself included, that satisfies `predicate`.
pub(crate) fn find(ty: &Type, predicate: impl Fn(&Type) -> bool) -> Option<Type> {
    let mut found = None;
    rewrite(ty, |ty| {
        if found.is_none() && predicate(ty) {
            found = Some(ty.clone());
        }
    });
    found
}

/// The type arguments of a path's last segment.
fn get_type_arguments(ty: &Type) -> Vec<&Type> {
    let Type::Path(path) = strip_groups(ty) else {
        return Vec::new();
    };
    let Some(PathArguments::AngleBracketed(list)) =
        path.path.segments.last().map(|segment| &segment.arguments)
    else {
        return Vec::new();
    };
    let types = list.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}

pub(crate) fn get_option_item(ty: &Type) -> Option<&Type> {
    get_type_arguments(ty)
        .pop()
        .filter(|_| is_named(ty, "Option"))
}

/// The owned type to suggest for a reference to `ty`, if that is clearly meant as an argument.
pub(crate) fn suggest_owned_type(ty: &Type) -> Option<String> {
    match strip_groups(ty) {
        Type::Slice(slice) => Some(format!("Vec<{}>", slice.elem.to_token_stream())),
        ty if is_named(ty, "str") => Some("String".to_owned()),
        ty if is_named(ty, "Path") => Some("PathBuf".to_owned()),
        _ => None,
    }
}

/// The `T` of `Result<T, ..>` or of an alias such as `DbResult<T, B>`.
fn get_ok_type(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = strip_groups(ty) else {
        return None;
    };
    let is_result = path
        .path
        .segments
        .last()?
        .ident
        .to_string()
        .ends_with("Result");
    get_type_arguments(ty)
        .first()
        .copied()
        .filter(|_| is_result)
}

/// `ty` with `placeholder_type` for each error type that depends on the block's parameters. The client
/// gets only the text of such an error, so it need not know them.
///
/// This and [`without_generics`] work on syntax, because a constant cannot probe a generic type.
pub(crate) fn without_generic_errors(ty: &Type, scope: &Scope, placeholder_type: &Type) -> Type {
    rewrite(ty, |ty| {
        let Some(success) = get_ok_type(ty) else {
            return;
        };
        let rest = rewrite(ty, |part| {
            if part.to_token_stream().to_string() == success.to_token_stream().to_string() {
                *part = parse_quote!(());
            }
        });
        if scope.is_used_by(rest) {
            *ty = parse_quote!(::core::result::Result<#success, #placeholder_type>);
        }
    })
}

/// A type with the shape of `ty`, and `placeholder_type` for each part that depends on the block's
/// parameters.
pub(crate) fn without_generics(ty: &Type, scope: &Scope, placeholder_type: &Type) -> Type {
    const SHAPES: &[&str] = &["Option", "WithContent", "BoxStream", "Pin", "Box"];
    rewrite(ty, |ty| {
        let determines_shape = get_ok_type(ty).is_some()
            || matches!(strip_groups(ty), Type::TraitObject(_))
            || !get_type_arguments(ty).is_empty() && SHAPES.iter().any(|name| is_named(ty, name));
        if !determines_shape && scope.is_used_by(&*ty) {
            *ty = placeholder_type.clone();
        }
    })
}

/// The item of an `impl Trait` that is a stream.
pub(crate) fn stream_item(ty: &Type) -> Option<Type> {
    match ty {
        Type::ImplTrait(bounds) if !has_bound(bounds, "Iterator") => {
            find_associated_type(bounds, "Item")
        }
        _ => None,
    }
}

/// A type with the same shape as `ty` that can be named outside the function.
pub(crate) fn make_nameable(ty: &Type, private: &TokenStream) -> Type {
    struct MakeStatic;
    impl VisitMut for MakeStatic {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'static", lifetime.span());
        }

        fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
            reference.lifetime = Some(parse_quote!('static));
            self.visit_type_mut(&mut reference.elem);
        }
    }
    let mut ty = rewrite(ty, |ty| {
        if let Some(item) = stream_item(ty) {
            *ty = parse_quote!(#private::BoxStream<'static, #item>);
        }
    });
    MakeStatic.visit_type_mut(&mut ty);
    ty
}

/// `ty` with `+ Send` on each `impl Trait`. A trait's opaque types are not otherwise `Send`.
pub(crate) fn add_send_bounds(ty: &Type) -> Type {
    rewrite(ty, |ty| {
        if let Type::ImplTrait(bounds) = ty
            && !has_bound(bounds, "Send")
        {
            bounds.bounds.insert(1, parse_quote!(::core::marker::Send));
        }
    })
}
