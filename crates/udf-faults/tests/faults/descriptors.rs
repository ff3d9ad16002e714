//! Descriptors that nobody asked for.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Result, ensure};
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use udf_conformance::peer::{Message, Ring};

use crate::harness::{Bout, LITTLE, on_both_ends, wait_for};

/// The most that the kernel passes in one message.
const MOST: usize = 253;

/// Sends the files with a keep-alive, whose bytes are wake-ups in a ring.
fn pass(bout: &mut Bout, files: &[BorrowedFd<'_>]) -> Result<()> {
    let bytes = bout.bytes_of(Message::control().keep_alive())?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
    let mut extras = SendAncillaryBuffer::new(&mut space);
    ensure!(extras.push(SendAncillaryMessage::ScmRights(files)));
    let sent = wait_for("room in the socket", || {
        let sent = sendmsg(&bout.socket, &[IoSlice::new(&bytes)], &mut extras, SendFlags::NOSIGNAL);
        Some(sent).filter(|sent| !matches!(sent, Err(Errno::AGAIN | Errno::TOOMANYREFS)))
    });
    ensure!(sent? == bytes.len());
    Ok(())
}

#[test]
fn a_connection_keeps_one_at_most_and_none_after_its_end() -> Result<()> {
    let (memory, pipe) = (Ring::create_file(4096, true)?, std::io::pipe()?.0);
    on_both_ends(LITTLE, |victim| {
        let idle = victim.process().baseline()?;
        for is_in_ring in [false, true] {
            let mut bout = if is_in_ring { Bout::in_ring(victim)?.0 } else { Bout::new(victim)? };
            let call = bout.data_call()?;
            bout.peer.round_trip()?;
            let before = bout.victim.process().usage()?.descriptors;
            for count in [1, 2, 3, MOST].into_iter().cycle().take(100) {
                pass(&mut bout, &vec![memory.as_fd(); count])?;
                pass(&mut bout, &vec![pipe.as_fd(); count])?;
            }
            bout.finish(call)?.has_rows(0)?;
            bout.victim.process().settle()?;
            let after = bout.victim.process().usage()?.descriptors;
            ensure!(after <= before + 1, "{before} descriptors became {after}");
        }
        victim.process().idle_usage(idle.descriptors).map(drop)
    })
}

#[test]
fn a_peer_that_passes_its_own_socket_cannot_hide_its_death() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let idle = victim.process().baseline()?;
        let mut bout = Bout::new(victim)?;
        let (call, own) = (bout.data_call()?, bout.socket.try_clone()?);
        pass(&mut bout, &[own.as_fd()])?;
        drop((own, bout.peer, bout.socket));
        victim.db_outcome(call)?.map_or(Ok(()), |it| it.fails("unavailable", "was lost"))?;
        victim.process().idle_usage(idle.descriptors).map(drop)
    })
}
