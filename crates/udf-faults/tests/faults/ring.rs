//! A peer that writes where it should not in the shared ring.

use std::fs::File;
use std::io::Write;
use std::mem::DropGuard;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::{FallocateFlags, fallocate};
use udf_conformance::peer::{Message, Ring, Role, batch, texts};

use crate::harness::data::table;
use crate::harness::{Bout, LITTLE, MIB, Victim, on_both_ends};

const HEADER: u64 = 4096;
const CAPACITY: u64 = 1 << 20;
const READ_COUNT: u64 = 256;

/// Where a direction's words and its data start.
struct Lane {
    words: u64,
    data: u64,
}

/// The direction to the victim, and the one back.
fn lanes(bout: &Bout) -> [Lane; 2] {
    let to_runner = Lane { words: 0, data: HEADER };
    let to_db = Lane { words: 512, data: HEADER + CAPACITY };
    if bout.is_against_db() { [to_db, to_runner] } else { [to_runner, to_db] }
}

fn word(file: &File, offset: u64) -> Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(u64::from_ne_bytes(bytes))
}

/// Repeats `meddle` on another thread for as long as `act` takes.
fn while_meddling<T>(mut meddle: impl FnMut() + Send, act: impl FnOnce() -> T) -> T {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = DropGuard::new(&is_over, |is_over| is_over.store(true, Relaxed));
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                meddle();
            }
        });
        act()
    })
}

#[test]
fn a_false_count_of_written_bytes_ends_the_connection() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        [CAPACITY + 1, 1 << 63, u64::MAX].into_iter().try_for_each(|excess| {
            let mut bout = Bout::in_ring(victim)?.0;
            let call = bout.data_call()?;
            bout.victim.process().settle()?;
            bout.peer.peer.overstate_ring(excess)?;
            bout.await_hang_up();
            bout.victim.db_outcome(call)?.map_or(Ok(()), |it| it.fails("unavailable", "corrupted"))
        })
    })
}

#[test]
fn a_false_count_of_read_bytes_ends_the_connection() -> Result<()> {
    let rows = batch([texts(["x".repeat(2 * MIB)])]);
    on_both_ends(LITTLE, |victim| {
        [3 * CAPACITY, 1 << 63, u64::MAX].into_iter().try_for_each(|count| {
            let (mut bout, file) = Bout::in_ring(victim)?;
            let call = bout.data_call()?;
            bout.peer.peer.reads_while_writing = false;
            // Either end answers with more than the ring holds.
            for _ in 0..if bout.is_against_db() { 2 } else { 0 } {
                bout.send(bout.waiting_call().text("script_name", "LARGE"))?;
            }
            bout.send(table(call.stream, &rows)?)?;
            bout.victim.process().settle()?;
            file.write_all_at(&count.to_ne_bytes(), lanes(&bout)[1].words + READ_COUNT)?;
            bout.socket.write_all(&[0]).ok();
            bout.await_hang_up();
            bout.victim.db_outcome(call)?.map_or(Ok(()), |it| it.fails("unavailable", "corrupted"))
        })
    })
}

/// The DB validates what it is given once more, and we validate what the runner sends back.
#[test]
fn text_that_changes_while_it_is_read_is_valid_or_refused() -> Result<()> {
    let rows = batch([texts(["x".repeat(100_000)])]);
    on_both_ends(LITTLE, |victim| {
        let (mut bout, file) = Bout::in_ring(victim)?;
        let [lane, _] = lanes(&bout);
        for _ in 0..200 {
            let call = bout.data_call()?;
            let at = lane.data + (word(&file, lane.words)? + 50_000) % CAPACITY;
            let flip = || [0xff, b'y'].iter().for_each(|&it| _ = file.write_at(&[it], at));
            let outcome = while_meddling(flip, || {
                bout.send(table(call.stream, &rows)?).and_then(|_| bout.finish(call))
            })?;
            if outcome.0.is_ok() {
                outcome.has_rows(1)
            } else {
                outcome.fails("invalid_data", "")
            }?;
        }
        Ok(())
    })
}

#[test]
fn scribbles_over_the_data_and_the_counts_harm_only_their_connection() -> Result<()> {
    let rows = batch([texts(vec!["some text"; 100])]);
    on_both_ends(2 * LITTLE, |victim| {
        (0..150).try_for_each(|seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut bout, file) = Bout::in_ring(victim)?;
            let (call, [lane, _]) = (bout.data_call()?, lanes(&bout));
            let scribble = || {
                let written = word(&file, lane.words).unwrap_or(0);
                let at = if seed % 2 == 0 {
                    lane.data + written.wrapping_sub(random.u64(..2000)) % CAPACITY
                } else {
                    128 * random.u64(..8) + random.u64(..3)
                };
                file.write_at(&[random.u8(..)], at).ok();
            };
            // Our own end may be the one that the scribbles stop.
            bout.peer.peer.deadline = Instant::now() + Duration::from_millis(20);
            let mut stream = || {
                bout.send(table(call.stream, &rows)?)?;
                (0..30).try_for_each(|_| bout.send(Message::on(call.stream).batch(&rows)).map(drop))
            };
            while_meddling(scribble, || stream().ok());
            bout.peer.peer.hang_up();
            drop(bout.victim.db_outcome(call)?);
            bout.victim.process().check_silent().with_context(|| format!("seed {seed}"))
        })?;
        victim.process().idle_usage(usize::MAX).map(drop)
    })
}

#[test]
fn the_memory_cannot_be_taken_away() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let (mut bout, file) = Bout::in_ring(victim)?;
        let call = bout.data_call()?;
        bout.peer.round_trip()?;
        bout.victim.process().settle()?;
        ensure!(file.set_len(0).is_err() && file.set_len(1 << 40).is_err());
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        fallocate(&file, hole, 0, HEADER + 2 * CAPACITY)?;
        bout.socket.write_all(&[0]).ok();
        bout.await_hang_up();
        bout.victim.db_outcome(call)?.map_or(Ok(()), |it| it.fails("unavailable", "corrupted"))
    })
}

#[test]
fn wake_ups_without_cause_change_nothing() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::in_ring(victim)?.0;
        let (call, mut socket) = (bout.data_call()?, bout.socket.try_clone()?);
        let wake = || _ = socket.write(&[0xff; 1000]);
        while_meddling(wake, || bout.send_bulk(call.stream, 8 * MIB))?;
        bout.finish(call)?.has_rows(1)?;
        bout.victim.process().settle()
    })
}

#[test]
fn a_runner_declines_any_file_but_a_sealed_ring() -> Result<()> {
    Victim::bears(Role::Runner, LITTLE, |victim| {
        let on_disk = tempfile::tempfile()?;
        on_disk.set_len(HEADER + 2 * CAPACITY)?;
        let sizes = [0, 2048, CAPACITY + 4096, 32 << 20, 1 << 40];
        let sealed = sizes.map(|capacity| Ring::create_file(capacity, true));
        let pipe = File::from(OwnedFd::from(std::io::pipe()?.0));
        for file in
            sealed.into_iter().chain([Ring::create_file(CAPACITY, false), Ok(on_disk), Ok(pipe)])
        {
            let (file, mut bout) = (file?, Bout::greeted(victim, &["ring"])?);
            bout.peer.peer.send_with_file(Message::control().text("ring_offer", ""), &file)?;
            bout.hear("ring_decline")?;
            file.set_len(0).ok();
            bout.peer.round_trip()?;
            ensure!(bout.victim.process().usage()?.rings == 0);
        }
        Ok(())
    })
}
