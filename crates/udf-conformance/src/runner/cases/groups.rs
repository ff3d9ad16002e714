//! SET scripts, and where their groups end.

use udf_wire::{IdEncoding, Ids};

use super::prelude::*;

fn unended(rows: Batch) -> Batch {
    Batch { ends_group: false, ..rows }
}

fn three_groups() -> (Batch, Batch) {
    (
        addends([(1, 1), (1, 2), (2, 10), (3, 100), (3, 200), (3, 300)]),
        totals([(1, 3), (2, 10), (3, 600)]),
    )
}

cases!(
    /// SET RETURNS gives one row for each group, and many groups may share a batch.
    #[level(Spec)]
    fn groups_may_share_a_batch(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = three_groups();
        db.check(&total(), &[input], &output)
    }

    /// A group goes on in the next batch while is_end_of_group is false.
    #[level(Spec)]
    fn group_may_span_batches(mut db: ScriptedDb) -> Result<()> {
        let input = addends((1..=100).map(|value| (GROUP, value)));
        db.check(&total(), &pieces(&input, 9), &totals([(GROUP, 5050)]))
    }

    /// Batches may be cut anywhere: within groups and between them.
    #[level(Spec)]
    fn any_cut_gives_the_same_result(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = three_groups();
        (1..input.rows()).try_for_each(|len| db.check(&total(), &pieces(&input, len), &output))
    }

    /// is_end_of_group completes the batch's last group, so its result comes without more input.
    #[level(Spec)]
    fn flag_ends_a_group(mut db: ScriptedDb) -> Result<()> {
        let (call, (input, output)) = (db.start(&total())?, three_groups());
        db.feed(call, &[input])?;
        check_rows(&db.until_rows(call, 3)?.batches, &output)
    }

    /// A change of id ends a group even at the edge of a batch that did not say so.
    #[level(Decision)]
    fn new_id_ends_a_group(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = three_groups();
        let input = [unended(input.slice(0, 2)), unended(input.slice(2, 1)), input.slice(3, 3)];
        db.check(&total(), &input, &output)
    }

    /// end_of_data ends the last group, even if no batch said so.
    #[level(Decision)]
    fn end_of_data_ends_a_group(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = three_groups();
        db.check(&total(), &[unended(input)], &output)
    }

    /// An empty batch ends no group, whatever its flag says.
    #[level(Spec)]
    fn empty_batch_ends_no_group(mut db: ScriptedDb) -> Result<()> {
        let input = addends([(GROUP, 1), (GROUP, 2)]);
        let empty = ForgedBatch { ends_group: true, ..ForgedBatch::new(0) };
        let schema = total().input_schema()?.with_group_ids(IdEncoding::Plain);
        let call =
            db.begin(db.run_opening(&total())?.schema(&schema.with_row_ids(IdEncoding::Plain)))?;
        db.feed(call, &[input.slice(0, 1)])?;
        db.until_call(call, "credit", |it| it.credit() > 0)?;
        db.peer.send_bytes(&empty.words([]).words([]).words([]).on(call))?;
        db.complete(call, &[input.slice(1, 1)], &totals([(GROUP, 3)]))
    }

    /// A group has no result before its end.
    #[level(Spec)]
    fn open_group_has_no_result(mut db: ScriptedDb) -> Result<()> {
        let (call, input) = (db.start(&total())?, addends([(GROUP, 1), (GROUP, 2)]));
        db.feed(call, &[input.slice(0, 1)])?;
        db.round_trip()?;
        ensure!(db[call].rows() == 0, "a result came while its group was open");
        db.complete(call, &[input.slice(1, 1)], &totals([(GROUP, 3)]))
    }

    /// The results of finished groups are sent while the last group is still open.
    #[level(Decision)]
    fn finished_groups_are_not_held_back(mut db: ScriptedDb) -> Result<()> {
        let (call, (input, output)) = (db.start(&total())?, three_groups());
        db.feed(call, &[unended(input)])?;
        check_rows(&db.until_rows(call, 2)?.batches, &output.slice(0, 2))
    }

    /// Group ids are opaque: they may fall, and the output follows the input's order.
    #[level(Decision)]
    fn group_ids_need_not_rise(mut db: ScriptedDb) -> Result<()> {
        let rows = [(u64::MAX, 1), (0, 2), (9, 3), (4, 4)];
        db.check(&total(), &[addends(rows)], &totals(rows))
    }

    /// A range of row ids may run across the end of a group.
    #[level(Decision)]
    fn row_range_may_cross_groups(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&total())?;
        let ids = ForgedBatch::new(4).runs(&[(1, 1), (4, 2)]).runs(&[(4, FIRST_ROW)]);
        let (forged, output) = (ids.words([1, 10, 20, 30]), totals([(1, 1), (2, 60)]));
        db.peer.send_bytes(&ForgedBatch { ends_group: true, ..forged }.on(call))?;
        db.complete(call, &[], &output)
    }

    /// Thousands of one-row groups each get their own result.
    #[level(Spec)]
    fn every_row_may_be_a_group(mut db: ScriptedDb) -> Result<()> {
        let rows = || (1..=3000).map(|group| (group, i128::from(group) * 3));
        db.check(&total(), &pieces(&addends(rows()), 1024), &totals(rows()))
    }

    /// The two directions have their own schemas: a sum of DECIMAL(18,0) comes as DECIMAL(36,0),
    /// exact beyond 64 bits.
    #[level(Spec)]
    fn output_has_its_own_types(mut db: ScriptedDb) -> Result<()> {
        let largest = 10_i128.pow(18) - 1;
        db.check(&total(), &[addends([(GROUP, largest); 20])], &totals([(GROUP, 20 * largest)]))
    }

    /// The result of SET RETURNS names a row of its own group.
    #[level(Decision)]
    fn result_names_a_row_of_its_group(mut db: ScriptedDb) -> Result<()> {
        let (call, (input, output)) = (db.start(&total())?, three_groups());
        db.complete(call, &[input], &output)?;
        let named = db[call].batches.iter().flat_map(|it| it.row_ids.iter().flat_map(Ids::iter));
        for (row, own) in named.zip([0..2, 2..3, 3..6]) {
            ensure!(own.contains(&row.wrapping_sub(FIRST_ROW)), "row {row} is not in its group");
        }
        Ok(())
    }

    /// SET EMITS gives any number of rows for each group, under that group's id.
    #[level(Spec)]
    fn emitted_rows_name_their_group(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = shares(3, 4);
        db.check(&share(), &[input], &Batch { row_ids: None, ..output })
    }

    /// A SET script that passes twice over its groups gets them whole, whether it keeps or seeks.
    #[level(Decision)]
    fn two_passes_span_batches(mut db: ScriptedDb) -> Result<()> {
        let (input, output) = shares(5, 8);
        db.check(&share(), &pieces(&input, 3), &Batch { row_ids: None, ..output })
    }
);
