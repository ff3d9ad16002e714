use std::fs::File;
use std::future::poll_fn;
use std::io::{ErrorKind, IoSlice, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::fs::{MemfdFlags, SealFlags};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::transport::socket::Socket;
use crate::transport::{LocalStream, RingCarrier};

const SMALLEST_FILE: u64 = 3 * 4096;
const FIXED_SIZE: SealFlags = SealFlags::SHRINK.union(SealFlags::GROW);
const WRITTEN_TO_RUNNER: u64 = 0;
const READ_BY_DB: u64 = 512 + 256;

async fn ring_pair() -> (LocalStream, LocalStream) {
    let (mut db, mut runner) = LocalStream::pair().unwrap();
    db.offer_ring().unwrap();
    db.write_u8(0).await.unwrap();
    runner.read_u8().await.unwrap();
    runner.accept_ring().unwrap();
    db.start_ring();
    runner.start_ring();
    (db, runner)
}

fn memfd(len: u64, seals: SealFlags) -> File {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = File::from(rustix::fs::memfd_create("test", flags).unwrap());
    file.set_len(len).unwrap();
    rustix::fs::fcntl_add_seals(&file, seals).unwrap();
    file
}

/// A DB's bare socket, and a runner that has read a byte with this descriptor from it.
async fn passed(descriptor: BorrowedFd<'_>) -> (Socket, LocalStream) {
    let (db, runner) = tokio::net::UnixStream::pair().unwrap();
    let (mut db, mut runner) =
        (Socket::new(db).unwrap(), LocalStream::with_trusted_peer(runner).unwrap());
    poll_fn(|cx| db.poll_send(cx, &[IoSlice::new(&[0])], Some(descriptor))).await.unwrap();
    runner.read_u8().await.unwrap();
    (db, runner)
}

async fn runner_on(file: &File) -> (Socket, LocalStream) {
    let (db, mut runner) = passed(file.as_fd()).await;
    runner.accept_ring().unwrap();
    runner.start_ring();
    (db, runner)
}

#[tokio::test]
async fn bytes_cross_both_ways_through_wraps_and_sleeps() {
    let (db, runner) = ring_pair().await;
    let sent: Vec<u8> = (0..251).collect::<Vec<u8>>().repeat(30_000);
    let echo = tokio::spawn(async move {
        let (mut runner, mut piece) = (runner, vec![0; 70_001]);
        for round in 0.. {
            if round % 16 == 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            match runner.read(&mut piece).await.unwrap() {
                0 => break,
                count => runner.write_all(&piece[..count]).await.unwrap(),
            }
        }
    });
    let (mut reader, mut writer) = tokio::io::split(db);
    let mut received = vec![0; sent.len()];
    tokio::try_join!(writer.write_all(&sent), reader.read_exact(&mut received)).unwrap();
    assert!(received == sent);
    drop((reader, writer));
    echo.await.unwrap();
}

#[tokio::test]
async fn the_ring_is_drained_before_the_end_is_reported() {
    let (mut db, mut runner) = ring_pair().await;
    let slices = [IoSlice::new(b"last"), IoSlice::new(b""), IoSlice::new(b" words")];
    assert_eq!(runner.write_vectored(&slices).await.unwrap(), 10);
    drop(runner);

    let error = db.write_all(&vec![0; 4 << 20]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    let mut received = String::new();
    db.read_to_string(&mut received).await.unwrap();
    assert_eq!(received, "last words");
}

/// A paused clock moves only when no task is runnable.
#[tokio::test(start_paused = true)]
async fn an_idle_reader_sleeps_until_it_is_woken() {
    let (mut db, mut runner) = ring_pair().await;
    let reader = tokio::spawn(async move { runner.read_u8().await.unwrap() });
    tokio::time::sleep(Duration::from_secs(3600)).await;
    db.write_u8(7).await.unwrap();
    assert_eq!(reader.await.unwrap(), 7);
}

#[tokio::test]
async fn memory_that_could_fault_is_declined() {
    let plain = tempfile::tempfile().unwrap();
    plain.set_len(SMALLEST_FILE).unwrap();
    for file in [
        plain,
        memfd(SMALLEST_FILE, SealFlags::empty()),
        memfd(SMALLEST_FILE, SealFlags::GROW),
        memfd(SMALLEST_FILE, FIXED_SIZE | SealFlags::WRITE),
        memfd(0, FIXED_SIZE),
        memfd(SMALLEST_FILE + 1, FIXED_SIZE),
        memfd(4096 + (1 << 40), FIXED_SIZE),
    ] {
        let (mut db, mut runner) = passed(file.as_fd()).await;
        runner.accept_ring().unwrap_err();
        poll_fn(|cx| db.poll_send(cx, &[IoSlice::new(&[7])], None)).await.unwrap();
        assert_eq!(runner.read_u8().await.unwrap(), 7);
    }
}

#[tokio::test]
async fn impossible_positions_are_errors() {
    for position in [4097, u64::MAX, 1 << 63] {
        let file = memfd(SMALLEST_FILE, FIXED_SIZE);
        let (_db, mut runner) = runner_on(&file).await;
        file.write_all_at(&position.to_ne_bytes(), WRITTEN_TO_RUNNER).unwrap();
        assert_eq!(runner.read_u8().await.unwrap_err().kind(), ErrorKind::InvalidData);
        file.write_all_at(&position.wrapping_add(2).to_ne_bytes(), READ_BY_DB).unwrap();
        assert_eq!(runner.write_u8(0).await.unwrap_err().kind(), ErrorKind::InvalidData);
    }
}

#[tokio::test]
async fn a_peer_can_follow_the_documented_layout() {
    let file = memfd(SMALLEST_FILE, FIXED_SIZE);
    let (mut db, mut runner) = runner_on(&file).await;
    file.write_all_at(b"ping", 4096).unwrap();
    file.write_all_at(&4_u64.to_ne_bytes(), WRITTEN_TO_RUNNER).unwrap();
    file.write_all_at(&1_u64.to_ne_bytes(), READ_BY_DB + 128).unwrap();
    let mut word = [0; 4];
    runner.read_exact(&mut word).await.unwrap();
    assert_eq!(&word, b"ping");

    runner.write_all(b"pong").await.unwrap();
    let woken = poll_fn(|cx| db.poll_receive(cx, &mut [0; 8], drop));
    assert_eq!(woken.await.unwrap(), 1);
    file.read_exact_at(&mut word, 2 * 4096).unwrap();
    assert_eq!(&word, b"pong");
}

#[tokio::test]
async fn a_descriptor_that_nobody_asked_for_is_closed() {
    let (unwanted, mut witness) = UnixStream::pair().unwrap();
    let _streams = passed(unwanted.as_fd()).await;
    drop(unwanted);
    witness.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    assert_eq!(witness.read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn bytes_behind_a_descriptor_are_read_without_a_further_write() {
    let file = memfd(SMALLEST_FILE, FIXED_SIZE);
    let (mut db, mut runner) = passed(file.as_fd()).await;
    for (byte, descriptor) in [(1, Some(file.as_fd())), (2, None)] {
        poll_fn(|cx| db.poll_send(cx, &[IoSlice::new(&[byte])], descriptor)).await.unwrap();
    }
    let mut received = Vec::with_capacity(64);
    while received.len() < 2 {
        let read = tokio::time::timeout(Duration::from_secs(30), runner.read_buf(&mut received));
        read.await.unwrap().unwrap();
    }
    assert_eq!(received, [1, 2]);
}
