//! Exasol's types in their Arrow form, through `echo`.

use std::sync::Arc;

use arrow_array::types::IntervalMonthDayNano;
use arrow_array::*;
use arrow_cast::cast;

use super::prelude::*;

/// The referee compares types and values. An extension type must also keep its name.
fn check_type(db: &mut ScriptedDb, column: Column, values: ArrayRef) -> Result<()> {
    let wanted = column.field.extension_type_name().map(str::to_owned);
    let call = db.start(&echo([column]))?;
    db.complete_echo(call, &scalar([values]))?;
    for field in db[call].schema.iter().flat_map(|schema| schema.columns().fields()) {
        let name = field.extension_type_name();
        ensure!(wanted.is_none() || name == wanted.as_deref(), "the extension type is {name:.60?}");
    }
    Ok(())
}

fn check_decimal(db: &mut ScriptedDb, precision: u8, scale: i8) -> Result<()> {
    let largest = 10_i128.pow(precision.into()) - 1;
    let values = decimals(precision, scale, [Some(largest), None, Some(-largest), Some(1)]);
    check_type(db, Column::decimal(precision, scale), values)
}

/// The values count the timestamp's own unit.
fn check_timestamp(db: &mut ScriptedDb, column: Column, values: [i64; 2]) -> Result<()> {
    let numbers = Int64Array::from(vec![Some(values[0]), None, Some(values[1])]);
    let values = cast(&numbers, column.field.data_type())?;
    check_type(db, column, values)
}

fn check_hash(db: &mut ScriptedDb, column: Column, width: usize) -> Result<()> {
    let values = [Some(vec![0; width]), None, Some(vec![0xfe; width])].into_iter();
    let values = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, width as i32)?;
    check_type(db, column, Arc::new(values))
}

cases!(
    /// BOOLEAN is Bool, and its bits survive a cut that is not at a byte.
    #[level(Spec)]
    fn boolean(mut db: ScriptedDb) -> Result<()> {
        let values = (0..21).map(|row| (row % 4 != 3).then_some(row % 3 == 0));
        let rows = scalar([Arc::new(values.collect::<BooleanArray>()) as _]);
        db.check(&echo([Column::boolean()]), &pieces(&rows, 5), &rows)
    }

    /// DOUBLE PRECISION is a 64-bit float, from the smallest to the largest.
    #[level(Spec)]
    fn double(mut db: ScriptedDb) -> Result<()> {
        let values = [Some(0.1), None, Some(f64::MIN_POSITIVE), Some(-1.7e308)];
        check_type(&mut db, Column::double(), doubles(values))
    }

    /// DECIMAL of up to 9 digits is Decimal(32), with its precision and scale.
    #[level(Spec)]
    fn decimal_32(mut db: ScriptedDb) -> Result<()> {
        check_decimal(&mut db, 1, 0)?;
        check_decimal(&mut db, 9, 2)
    }

    /// DECIMAL of 10 to 18 digits is Decimal(64), also at scale 0.
    #[level(Spec)]
    fn decimal_64(mut db: ScriptedDb) -> Result<()> {
        check_decimal(&mut db, 10, 10)?;
        check_decimal(&mut db, 18, 0)
    }

    /// DECIMAL of 19 to 36 digits is Decimal(128).
    #[level(Spec)]
    fn decimal_128(mut db: ScriptedDb) -> Result<()> {
        check_decimal(&mut db, 19, 0)?;
        check_decimal(&mut db, 36, 12)
    }

    /// The declaration decides a DECIMAL's width, however small its values are.
    #[level(Spec)]
    fn width_ignores_the_values(mut db: ScriptedDb) -> Result<()> {
        check_type(&mut db, Column::decimal(30, 0), decimals(30, 0, [0, 1]))
    }

    /// VARCHAR is Utf8, and its length counts characters and not bytes.
    #[level(Spec)]
    fn varchar(mut db: ScriptedDb) -> Result<()> {
        let values = texts(["äöüß", "", "🦀🦀🦀🦀", " a\n "]);
        check_type(&mut db, Column::string("VARCHAR", 4, "UTF8"), values)
    }

    /// CHAR is Utf8 too, and keeps its padding.
    #[level(Spec)]
    fn char(mut db: ScriptedDb) -> Result<()> {
        check_type(&mut db, Column::string("CHAR", 4, "ASCII"), texts(["ab  ", "", "abcd"]))
    }

    /// DATE counts days, from the year 1 to 9999.
    #[level(Spec)]
    fn date(mut db: ScriptedDb) -> Result<()> {
        let values = Date32Array::from(vec![Some(-719_162), None, Some(2_932_896)]);
        check_type(&mut db, Column::date(), Arc::new(values))
    }

    /// TIMESTAMP(0) counts seconds, without a time zone.
    #[level(Spec)]
    fn timestamp_in_seconds(mut db: ScriptedDb) -> Result<()> {
        check_timestamp(&mut db, Column::timestamp(0, false), [-62_135_596_800, 253_402_300_799])
    }

    /// TIMESTAMP(1) to (3) count milliseconds.
    #[level(Spec)]
    fn timestamp_in_milliseconds(mut db: ScriptedDb) -> Result<()> {
        check_timestamp(&mut db, Column::timestamp(1, false), [-100, 1_700_000_000_900])?;
        check_timestamp(&mut db, Column::timestamp(3, false), [-1, 253_402_300_799_999])
    }

    /// TIMESTAMP(4) to (6) count microseconds.
    #[level(Spec)]
    fn timestamp_in_microseconds(mut db: ScriptedDb) -> Result<()> {
        check_timestamp(&mut db, Column::timestamp(4, false), [-100, 1_700_000_000_000_100])?;
        check_timestamp(&mut db, Column::timestamp(6, false), [-1, 253_402_300_799_999_999])
    }

    /// TIMESTAMP(7) to (9) count nanoseconds.
    #[level(Spec)]
    fn timestamp_in_nanoseconds(mut db: ScriptedDb) -> Result<()> {
        check_timestamp(&mut db, Column::timestamp(7, false), [-100, 1_700_000_000_000_000_100])?;
        check_timestamp(&mut db, Column::timestamp(9, false), [-1, 1_700_000_000_123_456_789])
    }

    /// TIMESTAMP WITH LOCAL TIME ZONE has the zone UTC.
    #[level(Spec)]
    fn local_timestamp(mut db: ScriptedDb) -> Result<()> {
        let values = TimestampMillisecondArray::from(vec![Some(1_700_000_000_123), None]);
        check_type(&mut db, Column::timestamp(3, true), Arc::new(values.with_timezone("UTC")))
    }

    /// HASHTYPE(n BYTE) is n raw bytes.
    #[level(Spec)]
    fn hash_in_bytes(mut db: ScriptedDb) -> Result<()> {
        check_hash(&mut db, Column::hash(16, "BYTE"), 16)
    }

    /// HASHTYPE(n BIT) is an eighth as many bytes.
    #[level(Spec)]
    fn hash_in_bits(mut db: ScriptedDb) -> Result<()> {
        check_hash(&mut db, Column::hash(24, "BIT"), 3)
    }

    /// A HASHTYPE whose bits make no whole bytes fails the call.
    #[level(Spec)]
    fn ragged_hash_is_refused(mut db: ScriptedDb) -> Result<()> {
        let call = db.run(&echo([Column::hash(12, "BIT")]), &[])?;
        db.expect_call_fault(call, &[])
    }

    /// GEOMETRY is WKB in Binary, marked as geoarrow.wkb.
    #[level(Spec)]
    fn geometry(mut db: ScriptedDb) -> Result<()> {
        let point =
            [&[1, 1, 0, 0, 0][..], &11.5_f64.to_le_bytes(), &48.0_f64.to_le_bytes()].concat();
        let values = BinaryArray::from(vec![Some(&point[..]), None]);
        check_type(&mut db, Column::geometry(4326), Arc::new(values))
    }

    /// INTERVAL YEAR(1 to 8) TO MONTH counts months in Int32, marked as exasol.interval.year_month.
    #[level(Spec)]
    fn year_to_month(mut db: ScriptedDb) -> Result<()> {
        let values = Int32Array::from(vec![Some(-1_199_999_999), None, Some(13)]);
        check_type(&mut db, Column::year_to_month(8), Arc::new(values))
    }

    /// INTERVAL YEAR(9) TO MONTH needs Int64.
    #[level(Spec)]
    fn wide_year_to_month(mut db: ScriptedDb) -> Result<()> {
        let values = Int64Array::from(vec![Some(11_999_999_999), None, Some(-1)]);
        check_type(&mut db, Column::year_to_month(9), Arc::new(values))
    }

    /// INTERVAL DAY TO SECOND is MonthDayNano without months.
    #[level(Spec)]
    fn day_to_second(mut db: ScriptedDb) -> Result<()> {
        let interval = |days, nanoseconds| Some(IntervalMonthDayNano::new(0, days, nanoseconds));
        let values =
            vec![interval(999_999_999, 86_399_999_000_000), None, interval(-2, -1_000_000)];
        check_type(
            &mut db,
            Column::day_to_second(9, 3),
            Arc::new(IntervalMonthDayNanoArray::from(values)),
        )
    }

    /// A field that is not nullable has the same type as one that is.
    #[level(Spec)]
    fn field_may_forbid_nulls(mut db: ScriptedDb) -> Result<()> {
        let mut column = Column::double();
        column.field.set_nullable(false);
        check_type(&mut db, column, doubles([1.0, 2.0]))
    }

    /// A column may hold nothing but NULLs, and keeps its type.
    #[level(Spec)]
    fn column_may_be_all_null(mut db: ScriptedDb) -> Result<()> {
        check_type(&mut db, Column::text(), texts([""; 9]))
    }

    /// Hundreds of columns of mixed types keep their order.
    #[level(Spec)]
    fn wide_rows_keep_their_columns(mut db: ScriptedDb) -> Result<()> {
        let pairs = (0..300).map(|index| match index % 3 {
            0 => (Column::double(), doubles([f64::from(index), 0.0])),
            1 => (Column::text(), texts([index.to_string(), String::new()])),
            _ => (Column::decimal(9, 0), decimals(9, 0, [i128::from(index), 1])),
        });
        let (columns, arrays): (Vec<_>, Vec<_>) = pairs.unzip();
        let call = db.start(&echo(columns))?;
        db.complete_echo(call, &scalar(arrays))
    }
);
