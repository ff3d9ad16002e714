//! Making a correct peer misbehave.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::Result;

use super::{Message, Peer};

/// Passes the messages of one direction on, each as the messages that `tamper` makes of it. At the
/// end, at bytes that do not decode or after `patience`, it ends that direction of `to`.
pub fn relay(
    from: &UnixStream,
    to: &UnixStream,
    patience: Duration,
    mut tamper: impl FnMut(Message) -> Vec<Message>,
) -> Result<()> {
    let mut source = Peer::new(from.try_clone()?, patience)?;
    let mut target = Peer::new(to.try_clone()?, patience)?;
    // Those bytes belong to the other direction's relay.
    target.reads_while_writing = false;
    let mut pass_on = || {
        while let Some(message) = source.receive()? {
            tamper(message).into_iter().try_for_each(|message| target.send(message))?;
        }
        Ok(())
    };
    let outcome = pass_on();
    to.shutdown(Shutdown::Write).ok();
    outcome
}
