//! How a schema declares a column of ids.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field};

use crate::Error;

const RANGE_RUN: &str = "exasol.udf.range_run";

/// How a column of ids travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdEncoding {
    /// One `UInt64` for each row.
    Plain,
    /// Run-end encoded: the rows of a run share its id.
    Repeated,
    /// `exasol.udf.range_run`: the rows of a run count up from its id.
    Ranges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IdColumn {
    pub(crate) encoding: IdEncoding,
    /// Ours are 8 bytes wide. A peer may choose 2 or 4.
    pub(crate) run_end_bytes: usize,
}

impl From<IdEncoding> for IdColumn {
    fn from(encoding: IdEncoding) -> Self {
        Self { encoding, run_end_bytes: 8 }
    }
}

impl IdColumn {
    pub(crate) fn of(field: &Field) -> Result<Self, Error> {
        let is_ranges = field.extension_type_name() == Some(RANGE_RUN);
        match field.data_type() {
            DataType::UInt64 if !is_ranges => Ok(IdEncoding::Plain.into()),
            DataType::RunEndEncoded(ends, ids)
                if ends.data_type().is_run_ends_type() && *ids.data_type() == DataType::UInt64 =>
            {
                Ok(Self {
                    encoding: if is_ranges { IdEncoding::Ranges } else { IdEncoding::Repeated },
                    run_end_bytes: ends.data_type().primitive_width().unwrap_or(8),
                })
            }
            _ => Err(Error::schema("ids must be UInt64, either plain or in runs")),
        }
    }

    pub(crate) fn field(self, name: &str) -> Field {
        let ends = match self.run_end_bytes {
            2 => DataType::Int16,
            4 => DataType::Int32,
            _ => DataType::Int64,
        };
        let runs = DataType::RunEndEncoded(
            Arc::new(Field::new("run_ends", ends, false)),
            Arc::new(Field::new("values", DataType::UInt64, true)),
        );
        match self.encoding {
            IdEncoding::Plain => Field::new(name, DataType::UInt64, false),
            IdEncoding::Repeated => Field::new(name, runs, false),
            IdEncoding::Ranges => {
                Field::new(name, runs, false).with_metadata([(EXTENSION_TYPE_NAME_KEY, RANGE_RUN)])
            }
        }
    }

    /// The most rows that its run ends can count.
    pub(crate) fn max_rows(self) -> usize {
        (i64::MAX >> (64 - 8 * self.run_end_bytes)) as usize
    }
}
