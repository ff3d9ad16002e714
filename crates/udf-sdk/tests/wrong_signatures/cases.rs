//! What the compiler says of wrong types, and at which line. `.ci/packages` builds this as a user's program.
//! The mistakes that the macros can see themselves are in udf-sdk-macros' tests.

use std::collections::HashMap;

use udf_sdk::arrow_array::Float64Array;
use udf_sdk::{Emitter, Group, Runner, batch, scalar, set};

#[scalar] //~ cannot take `HashMap<u8, u8>` as an argument
fn argument(x: HashMap<u8, u8>) -> f64 { 0.0 }

#[scalar]
fn result(x: f64) -> Vec<f64> { vec![x] } //~ cannot give `Vec<f64>` as a result

#[scalar(emits(y))] //~ must return `()` or `Result<()>`
fn emitter_and_result(x: f64, out: &mut Emitter<f64>) -> f64 { x }

#[set(input(x))]
fn group(rows: &mut Group<char>) -> f64 { 0.0 } //~ cannot take `char` as an argument

#[batch]
fn batch_argument(x: &Vec<f64>) -> Float64Array { x.clone().into() } //~ a batch function cannot take `&Vec<f64>`

#[batch]
fn batch_result(x: &Float64Array) -> f64 { 0.0 } //~ a batch function cannot give `f64`

#[scalar]
fn by_mutable_reference(x: &mut f64) -> f64 { *x } //~ add `#[state]`

fn without_a_macro(x: f64) -> f64 { x }

fn main() {
    Runner::new().script(without_a_macro); //~ is not a script
}
