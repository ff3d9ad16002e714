//! The constants of a request: arguments, settings, options and secrets.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};

use crate::arrays::losslessly;
use crate::{Codec, Result};

/// Constants by name. Debug output shows only the names.
#[derive(Clone, Default)]
pub struct Values(BTreeMap<String, ArrayRef>);

impl Values {
    /// The value of this name. Ask for an `Option` to allow for NULL or absence.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.0.get(name).filter(|value| value.logical_null_count() == 0);
        T::from_value(value).map_err(|error| format!("{name}: {error}").into())
    }

    /// The fields of the struct of this name, unless it is NULL.
    pub(crate) fn fields_of(&self, name: &str) -> Option<Self> {
        let fields = self.0.get(name)?.as_struct_opt().filter(|fields| fields.is_valid(0))?;
        let names = fields.column_names().into_iter().map(String::from);
        Some(Self(names.zip(fields.columns().iter().cloned()).collect()))
    }

    pub(crate) fn insert(&mut self, name: &str, value: ArrayRef) {
        self.0.insert(name.into(), value);
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn encode(&self, codec: Codec) -> Result<Vec<u8>> {
        if self.0.is_empty() {
            return codec.write_schema(&Schema::empty());
        }
        codec.write_batch(&RecordBatch::try_from_iter(self.0.clone())?)
    }

    /// From a batch of one row. No bytes are no values.
    pub(crate) fn decode(bytes: Option<&[u8]>, codec: Codec) -> Result<Self> {
        let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else {
            return Ok(Self::default());
        };
        let row = codec.read_batch(bytes)?;
        if row.num_rows() != 1 && row.num_columns() > 0 {
            return Err(format!("constants must come as one row, not {}", row.num_rows()).into());
        }
        let names = row.schema_ref().fields().iter().map(|field| field.name().clone());
        Ok(Self(names.zip(row.columns().iter().cloned()).collect()))
    }
}

impl Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

/// A type that [`Values::get`] can give.
pub trait FromValue: Sized {
    /// Converts an array of one value. `None` stands for NULL.
    fn from_value(value: Option<&ArrayRef>) -> Result<Self>;
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Option<&ArrayRef>) -> Result<Self> {
        value.map(|value| T::from_value(Some(value))).transpose()
    }
}

impl FromValue for ArrayRef {
    fn from_value(value: Option<&ArrayRef>) -> Result<Self> {
        value.cloned().ok_or_else(|| "a value is needed, and NULL is none".into())
    }
}

macro_rules! from_value {
    ($($rust:ty: $arrow:ident, |$array:ident| $first:expr;)*) => {$(
        impl FromValue for $rust {
            fn from_value(value: Option<&ArrayRef>) -> Result<Self> {
                let $array = losslessly(&ArrayRef::from_value(value)?, &DataType::$arrow)
                    .ok_or(concat!("it is not a value of ", stringify!($arrow)))?;
                Ok($first)
            }
        }
    )*};
}

from_value! {
    bool: Boolean, |array| array.as_boolean().value(0);
    i64: Int64, |array| array.as_primitive::<Int64Type>().value(0);
    u64: UInt64, |array| array.as_primitive::<UInt64Type>().value(0);
    f64: Float64, |array| array.as_primitive::<Float64Type>().value(0);
    String: Utf8, |array| array.as_string::<i32>().value(0).into();
    Vec<u8>: Binary, |array| array.as_binary::<i32>().value(0).into();
}
