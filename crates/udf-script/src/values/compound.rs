//! Options, results and tuples of other values.

use std::slice::Iter;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use udf_types::Column;

use super::{Arguments, BoundArrays, Row, Slot, Writer};
use crate::{Error, Result};

impl<T: Arguments> Arguments for Option<T> {
    const WIDTH: usize = T::WIDTH;
    type Value<'a> = Option<T::Value<'a>>;
    type Reader = T::Reader;

    fn slots(slots: &mut Vec<Slot>) {
        T::slots(slots);
    }

    fn reader(arrays: &mut BoundArrays<'_>) -> Result<T::Reader> {
        T::reader(arrays)
    }

    fn unreadable(_: &T::Reader) -> Option<NullBuffer> {
        None
    }

    #[inline]
    fn is_readable(_: &T::Reader, _: usize) -> bool {
        true
    }

    #[inline]
    fn read(reader: &T::Reader, row: usize) -> Self::Value<'_> {
        T::is_readable(reader, row).then(|| T::read(reader, row))
    }
}

impl<T: Row> Row for Option<T> {
    const WIDTH: usize = T::WIDTH;
    type Value<'a> = Option<T::Value<'a>>;
    type Writer = T::Writer;

    fn slots(slots: &mut Vec<Slot>) {
        T::slots(slots);
    }

    #[inline]
    fn push(writer: &mut T::Writer, value: Self::Value<'_>) -> Result<()> {
        match value {
            Some(value) => T::push(writer, value)?,
            None => writer.push_null(),
        }
        Ok(())
    }
}

impl<T: Row, E: Into<Error>> Row for Result<T, E> {
    const WIDTH: usize = T::WIDTH;
    type Value<'a> = Result<T::Value<'a>, E>;
    type Writer = T::Writer;

    fn slots(slots: &mut Vec<Slot>) {
        T::slots(slots);
    }

    #[inline]
    fn push(writer: &mut T::Writer, value: Self::Value<'_>) -> Result<()> {
        T::push(writer, value.map_err(E::into)?)
    }
}

/// Tuples nest, so their length is no limit on the number of columns.
macro_rules! tuples {
    () => { tuples!(@one); };
    ($T:ident $value:ident $($rest:ident)*) => { tuples!(@one $T $value $($rest)*); tuples!($($rest)*); };
    (@one $($T:ident $value:ident)*) => {
        #[allow(non_snake_case, unused_variables, clippy::unused_unit)]
        const _: () = {
            impl<$($T: Arguments),*> Arguments for ($($T,)*) {
                const WIDTH: usize = 0 $(+ $T::WIDTH)*;
                type Value<'a> = ($($T::Value<'a>,)*);
                type Reader = ($($T::Reader,)*);

                fn slots(slots: &mut Vec<Slot>) {
                    $($T::slots(slots);)*
                }

                fn reader(arrays: &mut BoundArrays<'_>) -> Result<Self::Reader> {
                    Ok(($($T::reader(arrays)?,)*))
                }

                fn unreadable(($($T,)*): &Self::Reader) -> Option<NullBuffer> {
                    let nulls = None;
                    $(let nulls = NullBuffer::union(nulls.as_ref(), $T::unreadable($T).as_ref());)*
                    nulls
                }

                #[inline]
                fn is_readable(($($T,)*): &Self::Reader, row: usize) -> bool {
                    true $(&& $T::is_readable($T, row))*
                }

                #[inline]
                fn read(($($T,)*): &Self::Reader, row: usize) -> Self::Value<'_> {
                    ($($T::read($T, row),)*)
                }
            }

            impl<$($T: Row),*> Row for ($($T,)*) {
                const WIDTH: usize = 0 $(+ $T::WIDTH)*;
                type Value<'a> = ($($T::Value<'a>,)*);
                type Writer = ($($T::Writer,)*);

                fn slots(slots: &mut Vec<Slot>) {
                    $($T::slots(slots);)*
                }

                #[inline]
                fn push(($($T,)*): &mut Self::Writer, ($($value,)*): Self::Value<'_>) -> Result<()> {
                    $($T::push($T, $value)?;)*
                    Ok(())
                }
            }

            impl<$($T: Writer),*> Writer for ($($T,)*) {
                fn new(columns: &mut Iter<'_, Column>) -> Self {
                    ($($T::new(columns),)*)
                }

                fn make_room(&mut self, rows: usize) {
                    let ($($T,)*) = self;
                    $($T.make_room(rows);)*
                }

                #[inline]
                fn skip_to(&mut self, row: usize) {
                    let ($($T,)*) = self;
                    $($T.skip_to(row);)*
                }

                #[inline]
                fn push_null(&mut self) {
                    let ($($T,)*) = self;
                    $($T.push_null();)*
                }

                #[inline]
                fn variable_bytes(&self) -> usize {
                    let ($($T,)*) = self;
                    0 $(+ $T.variable_bytes())*
                }

                fn finish(&mut self, skipped: Option<&NullBuffer>, arrays: &mut Vec<ArrayRef>) {
                    let ($($T,)*) = self;
                    $($T.finish(skipped, arrays);)*
                }
            }
        };
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
