//! Frames and buffers as bytes.

use std::sync::Arc;

use arrow_array::{BooleanArray, Int8Array};
use udf_wire::{DataSchema, Payload};

use super::prelude::*;

const BYTES: [u8; 3] = [1, 2, 3];

/// A whole `Run` of `add` in one message.
fn whole_add(db: &ScriptedDb) -> Result<Message> {
    Ok(db.run_opening(&add())?.batch(&sums().0).end_of_data().grant(PLENTY))
}

/// Sends a forged batch to `echo_stream`, and expects these columns of Int8 back.
fn check_forged(db: &mut ScriptedDb, forged: ForgedBatch, columns: usize) -> Result<()> {
    let rows = batch((0..columns).map(|_| Arc::new(Int8Array::from(vec![1, 2, 3])) as _));
    let call = db.start_echo_stream(&rows)?;
    db.peer.send_bytes(&forged.on(call))?;
    db.complete(call, &[], &rows)
}

fn check_fatal_bytes(db: &mut ScriptedDb, bytes: &[u8], code: &str) -> Result<()> {
    db.peer.send_bytes(bytes)?;
    db.expect_connection_error(&[code])
}

cases!(
    /// A frame and its buffers may arrive in pieces of any size.
    #[level(Spec)]
    fn bytes_may_trickle(mut db: ScriptedDb) -> Result<()> {
        let message = whole_add(&db)?;
        let call = message.frame.stream_id;
        db.trickle(message)?;
        db.expect_output(call, &sums().1)
    }

    /// One read may bring several frames.
    #[level(Spec)]
    fn frames_may_share_a_write(mut db: ScriptedDb) -> Result<()> {
        let (call, rows) = (db.start(&echo_doubles())?, numbers(5));
        let mut bytes = db.encode(Message::control().keep_alive())?;
        bytes.extend(db.encode(Message::on(call).batch(&rows))?);
        bytes.extend(db.encode(Message::on(call).end_of_data())?);
        db.peer.write(&bytes)?;
        db.expect_output(call, &rows)
    }

    /// One frame may open a Run and bring its metadata, schema, batch, end and credit.
    #[level(Decision)]
    fn all_parts_in_one_frame(mut db: ScriptedDb) -> Result<()> {
        let message = whole_add(&db)?;
        let call = db.send(message)?;
        db.expect_output(call, &sums().1)
    }

    /// Opening, schema, credit, batch and end may each have a frame of their own.
    #[level(Spec)]
    fn each_part_in_its_own_frame(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("Run", |it| it.payloads(add().metadata()))?;
        db.send(Message::on(call).schema(&add().input_schema()?))?;
        db.send(Message::on(call).grant(PLENTY))?;
        db.complete_add(call)
    }

    /// Every part of a message is optional, so a frame may have none.
    #[level(Spec)]
    fn frame_without_parts_is_harmless(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.send(Message::control())?;
        db.send(Message::on(call))?;
        db.complete_add(call)
    }

    /// FlatBuffers fields that a later version adds to a frame are passed over.
    #[level(Spec)]
    fn unknown_fields_are_ignored(mut db: ScriptedDb) -> Result<()> {
        let frame = ForgedFrame { has_future_fields: true, ..ForgedFrame::default() };
        db.peer.send_bytes(&frame.to_bytes())?;
        db.expect_service()
    }

    /// A frame may be far larger than a socket's buffer.
    #[level(Spec)]
    fn large_frame_is_read(mut db: ScriptedDb) -> Result<()> {
        let source = Payload::text("script_source", "# padding\n".repeat(300_000));
        let call = db.begin(db.run_opening(&add())?.without("script_source").payloads([source]))?;
        db.complete_add(call)
    }

    /// Buffers follow each other without padding, so the receiver aligns them itself.
    #[level(Decision)]
    fn buffers_are_unpadded(mut db: ScriptedDb) -> Result<()> {
        let flags = Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)]));
        let rows = batch([flags as _, texts(["a", "bcd", "efg"]), doubles([0.5, 1.5, 2.5])]);
        let call = db.start_echo_stream(&rows)?;
        db.complete_echo(call, &rows)
    }

    /// Buffer.offset means nothing: buffers lie in the order of their list.
    #[level(Decision)]
    fn buffer_offsets_are_ignored(mut db: ScriptedDb) -> Result<()> {
        let mut forged = ForgedBatch::new(3).array(0, &[&[], &BYTES]).array(0, &[&[], &BYTES]);
        forged.buffers.iter_mut().zip([64, 1, 0, 4096]).for_each(|(it, offset)| it[0] = offset);
        check_forged(&mut db, forged, 2)
    }

    /// A buffer may be longer than its array needs.
    #[level(Decision)]
    fn long_buffer_is_accepted(mut db: ScriptedDb) -> Result<()> {
        let forged =
            ForgedBatch::new(3).array(0, &[&[], &[1, 2, 3, 9, 9]]).array(0, &[&[], &BYTES]);
        check_forged(&mut db, forged, 2)
    }

    /// An array without NULLs may still bring a validity buffer.
    #[level(Decision)]
    fn needless_validity_is_accepted(mut db: ScriptedDb) -> Result<()> {
        check_forged(&mut db, ForgedBatch::new(3).array(0, &[&[0xff], &BYTES]), 1)
    }

    /// A sender gives an array without NULLs an empty validity buffer, and of a cut array only the
    /// rows that it sends.
    #[level(Decision)]
    fn only_needed_bytes_are_sent(mut db: ScriptedDb) -> Result<()> {
        const ROWS: usize = 512;
        let rows = batch([doubles(vec![0.5; 4 * ROWS])]);
        let schema = DataSchema::new(rows.columns.schema())?;
        let call = db.open("echo_stream", |it| it.schema(&schema))?;
        db.keep_granting(call, 8 * ROWS as u32)?;
        db.complete(call, &pieces(&rows, 2 * ROWS), &rows)?;
        let (bytes, needed) = (db[call].bytes, 8 * rows.rows() as u64);
        ensure!(bytes == needed, "{} doubles came in {bytes} bytes", rows.rows());
        Ok(())
    }

    /// Bytes that are no frame end the connection, and not the runner.
    #[level(Decision)]
    fn garbage_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        let bytes = [&32_u32.to_le_bytes()[..], &[0xee; 32]].concat();
        check_fatal_bytes(&mut db, &bytes, "protocol_violation")
    }

    /// A length of zero cannot hold a frame, and ends the connection.
    #[level(Decision)]
    fn empty_frame_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        check_fatal_bytes(&mut db, &[0; 4], "protocol_violation")
    }

    /// A length of 4 GiB ends the connection at once, without waiting for the bytes.
    #[level(Decision)]
    fn huge_frame_is_refused_unread(mut db: ScriptedDb) -> Result<()> {
        check_fatal_bytes(&mut db, &u32::MAX.to_le_bytes(), "limit_exceeded")
    }

    /// A buffer of negative length leaves no way to find the next frame, and ends the connection.
    #[level(Decision)]
    fn negative_buffer_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        let call = db.start_echo_stream(&batch([doubles([1.0])]))?;
        let forged = ForgedBatch { buffers: vec![[0, 0], [0, -8]], ..ForgedBatch::new(1) };
        db.peer.send_bytes(&ForgedBatch { nodes: vec![[1, 0]], ..forged }.on(call))?;
        db.expect_connection_error(&[])
    }

    /// A connection that ends inside a frame does not take the runner with it.
    #[level(Spec)]
    fn cut_frame_is_survived(mut db: ScriptedDb) -> Result<()> {
        let bytes = db.run_opening(&add()).and_then(|opening| db.encode(opening))?;
        db.peer.write(&bytes[..bytes.len() / 2])?;
        db.peer.stop_writing();
        db.expect_hang_up()
    }

    /// A connection that ends inside a batch's buffers gives no output and no clean close.
    #[level(Decision)]
    fn cut_batch_is_not_used(mut db: ScriptedDb) -> Result<()> {
        let message = whole_add(&db)?;
        let (call, bytes) = (message.frame.stream_id, db.encode(message)?);
        db.peer.write(&bytes[..bytes.len() - 1])?;
        db.peer.stop_writing();
        db.expect_hang_up()?;
        ensure!(db[call].rows() == 0, "the runner answered rows that never came whole");
        ensure!(db[call].ending != Some(Ending::Clean), "the runner closed the call cleanly");
        Ok(())
    }
);
