//! Equality and order of values, as DuckDB has them.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, FixedSizeBinaryArray, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_ord::cmp;
use arrow_ord::ord::{DynComparator, make_comparator};
use arrow_ord::sort::sort_to_indices;
use arrow_schema::{DataType, SortOptions};
use arrow_select::take::take;

use super::{Comparison, normalize};
use crate::Result;
use crate::arrays::{losslessly, strictly};

/// Inside lists and structs, NULL is a value that exceeds every other.
const ORDER: SortOptions = SortOptions { descending: false, nulls_first: false };

/// A value for each row, or one for all rows.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) array: ArrayRef,
    pub(super) constant: bool,
}

impl Values {
    /// Where the value of `row` is.
    pub(super) fn position(&self, row: usize) -> usize {
        if self.constant { 0 } else { row }
    }

    /// The NULLs among this many rows.
    pub(super) fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.logical_nulls();
        if self.constant {
            nulls.filter(|nulls| nulls.is_null(0)).map(|_| NullBuffer::new_null(rows))
        } else {
            nulls
        }
    }
}

impl Datum for Values {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.constant)
    }
}

/// The right side of `IN`.
#[derive(Clone, Debug)]
pub struct ValueSet {
    sorted: ArrayRef,
    has_null: bool,
}

impl ValueSet {
    /// The set of these values.
    pub fn new(values: &ArrayRef) -> Result<Self> {
        let values = normalize(values)?;
        let nulls = values.logical_null_count();
        if nulls == values.len() {
            return Ok(Self { sorted: values.slice(0, 0), has_null: nulls > 0 });
        }
        let order = if values.data_type().is_nested() {
            let compare = comparator(&values, &values)?;
            let mut order: Vec<u32> = (0..u32::try_from(values.len())?).collect();
            order.sort_by(|&left, &right| compare(left as usize, right as usize));
            order.into()
        } else {
            sort_to_indices(&values, Some(ORDER), None)?
        };
        Ok(Self {
            sorted: take(&values, &order.slice(0, values.len() - nulls), None)?,
            has_null: nulls > 0,
        })
    }

    /// The values other than NULL, in ascending order.
    pub fn values(&self) -> &ArrayRef {
        &self.sorted
    }

    /// Whether NULL is among them, which makes `IN` NULL where it would be false.
    pub fn has_null(&self) -> bool {
        self.has_null
    }

    pub(super) fn without_null(self) -> Self {
        Self { has_null: false, ..self }
    }

    /// This set in the type of `values`, where that loses nothing, so that no batch has to convert it again.
    pub(super) fn in_type_of(self, values: &ArrayRef) -> Result<Self> {
        Self::new(&align(values, &self.sorted)?.1)
            .map(|set| Self { has_null: self.has_null, ..set })
    }

    pub(super) fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let (values, set) = align(values, &self.sorted)?;
        let compare = comparator(&set, &values)?;
        let found = BooleanBuffer::collect_bool(values.len(), |row| {
            let at = first_not_below(set.len(), |member| compare(member, row));
            at < set.len() && compare(at, row).is_eq()
        });
        let unknown = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(BooleanArray::new(
            found,
            NullBuffer::union(values.logical_nulls().as_ref(), unknown.as_ref()),
        ))
    }

    /// The least member that is not below the one value of `bound`.
    pub(super) fn least_from(&self, bound: &ArrayRef) -> Result<Option<ArrayRef>> {
        let (bound, set) = align(bound, &self.sorted)?;
        let compare = comparator(&set, &bound)?;
        let at = first_not_below(set.len(), |member| compare(member, 0));
        Ok((at < set.len()).then(|| set.slice(at, 1)))
    }
}

fn first_not_below(length: usize, compare: impl Fn(usize) -> Ordering) -> usize {
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low + (high - low) / 2;
        if compare(middle).is_lt() { low = middle + 1 } else { high = middle }
    }
    low
}

pub(super) fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(left, right, ORDER)?)
}

/// Compares the values of this many rows.
pub(super) fn compare(
    left: &Values,
    comparison: Comparison,
    right: &Values,
    rows: usize,
) -> Result<BooleanArray> {
    let (mut left, mut right) = (left.clone(), right.clone());
    if left.constant {
        (right.array, left.array) = align(&right.array, &left.array)?;
    } else {
        (left.array, right.array) = align(&left.array, &right.array)?;
    }
    let data_type = left.array.data_type();
    if !(data_type.is_nested() || data_type.is_null() || left.constant && right.constant) {
        let kernel = match comparison {
            Comparison::Equal => cmp::eq,
            Comparison::NotEqual => cmp::neq,
            Comparison::Less => cmp::lt,
            Comparison::LessOrEqual => cmp::lt_eq,
            Comparison::Greater => cmp::gt,
            Comparison::GreaterOrEqual => cmp::gt_eq,
            Comparison::Distinct => cmp::distinct,
            Comparison::NotDistinct => cmp::not_distinct,
        };
        return Ok(kernel(&left, &right)?);
    }
    let holds = match comparison {
        Comparison::Equal | Comparison::NotDistinct => Ordering::is_eq,
        Comparison::NotEqual | Comparison::Distinct => Ordering::is_ne,
        Comparison::Less => Ordering::is_lt,
        Comparison::LessOrEqual => Ordering::is_le,
        Comparison::Greater => Ordering::is_gt,
        Comparison::GreaterOrEqual => Ordering::is_ge,
    };
    let order = comparator(&left.array, &right.array)?;
    let results = BooleanBuffer::collect_bool(rows, |row| {
        holds(order(left.position(row), right.position(row)))
    });
    let nulls = match comparison {
        Comparison::Distinct | Comparison::NotDistinct => None,
        _ => NullBuffer::union(left.nulls(rows).as_ref(), right.nulls(rows).as_ref()),
    };
    Ok(BooleanArray::new(results, nulls))
}

/// Both arrays in one type, by preference the left one's, with no value changed.
pub(super) fn align(left: &ArrayRef, right: &ArrayRef) -> Result<(ArrayRef, ArrayRef)> {
    let (left, right) = (normalize(left)?, normalize(right)?);
    let (left_type, right_type) = (left.data_type(), right.data_type());
    let aligned = if right_type.is_null() {
        Some((left.clone(), new_null_array(left_type, right.len())))
    } else if left_type.is_null() {
        Some((new_null_array(right_type, left.len()), right.clone()))
    } else if *left_type == DataType::FixedSizeBinary(16) && right_type.is_string() {
        uuids(&right).map(|right| (left.clone(), right))
    } else if !are_comparable(left_type, right_type) {
        None
    } else if let Some(right) = losslessly(&right, left_type) {
        Some((left.clone(), right))
    } else {
        losslessly(&left, right_type).map(|left| (left, right.clone()))
    };
    aligned
        .ok_or_else(|| format!("{left_type} cannot be compared exactly with {right_type}").into())
}

/// DuckDB sends a UUID as text. Its order is that of the bytes.
fn uuids(texts: &ArrayRef) -> Option<ArrayRef> {
    let parse = |text: &str| {
        let digits = text.replace('-', "");
        u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32).map(u128::to_be_bytes)
    };
    let texts = strictly(texts, &DataType::Utf8).ok()?;
    let parsed = texts
        .as_string::<i32>()
        .iter()
        .map(|text| text.map_or(Some(None), |text| parse(text).map(Some)));
    let parsed = parsed.collect::<Option<Vec<_>>>()?;
    Some(Arc::new(
        FixedSizeBinaryArray::try_from_sparse_iter_with_size(parsed.into_iter(), 16).ok()?,
    ))
}

/// Whether DuckDB orders values of these normal types as Arrow does. Intervals and unions it does not.
pub(super) fn are_comparable(left: &DataType, right: &DataType) -> bool {
    use DataType::*;
    let is_binary = |data_type: &DataType| {
        matches!(data_type, Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
    };
    match (left, right) {
        (Null, _) | (_, Null) | (Boolean, Boolean) | (Date32, Date32) | (Time64(_), Time64(_)) => {
            true
        }
        (Timestamp(_, left), Timestamp(_, right)) => left == right,
        (LargeList(left), LargeList(right)) | (Map(left, _), Map(right, _)) => {
            are_comparable(left.data_type(), right.data_type())
        }
        (Struct(left), Struct(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| are_comparable(left.data_type(), right.data_type()))
        }
        _ => {
            left.is_numeric() && right.is_numeric()
                || left.is_string() && right.is_string()
                || is_binary(left) && is_binary(right)
        }
    }
}
