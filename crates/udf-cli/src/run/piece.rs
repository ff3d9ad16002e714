//! Rows that are ready for the script.

use anyhow::Result;
use arrow_array::RecordBatch;
use udf_calls::db;

pub(super) type Pieces = Box<dyn Iterator<Item = Result<Piece>> + Send>;

pub(super) enum Piece {
    /// For a SCALAR script.
    Rows { arguments: RecordBatch, kept: Option<RecordBatch> },
    /// For a SET script. Rows before the first start continue a group, and there is a key for each start.
    Groups { arguments: RecordBatch, starts: Vec<usize>, keys: Option<RecordBatch> },
}

impl Piece {
    pub(super) fn rows(&self) -> usize {
        let (Self::Rows { arguments, .. } | Self::Groups { arguments, .. }) = self;
        arguments.num_rows()
    }
}

impl From<Piece> for db::Input {
    fn from(piece: Piece) -> Self {
        match piece {
            Piece::Rows { arguments, kept } => {
                kept.into_iter().fold(arguments.into(), Self::pass_through)
            }
            Piece::Groups { arguments, starts, keys } => {
                keys.into_iter().fold(Self::from(arguments).group_starts(starts), Self::group_keys)
            }
        }
    }
}
