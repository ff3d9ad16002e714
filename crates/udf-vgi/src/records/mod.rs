//! The records and enums of the VGI protocol.
//!
//! One type serves every version, and has the fields of them all. A field that a version lacks is
//! not written in that version, and reads as its default.
//!
//! ```
//! use udf_vgi::records::SchemaInfo;
//! use udf_vgi::{Codec, Version};
//!
//! let schema = SchemaInfo { path: vec!["main".into()], ..Default::default() };
//! let codec = Codec::new(Version::V1_4);
//! assert_eq!(codec.decode::<SchemaInfo>(&codec.encode(&schema)?)?, schema);
//! # Ok::<(), udf_vgi::Error>(())
//! ```

#[macro_use]
mod macros;

mod cell;
mod codec;
mod generated;
mod layout;

pub use cell::Cell;
pub(crate) use cell::read_column;
pub use codec::{Codec, Version};
pub use generated::*;

/// A record of the protocol, which a [`Codec`] turns into bytes and back.
pub trait Record: Default {
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const COLUMNS: &'static [layout::Column];
    #[doc(hidden)]
    fn cells(&self) -> Vec<&dyn Cell>;
    #[doc(hidden)]
    fn cells_mut(&mut self) -> Vec<&mut dyn Cell>;
}

impl FunctionType {
    /// The kind of object under which a schema lists such a function.
    pub(crate) fn object_type(self) -> SchemaObjectType {
        match self {
            Self::Scalar => SchemaObjectType::ScalarFunction,
            Self::Aggregate => SchemaObjectType::AggregateFunction,
            Self::Table | Self::TableBuffering => SchemaObjectType::TableFunction,
        }
    }
}

mod generated_prelude {
    pub(super) use std::collections::BTreeMap;

    pub(super) use arrow_array::{Array, RecordBatch};
    pub(super) use arrow_schema::SchemaRef;

    pub(super) use super::layout::Type::*;
    pub(super) use super::layout::{Column, Value};
    pub(super) use super::{Cell, Codec, Record, Version, cell};
    pub(super) use crate::Result;
}
