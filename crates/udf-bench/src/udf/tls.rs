//! A runner behind TLS on the loopback interface.

use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use udf_calls::{Client, Config};
use udf_host::tls::{Credentials, TlsConnector};
use udf_host::{Address, Endpoint, write_development_certificates};

use crate::Result;
use crate::processes::{Running, this_program};

pub(crate) const LOOPBACK: &str = "127.0.0.1";
const CONNECT_ATTEMPTS: usize = 1000;

/// A folder with `ca.pem`, and a `.pem` and a `.key` for `runner` and for `db`.
pub(crate) fn certificates() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    write_development_certificates(folder.path(), &[LOOPBACK], &["db"])?;
    Ok(folder)
}

pub(crate) fn credentials(folder: &Path, name: &str) -> Result<Credentials> {
    let file = |extension| folder.join(name).with_extension(extension);
    Ok(Credentials::load(file("pem"), file("key"), folder.join("ca.pem"))?)
}

pub(super) async fn start() -> Result<(Running, Client)> {
    let folder = certificates()?;
    let file = |name| folder.path().join(name);
    let port = TcpListener::bind((LOOPBACK, 0))?.local_addr()?.port();
    let address = Address::Tls { host: LOOPBACK.into(), port };
    let mut runner =
        this_program(&["serve-udf", "--listen", &address.to_string(), "--tls-allow=db"])?;
    for (option, name) in
        [("--tls-cert", "runner.pem"), ("--tls-key", "runner.key"), ("--tls-ca", "ca.pem")]
    {
        runner.arg(option).arg(file(name));
    }
    let runner = Running(runner.stderr(std::process::Stdio::null()).spawn()?);

    let credentials = credentials(folder.path(), "db")?;
    let endpoint = Endpoint::from(address).tls(TlsConnector::new(&credentials));
    let connect = || udf_host::connect(endpoint.clone(), Config::default());
    for _ in 1..CONNECT_ATTEMPTS {
        match connect().await {
            Ok(client) => return Ok((runner, client)),
            Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
    Ok((runner, connect().await?))
}
