//! The `ring` extension's shared file, through plain reads and writes and so without `unsafe`.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use super::Role;

const HEADER_BYTES: u64 = 4096;
const LANE_HEADER_BYTES: u64 = 512;
const WRITTEN: u64 = 0;
const WRITER_SLEEPS: u64 = 128;
const READ: u64 = 256;
const READER_SLEEPS: u64 = 384;

/// One end of a shared ring. It always asks to be woken.
#[derive(Debug)]
pub struct Ring {
    file: File,
    capacity: u64,
    outgoing: Lane,
    incoming: Lane,
}

#[derive(Clone, Copy, Debug)]
struct Lane {
    header: u64,
    data: u64,
    /// How many bytes this end has written to it, or read from it.
    count: u64,
}

impl Ring {
    /// A file with `capacity` bytes for each direction. A correct DB seals its size.
    #[cfg(target_os = "linux")]
    pub fn create_file(capacity: u64, is_sealed: bool) -> io::Result<File> {
        use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

        let file =
            File::from(memfd_create("ring", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.set_len(HEADER_BYTES + 2 * capacity)?;
        if is_sealed {
            fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        }
        Ok(file)
    }

    /// Takes the end of `role` in a new ring.
    pub fn new(file: File, role: Role) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let capacity = size.saturating_sub(HEADER_BYTES) / 2;
        if !capacity.is_power_of_two() || !(4 << 10..=16 << 20).contains(&capacity) {
            return Err(io::Error::other(format!("a ring cannot have {size} bytes")));
        }
        let to_runner = Lane { header: 0, data: HEADER_BYTES, count: 0 };
        let to_db = Lane { header: LANE_HEADER_BYTES, data: HEADER_BYTES + capacity, count: 0 };
        let (outgoing, incoming) = match role {
            Role::Db => (to_runner, to_db),
            Role::Runner => (to_db, to_runner),
        };
        Ok(Self { file, capacity, outgoing, incoming })
    }

    /// Claims to have written `extra` more bytes than it has.
    pub(super) fn overstate(&self, extra: u64, socket: &UnixStream) -> io::Result<()> {
        let Lane { header, count, .. } = self.outgoing;
        self.store(header + WRITTEN, count.wrapping_add(extra))?;
        self.wake(header + READER_SLEEPS, socket)
    }

    pub(super) fn read(&mut self, inbox: &mut Vec<u8>, socket: &UnixStream) -> io::Result<()> {
        let Lane { header, data, count } = self.incoming;
        self.store(header + READER_SLEEPS, 1)?;
        let waiting = self.distance(count, self.load(header + WRITTEN)?)?;
        let (start, len) = self.stretch(count, waiting);
        if len > 0 {
            let filled = inbox.len();
            inbox.resize(filled + len, 0);
            self.file.read_exact_at(&mut inbox[filled..], data + start)?;
            self.incoming.count += len as u64;
            self.store(header + READ, self.incoming.count)?;
            self.wake(header + WRITER_SLEEPS, socket)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, bytes: &[u8], socket: &UnixStream) -> io::Result<usize> {
        let Lane { header, data, count } = self.outgoing;
        self.store(header + WRITER_SLEEPS, 1)?;
        let room = self.capacity - self.distance(self.load(header + READ)?, count)?;
        let (start, len) = self.stretch(count, room.min(bytes.len() as u64));
        self.file.write_all_at(&bytes[..len], data + start)?;
        self.outgoing.count += len as u64;
        if len > 0 {
            self.overstate(0, socket)?;
        }
        Ok(len)
    }

    /// Where a count lies in its lane, and how many of `wanted` bytes follow before the wrap.
    fn stretch(&self, count: u64, wanted: u64) -> (u64, usize) {
        let start = count % self.capacity;
        (start, wanted.min(self.capacity - start) as usize)
    }

    fn distance(&self, read: u64, written: u64) -> io::Result<u64> {
        (written.checked_sub(read).filter(|distance| *distance <= self.capacity))
            .ok_or_else(|| io::Error::other(format!("a ring has {read} read of {written} written")))
    }

    fn wake(&self, flag: u64, mut socket: &UnixStream) -> io::Result<()> {
        if self.load(flag)? != 0 {
            self.store(flag, 0)?;
            // A full socket holds wake-ups already, and a closed one shows on reading.
            socket.write_all(&[0]).ok();
        }
        Ok(())
    }

    /// The kernel does not promise to copy a word at once, so two reads must agree.
    fn load(&self, offset: u64) -> io::Result<u64> {
        let (mut first, mut second) = ([0; 8], [0; 8]);
        for _ in 0..1000 {
            self.file.read_exact_at(&mut first, offset)?;
            self.file.read_exact_at(&mut second, offset)?;
            if first == second {
                break;
            }
        }
        Ok(u64::from_ne_bytes(second))
    }

    fn store(&self, offset: u64, value: u64) -> io::Result<()> {
        self.file.write_all_at(&value.to_ne_bytes(), offset)
    }
}
