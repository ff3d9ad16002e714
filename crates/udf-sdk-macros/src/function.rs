//! A user's function: the role of each parameter, and how to call it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    FnArg, GenericParam, Ident, Pat, PatType, Result, ReturnType, Safety, Signature, Type,
    parse_quote,
};

use crate::options::Named;
use crate::refuse;
use crate::types::{bare, detached, first_type, named, referent};

/// A variable of the generated code, which no name of the user's can collide with.
pub(crate) fn variable(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

pub(crate) struct Argument {
    pub column: Named,
    pub ty: Type,
    variable: Ident,
}

#[derive(Default)]
pub(crate) struct Function {
    pub arguments: Vec<Argument>,
    /// The row types of the `Group` and the `Emitter`.
    pub group: Option<Type>,
    pub emitter: Option<Type>,
    /// A variable for each `#[state]`.
    pub states: Vec<Ident>,
    pub result: Option<Type>,
    /// An expression for each parameter.
    passed: Vec<TokenStream>,
    is_async: bool,
}

impl Function {
    /// Reads a signature, and removes our attributes from its parameters.
    pub(crate) fn read(signature: &mut Signature) -> Result<Self> {
        let mut generics = signature.generics.params.iter();
        if let Some(generic) =
            generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_)))
        {
            return refuse(
                generic,
                "a script cannot be generic: its types decide its SQL signature",
            );
        }
        if let Safety::Unsafe(keyword) = signature.safety {
            return refuse(keyword, "a script cannot be unsafe to call");
        }
        let mut function = Self { is_async: signature.asyncness.is_some(), ..Self::default() };
        if let ReturnType::Type(_, result) = &signature.output {
            function.result = Some(detached(result));
        }
        for parameter in &mut signature.inputs {
            let passed = match parameter {
                FnArg::Receiver(receiver) => receiver.self_token.to_token_stream(),
                FnArg::Typed(parameter) => function.add(parameter)?,
            };
            function.passed.push(passed);
        }
        Ok(function)
    }

    fn add(&mut self, parameter: &mut PatType) -> Result<TokenStream> {
        let mut take = |name| {
            parameter.attrs.extract_if(.., |attribute| attribute.path().is_ident(name)).last()
        };
        let (sql, state) = (take("sql"), take("state"));
        let (ty, position) = (&*parameter.ty, self.passed.len());
        let pointee = referent(ty).unwrap_or(ty);
        let is_mutable = matches!(bare(ty), Type::Reference(to) if to.mutability.is_some());
        if state.is_some() {
            if !is_mutable {
                return refuse(ty, "take `#[state]` as `&mut T`, where `T: Default`");
            }
            let state = variable(&format!("state{position}"));
            self.states.push(state.clone());
            return Ok(quote!(&mut #state));
        }
        if named(pointee, "Context").is_some() {
            if is_mutable || referent(ty).is_none() {
                return refuse(ty, "take the context as `&Context`");
            }
            return Ok(variable("cx").into_token_stream());
        }
        for (name, row) in [("Group", &mut self.group), ("Emitter", &mut self.emitter)] {
            let Some(segment) = named(pointee, name) else { continue };
            return match first_type(segment) {
                _ if row.is_some() => refuse(ty, format!("a script has only one `{name}`")),
                Some(columns) if is_mutable => {
                    *row = Some(detached(columns));
                    Ok(variable(&name.to_lowercase()).into_token_stream())
                }
                _ => refuse(
                    ty,
                    format!("take it as `&mut {name}<Row>`, where `Row` is a value or a tuple"),
                ),
            };
        }
        if is_mutable {
            return refuse(
                ty,
                "an argument cannot be changed in place; to keep a value between rows, add `#[state]`",
            );
        }
        if let Type::ImplTrait(_) = ty {
            return refuse(ty, "name the argument's type: it decides the SQL type");
        }
        let name = match &*parameter.pat {
            Pat::Ident(pattern) => {
                pattern.ident.unraw().to_string().trim_start_matches('_').to_owned()
            }
            other => return refuse(other, "give the argument a name: it names the column"),
        };
        let column = Named { name, sql: sql.map(|attribute| attribute.parse_args()).transpose()? };
        let variable = variable(&format!("argument{position}"));
        self.arguments.push(Argument { column, ty: detached(ty), variable: variable.clone() });
        Ok(variable.into_token_stream())
    }

    pub(crate) fn result(&self) -> Type {
        self.result.clone().unwrap_or(parse_quote!(()))
    }

    pub(crate) fn refuse_cursors(&self, kind: &str) -> Result<()> {
        match self.group.as_ref().or(self.emitter.as_ref()) {
            Some(row) => refuse(row, format!("{kind} takes no `Group` or `Emitter`")),
            None => Ok(()),
        }
    }

    pub(crate) fn columns(&self) -> Vec<Named> {
        self.arguments.iter().map(|argument| argument.column.clone()).collect()
    }

    /// The pattern that binds the arguments from [`nested`] types.
    pub(crate) fn pattern(&self) -> TokenStream {
        nested(self.arguments.iter().map(|argument| &argument.variable))
    }

    /// An expression that calls the function at `path`, and waits for it if it is `async`.
    pub(crate) fn call(&self, path: TokenStream) -> TokenStream {
        let (passed, cx) = (&self.passed, variable("cx"));
        let call = quote_spanned!(self.result().span()=> #path(#(#passed),*));
        if self.is_async { quote!(#cx.wait(#call)?) } else { call }
    }
}

/// Pairs within pairs, which hold any number of items.
pub(crate) fn nested(items: impl DoubleEndedIterator<Item: ToTokens>) -> TokenStream {
    items.rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}
