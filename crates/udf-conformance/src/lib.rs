#![doc = include_str!("../README.md")]
//!
//! [`judge`] plays the DB to a runner that serves the example scripts, or the runner to a DB. The [`peer`] that it plays
//! with is open to other tests.

mod case;
mod db;
mod judge;
pub mod peer;
mod report;
mod runner;
mod selection;

pub use case::{Level, Rule};
pub use db::DbCommand;
pub use judge::{Options, Target, judge};
pub use report::{Outcome, Report, Verdict};
pub use selection::{Levels, Selection};
