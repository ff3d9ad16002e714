//! Each fault is named at both ends, as far as they can know it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use udf_calls::Role;
use udf_host::{Config, DevelopmentCa, ErrorCode, Issued};

use super::{HOST, Remote};
use crate::puppet::{Puppets, who};

const DAY: Duration = Duration::from_secs(86_400);

fn expired(ca: &DevelopmentCa, role: Role, name: &str) -> Issued {
    let now = SystemTime::now();
    ca.issue_for_period(role, &[name], now - 9 * DAY..now - 3 * DAY).unwrap()
}

async fn assert_refused(
    runner: &mut Remote,
    db: &Issued,
    ca: &DevelopmentCa,
    [at_db, at_runner]: [&str; 2],
) {
    let error = udf_host::connect(runner.endpoint(db, ca), Config::default()).await.unwrap_err();
    assert_eq!(error.message(), format!("cannot connect to {}: {at_db}", runner.address));
    assert_eq!(error.code(), ErrorCode::PermissionDenied);
    assert!(error.was_never_sent());
    let line = runner.process.next_line().await;
    assert!(
        line.starts_with("refused a connection from 127.0.0.1:") && line.ends_with(at_runner),
        "{line}"
    );
}

#[tokio::test]
async fn a_runner_with_an_unfit_certificate_is_refused() {
    let puppets = Puppets::new();
    let (ca, stranger) = (DevelopmentCa::new().unwrap(), DevelopmentCa::new().unwrap());
    let db = ca.issue(Role::Db, &["db"]).unwrap();
    for (shown, fault, complaint) in [
        (
            ca.issue(Role::Runner, &["runner.test", "192.0.2.1"]).unwrap(),
            r#"has the wrong name: it is for "runner.test", "192.0.2.1", not "127.0.0.1""#,
            "it has the wrong name, or is otherwise invalid",
        ),
        (
            expired(&ca, Role::Runner, HOST),
            "expired 3 days ago",
            "it has expired, or is not valid yet",
        ),
        (
            stranger.issue(Role::Runner, &[HOST]).unwrap(),
            "is from an unknown CA",
            "it is from an unknown CA",
        ),
        (db.clone(), "was made for another purpose", "it was made for another purpose"),
    ] {
        let mut runner = Remote::showing(&puppets, &shown, &ca, "").await;
        let messages = [
            &*format!("the runner's certificate {fault}"),
            &*format!("the DB refused our certificate: {complaint}"),
        ];
        assert_refused(&mut runner, &db, &ca, messages).await;
    }
}

#[tokio::test]
async fn a_db_with_an_unfit_certificate_is_refused() {
    let puppets = Puppets::new();
    let (ca, stranger) = (DevelopmentCa::new().unwrap(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "").await;
    let soon = SystemTime::now() + 7 * DAY / 2;
    let early = ca.issue_for_period(Role::Db, &["db"], soon..soon + DAY).unwrap();
    for (shown, fault, complaint) in [
        (expired(&ca, Role::Db, "db"), "expired 3 days ago", "it has expired, or is not valid yet"),
        (early, "is not valid for another 3 days", "it has expired, or is not valid yet"),
        (
            stranger.issue(Role::Db, &["db"]).unwrap(),
            "is from an unknown CA",
            "it is from an unknown CA",
        ),
        (
            ca.issue(Role::Runner, &["db"]).unwrap(),
            "was made for another purpose",
            "it was made for another purpose",
        ),
    ] {
        let messages = [
            &*format!("the runner refused our certificate: {complaint}"),
            &*format!("the DB's certificate {fault}"),
        ];
        assert_refused(&mut runner, &shown, &ca, messages).await;
    }
    assert_eq!(who(&runner.connect(&ca, "db").await.unwrap()).await, runner.process.id());
}

#[tokio::test]
async fn only_a_whole_name_on_the_list_is_let_in() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "").await;
    for name in ["guest", "db2", "db.test", "my.db"] {
        let message = format!(
            "the DB's identity is not allowed by the runner: its certificate is for {name:?}"
        );
        assert_refused(&mut runner, &ca.issue(Role::Db, &[name]).unwrap(), &ca, [&message; 2])
            .await;
    }
    let second_name = runner.endpoint(&ca.issue(Role::Db, &["guest", "db"]).unwrap(), &ca);
    udf_host::connect(second_name, Config::default()).await.unwrap();
}

#[tokio::test]
async fn a_db_without_a_certificate_is_refused() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "").await;
    let ours = udf_host::connect(&runner.address, Config::default()).await.unwrap_err();
    assert!(ours.message().contains("needs a client certificate"), "{ours}");

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca.certificate().as_bytes()).unwrap()).unwrap();
    #[allow(deprecated, reason = "ring is the only provider here")]
    let anonymous = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let socket = TcpStream::connect((HOST, runner.port())).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(anonymous));
    let mut stream = connector.connect(HOST.try_into().unwrap(), socket).await.unwrap();
    assert!(stream.read_u8().await.unwrap_err().to_string().contains("CertificateRequired"));
    drop(stream);
    assert!(runner.process.next_line().await.ends_with("the DB sent no certificate"));
}

#[tokio::test]
async fn plain_tcp_gets_an_alert_and_no_greeting() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "").await;
    let mut socket = TcpStream::connect((HOST, runner.port())).await.unwrap();
    socket.write_all(b"hello, in the clear\n").await.unwrap();
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).await.unwrap();
    const ALERT_RECORD: u8 = 21;
    assert_eq!((answer[0], answer.len()), (ALERT_RECORD, 7));
    drop(socket);
    assert!(runner.process.next_line().await.contains("does not speak TLS 1.3"));
}
