//! Judges any runner or DB against the Exasol UDF protocol v2.
//!
//! [`judge`] plays the DB to a runner that serves the example scripts, or the runner to a DB. It
//! writes its frames itself and shares no protocol state with our endpoints. The [`peer`] that it
//! plays with is open to other tests.
//!
//! ```no_run
//! use udf_conformance::{Options, Target, judge};
//!
//! # fn main() -> anyhow::Result<()> {
//! let target = Target::ListeningRunner("/run/udf.sock".into());
//! let report = judge(&target, &Options::default(), |outcome| println!("{outcome}"))?;
//! std::fs::write("conformance.xml", report.to_junit())?;
//! assert!(report.has_passed());
//! # Ok(())
//! # }
//! ```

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
