//! The cases for a runner, a topic in each file.

mod arrow;
mod bad_data;
mod callbacks;
mod calls;
mod connection;
mod credit;
mod ending;
mod extension_calls;
mod framing;
mod functions;
mod groups;
mod liveness;
mod metadata;
#[cfg(target_os = "linux")]
mod ring;
mod rows;
mod seeking;
mod types;

use super::RunnerUnderTest as Subject;
use crate::case::Case;

/// What nearly every topic needs.
mod prelude {
    pub(super) use anyhow::{Result, ensure};
    pub(super) use udf_wire::Batch;

    pub(super) use crate::case::PLENTY;
    pub(super) use crate::case::cases;
    pub(super) use crate::peer::*;
    pub(super) use crate::runner::examples::*;
    pub(super) use crate::runner::scripted_db::ScriptedDb;

    /// The argument of a case that makes its own connections.
    pub(super) type Runner<'a> = &'a crate::case::Trial<'a, super::Subject>;
}

pub(crate) fn cases() -> impl Iterator<Item = &'static Case<Subject>> {
    [
        connection::CASES,
        framing::CASES,
        calls::CASES,
        metadata::CASES,
        rows::CASES,
        groups::CASES,
        credit::CASES,
        ending::CASES,
        seeking::CASES,
        callbacks::CASES,
        functions::CASES,
        types::CASES,
        arrow::CASES,
        bad_data::CASES,
        extension_calls::CASES,
        #[cfg(target_os = "linux")]
        ring::CASES,
        liveness::CASES,
    ]
    .into_iter()
    .flatten()
}
