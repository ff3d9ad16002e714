//! The `udf` command, as people use it.

mod caps;
mod csv;
mod endings;
mod formats;
mod groups;
mod scripts;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
