//! Schemas and batches that a runner must refuse. Each fails only its call.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray};

use super::prelude::*;

fn offsets<const N: usize>(values: [i32; N]) -> Vec<u8> {
    values.into_iter().flat_map(i32::to_le_bytes).collect()
}

/// Sends a forged batch to `echo_stream`, under the schema of a column like this one.
fn check_batch(
    db: &mut ScriptedDb,
    like: ArrayRef,
    forged: ForgedBatch,
    codes: &[&str],
) -> Result<()> {
    let call = db.start_echo_stream(&batch([like]))?;
    db.peer.send_bytes(&forged.on(call))?;
    db.expect_call_fault(call, codes)
}

fn check_doubles(db: &mut ScriptedDb, forged: ForgedBatch) -> Result<()> {
    check_batch(db, doubles([0.0]), forged, &["invalid_data"])
}

fn check_texts(db: &mut ScriptedDb, ends: [i32; 3], data: &[u8]) -> Result<()> {
    let forged = ForgedBatch::new(2).array(0, &[&[], &offsets(ends), data]);
    check_batch(db, texts(["a"]), forged, &["invalid_data"])
}

fn check_field(db: &mut ScriptedDb, field: ForgedField) -> Result<()> {
    let call = db.open("echo_stream", |it| it)?;
    db.peer.send_bytes(&field.on(call))?;
    db.expect_call_fault(call, &["invalid_data"])
}

fn check_transport(db: &mut ScriptedDb, transport: u8) -> Result<()> {
    let forged = ForgedBatch { transport, body: Vec::new(), ..ForgedBatch::new(1).words([1]) };
    check_batch(db, doubles([0.0]), forged, &[])
}

/// Announces the input of `announced` in a `Run` of `add`.
fn check_mismatch(db: &mut ScriptedDb, announced: &Script) -> Result<()> {
    let call = db.begin(db.run_opening(&add())?.schema(&announced.input_schema()?))?;
    db.expect_call_fault(call, &["invalid_data"])
}

cases!(
    /// A batch before its schema fails the call with protocol_violation, and its buffers are
    /// skipped.
    #[level(Decision)]
    fn batch_before_schema(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("Run", |it| it.payloads(add().metadata()).batch(&sums().0))?;
        db.expect_call_fault(call, &["protocol_violation"])
    }

    /// A second schema fails the call with protocol_violation, even if it equals the first.
    #[level(Decision)]
    fn second_schema(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.send(Message::on(call).schema(&add().input_schema()?))?;
        db.expect_call_fault(call, &["protocol_violation"])
    }

    /// A schema with another type than declared fails the call, without waiting for data.
    #[level(Decision)]
    fn schema_of_other_types(mut db: ScriptedDb) -> Result<()> {
        check_mismatch(&mut db, &echo([Column::double(), Column::text()]))
    }

    /// A schema with fewer columns than declared fails the call, without waiting for data.
    #[level(Decision)]
    fn schema_of_too_few_columns(mut db: ScriptedDb) -> Result<()> {
        check_mismatch(&mut db, &echo_doubles())
    }

    /// An integer of 7 bits is no type.
    #[level(Decision)]
    fn impossible_integer_width(mut db: ScriptedDb) -> Result<()> {
        check_field(&mut db, ForgedField::new(ForgedField::INT, &[7, 1]))
    }

    /// A binary of negative width is no type.
    #[level(Decision)]
    fn negative_binary_width(mut db: ScriptedDb) -> Result<()> {
        check_field(&mut db, ForgedField::new(ForgedField::FIXED_SIZE_BINARY, &[-4]))
    }

    /// A list needs the field of its items.
    #[level(Decision)]
    fn list_without_items(mut db: ScriptedDb) -> Result<()> {
        check_field(&mut db, ForgedField::new(ForgedField::LIST, &[]))
    }

    /// A type that this version does not have is refused.
    #[level(Decision)]
    fn unknown_type(mut db: ScriptedDb) -> Result<()> {
        check_field(&mut db, ForgedField::new(200, &[]))
    }

    /// A values buffer must cover its array.
    #[level(Decision)]
    fn short_values(mut db: ScriptedDb) -> Result<()> {
        check_doubles(&mut db, ForgedBatch::new(3).words([1, 2]))
    }

    /// An array with NULLs needs a validity bit for each row.
    #[level(Decision)]
    fn short_validity(mut db: ScriptedDb) -> Result<()> {
        check_doubles(&mut db, ForgedBatch::new(20).array(1, &[&[0xfe], &[0; 160]]))
    }

    /// A batch needs every buffer of its schema.
    #[level(Decision)]
    fn missing_buffer(mut db: ScriptedDb) -> Result<()> {
        check_doubles(&mut db, ForgedBatch::new(1).array(0, &[&[]]))
    }

    /// A batch needs a node for every field of its schema.
    #[level(Decision)]
    fn missing_node(mut db: ScriptedDb) -> Result<()> {
        check_doubles(&mut db, ForgedBatch { nodes: Vec::new(), ..ForgedBatch::new(1).words([1]) })
    }

    /// A column cannot be shorter than its batch.
    #[level(Decision)]
    fn column_shorter_than_its_batch(mut db: ScriptedDb) -> Result<()> {
        check_doubles(&mut db, ForgedBatch { rows: 5, ..ForgedBatch::new(2).words([1, 2]) })
    }

    /// A string's offsets must stay within its data.
    #[level(Decision)]
    fn offset_past_the_data(mut db: ScriptedDb) -> Result<()> {
        check_texts(&mut db, [0, 2, 4000], b"abcd")
    }

    /// A string's offsets must not fall.
    #[level(Decision)]
    fn falling_offsets(mut db: ScriptedDb) -> Result<()> {
        check_texts(&mut db, [0, 4, 2], b"abcd")
    }

    /// Text must be UTF-8.
    #[level(Decision)]
    fn invalid_utf8(mut db: ScriptedDb) -> Result<()> {
        check_texts(&mut db, [0, 2, 4], b"ab\xff\xfe")
    }

    /// Run ends must cover all rows, also those of the ids.
    #[level(Decision)]
    fn ids_that_end_early(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&echo_doubles())?;
        let forged = ForgedBatch::new(3).runs(&[(3, GROUP)]).runs(&[(2, FIRST_ROW)]).words([0; 3]);
        db.peer.send_bytes(&forged.on(call))?;
        db.expect_call_fault(call, &["invalid_data"])
    }

    /// Memfd buffers are reserved. They are not on the byte stream, so only their call fails.
    #[level(Decision)]
    fn memfd_transport(mut db: ScriptedDb) -> Result<()> {
        check_transport(&mut db, 1)
    }

    /// OutOfBand buffers are reserved too.
    #[level(Decision)]
    fn out_of_band_transport(mut db: ScriptedDb) -> Result<()> {
        check_transport(&mut db, 2)
    }

    /// A few bytes cannot claim a trillion rows: that is limit_exceeded.
    #[level(Decision)]
    fn trillion_null_rows(mut db: ScriptedDb) -> Result<()> {
        let forged = ForgedBatch::new(1 << 40).array(1 << 40, &[]);
        check_batch(&mut db, Arc::new(NullArray::new(1)), forged, &["limit_exceeded"])
    }

    /// A batch of a terabyte is refused with limit_exceeded before its buffers are read.
    #[level(Decision)]
    fn terabyte_batch(mut db: ScriptedDb) -> Result<()> {
        let call = db.start_echo_stream(&batch([doubles([0.0])]))?;
        let mut forged = ForgedBatch::new(1).words([1]);
        forged.buffers[1][1] = 1 << 40;
        db.peer.send_bytes(&forged.on(call))?;
        db.until("a refusal", |it| it[call].ending.is_some() || it.control.is_over())?;
        if db[call].ending.is_some() {
            return db.expect_error(call, &["limit_exceeded"]).map(drop);
        }
        db.expect_connection_error(&["limit_exceeded"])
    }
);
