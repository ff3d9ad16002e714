//! What each wrong signature is told.

use syn::parse::Parse;

use crate::options::Options;
use crate::{aggregate, batch, rows};

/// Each case is the options, the item, and words of the message.
fn check<Item: Parse>(
    expand: fn(Options, Item) -> syn::Result<proc_macro2::TokenStream>,
    cases: &[[&str; 3]],
) {
    for [options, item, words] in cases {
        let expanded = syn::parse_str(options)
            .and_then(|options| expand(options, syn::parse_str(item).unwrap()));
        let message = expanded.expect_err(item).to_string();
        assert!(message.contains(words), "{item}: {message}");
    }
}

#[test]
fn wrong_scalar_signatures() {
    let plain = "fn f(x: f64) -> f64 {}";
    check(
        rows::scalar,
        &[
            ["emit(x)", plain, "the options are"],
            ["emits(x), emits(y)", plain, "twice"],
            ["emits()", plain, "at least one column"],
            ["emits(x), returns = \"DATE\"", plain, "not both"],
            ["emits(...)", plain, "use `#[batch]`"],
            ["rewinds", plain, "only a `#[set]` script"],
            ["", "fn f<T>(x: T) -> T {}", "generic"],
            ["", "unsafe fn f() -> f64 {}", "unsafe"],
            ["", "fn f(&self) -> f64 {}", "free function"],
            ["", "fn f(x: f64) {}", "needs output"],
            ["", "fn f((a, b): (f64, f64)) -> f64 {}", "give the argument a name"],
            ["", "fn f(x: impl Into<f64>) -> f64 {}", "name the argument's type"],
            ["", "fn f(x: &mut f64) -> f64 {}", "add `#[state]`"],
            ["", "fn f(#[state] x: f64) -> f64 {}", "`&mut T`"],
            ["", "fn f(cx: Context) -> f64 {}", "`&Context`"],
            ["", "fn f() -> Result<impl Iterator<Item = f64>> {}", "emits(word)"],
            ["", "fn f(out: &mut Emitter<f64>) {}", "name the columns"],
            ["emits(x)", "fn f(out: Emitter<f64>) {}", "`&mut Emitter<Row>`"],
            ["emits(x)", "fn f(a: &mut Emitter<f64>, b: &mut Emitter<f64>) {}", "only one"],
            ["", "fn f(group: &mut Group<f64>) -> f64 {}", "is a `#[set]` script"],
        ],
    );
}

#[test]
fn wrong_set_signatures() {
    check(
        rows::set,
        &[
            ["input(x)", "fn f(x: f64) -> f64 {}", "reads its columns from"],
            ["input(x)", "fn f() -> f64 {}", "takes a `&mut Group<Row>`"],
            ["", "fn f(group: &mut Group<f64>) -> f64 {}", "name the group's columns"],
        ],
    );
}

#[test]
fn wrong_batch_signatures() {
    check(
        batch::expand,
        &[
            ["", "fn f(x: Int64Array) -> Int64Array {}", "by reference"],
            ["", "fn f(x: &Int64Array) {}", "returns arrays"],
            ["", "fn f(x: &Int64Array, all: &RecordBatch) -> Int64Array {}", "all the arguments"],
            ["emits(x)", "fn f(out: &mut Emitter<f64>) {}", "takes no `Group` or `Emitter`"],
        ],
    );
}

#[test]
fn wrong_aggregate_signatures() {
    check(
        aggregate::expand,
        &[
            ["emits(x)", "impl S {}", "use `#[set]`"],
            ["", "impl<T> S<T> {}", "without generics"],
            ["", "impl S { fn update(&mut self) {} }", "needs `fn merge"],
            ["", "impl S { fn update(x: f64) {} }", "the form `fn update(&mut self"],
            [
                "",
                "impl S { fn update(&mut self) {} fn merge(&mut self, s: S) {} fn finish(self) -> f64 {} }",
                "`fn finish(&self)",
            ],
        ],
    );
}
