//! Peers that never finish their handshake.

use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use udf_calls::Role;
use udf_host::DevelopmentCa;
use udf_host::tls::{TlsAcceptor, TlsConnector, TlsErrorKind, TlsListener};

use super::{HOST, credentials};

const MOMENT: Duration = Duration::from_millis(50);

fn both_ends() -> (TlsAcceptor, TlsConnector) {
    let ca = DevelopmentCa::new().unwrap();
    let of = |role, name| credentials(&ca.issue(role, &[name]).unwrap(), &ca);
    (
        TlsAcceptor::new(&of(Role::Runner, HOST), ["db"]).unwrap(),
        TlsConnector::new(&of(Role::Db, "db")),
    )
}

#[tokio::test]
async fn a_silent_db_is_dropped_at_the_deadline() {
    let acceptor = both_ends().0.handshake_timeout(MOMENT);
    let mut listener = TlsListener::bind(HOST, 0, acceptor).await.unwrap();
    let mut silent = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert_eq!(listener.accept().await.unwrap().unwrap_err().reason.kind(), TlsErrorKind::Timeout);
    assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_silent_runner_is_given_up_at_the_deadline() {
    let silent = TcpListener::bind((HOST, 0)).await.unwrap();
    let connector = both_ends().1.handshake_timeout(MOMENT);
    let error = connector.connect(HOST, silent.local_addr().unwrap().port()).await.unwrap_err();
    assert_eq!(error.kind(), TlsErrorKind::Timeout);
}

#[tokio::test]
async fn silent_peers_are_bounded_and_keep_no_db_out() {
    let (acceptor, connector) = both_ends();
    let acceptor = acceptor.max_pending_handshakes(NonZeroUsize::new(2).unwrap());
    let mut listener = TlsListener::bind(HOST, 0, acceptor).await.unwrap();
    let address = listener.local_addr().unwrap();
    let mut silent = Vec::new();
    for _ in 0..5 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    let _db = tokio::spawn(async move { connector.connect(HOST, address.port()).await });

    for oldest in &mut silent[..4] {
        let refusal = listener.accept().await.unwrap().unwrap_err();
        assert_eq!(refusal.reason.kind(), TlsErrorKind::Overloaded);
        assert_eq!(refusal.peer, oldest.local_addr().unwrap());
        assert_eq!(oldest.read(&mut [0]).await.unwrap(), 0);
    }
    assert_eq!(listener.accept().await.unwrap().unwrap().peer_name(), "db");
}
