//! The Arrow layouts that the wire can carry, through `echo_stream`.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, Schema, TimeUnit, UnionFields};
use udf_wire::DataSchema;

use super::prelude::*;

const LEN: i32 = 12;

fn integers() -> ArrayRef {
    Arc::new((0..LEN).map(|row| (row % 5 != 1).then_some(row * 7)).collect::<Int32Array>())
}

/// Some are too long to be inlined in a view.
fn words() -> ArrayRef {
    texts((0..LEN as usize).map(|row| "größer".repeat(row % 5)))
}

fn lists() -> ArrayRef {
    let items = |row| (0..row % 4).map(move |item| (item != 1).then_some(row + item));
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
        (0..LEN).map(|row| (row != 6).then(|| items(row))),
    ))
}

fn field(name: &str, array: &ArrayRef) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

fn structs(members: [ArrayRef; 2]) -> Result<ArrayRef> {
    let fields = vec![field("first", &members[0]), field("second", &members[1])].into();
    let is_valid: Vec<_> = (0..LEN).map(|row| row != 3).collect();
    Ok(Arc::new(StructArray::try_new(fields, members.to_vec(), Some(is_valid.into()))?))
}

fn union(offsets: Option<Vec<i32>>) -> Result<ArrayRef> {
    let members = vec![integers(), words()];
    let fields = UnionFields::try_new(
        [3, 8],
        members.iter().zip(["n", "s"]).map(|(it, name)| field(name, it)),
    )?;
    let type_ids: Vec<i8> = (0..LEN).map(|row| if row % 2 == 0 { 3 } else { 8 }).collect();
    Ok(Arc::new(UnionArray::try_new(fields, type_ids.into(), offsets.map(Into::into), members)?))
}

fn casts<const N: usize>(array: &ArrayRef, types: [DataType; N]) -> Result<Vec<ArrayRef>> {
    types.iter().map(|data_type| Ok(cast(array, data_type)?)).collect()
}

/// Echoes the columns in one batch, and again with so little credit that the runner must cut them.
fn check_layouts(db: &mut ScriptedDb, columns: impl IntoIterator<Item = ArrayRef>) -> Result<()> {
    let rows = batch(columns);
    let whole = db.start_echo_stream(&rows)?;
    db.complete_echo(whole, &rows)?;
    let schema = DataSchema::new(rows.columns.schema())?;
    let cut = db.open("echo_stream", |it| it.schema(&schema))?;
    db.keep_granting(cut, 1)?;
    db.feed(cut, &[rows.slice(0, 1)])?;
    db.until_rows(cut, 1)?;
    db.complete(cut, &[rows.slice(1, rows.rows() - 1)], &rows)
}

cases!(
    /// Integers of every width, signed and unsigned, have a validity and a values buffer.
    #[level(Decision)]
    fn integers_of_every_width(mut db: ScriptedDb) -> Result<()> {
        use DataType::*;
        let types = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
        check_layouts(&mut db, casts(&integers(), types)?)
    }

    /// Floats travel in half, single and double precision.
    #[level(Decision)]
    fn floats_of_every_width(mut db: ScriptedDb) -> Result<()> {
        use DataType::*;
        check_layouts(&mut db, casts(&integers(), [Float16, Float32, Float64])?)
    }

    /// Decimals travel in 256 bits too, and with a negative scale.
    #[level(Decision)]
    fn decimals_beyond_exasol(mut db: ScriptedDb) -> Result<()> {
        let types = [DataType::Decimal256(70, 40), DataType::Decimal128(38, -1)];
        check_layouts(&mut db, casts(&integers(), types)?)
    }

    /// Dates, times and durations keep their units, also where the schema has a default.
    #[level(Decision)]
    fn times_keep_their_units(mut db: ScriptedDb) -> Result<()> {
        use {DataType::*, TimeUnit::*};
        let narrow = casts(&integers(), [Time32(Second), Time32(Millisecond)])?;
        let types =
            [Time64(Microsecond), Time64(Nanosecond), Duration(Second), Duration(Millisecond)];
        let wide = casts(&cast(&integers(), &Int64)?, types)?;
        let dates = cast(&cast(&integers(), &Date32)?, &Date64)?;
        check_layouts(&mut db, [narrow, wide, vec![dates]].concat())
    }

    /// Intervals of months and timestamps in a named zone keep their types.
    #[level(Decision)]
    fn intervals_and_zones(mut db: ScriptedDb) -> Result<()> {
        let months = cast(&integers(), &DataType::Interval(IntervalUnit::YearMonth))?;
        let times =
            TimestampSecondArray::from_iter_values(0..LEN.into()).with_timezone("Asia/Tokyo");
        check_layouts(&mut db, [months, Arc::new(times) as _])
    }

    /// Null has a node and no buffers.
    #[level(Decision)]
    fn null_has_no_buffers(mut db: ScriptedDb) -> Result<()> {
        check_layouts(&mut db, [Arc::new(NullArray::new(LEN as usize)) as _, integers()])
    }

    /// Strings and binaries have offsets of 32 or 64 bits, which start over in a cut batch.
    #[level(Decision)]
    fn strings_and_binaries(mut db: ScriptedDb) -> Result<()> {
        use DataType::*;
        check_layouts(&mut db, casts(&words(), [Utf8, LargeUtf8, Binary, LargeBinary])?)
    }

    /// variadic_buffer_counts says how many data buffers each view column has.
    #[level(Spec)]
    fn views_count_their_buffers(mut db: ScriptedDb) -> Result<()> {
        let inlined = cast(&texts(["a"; LEN as usize]), &DataType::Utf8View)?;
        let views = casts(&words(), [DataType::Utf8View, DataType::BinaryView])?;
        let rows = batch([views, vec![inlined, integers()]].concat());
        let call = db.start_echo_stream(&rows)?;
        db.complete(call, &pieces(&rows, 5), &rows)
    }

    /// Views can be cut like any other column.
    #[level(Decision)]
    fn views_can_be_cut(mut db: ScriptedDb) -> Result<()> {
        check_layouts(&mut db, casts(&words(), [DataType::Utf8View])?)
    }

    /// A list has validity and offsets, and then its items.
    #[level(Decision)]
    fn lists_precede_their_items(mut db: ScriptedDb) -> Result<()> {
        let large = DataType::LargeList(field("item", &integers()));
        check_layouts(&mut db, [lists(), cast(&lists(), &large)?])
    }

    /// A list view has sizes beside its offsets.
    #[level(Decision)]
    fn list_views_have_sizes(mut db: ScriptedDb) -> Result<()> {
        let item = || field("item", &integers());
        let types = [DataType::ListView(item()), DataType::LargeListView(item())];
        check_layouts(&mut db, casts(&lists(), types)?)
    }

    /// A list of fixed size has no offsets.
    #[level(Decision)]
    fn fixed_size_lists_have_no_offsets(mut db: ScriptedDb) -> Result<()> {
        let pairs = FixedSizeListArray::try_new(field("item", &words()), 2, words(), None)?;
        check_layouts(&mut db, [Arc::new(pairs) as _])
    }

    /// Nodes and buffers of nested structs are in preorder.
    #[level(Decision)]
    fn nested_columns_are_in_preorder(mut db: ScriptedDb) -> Result<()> {
        check_layouts(&mut db, [structs([structs([words(), lists()])?, integers()])?, words()])
    }

    /// A map is a list of its entries.
    #[level(Decision)]
    fn maps_are_lists_of_entries(mut db: ScriptedDb) -> Result<()> {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        for row in 0..LEN {
            for entry in 0..row % 3 {
                maps.keys().append_value(format!("key {entry}"));
                maps.values().append_value(row);
            }
            maps.append(row != 6)?;
        }
        // Libraries differ in how they name the entries' fields.
        let maps: ArrayRef = Arc::new(maps.finish());
        let parts = vec![
            Field::new("key", DataType::Utf8, false),
            Field::new("value", DataType::Int32, true),
        ];
        let entries = Field::new_struct("entries", parts, false);
        check_layouts(&mut db, casts(&maps, [DataType::Map(entries.into(), false)])?)
    }

    /// A sparse union has type ids and no validity.
    #[level(Decision)]
    fn sparse_union_has_no_validity(mut db: ScriptedDb) -> Result<()> {
        check_layouts(&mut db, [union(None)?, integers()])
    }

    /// A dense union has offsets after its type ids, at any alignment.
    #[level(Decision)]
    fn dense_union_has_offsets(mut db: ScriptedDb) -> Result<()> {
        check_layouts(&mut db, [words(), union(Some((0..LEN).map(|row| row / 2).collect()))?])
    }

    /// A run-end encoded column has no buffers of its own, and a cut rebases its run ends.
    #[level(Decision)]
    fn run_ends_are_rebased(mut db: ScriptedDb) -> Result<()> {
        let runs = RunArray::try_new(&Int32Array::from(vec![3, 4, LEN]), &texts(["a", "", "b"]))?;
        check_layouts(&mut db, [Arc::new(runs) as _, integers()])
    }

    /// A field's name, nullability and metadata travel, so an unknown extension type does too.
    #[level(Spec)]
    fn unknown_extension_type_travels(mut db: ScriptedDb) -> Result<()> {
        let metadata = [("ARROW:extension:name", "example.celsius"), ("note", "größer")];
        let field = Field::new("the \"heat\"", DataType::Float64, false).with_metadata(metadata);
        let schema = Arc::new(Schema::new(vec![field]));
        let rows = Batch::from(RecordBatch::try_new(schema.clone(), vec![doubles([21.5])])?);
        let call = db.start_echo_stream(&rows)?;
        db.complete_echo(call, &rows)?;
        let echoed = db[call].schema.as_ref().map(DataSchema::columns);
        ensure!(echoed == Some(&schema), "the field has changed");
        Ok(())
    }
);
