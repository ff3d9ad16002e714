//! A runner that lets in one DB and not another: `cargo run -p udf-host --example tls`.

use udf_calls::calls::Cleanup;
use udf_calls::{CallContext, CallExt, Role, Router, runner};
use udf_host::tls::{Credentials, TlsAcceptor, TlsConnector, TlsListener};
use udf_host::{Address, Config, DevelopmentCa, Endpoint, Error};

const HOST: &str = "127.0.0.1";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ca = DevelopmentCa::new()?;
    let credentials = |role, name| -> Result<Credentials, Error> {
        let own = ca.issue(role, &[name])?;
        Ok(Credentials::from_pem(&own.certificate, &own.key, &ca.certificate())?)
    };

    let acceptor = TlsAcceptor::new(&credentials(Role::Runner, HOST)?, ["warehouse"])?;
    let listener = TlsListener::bind(HOST, 0, acceptor).await?;
    let address = Address::Tls { host: HOST.into(), port: listener.local_addr()?.port() };
    tokio::spawn(be_the_runner(listener));

    for name in ["stranger", "warehouse"] {
        let endpoint =
            Endpoint::from(&address).tls(TlsConnector::new(&credentials(Role::Db, name)?));
        let connected = udf_host::connect(endpoint, Config::default()).await;
        assert_eq!(connected.is_ok(), name == "warehouse");
        match connected {
            Ok(client) => {
                client.invoke(Cleanup).await?;
                println!("{name}: made a call");
                client.close().await?;
            }
            Err(error) => println!("{name}: {error}"),
        }
    }
    Ok(())
}

async fn be_the_runner(mut listener: TlsListener) -> std::io::Result<()> {
    let router = Router::new().route(async |_: Cleanup, _: CallContext| Ok(()));
    loop {
        match listener.accept().await? {
            Ok(stream) => {
                tokio::spawn(runner::serve(
                    stream,
                    Config::default(),
                    router.clone(),
                    std::future::pending(),
                ));
            }
            Err(refusal) => println!("runner: {refusal}"),
        }
    }
}
