//! Text, hashes and geometry.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, Utf8Type};
use arrow_array::{ArrayRef, BinaryArray, FixedSizeBinaryArray, StringArray};
use udf_types::{Column, SqlType};

use super::Slot;
use super::writer::BytesWriter;
use crate::{LargeValue, Result};

/// A `GEOMETRY` as well-known binary: `Wkb<&[u8]>` or `Wkb<Vec<u8>>`. Its SRID is its column's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wkb<B>(pub B);

type Texts = BytesWriter<Utf8Type>;
type Bytes = BytesWriter<BinaryType>;

const TEXT: Slot = Slot::like(SqlType::TEXT);
const GEOMETRY: Slot = Slot::like(SqlType::Geometry { srid: 0 });

fn strings(_: &Column, array: &ArrayRef) -> Result<StringArray> {
    Ok(array.as_string().clone())
}

argument!(&str as &'a str: TEXT, StringArray = strings, StringArray::value);
argument!(String as String: TEXT, StringArray = strings, |array, row| array.value(row).to_owned());
result!(&str as &'a str: TEXT, Texts, |writer, text| writer.push(text)?);
result!(String as String: TEXT, Texts, |writer, text| writer.push(&text)?);
result!(Cow<'_, str> as Cow<'a, str>: TEXT, Texts, |writer, text| writer.push(&text)?);
result!(char as char: Slot::like_valid(SqlType::varchar(1, Default::default())), Texts,
    |writer, char| writer.push(char.encode_utf8(&mut [0; 4]))?);

fn hash_of<const N: usize>() -> Slot {
    const { assert!(N >= 1 && N <= 1024, "a HASHTYPE has 1 to 1,024 bytes") };
    Slot::like_valid(SqlType::hashtype(N as u32))
}

fn any_hash() -> Slot {
    Slot::only(hash_of::<16>().default, |declared| matches!(declared, SqlType::Hashtype { .. }))
}

fn hashes(_: &Column, array: &ArrayRef) -> Result<FixedSizeBinaryArray> {
    Ok(array.as_fixed_size_binary().clone())
}

argument!({const N: usize} [u8; N] as [u8; N]: hash_of::<N>(), FixedSizeBinaryArray = hashes,
    |array, row| array.value(row).try_into().expect("the slot takes only this width"));
argument!(&[u8] as &'a [u8]: any_hash(), FixedSizeBinaryArray = hashes, FixedSizeBinaryArray::value);
result!({const N: usize} [u8; N] as [u8; N]: hash_of::<N>(), Bytes, |writer, hash| writer.push(&hash)?);
result!(&[u8] as &'a [u8]: any_hash(), Bytes, |writer, hash| writer.push(hash)?);
result!(Vec<u8> as Vec<u8>: any_hash(), Bytes, |writer, hash| writer.push(&hash)?);

argument!(LargeValue as LargeValue: hash_of::<16>().large(), FixedSizeBinaryArray = hashes,
    |array, row| LargeValue(<[u8; 16] as crate::Arguments>::read(array, row)));
result!(LargeValue as LargeValue: hash_of::<16>().large(), Bytes, |writer, value| writer.push(&value.0)?);

argument!(Wkb<&[u8]> as Wkb<&'a [u8]>: GEOMETRY, BinaryArray = |_, array| Ok(array.as_binary().clone()),
    |array, row| Wkb(array.value(row)));
result!(Wkb<&[u8]> as Wkb<&'a [u8]>: GEOMETRY, Bytes, |writer, wkb| writer.push(wkb.0)?);
result!(Wkb<Vec<u8>> as Wkb<Vec<u8>>: GEOMETRY, Bytes, |writer, wkb| writer.push(&wkb.0)?);
