//! All of the crate's hand-written `unsafe`. Each use directly follows the check that makes it
//! sound, and nothing unchecked leaves this module.
//!
//! Arrow's own constructors panic on bad offsets and check text several times slower.
//! FlatBuffers' own entry point verifies a frame only as a whole, where a bad schema has to fail
//! apart from the frame around it.

use arrow_array::types::ByteArrayType;
use arrow_array::{GenericByteArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use flatbuffers::{Follow, InvalidFlatbuffer, Verifiable, Verifier, VerifierOptions};
use multiversion::multiversion;

use crate::Error;

/// Checks that offsets start at or above zero and never fall.
pub(crate) fn offsets<O: OffsetSizeTrait>(raw: ScalarBuffer<O>) -> Result<OffsetBuffer<O>, Error> {
    if raw.first().is_none_or(|first| *first < O::usize_as(0)) {
        return Err(Error::batch("the first offset is negative"));
    }
    if !is_sorted(&raw) {
        return Err(Error::batch("an offset is smaller than the one before it"));
    }
    // SAFETY: the offsets are not empty, not negative and sorted, which is all that `new` asserts.
    Ok(unsafe { OffsetBuffer::new_unchecked(raw) })
}

/// Builds a string or binary array.
pub(crate) fn byte_array<T: ByteArrayType>(
    offsets: OffsetBuffer<T::Offset>,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>, Error> {
    let (start, end) = (offsets.first().as_usize(), offsets.last().as_usize());
    let Some(used) = values.get(start..end) else {
        return Err(Error::batch("an offset lies past the end of the values"));
    };
    if nulls.as_ref().is_some_and(|nulls| nulls.len() != offsets.len() - 1) {
        return Err(Error::batch("the validity bitmap has the wrong length"));
    }
    if !matches!(T::DATA_TYPE, DataType::Binary | DataType::LargeBinary) && !is_ascii(used) {
        let text = simdutf8::basic::from_utf8(used).map_err(|_| Error::batch("invalid UTF-8"))?;
        if !offsets.iter().all(|offset| text.is_char_boundary(offset.as_usize() - start)) {
            return Err(Error::batch("an offset lies inside a UTF-8 character"));
        }
    }
    // SAFETY: an `OffsetBuffer` is sorted, so every value lies inside `used`. For text, `used` is
    // UTF-8 and each offset is on a character boundary, as any offset into ASCII is. The bitmap
    // has one bit for each value.
    Ok(unsafe { GenericByteArray::new_unchecked(offsets, values, nulls) })
}

/// Without an early exit, this loop and the next compile to the widest vectors at hand.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn is_sorted<O: OffsetSizeTrait>(offsets: &[O]) -> bool {
    offsets
        .iter()
        .zip(offsets.get(1..).unwrap_or_default())
        .fold(true, |sorted, (a, b)| sorted & (a <= b))
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn is_ascii(bytes: &[u8]) -> bool {
    bytes.chunks(4096).all(|chunk| chunk.iter().fold(0, |bits, byte| bits | byte).is_ascii())
}

/// A FlatBuffer whose parts are verified one by one, as they are read.
pub(crate) struct Parts<'a> {
    bytes: &'a [u8],
    verifier: Verifier<'a, 'a>,
}

impl<'a> Parts<'a> {
    pub(crate) fn new(bytes: &'a [u8], options: &'a VerifierOptions) -> Self {
        Self { bytes, verifier: Verifier::new(options, bytes) }
    }

    /// The position that the offset stored at `at` points to.
    pub(crate) fn target(&mut self, at: usize) -> Result<usize, InvalidFlatbuffer> {
        Ok(at.saturating_add(self.verifier.get_uoffset(at)? as usize))
    }

    /// Where the table at `table` stores each of the given fields.
    pub(crate) fn fields<const N: usize>(
        &mut self,
        table: usize,
        slots: [u16; N],
    ) -> Result<[Option<usize>; N], InvalidFlatbuffer> {
        let mut table = self.verifier.visit_table(table)?;
        let mut positions = [None; N];
        for (position, slot) in positions.iter_mut().zip(slots) {
            *position = table.deref(slot)?;
        }
        table.finish();
        Ok(positions)
    }

    /// Verifies the `T` at `at`, with everything inside it, and returns it.
    pub(crate) fn read<T: Follow<'a> + Verifiable>(
        &mut self,
        at: usize,
    ) -> Result<T::Inner, InvalidFlatbuffer> {
        T::run_verifier(&mut self.verifier, at)?;
        // SAFETY: the verifier was made over `bytes`, and has just accepted a `T` at `at`. These
        // are the two steps of `flatbuffers::root`, at another position than zero.
        Ok(unsafe { T::follow(self.bytes, at) })
    }
}
