//! The cases for a DB, a topic in each file.

mod bad_output;
mod calls;
mod connection;
mod credit;
mod ending;
mod input;
mod liveness;
mod output;
#[cfg(target_os = "linux")]
mod ring;
mod seeking;

use super::DbUnderTest as Subject;
use crate::case::Case;

/// What nearly every topic needs.
mod prelude {
    pub(super) use anyhow::{Result, ensure};
    pub(super) use udf_wire::Batch;

    pub(super) use crate::case::PLENTY;
    pub(super) use crate::case::cases;
    pub(super) use crate::db::job::{Job, Row, groups, output, sums};
    pub(super) use crate::db::scripted_runner::ScriptedRunner;
    pub(super) use crate::peer::*;

    /// The argument of a case that starts the DB itself.
    pub(super) type Db<'a> = &'a crate::case::Trial<'a, super::Subject>;
}

pub(crate) fn cases() -> impl Iterator<Item = &'static Case<Subject>> {
    [
        connection::CASES,
        calls::CASES,
        input::CASES,
        output::CASES,
        bad_output::CASES,
        credit::CASES,
        ending::CASES,
        seeking::CASES,
        #[cfg(target_os = "linux")]
        ring::CASES,
        liveness::CASES,
    ]
    .into_iter()
    .flatten()
}
