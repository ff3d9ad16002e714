//! The `udf` command, as people use it.

mod calls;
mod caps;
mod conformance;
mod csv;
mod endings;
mod formats;
mod grants;
mod groups;
mod inspect;
mod manuals;
mod scripts;
mod starting;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod tls;
mod workers;
