//! Connections on tokio, over a plain stream, a socket and the ring.

use std::future::poll_fn;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use udf_session::transport::LocalStream;
use udf_session::{Acceptor, Config, Connection, Data, ErrorCode, Opening, Role, Transport};

use crate::pair::{assert_rows, streaming};
use crate::rows;

fn start(role: Role, transport: Transport, config: Config) -> (Connection, Acceptor) {
    let (connection, acceptor, driver) = Connection::new(role, transport, config);
    tokio::spawn(driver);
    (connection, acceptor)
}

fn local_pair() -> (Transport, Transport) {
    let (near, far) = LocalStream::pair().unwrap();
    (near.into(), far.into())
}

fn narrow_pair() -> (Transport, Transport) {
    let (near, far) = tokio::io::duplex(61);
    (Transport::new(near), Transport::new(far))
}

/// A DB's connection to a runner that echoes every call.
async fn echoing((near, far): (Transport, Transport), db: Config, runner: Config) -> Connection {
    let (held, mut acceptor) = start(Role::Runner, far, runner);
    tokio::spawn(async move {
        while let Some(incoming) = acceptor.accept().await {
            tokio::spawn(async move {
                while let Ok(data) = incoming.call.receive().await {
                    let is_last = data.end;
                    if incoming.call.send(data).await.is_err() || is_last {
                        return incoming.call.close(Ok(Vec::new()));
                    }
                }
            });
        }
        drop(held);
    });
    let (connection, _) = start(Role::Db, near, db);
    connection.established().await.unwrap();
    connection
}

async fn echo(mut connection: Connection, batches: u64, rows: u64) {
    poll_fn(|cx| connection.poll_ready(cx)).await.unwrap();
    let call = connection.open(streaming(rows::schema().into())).unwrap();
    let send = async {
        for index in 0..batches {
            call.send(rows::batch(index * rows..(index + 1) * rows)).await.unwrap();
        }
        call.start_send(Data::END).unwrap();
    };
    let receive = async {
        let mut received = Vec::new();
        loop {
            let data = call.receive().await.unwrap();
            received.extend(data.batch);
            if data.end {
                return received;
            }
        }
    };
    assert_rows(&tokio::join!(send, receive).1, 0..batches * rows);
    call.closed().await.unwrap();
}

#[tokio::test]
async fn the_ring_is_used_when_both_ends_want_it() {
    for (db, runner) in [(true, true), (true, false), (false, true)] {
        let config = |ring| Config { ring, window_bytes: 1 << 20, ..Config::default() };
        let connection = echoing(local_pair(), config(db), config(runner)).await;
        // The first call is on its way while the connection moves.
        echo(connection.clone(), 8, 20_000).await;
        assert_eq!(connection.uses_ring(), db && runner);
        connection.drain();
        connection.closed().await.unwrap();
    }
}

#[tokio::test]
async fn a_connection_that_closes_while_the_ring_is_set_up_closes_in_order() {
    for yields in 0..8 {
        let connection = echoing(local_pair(), Config::default(), Config::default()).await;
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        connection.drain();
        connection.closed().await.unwrap();
    }
}

#[tokio::test]
async fn more_calls_than_slots_wait_their_turn_on_a_narrow_stream() {
    let config = Config { max_calls: 3, window_bytes: 500, ..Config::default() };
    let connection = echoing(narrow_pair(), config.clone(), config).await;
    let calls: tokio::task::JoinSet<()> =
        (0..20).map(|_| echo(connection.clone(), 4, 25)).collect();
    calls.join_all().await;
    assert_eq!(connection.traffic().rows_received, 20 * 100);
}

#[tokio::test]
async fn dropping_a_call_cancels_it_and_dropping_the_last_handle_closes() {
    let (near, far) = local_pair();
    let (runner, mut acceptor) = start(Role::Runner, far, Config::default());
    let (mut db, _) = start(Role::Db, near, Config::default());
    let call = db.open(Opening::new("work")).unwrap();
    let accepted = acceptor.accept().await.unwrap();
    drop(db);
    assert!(runner.failure().is_none());
    drop(call);
    assert_eq!(accepted.call.closed().await.unwrap_err().code(), ErrorCode::Cancelled);
    runner.closed().await.unwrap();
    assert!(acceptor.accept().await.is_none());
}

#[tokio::test]
async fn a_lost_peer_fails_open_calls_and_later_ones() {
    let (near, far) = local_pair();
    let (_runner, mut acceptor, driver) = Connection::new(Role::Runner, far, Config::default());
    let driver = tokio::spawn(driver);
    let (mut db, _) = start(Role::Db, near, Config::default());
    let call = db.open(Opening::new("work")).unwrap();
    let accepted = acceptor.accept().await.unwrap();
    driver.abort();
    for call in [&call, &accepted.call] {
        assert_eq!(call.closed().await.unwrap_err().code(), ErrorCode::Unavailable);
    }
    assert!(poll_fn(|cx| db.poll_ready(cx)).await.unwrap_err().was_never_sent());
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_lives_on_and_a_silent_peer_does_not() {
    let connection = echoing(narrow_pair(), Config::default(), Config::default()).await;
    tokio::time::sleep(Duration::from_secs(3600)).await;
    echo(connection, 1, 1).await;

    let (near, mut silent) = tokio::io::duplex(1000);
    let (connection, _) = start(Role::Db, Transport::new(near), Config::default());
    assert_eq!(connection.established().await.unwrap_err().code(), ErrorCode::Timeout);
    let mut last_words = Vec::new();
    silent.read_to_end(&mut last_words).await.unwrap();
    assert!(String::from_utf8_lossy(&last_words).contains("no greeting"));
}

#[tokio::test(start_paused = true)]
async fn a_close_does_not_wait_for_ever_on_a_peer_that_never_reads() {
    let (near, _deaf) = tokio::io::duplex(1);
    let (runner, _) = start(Role::Runner, Transport::new(near), Config::default());
    tokio::task::yield_now().await;
    runner.close(Ok(()));
    tokio::time::timeout(Duration::from_secs(6), runner.closed()).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_peer_that_has_stopped_sending_still_learns_what_it_did_wrong() {
    let (near, mut peer) = tokio::io::duplex(1000);
    peer.write_all(&[0xff; 4]).await.unwrap();
    peer.shutdown().await.unwrap();
    let _runner = start(Role::Runner, Transport::new(near), Config::default());
    let mut last_words = Vec::new();
    peer.read_to_end(&mut last_words).await.unwrap();
    assert!(String::from_utf8_lossy(&last_words).contains("limit_exceeded"));
}
