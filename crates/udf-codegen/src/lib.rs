#![doc = include_str!("../README.md")]
#![allow(clippy::needless_doctest_main)]

mod builder;
mod calls;
mod catalog;
mod error;
mod payloads;
mod schemas;
mod source;

pub use builder::{Builder, Generated};
pub use error::Error;
