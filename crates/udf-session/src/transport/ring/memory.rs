//! Memory that an untrusted process can write at any time.
//!
//! Why this is sound:
//! - The mapping stays backed. Its file is sealed against shrinking before its size is read, and
//!   is ordinary shared memory: a hugetlb file can fault when the pool of huge pages runs dry.
//! - The first [`HEADER_BYTES`] are reached only as atomic integers, for which any value is valid.
//! - No reference to the rest is ever formed. Bytes move out through a foreign function that the
//!   optimiser cannot identify, so it cannot drop the copy and read the original later.
//!   A write that races with the copy changes which bytes we get, and nothing after that.
//! - Every access is checked against the mapping's length, which is private.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::atomic::AtomicU64;

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{MapFlags, ProtFlags};

pub(super) const HEADER_BYTES: usize = 4096;
const TMPFS_MAGIC: rustix::fs::FsWord = 0x0102_1994;
const FIXED_SIZE: SealFlags = SealFlags::SHRINK.union(SealFlags::GROW);

type Header = [AtomicU64; HEADER_BYTES / 8];

/// A header of atomic words, then data.
#[derive(Debug)]
pub(super) struct SharedMemory {
    base: *mut c_void,
    data_len: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for SharedMemory {}
// SAFETY: every access is made to bear concurrent writes, the peer's or our own.
unsafe impl Sync for SharedMemory {}

/// Whether a descriptor is of the kind that can be sealed.
pub(in crate::transport) fn is_memory(file: BorrowedFd<'_>) -> bool {
    rustix::fs::fcntl_get_seals(file).is_ok()
}

/// A zeroed memfd whose size is final.
pub(super) fn create_file(data_len: usize) -> io::Result<OwnedFd> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = rustix::fs::memfd_create("udf-ring", flags)?;
    rustix::fs::ftruncate(&file, (HEADER_BYTES + data_len) as u64)?;
    rustix::fs::fcntl_add_seals(&file, FIXED_SIZE | SealFlags::SEAL)?;
    Ok(file)
}

impl SharedMemory {
    /// Maps a file whose data is a power of two long, within `data_lens`.
    pub(super) fn map(file: BorrowedFd<'_>, data_lens: RangeInclusive<usize>) -> io::Result<Self> {
        let refusal = |reason| io::Error::new(ErrorKind::InvalidData, reason);
        if !rustix::fs::fcntl_get_seals(file)?.contains(FIXED_SIZE) {
            return Err(refusal("the ring's size is not sealed"));
        }
        if rustix::fs::fstatfs(file)?.f_type != TMPFS_MAGIC {
            return Err(refusal("the ring is not in ordinary shared memory"));
        }
        let data_len = usize::try_from(rustix::fs::fstat(file)?.st_size)
            .ok()
            .and_then(|len| len.checked_sub(HEADER_BYTES))
            .filter(|len| len.is_power_of_two() && data_lens.contains(len))
            .ok_or_else(|| refusal("the ring has an unsupported size"))?;
        let (len, access) = (HEADER_BYTES + data_len, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let base =
            unsafe { rustix::mm::mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) }?;
        Ok(Self { base, data_len })
    }

    pub(super) fn data_len(&self) -> usize {
        self.data_len
    }

    /// The word at a byte offset of the header.
    pub(super) fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the header is mapped while `self` lives, starts a page, and is only used so.
        let header = unsafe { &*self.base.cast::<Header>() };
        &header[offset / 8]
    }

    pub(super) fn read(&self, offset: usize, target: &mut [u8]) {
        let source = self.data(offset, target.len());
        // SAFETY: both are valid for this length, and no slice lies within the mapping.
        unsafe { opaque_copy(target.as_mut_ptr().cast(), source, target.len()) }
    }

    pub(super) fn write(&self, offset: usize, source: &[u8]) {
        let target = self.data(offset, source.len());
        // SAFETY: both are valid for this length, and no slice lies within the mapping.
        unsafe { opaque_copy(target, source.as_ptr().cast(), source.len()) }
    }

    /// Like [`write`](Self::write), but whole cache lines go straight to memory.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn write_uncached(&self, offset: usize, source: &[u8]) {
        use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
        const LINE: usize = 64;

        let (head, rest) = source.split_at(source.len().min(offset.wrapping_neg() % LINE));
        let (lines, tail) = rest.split_at(rest.len() / LINE * LINE);
        self.write(offset, head);
        let target = self.data(offset + head.len(), lines.len()).cast::<__m128i>();
        for (index, bytes) in lines.as_chunks::<16>().0.iter().enumerate() {
            // SAFETY: `data` has checked the range, which starts a line since the data starts a
            // page. Any 16 bytes are a vector, and the fence follows.
            unsafe {
                _mm_stream_si128(
                    target.add(index),
                    bytes.as_ptr().cast::<__m128i>().read_unaligned(),
                );
            }
        }
        // SAFETY: every x86-64 processor has this instruction.
        unsafe { _mm_sfence() };
        self.write(offset + source.len() - tail.len(), tail);
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn write_uncached(&self, offset: usize, source: &[u8]) {
        self.write(offset, source);
    }

    fn data(&self, offset: usize, len: usize) -> *mut c_void {
        assert!(offset <= self.data_len && len <= self.data_len - offset);
        self.base.wrapping_byte_add(HEADER_BYTES + offset)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        let _ = unsafe { rustix::mm::munmap(self.base, HEADER_BYTES + self.data_len) };
    }
}

/// # Safety
/// Both pointers are valid for `len` bytes, which do not overlap.
unsafe fn opaque_copy(target: *mut c_void, source: *const c_void, len: usize) {
    unsafe extern "C" {
        fn memcpy(target: *mut c_void, source: *const c_void, len: usize) -> *mut c_void;
    }
    static COPY: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void = memcpy;
    // SAFETY: the static always holds `memcpy`, whose conditions are the caller's. The compiler
    // may assume nothing of a volatile read's result.
    unsafe { ptr::read_volatile(&raw const COPY)(target, source, len) };
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    /// Through a stream, it is the machine that decides where these stores are used.
    #[test]
    fn uncached_stores_write_their_bytes_and_no_others_at_any_alignment() {
        let memory = SharedMemory::map(create_file(512).unwrap().as_fd(), 512..=512).unwrap();
        let source: Vec<u8> = (1..=255).collect();
        for (offset, len) in (0..130).flat_map(|offset| (0..255).map(move |len| (offset, len))) {
            let (mut expected, mut found) = ([0; 512], [0; 512]);
            memory.write(0, &expected);
            memory.write_uncached(offset, &source[..len]);
            memory.read(0, &mut found);
            expected[offset..][..len].copy_from_slice(&source[..len]);
            assert_eq!(found, expected, "{len} bytes at {offset}");
        }
    }
}
