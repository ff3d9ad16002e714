#![doc = include_str!("../README.md")]
//!
//! A [`Wanted`] script is found at a [`Runner`]. A [`Plan`] decides which of the table's columns to read, and turns
//! their batches into the [`Piece`]s of a `Run`, sorted into groups where the script takes those. Errors name options
//! as their [`Interface`] spells them.

mod groups;
mod names;
mod piece;
mod plan;
mod runner;
mod script;
mod sort;
pub mod words;

pub use names::{List, Name, Names, OrderTerm, distinct_names};
pub use piece::{Piece, Pieces};
pub use plan::{Choices, NumberReader, Plan, Selection};
pub use runner::Runner;
pub use script::{Script, Wanted, read_statements, read_text};
pub use words::Interface;
