#![doc = include_str!("../README.md")]
//!
//! [`judge`] plays the DB to a runner that serves the example scripts, or the runner to a DB.

mod case;
mod db;
mod judge;
// Public only for this workspace's tests of faults.
#[doc(hidden)]
pub mod peer;
mod report;
mod runner;
mod selection;

pub use case::{Level, Rule};
pub use db::DbCommand;
pub use judge::{Options, Target, judge};
pub use report::{Outcome, Report, Verdict};
pub use selection::{Levels, Selection};
