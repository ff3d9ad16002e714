//! Moving a connection from its socket to a shared ring.
//!
//! The DB sends `ring_offer`, the runner answers `ring_accept` or `ring_decline`, and the DB
//! confirms with `ring_start`. Accept and start are each sender's last frame on the socket, whose
//! later bytes are wake-ups. So neither end touches the ring until both frames have been written.

use udf_wire::{Frame, Payload};

use crate::names::payload::{RING_ACCEPT, RING_DECLINE, RING_OFFER, RING_START};
use crate::transport::RingCarrier;
use crate::{Outbox, Role, Violation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RingHandshake {
    NotOffered,
    /// The DB waits for an answer, and goes on using the socket.
    Offered,
    /// The runner has written its last frame, and reads until the DB's.
    Accepted,
    /// Both last frames are settled. The ring starts when ours has been written.
    Starting,
    /// The connection stays where it is.
    Settled,
}

impl RingHandshake {
    pub(super) fn allows_reading(self) -> bool {
        self != Self::Starting
    }

    pub(super) fn allows_new_frames(self) -> bool {
        !matches!(self, Self::Accepted | Self::Starting)
    }

    /// The DB's first step, once both ends have agreed on the extension.
    pub(super) fn offer(&mut self, carrier: &mut dyn RingCarrier, outbox: &mut Outbox) {
        *self = match carrier.offer_ring() {
            Ok(()) => say(outbox, RING_OFFER, Self::Offered),
            Err(error) => {
                tracing::debug!(%error, "no shared ring could be made");
                Self::Settled
            }
        };
    }

    pub(super) fn handle(
        &mut self,
        role: Role,
        payload: &str,
        carrier: &mut dyn RingCarrier,
        outbox: &mut Outbox,
    ) -> Result<(), Violation> {
        *self = match (role, *self, payload) {
            (Role::Runner, Self::NotOffered, RING_OFFER) => match carrier.accept_ring() {
                Ok(()) => say(outbox, RING_ACCEPT, Self::Accepted),
                Err(error) => {
                    tracing::debug!(%error, "the offered ring cannot be used");
                    say(outbox, RING_DECLINE, Self::Settled)
                }
            },
            (Role::Db, Self::Offered, RING_ACCEPT) => say(outbox, RING_START, Self::Starting),
            (Role::Db, Self::Offered, RING_DECLINE) => {
                carrier.drop_ring();
                Self::Settled
            }
            (Role::Runner, Self::Accepted, RING_START) => Self::Starting,
            (.., RING_OFFER | RING_ACCEPT | RING_DECLINE | RING_START) => {
                return Err(Violation::RingOutOfTurn);
            }
            _ => *self,
        };
        Ok(())
    }
}

fn say(outbox: &mut Outbox, payload: &'static str, next: RingHandshake) -> RingHandshake {
    outbox.push(Frame { payloads: vec![Payload::text(payload, "")], ..Frame::default() }.into());
    next
}
