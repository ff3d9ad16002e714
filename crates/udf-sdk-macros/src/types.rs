//! What can be read off the spelling of a type.

use syn::visit_mut::VisitMut;
use syn::{
    GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeParamBound, parse_quote,
};

/// The type with each of its lifetimes `'static`, so that it can be named outside its function.
pub(crate) fn detached(ty: &Type) -> Type {
    struct Detach;

    impl VisitMut for Detach {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new("'static", lifetime.span());
        }

        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            reference.lifetime = Some(Lifetime::new("'static", reference.and_token.span));
            self.visit_type_mut(&mut reference.elem);
        }
    }

    let mut ty = ty.clone();
    Detach.visit_type_mut(&mut ty);
    ty
}

/// The type without the invisible group that `macro_rules!` puts around one.
pub(crate) fn bare(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { bare(&group.elem) } else { ty }
}

pub(crate) fn referent(ty: &Type) -> Option<&Type> {
    if let Type::Reference(reference) = bare(ty) { Some(&reference.elem) } else { None }
}

/// The end of the type's path, if that is `name`.
pub(crate) fn named<'a>(ty: &'a Type, name: &str) -> Option<&'a PathSegment> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.segments.last().filter(|last| last.ident == name)
}

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let list = match &segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    };
    list.into_iter().flatten()
}

pub(crate) fn first_type(segment: &PathSegment) -> Option<&Type> {
    arguments(segment).find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// The items of something to iterate over.
pub(crate) fn item_of(ty: &Type) -> Type {
    let declared = match bare(ty) {
        Type::ImplTrait(opaque) => opaque.bounds.iter().find_map(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return None };
            arguments(bound.path.segments.last()?).find_map(|argument| match argument {
                GenericArgument::AssocType(item) if item.ident == "Item" => Some(item.ty.clone()),
                _ => None,
            })
        }),
        _ => None,
    };
    declared.unwrap_or_else(|| parse_quote!(<#ty as ::core::iter::IntoIterator>::Item))
}
