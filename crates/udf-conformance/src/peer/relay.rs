//! Making a correct peer misbehave.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::Result;

use super::{Message, Peer};

/// Joins two sockets until both directions have ended, or `patience` has run out.
///
/// Each message of `from` goes on as the messages that `tamper` makes of it, and bytes that do not
/// decode end that direction. The other direction is copied as it is. Descriptors are dropped.
pub fn relay(
    from: &UnixStream,
    to: &UnixStream,
    patience: Duration,
    mut tamper: impl FnMut(Message) -> Vec<Message>,
) -> Result<()> {
    std::thread::scope(|scope| {
        scope.spawn(|| pass_on(to, from, patience, Peer::pass_bytes));
        pass_on(from, to, patience, |source, target| {
            while let Some(message) = source.receive()? {
                tamper(message).into_iter().try_for_each(|message| target.send(message))?;
            }
            Ok(())
        })
    })
}

fn pass_on(
    from: &UnixStream,
    to: &UnixStream,
    patience: Duration,
    pass: impl FnOnce(&mut Peer, &mut Peer) -> Result<()>,
) -> Result<()> {
    let mut source = Peer::new(from.try_clone()?, patience)?;
    let mut target = Peer::new(to.try_clone()?, patience)?;
    // Those bytes belong to the other direction.
    target.reads_while_writing = false;
    let outcome = pass(&mut source, &mut target);
    to.shutdown(Shutdown::Write).ok();
    outcome
}
