//! The four payloads that describe a script.

use serde_json::{Value, json};

use super::prelude::*;

fn declare(db: &mut ScriptedDb, script: &Script) -> Result<u64> {
    db.send(Message::control().payloads(script.metadata()))
}

fn check_add_is_declared(db: &mut ScriptedDb) -> Result<()> {
    let call = db.start_bare(&add())?;
    db.complete_add(call)
}

fn start_add_with(db: &mut ScriptedDb, name: &str, value: &str) -> Result<u64> {
    db.begin(db.run_opening(&add())?.without(name).text(name, value))
}

fn start_add_with_properties(db: &mut ScriptedDb, properties: &Value) -> Result<u64> {
    let mut metadata = add().call_metadata();
    for (name, value) in properties.as_object().into_iter().flatten() {
        metadata[name] = value.clone();
    }
    start_add_with(db, "call_metadata", &metadata.to_string())
}

fn check_refused_without(db: &mut ScriptedDb, name: &str) -> Result<()> {
    let call = db.begin(db.run_opening(&add())?.without(name))?;
    db.expect_call_fault(call, &["invalid_payload"])
}

cases!(
    /// Metadata may come on stream 0 before a call.
    #[level(Spec)]
    fn may_come_on_stream_zero(mut db: ScriptedDb) -> Result<()> {
        declare(&mut db, &add())?;
        check_add_is_declared(&mut db)
    }

    /// The payloads may come one by one, some on stream 0 and some with the opening.
    #[level(Spec)]
    fn may_come_piecemeal(mut db: ScriptedDb) -> Result<()> {
        let [name, source, call, columns] = add().metadata();
        for payload in [source, columns, name] {
            db.send(Message::control().payloads([payload]))?;
        }
        let call = db.begin(db.opening("Run").payloads([call]).schema(&add().input_schema()?))?;
        db.complete_add(call)
    }

    /// Metadata that came with an opening also holds for later calls.
    #[level(Spec)]
    fn outlives_its_call(mut db: ScriptedDb) -> Result<()> {
        db.expect_service()?;
        check_add_is_declared(&mut db)
    }

    /// The latest value replaces the one before.
    #[level(Spec)]
    fn latest_value_wins(mut db: ScriptedDb) -> Result<()> {
        declare(&mut db, &total())?;
        declare(&mut db, &add())?;
        check_add_is_declared(&mut db)
    }

    /// Each payload is replaced alone: a new script keeps the old columns and call metadata.
    #[level(Spec)]
    fn payloads_are_replaced_singly(mut db: ScriptedDb) -> Result<()> {
        db.check(&of_double("sleep"), &[values([0.0])], &values([0.0]))?;
        db.send(Message::control().text("script_name", "checked_sqrt").text("script_source", ""))?;
        let call = db.start_bare(&of_double("checked_sqrt"))?;
        db.complete(call, &[values([0.25])], &values([0.5]))
    }

    /// Metadata belongs to its connection.
    #[level(Spec)]
    fn stays_on_its_connection(runner: Runner<'_>) -> Result<()> {
        let (mut first, mut second) = (ScriptedDb::greeted(runner)?, ScriptedDb::greeted(runner)?);
        for (db, script) in [(&mut first, add()), (&mut second, total())] {
            declare(db, &script)?;
            db.round_trip()?;
        }
        check_add_is_declared(&mut first)
    }

    /// A call keeps the metadata that held when it opened.
    #[level(Decision)]
    fn call_keeps_its_snapshot(mut db: ScriptedDb) -> Result<()> {
        let adding = db.start(&add())?;
        db.check(&echo_doubles(), &[numbers(2)], &numbers(2))?;
        declare(&mut db, &total())?;
        db.complete_add(adding)
    }

    /// Payloads of these names in a call's later frames set nothing.
    #[level(Decision)]
    fn later_frames_set_nothing(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.send(Message::on(call).payloads(total().metadata()))?;
        db.complete_add(call)?;
        check_add_is_declared(&mut db)
    }

    /// Metadata takes effect even if the call that brought it is refused.
    #[level(Decision)]
    fn refused_call_still_sets_it(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("make_coffee", |it| it.payloads(add().metadata()))?;
        db.expect_error(call, &[])?;
        check_add_is_declared(&mut db)
    }

    /// Metadata takes effect even if the call that brought it is cancelled at once.
    #[level(Decision)]
    fn cancelled_call_still_sets_it(mut db: ScriptedDb) -> Result<()> {
        db.open("Run", |it| it.payloads(add().metadata()).close())?;
        check_add_is_declared(&mut db)
    }

    /// An invalid value replaces a valid one, and fails each call that uses it.
    #[level(Decision)]
    fn invalid_value_fails_each_call(mut db: ScriptedDb) -> Result<()> {
        declare(&mut db, &add())?;
        db.send(Message::control().text("column_metadata", "[1, 2"))?;
        for _ in 0..2 {
            let call = db.start_bare(&add())?;
            db.expect_error(call, &["invalid_payload"])?;
        }
        db.expect_service()
    }

    /// An invalid value does no harm to a call that uses no metadata.
    #[level(Decision)]
    fn invalid_value_spares_other_calls(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::control().text("call_metadata", "[1, 2"))?;
        let rows = batch([doubles([1.0])]);
        let call = db.start_echo_stream(&rows)?;
        db.complete_echo(call, &rows)
    }

    /// A Run without any script_name fails with invalid_payload, without waiting for data.
    #[level(Decision)]
    fn script_name_is_required(mut db: ScriptedDb) -> Result<()> {
        check_refused_without(&mut db, "script_name")
    }

    /// A Run without any call_metadata fails with invalid_payload, without waiting for data.
    #[level(Decision)]
    fn call_metadata_is_required(mut db: ScriptedDb) -> Result<()> {
        check_refused_without(&mut db, "call_metadata")
    }

    /// A Run without any column_metadata fails with invalid_payload, without waiting for data.
    #[level(Decision)]
    fn column_metadata_is_required(mut db: ScriptedDb) -> Result<()> {
        check_refused_without(&mut db, "column_metadata")
    }

    /// An iteration type other than EXACTLY_ONCE and MULTIPLE fails the call with invalid_payload.
    #[level(Decision)]
    fn unknown_iteration_type_is_refused(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_with_properties(&mut db, &json!({"input_iter_type": "SOMETIMES"}))?;
        db.expect_call_fault(call, &["invalid_payload"])
    }

    /// A column of a type that Exasol does not have fails the call, with no fallback to text.
    #[level(Spec)]
    fn unknown_column_type_is_refused(mut db: ScriptedDb) -> Result<()> {
        let column = Column::text().with("type", "STRING").with("type_name", "STRING");
        let call = db.run(&echo([column]), &[scalar([texts(["a"])])])?;
        db.expect_call_fault(call, &[])
    }

    /// Unknown JSON properties are ignored, in call_metadata and in a column.
    #[level(Decision)]
    fn unknown_properties_are_ignored(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_with_properties(&mut db, &json!({"mood": {"of": [1, null]}}))?;
        db.complete_add(call)?;
        db.check(&echo([Column::double().with("comment", 1)]), &[numbers(1)], &numbers(1))
    }

    /// Unsigned 64-bit numbers are strings in JSON, and may use their whole range.
    #[level(Spec)]
    fn large_numbers_are_strings(mut db: ScriptedDb) -> Result<()> {
        let largest = u64::MAX.to_string();
        let call =
            start_add_with_properties(&mut db, &json!({"session_id": largest, "vm_id": largest}))?;
        db.complete_add(call)
    }

    /// Script names match as SQL identifiers do, so ADD is add.
    #[level(Decision)]
    fn script_name_ignores_case(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_with(&mut db, "script_name", "ADD")?;
        db.complete_add(call)
    }

    /// A script that the runner lacks fails the call with unknown_script, without waiting for data.
    #[level(Decision)]
    fn unknown_script_is_refused(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_with(&mut db, "script_name", "no_such_script")?;
        db.expect_call_fault(call, &["unknown_script"])
    }
);
