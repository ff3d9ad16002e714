//! What is known about a source's rows before they are read.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Int64Array, NullArray, RecordBatch, StringArray, UInt64Array,
};
use arrow_array::{UnionArray, new_null_array};
use arrow_schema::{DataType, Field, Schema, UnionFields};
use arrow_select::concat::concat;

use crate::arrays::strictly;
use crate::{Codec, Message, Result};

/// A number of rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cardinality {
    /// How many to expect. A wrong guess costs only time.
    pub estimate: Option<u64>,
    /// There are never more than this.
    pub max: Option<u64>,
}

impl Cardinality {
    /// Known to be this.
    pub fn exactly(rows: u64) -> Self {
        Self { estimate: Some(rows), max: Some(rows) }
    }
}

/// Facts about one column, of a whole source or of a block of it.
#[derive(Clone, Debug)]
pub struct ColumnStatistics {
    /// The column's name.
    pub name: String,
    /// A lower and an upper bound, each an array of one value. NaN counts as the greatest number.
    pub range: Option<(ArrayRef, ArrayRef)>,
    /// False only if it has no NULL.
    pub may_have_nulls: bool,
    /// False only if it has nothing but NULLs.
    pub may_have_values: bool,
    /// A guess of the number of different values.
    pub distinct: Option<u64>,
}

impl ColumnStatistics {
    /// Claims nothing.
    pub fn unknown(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            range: None,
            may_have_nulls: true,
            may_have_values: true,
            distinct: None,
        }
    }

    pub(crate) fn known_range(&self) -> Option<&(ArrayRef, ArrayRef)> {
        let is_value = |bound: &ArrayRef| bound.len() == 1 && bound.logical_null_count() == 0;
        self.range.as_ref().filter(|(min, max)| is_value(min) && is_value(max))
    }
}

/// A row for each column, with its bounds in a union of the columns' types. None if nothing is known.
pub(crate) fn encode_statistics(
    statistics: &[ColumnStatistics],
    columns: &Schema,
    codec: Codec,
) -> Result<Option<Vec<u8>>> {
    if statistics.is_empty() {
        return Ok(None);
    }
    let mut types = vec![DataType::Null];
    let (mut type_ids, mut bounds) = (Vec::new(), [Vec::new(), Vec::new()]);
    for column in statistics {
        let data_type = columns.field_with_name(&column.name)?.data_type();
        let type_id = types.iter().position(|known| known == data_type).unwrap_or(types.len());
        // DuckDB folds a comparison that the bounds decide but for NULLs into a form that its extension then fails to push.
        match (column.known_range().filter(|_| !column.may_have_nulls), i8::try_from(type_id)) {
            (Some((min, max)), Ok(id)) if has_portable_bounds(data_type) => {
                if type_id == types.len() {
                    types.push(data_type.clone());
                }
                type_ids.push(id);
                bounds[0].push(strictly(min, data_type)?);
                bounds[1].push(strictly(max, data_type)?);
            }
            _ => {
                type_ids.push(0);
                bounds
                    .iter_mut()
                    .for_each(|side| side.push(Arc::new(NullArray::new(1)) as ArrayRef));
            }
        }
    }
    let [min, max] = bounds.map(|side| union(&types, &type_ids, &side));
    let flags = |flag: fn(&ColumnStatistics) -> bool| {
        statistics.iter().map(|column| Some(flag(column))).collect::<BooleanArray>()
    };
    let distinct =
        statistics.iter().map(|column| column.distinct.and_then(|count| i64::try_from(count).ok()));
    let columns: [(&str, ArrayRef); _] = [
        (
            "column_name",
            Arc::new(StringArray::from_iter_values(statistics.iter().map(|column| &column.name))),
        ),
        ("min", min?),
        ("max", max?),
        ("has_null", Arc::new(flags(|column| column.may_have_nulls))),
        ("has_not_null", Arc::new(flags(|column| column.may_have_values))),
        ("distinct_count", Arc::new(distinct.collect::<Int64Array>())),
        // Left open, DuckDB would treat every text as ASCII of the bounds' length.
        ("contains_unicode", Arc::new(flags(|_| true))),
        ("max_string_length", Arc::new(UInt64Array::new_null(statistics.len()))),
    ];
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?;
    // A client that kept them would skip rows that are written later.
    let metadata = BTreeMap::from([("cache_max_age_seconds".into(), "0".into())]);
    codec.write_message(&Message { batch, metadata }).map(Some)
}

/// Whether a client reads bounds of this type as it reads the column.
fn has_portable_bounds(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_integer()
        || matches!(
            data_type,
            Boolean | Float32 | Float64 | Decimal128(..) | Date32 | Timestamp(..) | Utf8
        )
}

fn union(types: &[DataType], type_ids: &[i8], values: &[ArrayRef]) -> Result<ArrayRef> {
    let child = |data_type: &DataType| {
        let null = new_null_array(data_type, 1);
        let cells: Vec<&dyn Array> = values
            .iter()
            .map(|value| if value.data_type() == data_type { &**value } else { &*null })
            .collect();
        concat(&cells)
    };
    let children = types.iter().map(child).collect::<Result<_, _>>()?;
    let fields = types
        .iter()
        .enumerate()
        .map(|(id, data_type)| Field::new(id.to_string(), data_type.clone(), true));
    let fields = UnionFields::try_from_fields(fields)?;
    Ok(Arc::new(UnionArray::try_new(fields, type_ids.to_vec().into(), None, children)?))
}
