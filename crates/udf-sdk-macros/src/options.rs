//! What stands in an attribute's parentheses.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Ident, LitStr, Result, Token, parenthesized};

use crate::refuse;

const HOOKS: &[&str] = &["default_output_columns", "import_sql", "export_sql", "cleanup"];

#[derive(Default)]
pub(crate) struct Options {
    pub name: Option<LitStr>,
    pub returns: Option<LitStr>,
    pub emits: Option<ColumnList>,
    pub input: Option<ColumnList>,
    pub rewinds: Option<Ident>,
    /// Calls of `Definition`'s methods.
    pub hooks: TokenStream,
}

pub(crate) struct ColumnList {
    pub keyword: Ident,
    /// `None` for `(...)`.
    pub columns: Option<Vec<Named>>,
}

/// A column's name, and its SQL type if it is given.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: String,
    pub sql: Option<LitStr>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        let mut seen = Vec::new();
        let parser = syn::meta::parser(|meta| {
            let key = meta.path.require_ident()?.clone();
            if seen.contains(&key) {
                return refuse(&key, format!("`{key}` is given twice"));
            }
            seen.push(key.clone());
            match key.to_string().as_str() {
                "name" => options.name = Some(meta.value()?.parse()?),
                "returns" => options.returns = Some(meta.value()?.parse()?),
                "emits" => options.emits = Some(ColumnList::parse(key, meta.input)?),
                "input" => options.input = Some(ColumnList::parse(key, meta.input)?),
                "rewinds" => options.rewinds = Some(key),
                hook if HOOKS.contains(&hook) => {
                    let (method, function) =
                        (format_ident!("on_{hook}"), meta.value()?.parse::<Expr>()?);
                    options.hooks.extend(quote!(.#method(#function)));
                }
                _ => {
                    let hooks = HOOKS.join(", ");
                    return refuse(
                        key,
                        format!("the options are name, returns, emits, input, rewinds, {hooks}"),
                    );
                }
            }
            Ok(())
        });
        parser.parse2(input.parse()?)?;
        if let (Some(returns), Some(_)) = (&options.returns, &options.emits) {
            return refuse(returns, "a script has `returns` or `emits`, not both");
        }
        Ok(options)
    }
}

impl Options {
    pub(crate) fn refuse_set_options(&self) -> Result<()> {
        match self.input.as_ref().map(|input| &input.keyword).or(self.rewinds.as_ref()) {
            Some(key) => refuse(key, format!("only a `#[set]` script takes `{key}`")),
            None => Ok(()),
        }
    }
}

impl ColumnList {
    fn parse(keyword: Ident, input: ParseStream<'_>) -> Result<Self> {
        let list;
        parenthesized!(list in input);
        if list.parse::<Option<Token![...]>>()?.is_some() {
            return Ok(Self { keyword, columns: None });
        }
        let columns: Vec<_> = list.parse_terminated(Named::parse, Token![,])?.into_iter().collect();
        if columns.is_empty() && keyword == "emits" {
            return refuse(keyword, "name at least one column, as in `emits(word)`");
        }
        Ok(Self { keyword, columns: Some(columns) })
    }

    pub(crate) fn fixed(&self) -> Result<&[Named]> {
        let dynamic =
            "typed rows need named columns; for `(...)`, use `#[batch]` or implement `Script`";
        self.columns.as_deref().map_or_else(|| refuse(&self.keyword, dynamic), Ok)
    }
}

impl Parse for Named {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = match input.parse::<Option<LitStr>>()? {
            Some(quoted) => quoted.value(),
            None => Ident::parse_any(input)?.unraw().to_string(),
        };
        let sql = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { name, sql })
    }
}

impl ToTokens for Named {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = &self.name;
        tokens.extend(match &self.sql {
            Some(sql) => quote!((#name, ::core::option::Option::Some(#sql))),
            None => quote!((#name, ::core::option::Option::None)),
        });
    }
}
