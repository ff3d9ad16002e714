//! Table functions, and the scans that they share with the tables of a [catalog](crate::catalog).
//!
//! A [`Source`] only has to return its rows. The worker applies the projection, filter, sample and limit that the
//! client has pushed down, and the [`Scan`] tells a source about them so that it can read less.

mod call;
mod narrow;
mod scan;
mod serve;
mod signature;
mod splits;
mod statistics;
mod token;
mod values;

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

pub use call::{At, Call, SecretLookup, Transaction};
pub(crate) use narrow::by_name;
pub use scan::{Order, Sample, Scan};
pub(crate) use serve::{Bound, ask_for_secrets, started};
pub use signature::Signature;
pub use splits::Split;
pub(crate) use statistics::encode_statistics;
pub use statistics::{Cardinality, ColumnStatistics};
pub(crate) use token::digest;
pub use values::{FromValue, Values};

use crate::Result;

/// Rows, made as the client asks for them.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A function in `FROM`, whose arguments are constants.
pub trait TableFunction: Send + Sync + 'static {
    /// Its name and parameters.
    fn signature(&self) -> Signature;

    /// The secrets that this call needs from the client.
    fn secrets(&self, _call: &Call) -> Result<Vec<SecretLookup>> {
        Ok(Vec::new())
    }

    /// Checks the arguments. One query binds several times, and in several processes, so leave the work to the scan.
    fn bind(&self, call: &Call) -> Result<Box<dyn Source>>;
}

/// The rows of one call or table.
pub trait Source: Send {
    /// The columns, whose names must differ.
    fn columns(&self) -> SchemaRef;

    /// Returns at least the rows and columns that `scan` asks for. Columns are taken by name.
    fn scan(&self, scan: &mut Scan) -> Result<Batches>;

    /// Divides a scan into parts that any process may read, in any order. Each comes back as [`Scan::split`].
    ///
    /// Only what is declared to have splits is asked. A client may still scan the whole.
    fn splits(&self, _scan: &Scan) -> Result<Vec<Split>> {
        Err("splits are declared, but Source::splits is not implemented".into())
    }

    /// Names the state of the data. The later binds of this query get it as [`Call::snapshot`], which lets a statement
    /// that reads and writes one table keep its own writes out of its scan.
    fn snapshot(&self) -> Option<u64> {
        None
    }

    /// How many rows to expect, for the client's planner.
    fn cardinality(&self) -> Result<Cardinality> {
        Ok(Cardinality::default())
    }

    /// Facts about the columns. The client skips work by them, so wrong ones give wrong results.
    fn statistics(&self) -> Result<Vec<ColumnStatistics>> {
        Ok(Vec::new())
    }

    /// Lines for this scan's box in `EXPLAIN ANALYZE`.
    fn diagnostics(&self) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }
}

/// Rows that are already in memory.
impl Source for RecordBatch {
    fn columns(&self) -> SchemaRef {
        self.schema()
    }

    fn scan(&self, _scan: &mut Scan) -> Result<Batches> {
        Ok(Box::new(std::iter::once(Ok(self.clone()))))
    }

    fn cardinality(&self) -> Result<Cardinality> {
        Ok(Cardinality::exactly(self.num_rows() as u64))
    }
}
