//! Functions of whole Arrow arrays.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, FixedSizeBinaryArray,
    Float64Array, Int32Array, Int64Array, IntervalMonthDayNanoArray, RecordBatch, StringArray,
};
use chrono::{NaiveDate, TimeDelta};
use udf_types::{ValueError, ValueErrorKind};

use super::Slot;
use super::binding::{check_arguments, check_results, reader};
use super::output::conform;
use crate::{
    Arguments, Context, Decimal, Emitted, Error, ErrorKind, Exchange, Origins, Result, Row, Wkb,
};

/// An Arrow array that a batch function can take.
#[diagnostic::on_unimplemented(
    message = "a batch function cannot take `&{Self}`",
    note = "use Float64Array, Int64Array, Int32Array, Decimal128Array, StringArray, BooleanArray, Date32Array, \
            IntervalMonthDayNanoArray, FixedSizeBinaryArray or BinaryArray, or one `&RecordBatch` for any columns"
)]
pub trait ColumnArray {
    /// The type of a row function that binds to the same columns.
    type Cell: Arguments<Reader = Self>;
}

/// What a batch function can give. Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "a batch function cannot give `{Self}`",
    note = "give an array of a type that it could take, a tuple of them or a RecordBatch, in Expanded or Result or not"
)]
pub trait Arrays {
    /// How many columns it fills, or zero if each call decides.
    #[doc(hidden)]
    const WIDTH: usize;

    /// Adds a slot for each column, unless each call decides.
    #[doc(hidden)]
    fn slots(slots: &mut Vec<Slot>);

    /// Adds the arrays.
    #[doc(hidden)]
    fn collect(self, results: &mut Results) -> Result<()>;
}

/// The result of a batch function that does not give exactly one row for each input row.
#[derive(Clone, Debug)]
pub struct Expanded<T> {
    /// The output rows.
    pub columns: T,
    /// For each of them, the index of its input row. They never fall.
    pub origins: Vec<u32>,
}

/// A batch function's arrays, and their origins unless they have a row for each input row.
#[derive(Debug, Default)]
pub struct Results {
    arrays: Vec<ArrayRef>,
    origins: Option<Vec<u32>>,
}

macro_rules! arrays {
    ($($array:ty: $cell:ty,)*) => {$(
        impl ColumnArray for $array {
            type Cell = $cell;
        }

        impl Arrays for $array {
            const WIDTH: usize = 1;

            fn slots(slots: &mut Vec<Slot>) {
                <$cell as Row>::slots(slots);
            }

            fn collect(self, results: &mut Results) -> Result<()> {
                results.arrays.push(Arc::new(self));
                Ok(())
            }
        }
    )*};
}

arrays! {
    BooleanArray: bool,
    Int32Array: i32,
    Int64Array: i64,
    Float64Array: f64,
    Decimal128Array: Decimal,
    StringArray: &'static str,
    Date32Array: NaiveDate,
    IntervalMonthDayNanoArray: TimeDelta,
    FixedSizeBinaryArray: &'static [u8],
    BinaryArray: Wkb<&'static [u8]>,
}

impl Arrays for RecordBatch {
    const WIDTH: usize = 0;

    fn slots(_: &mut Vec<Slot>) {}

    fn collect(self, results: &mut Results) -> Result<()> {
        results.arrays = self.into_parts().1;
        Ok(())
    }
}

impl<T: Arrays> Arrays for Expanded<T> {
    const WIDTH: usize = T::WIDTH;

    fn slots(slots: &mut Vec<Slot>) {
        T::slots(slots);
    }

    fn collect(self, results: &mut Results) -> Result<()> {
        results.origins = Some(self.origins);
        self.columns.collect(results)
    }
}

impl<T: Arrays, E: Into<Error>> Arrays for Result<T, E> {
    const WIDTH: usize = T::WIDTH;

    fn slots(slots: &mut Vec<Slot>) {
        T::slots(slots);
    }

    fn collect(self, results: &mut Results) -> Result<()> {
        self.map_err(E::into)?.collect(results)
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($T:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Arrays + ColumnArray, $($T: Arrays + ColumnArray),*> Arrays for ($first, $($T,)*) {
            const WIDTH: usize = 1 $(+ $T::WIDTH)*;

            fn slots(slots: &mut Vec<Slot>) {
                $first::slots(slots);
                $($T::slots(slots);)*
            }

            fn collect(self, results: &mut Results) -> Result<()> {
                let ($first, $($T,)*) = self;
                $first.collect(results)$(.and_then(|()| $T.collect(results)))*
            }
        }

        tuples!($($T)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// Runs a `SCALAR` script whose function takes an array for each argument.
pub fn run_batches<A: Arguments, R: Arrays>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(&A::Reader) -> Result<R>,
) -> Result<()> {
    let input = cx.call().input;
    check_arguments::<A>(input)?;
    run_dynamic_batches(cx, exchange, |batch| function(&reader::<A>(input, batch)?))
}

/// Runs a `SCALAR` script whose function takes any columns.
pub fn run_dynamic_batches<R: Arrays>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(&RecordBatch) -> Result<R>,
) -> Result<()> {
    if R::WIDTH > 0 {
        check_results(R::slots, cx.call().output)?;
    }
    while let Some(batch) = exchange.next_batch()? {
        cx.check_cancelled()?;
        let mut results = Results::default();
        function(&batch.columns)?.collect(&mut results)?;
        let origins = results.checked_origins(batch.columns.num_rows())?;
        emit_arrays(cx, exchange, &results.arrays, origins, true)?;
    }
    Ok(())
}

impl Results {
    fn checked_origins(&self, input_rows: usize) -> Result<Origins<'_>> {
        let rows = self.origins.as_ref().map_or(input_rows, Vec::len);
        if let Some(array) = self.arrays.iter().find(|array| array.len() != rows) {
            return Err(
                format!("the function gave {} rows where {rows} were due", array.len()).into()
            );
        }
        let Some(origins) = &self.origins else { return Ok(Origins::From(0)) };
        if !origins.is_sorted() || origins.last().is_some_and(|&last| last as usize >= input_rows) {
            return Err(format!("origins must not fall, and must be below {input_rows}").into());
        }
        Ok(Origins::Rows(origins))
    }
}

/// Converts arrays of equal length and any suitable types to the call's output columns, and emits them.
///
/// Rows that would outgrow an array's 32-bit offsets go in several batches.
pub fn emit_arrays(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    arrays: &[ArrayRef],
    origins: Origins<'_>,
    is_last: bool,
) -> Result<()> {
    let (given, declared) = (arrays.len(), cx.call().output.len());
    if given != declared {
        let message = format!("the script gave {given} columns, but the call has {declared}");
        return Err(Error::new(ErrorKind::Mismatch, message));
    }
    let rows = arrays.first().map_or(0, |array| array.len());
    let is_too_large = |error: &ValueError| error.kind() == ValueErrorKind::LimitExceeded;
    match conform(cx.call().output, cx.call().output_schema, arrays) {
        Ok(_) if rows == 0 => Ok(()),
        Ok(columns) => exchange.emit(Emitted { columns, origins, is_last }),
        Err(error) if rows > 1 && error.find().is_some_and(is_too_large) => {
            [0..rows / 2, rows / 2..rows].into_iter().try_for_each(|half| {
                let arrays: Vec<_> =
                    arrays.iter().map(|array| array.slice(half.start, half.len())).collect();
                let is_last = is_last && half.end == rows;
                let origins = match origins {
                    Origins::From(first) => Origins::From(first + half.start),
                    Origins::Rows(all) => Origins::Rows(&all[half]),
                };
                emit_arrays(cx, exchange, &arrays, origins, is_last)
            })
        }
        Err(error) => Err(error),
    }
}
