//! The bytes of a connection: on its socket, or in a ring.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::Ring;

const READ_BYTES: usize = 64 << 10;
/// For `recvmsg` and `sendmsg` of descriptors, which only Linux's ring needs.
const FLAGS: (RecvFlags, SendFlags) = cfg_select! {
    target_os = "linux" => { (RecvFlags::CMSG_CLOEXEC, SendFlags::NOSIGNAL) }
    _ => { (RecvFlags::empty(), SendFlags::empty()) }
};

/// Only [`wait`](Self::wait) blocks.
pub(super) struct Link {
    pub socket: UnixStream,
    pub ring: Option<Ring>,
    /// The last descriptor that came with the bytes.
    pub descriptor: Option<OwnedFd>,
    pub has_ended: bool,
    pub is_cut_off: bool,
    scratch: Vec<u8>,
}

impl Link {
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let scratch = vec![0; READ_BYTES];
        Ok(Self {
            socket,
            ring: None,
            descriptor: None,
            has_ended: false,
            is_cut_off: false,
            scratch,
        })
    }

    /// Appends what has come, and says whether anything has.
    pub(super) fn read(&mut self, inbox: &mut Vec<u8>) -> io::Result<bool> {
        let (before, count) = (inbox.len(), self.read_socket()?);
        match &mut self.ring {
            None => inbox.extend_from_slice(&self.scratch[..count]),
            Some(ring) => ring.read(inbox, &self.socket)?,
        }
        Ok(inbox.len() > before)
    }

    fn read_socket(&mut self) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        let target = &mut [IoSliceMut::new(&mut self.scratch)];
        let count = match recvmsg(&self.socket, target, &mut extras, FLAGS.0) {
            Ok(received) => received.bytes,
            Err(Errno::AGAIN) => return Ok(0),
            Err(Errno::CONNRESET) => 0,
            Err(error) => return Err(error.into()),
        };
        self.has_ended |= count == 0;
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = extras.drain().next() {
            self.descriptor = descriptors.next();
        }
        Ok(count)
    }

    /// Writes as much as there is room for.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(ring) = &mut self.ring {
            self.is_cut_off = self.has_ended;
            return ring.write(bytes, &self.socket);
        }
        self.socket.write(bytes).or_else(|error| match error.kind() {
            ErrorKind::WouldBlock => Ok(0),
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
                self.is_cut_off = true;
                Ok(0)
            }
            _ => Err(error),
        })
    }

    pub(super) fn write_with(&self, bytes: &[u8], file: BorrowedFd<'_>) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut extras, files) = (SendAncillaryBuffer::new(&mut space), [file]);
        extras.push(SendAncillaryMessage::ScmRights(&files));
        Ok(sendmsg(&self.socket, &[IoSlice::new(bytes)], &mut extras, FLAGS.1)?)
    }

    /// Waits until there may be something to read, or room to write.
    pub(super) fn wait(&mut self, reads: bool, writes: bool, until: Instant) -> io::Result<()> {
        let mut events = PollFlags::empty();
        events.set(PollFlags::IN, !self.has_ended && (reads || self.ring.is_some()));
        events.set(PollFlags::OUT, writes && self.ring.is_none());
        let timeout = Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
        retry_on_intr(|| poll(&mut [PollFd::new(&self.socket, events)], timeout.as_ref()))?;
        if self.ring.is_some() {
            self.read_socket()?;
        }
        Ok(())
    }
}
