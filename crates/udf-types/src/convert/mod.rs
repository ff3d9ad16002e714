//! Converts arrays to a column's Arrow type.

use arrow_array::ArrayRef;

use crate::error::Fault;
use crate::{SqlType, TextFormat};

pub(crate) fn convert(
    sql_type: SqlType,
    array: &ArrayRef,
    _: &TextFormat,
) -> Result<ArrayRef, Fault> {
    crate::admit::admit(sql_type, array)
}
