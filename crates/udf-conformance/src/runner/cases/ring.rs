//! The shared ring.

use std::fs::File;

use super::prelude::*;

const SMALLEST: u64 = 4 << 10;

/// Offers a file, or none, and says whether the runner has accepted it.
fn offer(db: &mut ScriptedDb, file: Option<&File>) -> Result<bool> {
    let offer = Message::control().text("ring_offer", "");
    match file {
        Some(file) => db.peer.send_with_file(offer, file)?,
        None => db.peer.send(offer)?,
    }
    let has = |db: &Referee, name| db.control.text(name).is_some();
    db.until("an answer to ring_offer", |it| has(it, "ring_accept") || has(it, "ring_decline"))?;
    Ok(has(db, "ring_accept"))
}

fn offer_good_ring(db: &mut ScriptedDb, capacity: u64) -> Result<Ring> {
    let file = Ring::create_file(capacity, true)?;
    ensure!(offer(db, Some(&file))?, crate::case::Skip("the runner declines a good ring".into()));
    Ok(Ring::new(file, Role::Db)?)
}

fn start(db: &mut ScriptedDb, ring: Ring) -> Result<()> {
    db.send(Message::control().text("ring_start", ""))?;
    db.peer.start_ring(ring);
    Ok(())
}

fn move_to_ring(db: &mut ScriptedDb, capacity: u64) -> Result<()> {
    let ring = offer_good_ring(db, capacity)?;
    start(db, ring)
}

fn check_declined(db: &mut ScriptedDb, file: Option<&File>) -> Result<()> {
    ensure!(!offer(db, file)?, "the runner accepted it");
    db.expect_service()
}

cases!(
    /// After ring_offer, ring_accept and ring_start, calls and the close go through the ring.
    #[level(Extension("ring"))]
    fn connection_moves_to_the_ring(mut db: ScriptedDb) -> Result<()> {
        move_to_ring(&mut db, 1 << 20)?;
        db.expect_service()?;
        db.expect_farewell(Message::control())
    }

    /// Batches far larger than the ring wrap around it, and each end wakes the other.
    #[level(Extension("ring"))]
    fn bytes_wrap_around(mut db: ScriptedDb) -> Result<()> {
        move_to_ring(&mut db, SMALLEST)?;
        db.check(&echo_doubles(), &pieces(&numbers(30_001), 7001), &numbers(30_001))
    }

    /// A call that opens between ring_accept and ring_start is answered in the ring.
    #[level(Extension("ring"))]
    fn call_spans_the_move(mut db: ScriptedDb) -> Result<()> {
        let ring = offer_good_ring(&mut db, SMALLEST)?;
        let call = db.run(&add(), &[sums().0])?;
        start(&mut db, ring)?;
        db.expect_output(call, &sums().1)
    }

    /// An offer without a descriptor is declined, and the socket goes on.
    #[level(Extension("ring"))]
    fn offer_without_a_file_is_declined(mut db: ScriptedDb) -> Result<()> {
        check_declined(&mut db, None)
    }

    /// A file that could shrink under the mapping is declined.
    #[level(Extension("ring"))]
    fn unsealed_file_is_declined(mut db: ScriptedDb) -> Result<()> {
        check_declined(&mut db, Some(&Ring::create_file(SMALLEST, false)?))
    }

    /// A file whose capacity is no power of two is declined.
    #[level(Extension("ring"))]
    fn odd_capacity_is_declined(mut db: ScriptedDb) -> Result<()> {
        check_declined(&mut db, Some(&Ring::create_file(3 * SMALLEST, true)?))
    }

    /// ring_start without an accepted offer ends the connection.
    #[level(Extension("ring"))]
    fn start_out_of_turn_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        db.expect_fatal(Message::control().text("ring_start", ""))
    }

    /// A count that claims more bytes than the ring holds ends the connection.
    #[level(Extension("ring"))]
    fn false_count_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        move_to_ring(&mut db, SMALLEST)?;
        db.round_trip()?;
        db.is_mute = true;
        db.peer.overstate_ring(1 << 40)?;
        db.expect_hang_up()
    }
);
