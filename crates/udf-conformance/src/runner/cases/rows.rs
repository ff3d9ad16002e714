//! SCALAR scripts, and the ids of their rows.

use std::iter::repeat;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use udf_wire::{DataSchema, IdEncoding};

use super::prelude::*;

/// Echoes rows whose ids leave gaps, so that each encoding needs several runs.
fn check_id_encodings(db: &mut ScriptedDb, groups: IdEncoding, rows: IdEncoding) -> Result<()> {
    let schema = echo_doubles().input_schema()?.with_group_ids(groups).with_row_ids(rows);
    let call = db.begin(db.run_opening(&echo_doubles())?.schema(&schema))?;
    db.complete_echo(call, &with_ids(numbers(6), repeat(GROUP), [3, 4, 5, 20, 21, 50]))
}

cases!(
    /// SCALAR RETURNS gives one row for each input row, with that row's ids.
    #[level(Spec)]
    fn returns_answers_each_row(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.complete_add(call)
    }

    /// NULLs travel both ways, and a NULL result is still a row.
    #[level(Spec)]
    fn nulls_are_rows(mut db: ScriptedDb) -> Result<()> {
        let input =
            scalar([doubles([None, Some(1.0), Some(2.0)]), doubles([Some(1.0), None, Some(2.0)])]);
        db.check(&add(), &[input], &scalar([doubles([None, None, Some(4.0)])]))
    }

    /// Each row of SCALAR EMITS carries the ids of the input row that it came from.
    #[level(Spec)]
    fn emitted_rows_name_their_input(mut db: ScriptedDb) -> Result<()> {
        let input = scalar([texts(["to be or", "", "  ", "not", "to\tbe"])]);
        let words = batch([texts(["to", "be", "or", "not", "to", "be"])]);
        let rows = [0, 0, 0, 3, 4, 4].map(|row| FIRST_ROW + row);
        db.check(&split_words(), &[input], &with_ids(words, repeat(GROUP), rows))
    }

    /// One input row may give far more output than one window of credit.
    #[level(Decision)]
    fn one_row_may_emit_many(mut db: ScriptedDb) -> Result<()> {
        let words: Vec<_> = (0..5000).map(|number| format!("w{number}")).collect();
        let call = db.open_run(&split_words())?;
        db.keep_granting(call, 4096)?;
        let input = pieces(&scalar([texts(["first", &words.join(" ")])]), 1);
        let output = batch([texts(["first"].into_iter().chain(words.iter().map(String::as_str)))]);
        let rows = [FIRST_ROW].into_iter().chain(repeat(FIRST_ROW + 1));
        db.complete(call, &input, &with_ids(output, repeat(GROUP), rows))
    }

    /// The output's schema has both group ids and row ids, and then the declared columns.
    #[level(Spec)]
    fn output_has_both_id_columns(mut db: ScriptedDb) -> Result<()> {
        let call = db.run(&add(), &[sums().0])?;
        let schema = &db.until_call(call, "a schema", |it| it.schema.is_some())?.schema;
        let layout = schema.as_ref().map(|it| {
            (it.group_ids().is_some(), it.row_ids().is_some(), it.columns().fields().len())
        });
        ensure!(layout == Some((true, true, 1)), "(group ids, row ids, columns) is {layout:?}");
        Ok(())
    }

    /// Output keeps the order of the input over many batches.
    #[level(Spec)]
    fn order_holds_across_batches(mut db: ScriptedDb) -> Result<()> {
        db.check(&echo_doubles(), &pieces(&numbers(1000), 7), &numbers(1000))
    }

    /// Both id columns may be plain unsigned integers.
    #[level(Spec)]
    fn plain_ids_are_accepted(mut db: ScriptedDb) -> Result<()> {
        check_id_encodings(&mut db, IdEncoding::Plain, IdEncoding::Plain)
    }

    /// Group ids may be run-end encoded beside plain row ids.
    #[level(Spec)]
    fn run_end_group_ids_are_accepted(mut db: ScriptedDb) -> Result<()> {
        check_id_encodings(&mut db, IdEncoding::Repeated, IdEncoding::Plain)
    }

    /// Row ids may be range runs, each counting up from its own value.
    #[level(Spec)]
    fn range_run_row_ids_are_accepted(mut db: ScriptedDb) -> Result<()> {
        check_id_encodings(&mut db, IdEncoding::Plain, IdEncoding::Ranges)
    }

    /// Ids are opaque numbers of 64 bits, which come back exactly.
    #[level(Decision)]
    fn ids_use_all_64_bits(mut db: ScriptedDb) -> Result<()> {
        let rows = with_ids(numbers(3), repeat(u64::MAX), u64::MAX - 5..);
        db.check(&echo_doubles(), &pieces(&rows, 2), &rows)
    }

    /// A SCALAR script's rows keep their group ids when the input has several groups.
    #[level(Spec)]
    fn scalar_rows_keep_their_groups(mut db: ScriptedDb) -> Result<()> {
        let rows = with_ids(numbers(6), [1, 1, 2, 5, 5, 5], FIRST_ROW..);
        db.check(&echo_doubles(), &pieces(&rows, 4), &rows)
    }

    /// Only their position makes columns the ids. A user's column may be named like one.
    #[level(Spec)]
    fn id_columns_go_by_position(mut db: ScriptedDb) -> Result<()> {
        let columns = [Column::double().named("row_id"), Column::double().named("group_id")];
        let script = Script { input: columns.to_vec(), ..add() };
        let call = db.start(&script)?;
        db.complete_add(call)
    }

    /// A Run's schema without the two id columns fails the call, without waiting for data.
    #[level(Decision)]
    fn run_without_ids_is_refused(mut db: ScriptedDb) -> Result<()> {
        let ids = || Arc::new(UInt64Array::from(vec![1])) as ArrayRef;
        let lookalike = RecordBatch::try_from_iter([
            ("group_id", ids()),
            ("row_id", ids()),
            ("C0", doubles([1.0])),
        ])?;
        let schema = DataSchema::new(lookalike.schema())?;
        let call = db.begin(db.run_opening(&echo_doubles())?.schema(&schema))?;
        db.expect_call_fault(call, &["invalid_data", "protocol_violation"])
    }

    /// A batch may have no rows, also the first.
    #[level(Spec)]
    fn empty_batches_are_harmless(mut db: ScriptedDb) -> Result<()> {
        let rows = numbers(4);
        let input = [rows.slice(0, 0), rows.slice(0, 2), rows.slice(2, 0), rows.slice(2, 2)];
        db.check(&echo_doubles(), &input, &rows)
    }

    /// A script's error closes its call with script_error, and the bad row gets no result.
    #[level(Decision)]
    fn script_error_is_reported(mut db: ScriptedDb) -> Result<()> {
        let call = db.run(&of_double("checked_sqrt"), &[values([4.0, -1.0, 9.0])])?;
        db.expect_call_fault(call, &["script_error"])?;
        ensure!(
            db[call].rows() <= 1,
            "{} rows came, and only the first has a result",
            db[call].rows()
        );
        Ok(())
    }

    /// A crash inside a script is a script_error of its call, and the connection goes on.
    #[level(Decision)]
    fn script_crash_is_contained(mut db: ScriptedDb) -> Result<()> {
        let call = db.run(&of_double("panic"), &[values([1.0])])?;
        db.expect_call_fault(call, &["script_error"])
    }

    /// With range_row_ids agreed, EMITS output still names the right rows.
    #[level(Extension("range_row_ids"))]
    fn range_row_ids_name_the_right_rows(mut db: ScriptedDb) -> Result<()> {
        let input = pieces(&scalar([texts(["a", "b", "c d", "", "e"])]), 2);
        let (words, rows) = (texts(["a", "b", "c", "d", "e"]), [0, 1, 2, 2, 4]);
        let output = with_ids(batch([words]), repeat(GROUP), rows.map(|row| FIRST_ROW + row));
        db.check(&split_words(), &input, &output)
    }

    /// The row ids of EMITS output are plain or run-end encoded, unless the DB has asked for
    /// ranges.
    #[level(Spec)]
    fn emits_uses_no_range_runs(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&echo_doubles())?;
        db.complete_echo(call, &numbers(50))?;
        let encoding = db[call].schema.as_ref().and_then(DataSchema::row_ids);
        ensure!(encoding != Some(IdEncoding::Ranges), "the row ids are range runs");
        Ok(())
    }
);
