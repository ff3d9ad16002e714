//! What the tests tell the DB process, and what it answers: a line of JSON for each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Work for the DB. Orders run at the same time, and are numbered from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Makes the connection that later orders use.
    Connect(Target),
    /// Makes one call, within so many milliseconds if they are given.
    Call(Call, Option<u64>),
    /// Closes the connection in an orderly way.
    Close,
    /// Checks results of the example scripts, on connections of its own.
    Work(Target, Work),
}

/// A runner's socket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    /// Where it is.
    pub path: PathBuf,
    /// Whether the DB offers the ring.
    pub ring: bool,
}

/// A call whose result goes unchecked into the report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// `describe`, with a row for each script.
    Describe,
    /// `echo_stream` without input, so that the runner may send any data.
    Fetch,
    /// A `Run` over the doubles 0, 1, 2 and so on.
    Run(Probe),
}

/// A script and its input. Each row passes its value through, and each group of two rows has its
/// first value as its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    /// SET, or else SCALAR.
    pub is_set: bool,
    /// EMITS, or else RETURNS.
    pub emits: bool,
    /// The SQL type of the one output column.
    pub output: String,
    /// How many batches the input has.
    pub batches: u64,
    /// How many rows each has, an even number.
    pub rows: u64,
}

/// Calls whose every result is checked.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Work {
    /// So many small calls on one connection: of every shape, failing, and cancelled.
    Calls(u64),
    /// So many connections, each with one call, and closed or cut in every way.
    Connections(u64),
    /// Calls that are all in the middle of their data at one moment.
    AtOnce {
        /// How many connections.
        connections: usize,
        /// How many calls on each.
        calls: usize,
    },
    /// Calls of many batches, three at a time, until one fails. It reports progress at each batch.
    UntilFailure,
}

/// A line from the DB.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Long work is going on.
    Progress,
    /// The order of this number has ended.
    Done(usize, Result<Answer, Failure>),
}

/// What a call has returned.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// How many rows.
    pub rows: usize,
    /// A `Run`'s first rows, as `key=value`.
    pub first_rows: Vec<String>,
}

/// Why an order has failed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// The error's code.
    pub code: String,
    /// Its message.
    pub message: String,
}
