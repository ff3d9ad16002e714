#![doc = include_str!("../README.md")]

mod aggregate;
mod batch;
mod definition;
mod function;
mod options;
mod rows;
#[cfg(test)]
mod tests;
mod types;

use proc_macro::TokenStream;
use syn::parse::Parse;

use crate::options::Options;

/// A `SCALAR` script from a function of one row, blocking or `async`.
///
/// With `emits(..)`, it returns an iterator of rows, or takes a `&mut Emitter<Row>`.
#[proc_macro_attribute]
pub fn scalar(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function, rows::scalar)
}

/// A `SET` script from a function that takes a `&mut Group<Row>`, blocking or `async`.
///
/// `input(a, b = "SQL type")` names the group's columns, and `rewinds` allows `reset` and `size`. Its output is as
/// with [`scalar`](macro@scalar).
#[proc_macro_attribute]
pub fn set(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function, rows::set)
}

/// A `SCALAR` script from a function of Arrow arrays, or of one `&RecordBatch` for dynamic input.
#[proc_macro_attribute]
pub fn batch(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function, batch::expand)
}

/// A `SET ... RETURNS` script from an `impl` block with `update`, `merge` and `finish`.
///
/// It adds `fn script() -> Definition` to the type, whose name in snake case is the script's.
#[proc_macro_attribute]
pub fn aggregate(options: TokenStream, block: TokenStream) -> TokenStream {
    expand(options, block, aggregate::expand)
}

fn expand<Item: Parse>(
    options: TokenStream,
    item: TokenStream,
    expand: fn(Options, Item) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let expanded = syn::parse(options).and_then(|options| expand(options, syn::parse(item)?));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn refuse<T>(at: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(at, message))
}
