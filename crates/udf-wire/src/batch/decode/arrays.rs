//! One reader for each of Arrow's layouts.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    BinaryType, BinaryViewType, ByteArrayType, ByteViewType, LargeBinaryType, LargeUtf8Type,
    StringViewType, Utf8Type,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray,
    GenericByteViewArray, GenericListArray, GenericListViewArray, MapArray, NullArray,
    OffsetSizeTrait, PrimitiveArray, StructArray, UnionArray, downcast_primitive, make_array,
};
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, UnionFields, UnionMode};

use super::Source;
use crate::batch::header::Node;
use crate::{Error, verified};

type Nulls = Option<NullBuffer>;
type Decoded = Result<ArrayRef, Error>;

impl Source<'_> {
    pub(super) fn array(&mut self, field: &Field) -> Decoded {
        let (node, data_type) = (self.node()?, field.data_type());
        self.claims.add_array(data_type, node.len)?;
        // These three layouts have no validity buffer.
        match data_type {
            DataType::Null => return null(node),
            DataType::Union(members, mode) => return self.union(node, members, *mode),
            DataType::RunEndEncoded(ends, values) => return self.runs(node, ends, values),
            _ => {}
        }
        let (len, nulls) = (node.len, self.nulls(node)?);
        match data_type {
            DataType::List(item) => self.list::<i32>(item, len, nulls),
            DataType::LargeList(item) => self.list::<i64>(item, len, nulls),
            DataType::ListView(item) => self.list_view::<i32>(item, len, nulls),
            DataType::LargeListView(item) => self.list_view::<i64>(item, len, nulls),
            DataType::FixedSizeList(item, size) => self.fixed_list(item, *size, len, nulls),
            DataType::Map(entries, sorted) => self.map(entries, *sorted, len, nulls),
            DataType::Struct(fields) => self.structure(fields, len, nulls),
            leaf => self.leaf(leaf, len, nulls),
        }
    }

    fn leaf(&mut self, data_type: &DataType, len: usize, nulls: Nulls) -> Decoded {
        macro_rules! primitive {
            ($type:ty) => {
                self.primitive::<$type>(data_type, len, nulls)
            };
        }
        downcast_primitive! {
            data_type => (primitive),
            DataType::Boolean => Ok(Arc::new(BooleanArray::new(self.bits(len)?, nulls))),
            DataType::Utf8 => self.byte_array::<Utf8Type>(len, nulls),
            DataType::LargeUtf8 => self.byte_array::<LargeUtf8Type>(len, nulls),
            DataType::Binary => self.byte_array::<BinaryType>(len, nulls),
            DataType::LargeBinary => self.byte_array::<LargeBinaryType>(len, nulls),
            DataType::Utf8View => self.views::<StringViewType>(len, nulls),
            DataType::BinaryView => self.views::<BinaryViewType>(len, nulls),
            DataType::FixedSizeBinary(size) => {
                let values = self.items(len, *size as usize)?;
                built(FixedSizeBinaryArray::try_new_with_len(*size, values, nulls, len))
            }
            other => Err(Error::schema(format!("the type {other} cannot travel"))),
        }
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        data_type: &DataType,
        len: usize,
        nulls: Nulls,
    ) -> Decoded {
        let array = PrimitiveArray::<T>::try_new(self.scalars(len)?, nulls);
        built(array.map(|array| array.with_data_type(data_type.clone())))
    }

    fn byte_array<T: ByteArrayType>(&mut self, len: usize, nulls: Nulls) -> Decoded {
        Ok(Arc::new(verified::byte_array::<T>(self.offsets(len)?, self.bytes()?, nulls)?))
    }

    fn views<T: ByteViewType>(&mut self, len: usize, nulls: Nulls) -> Decoded {
        let views = self.scalars::<u128>(len)?;
        // Arrow scans each view's bytes, however many views share them.
        let lens = views.iter().map(|&view| view as u32 as usize);
        self.claims.add_bytes(lens.fold(0, usize::saturating_add))?;
        built(GenericByteViewArray::<T>::try_new(views, self.view_buffers()?, nulls))
    }

    fn list<O: OffsetSizeTrait>(&mut self, item: &FieldRef, len: usize, nulls: Nulls) -> Decoded {
        let offsets = self.offsets::<O>(len)?;
        built(GenericListArray::try_new(item.clone(), offsets, self.array(item)?, nulls))
    }

    fn list_view<O: OffsetSizeTrait>(
        &mut self,
        item: &FieldRef,
        len: usize,
        nulls: Nulls,
    ) -> Decoded {
        let (offsets, sizes) = (self.scalars::<O>(len)?, self.scalars::<O>(len)?);
        built(GenericListViewArray::try_new(item.clone(), offsets, sizes, self.array(item)?, nulls))
    }

    fn fixed_list(&mut self, item: &FieldRef, size: i32, len: usize, nulls: Nulls) -> Decoded {
        let items = self.child(item, len.saturating_mul(size as usize))?;
        built(FixedSizeListArray::try_new_with_length(item.clone(), size, items, nulls, len))
    }

    fn map(&mut self, field: &FieldRef, sorted: bool, len: usize, nulls: Nulls) -> Decoded {
        let offsets = self.offsets(len)?;
        // A schema is refused unless its maps' entries are structs.
        let entries = self.array(field)?.as_struct().clone();
        built(MapArray::try_new(field.clone(), offsets, entries, nulls, sorted))
    }

    fn structure(&mut self, fields: &Fields, len: usize, nulls: Nulls) -> Decoded {
        let members =
            fields.iter().map(|field| self.child(field, len)).collect::<Result<_, _>>()?;
        built(StructArray::try_new_with_length(fields.clone(), members, nulls, len))
    }

    fn union(&mut self, node: Node, members: &UnionFields, mode: UnionMode) -> Decoded {
        Self::expect_null_count(node, 0)?;
        let type_ids = self.scalars(node.len)?;
        let offsets = (mode == UnionMode::Dense).then(|| self.scalars(node.len)).transpose()?;
        let arrays = members.iter().map(|(_, field)| match mode {
            UnionMode::Sparse => self.child(field, node.len),
            UnionMode::Dense => self.array(field),
        });
        let arrays = arrays.collect::<Result<_, _>>()?;
        let union = UnionArray::try_new(members.clone(), type_ids, offsets, arrays);
        let union = union.map_err(Error::arrow)?;
        check_members(&union, members)?;
        Ok(Arc::new(union))
    }

    fn runs(&mut self, node: Node, ends: &FieldRef, values: &FieldRef) -> Decoded {
        Self::expect_null_count(node, 0)?;
        let arrays = [self.array(ends)?, self.array(values)?];
        if !values.is_nullable() && arrays[1].null_count() > 0 {
            return Err(Error::batch("a run's value is null, but its field is not nullable"));
        }
        // `RunArray::try_new` would replace the two fields with its own.
        let data = ArrayData::builder(DataType::RunEndEncoded(ends.clone(), values.clone()))
            .len(node.len)
            .child_data(arrays.iter().map(|array| array.to_data()).collect());
        data.build().map(make_array).map_err(Error::arrow)
    }

    /// An array of which its parent uses the first `len` values.
    fn child(&mut self, field: &Field, len: usize) -> Decoded {
        let array = self.array(field)?;
        match array.len() {
            has if has == len => Ok(array),
            has if has > len => Ok(array.slice(0, len)),
            has => Err(Error::batch(format!("a child has {has} values, but needs {len}"))),
        }
    }
}

fn built(array: Result<impl Array + 'static, ArrowError>) -> Decoded {
    Ok(Arc::new(array.map_err(Error::arrow)?))
}

fn null(node: Node) -> Decoded {
    // Arrow's implementations differ on whether these values count as nulls.
    if node.null_count != 0 {
        Source::expect_null_count(node, node.len)?;
    }
    Ok(Arc::new(NullArray::new(node.len)))
}

/// The rules for unions that Arrow's constructor leaves out.
fn check_members(union: &UnionArray, members: &UnionFields) -> Result<(), Error> {
    let mut forbidden_nulls = vec![None; 128];
    for (id, _) in members.iter().filter(|(_, field)| !field.is_nullable()) {
        forbidden_nulls[id as usize] = union.child(id).nulls();
    }
    let mut reached = vec![0; 128];
    for (row, &id) in union.type_ids().iter().enumerate() {
        let (id, offset) = (id as usize, union.value_offset(row));
        if offset < reached[id] {
            return Err(Error::batch("a union's offsets into one member go backwards"));
        }
        if forbidden_nulls[id].is_some_and(|nulls| nulls.is_null(offset)) {
            return Err(Error::batch("a union's value is null, but its member is not nullable"));
        }
        reached[id] = offset;
    }
    Ok(())
}
