//! Both ends of one direction of the shared ring, while a peer rewrites its indices and flags.

use std::cell::Cell;
use std::io::IoSlice;
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;

use arbitrary::{Arbitrary, Unstructured};
use fastrand::Rng;

use super::lane::{Direction, End, Lane};
use super::memory::{SharedMemory, create_file};

const ENDS: [End; 2] = [End::Writer, End::Reader];
/// The documented layout: each direction has 512 bytes of the header, and each end half of those.
const DIRECTION_BYTES: usize = 512;
const END_BYTES: usize = 256;
const FLAG_OFFSET: usize = 128;

/// Its period is prime, so that bytes from the wrong place differ.
static PATTERN: LazyLock<Vec<u8>> = LazyLock::new(|| (1..=251).cycle().take(1 << 17).collect());

#[derive(Arbitrary, Debug)]
enum Step {
    Write([u16; 2]),
    Read(u16),
    WriteFew([u8; 2]),
    ReadFew(u8),
    Sleep { is_reader: bool },
    Wake { is_reader: bool },
    Forge { odds: u8, is_reader: bool, word: Forgery },
}

#[derive(Arbitrary, Debug)]
enum Forgery {
    Position(u64),
    Shift(i16),
    Flag(u64),
}

/// Bytes arrive in order and sleepers are woken. Whatever the indices say, an end copies only at
/// its own position, no more than they allow, and leaves the other direction alone.
pub fn check(input: &[u8]) -> bool {
    let [layout, steps @ ..] = input else { return false };
    let direction = [Direction::ToRunner, Direction::ToDb][usize::from(layout & 1)];
    let mut ring = Ring::new(direction, if *layout < 224 { 4 << 10 } else { 64 << 10 });
    let mut steps = Unstructured::new(steps);
    while !steps.is_empty() && ring.apply(steps.arbitrary().unwrap()).is_some() {}

    let other = 1 - direction as usize;
    let mut data = vec![1; ring.mirror.len()];
    ring.memory.read(other * data.len(), &mut data);
    assert!(data == vec![0; data.len()], "the other direction's data has changed");
    for offset in (0..DIRECTION_BYTES).step_by(FLAG_OFFSET) {
        assert_eq!(ring.memory.word(other * DIRECTION_BYTES + offset).load(SeqCst), 0);
    }
    ring.positions[End::Reader as usize] > 0
}

/// Random steps.
pub fn seeds(rng: &mut Rng) -> Vec<Vec<u8>> {
    crate::random_steps(rng)
}

/// The lanes under test, and a model of them. Arrays are indexed by [`End`].
struct Ring {
    memory: SharedMemory,
    header: usize,
    lanes: [Lane; 2],
    mirror: Vec<u8>,
    positions: [u64; 2],
    /// How far each end may go, by the indices that it last looked at.
    limits: [u64; 2],
}

impl Ring {
    fn new(direction: Direction, capacity: usize) -> Self {
        let file = create_file(2 * capacity).unwrap();
        let memory = SharedMemory::map(file.as_fd(), 0..=usize::MAX).unwrap();
        Self {
            header: direction as usize * DIRECTION_BYTES,
            lanes: ENDS.map(|end| Lane::new(&memory, direction, end)),
            memory,
            mirror: vec![0; capacity],
            positions: [0; 2],
            limits: [0; 2],
        }
    }

    /// Returns nothing once an end has found the ring corrupted.
    fn apply(&mut self, step: Step) -> Option<()> {
        match step {
            Step::Write(lens) => self.write(lens.map(usize::from))?,
            Step::WriteFew(lens) => self.write(lens.map(usize::from))?,
            Step::Read(len) => self.read(len.into())?,
            Step::ReadFew(len) => self.read(len.into())?,
            Step::Sleep { is_reader } => {
                self.lanes[usize::from(is_reader)].fall_asleep(&self.memory);
                assert_ne!(self.flag(is_reader.into()), 0);
            }
            Step::Wake { is_reader } => self.lanes[usize::from(is_reader)].stay_awake(&self.memory),
            Step::Forge { odds: 0..192, .. } => {}
            Step::Forge { is_reader, word, .. } => {
                let end = usize::from(is_reader);
                let (offset, value) = match word {
                    Forgery::Position(position) => (0, position),
                    Forgery::Shift(by) => (0, self.positions[end].wrapping_add_signed(by.into())),
                    Forgery::Flag(value) => (FLAG_OFFSET, value),
                };
                self.memory.word(self.header + end * END_BYTES + offset).store(value, SeqCst);
            }
        }
        Some(())
    }

    fn write(&mut self, [first, second]: [usize; 2]) -> Option<()> {
        let source = &PATTERN[self.positions[End::Writer as usize] as usize % 251..];
        let source = &source[..(first + second).min(source.len())];
        let slices = [&source[..first], &source[first..]].map(IoSlice::new);
        let spans = self.copy(End::Writer, source.len(), |lane, memory, wake| {
            lane.write(memory, &slices, wake)
        })?;
        let mut rest = source;
        for span in spans {
            self.mirror[span.clone()].copy_from_slice(rest.split_off(..span.len()).unwrap());
        }
        Some(())
    }

    fn read(&mut self, len: usize) -> Option<()> {
        let mut target = vec![0; len];
        let spans =
            self.copy(End::Reader, len, |lane, memory, wake| lane.read(memory, &mut target, wake))?;
        let mut expected = spans.map(|span| &self.mirror[span]).concat();
        expected.resize(len, 0);
        assert!(target == expected, "the wrong bytes were read");
        Some(())
    }

    /// Has `end` copy up to `wanted` bytes. Returns where they lie, before and after the wrap.
    fn copy(
        &mut self,
        end: End,
        wanted: usize,
        copy: impl FnOnce(&mut Lane, &SharedMemory, &dyn Fn()) -> usize,
    ) -> Option<[std::ops::Range<usize>; 2]> {
        let (ours, theirs, capacity) = (end as usize, 1 - end as usize, self.mirror.len());
        let position = self.positions[ours];
        if self.limits[ours] == position {
            let lead = if matches!(end, End::Writer) { capacity as u64 } else { 0 };
            self.limits[ours] = self.index(theirs).wrapping_add(lead);
        }
        let allowed = self.limits[ours].checked_sub(position).filter(|&len| len <= capacity as u64);
        assert_eq!(self.lanes[ours].is_ready(&self.memory).ok(), allowed.map(|len| len > 0));
        let expected = wanted.min(allowed? as usize);

        let (was_asleep, wake_ups) = (self.flag(theirs) != 0, Cell::new(0));
        let count = copy(&mut self.lanes[ours], &self.memory, &|| wake_ups.update(|n| n + 1));
        assert_eq!(count, expected);
        assert_eq!(wake_ups.get(), u32::from(was_asleep && count > 0));
        self.positions[ours] += count as u64;
        assert!(count == 0 || self.index(ours) == self.positions[ours], "progress is unpublished");

        let start = position as usize % capacity;
        Some([start..capacity.min(start + count), 0..(start + count).saturating_sub(capacity)])
    }

    fn index(&self, end: usize) -> u64 {
        self.memory.word(self.header + end * END_BYTES).load(SeqCst)
    }

    fn flag(&self, end: usize) -> u64 {
        self.memory.word(self.header + end * END_BYTES + FLAG_OFFSET).load(SeqCst)
    }
}
