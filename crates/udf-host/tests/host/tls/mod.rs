mod certificates;
mod limits;
mod refusals;
mod serving;

use std::fs;

use udf_calls::{Client, Role};
use udf_host::tls::{Credentials, TlsConnector};
use udf_host::{Address, Config, DevelopmentCa, Endpoint, Error, Issued};

use crate::puppet::{Puppets, Standalone};

const HOST: &str = "127.0.0.1";

fn credentials(own: &Issued, trusted: &DevelopmentCa) -> Credentials {
    Credentials::from_pem(&own.certificate, &own.key, &trusted.certificate()).unwrap()
}

/// A runner in a process of its own, which lets in `db` and `other-db`.
struct Remote {
    process: Standalone,
    address: Address,
}

impl Remote {
    async fn start(puppets: &Puppets, ca: &DevelopmentCa, options: &str) -> Self {
        Self::showing(puppets, &ca.issue(Role::Runner, &[HOST]).unwrap(), ca, options).await
    }

    async fn showing(
        puppets: &Puppets,
        own: &Issued,
        trusted: &DevelopmentCa,
        options: &str,
    ) -> Self {
        for (name, text) in
            [("cert", &own.certificate), ("key", &own.key), ("ca", &trusted.certificate())]
        {
            fs::write(puppets.path(name), text).unwrap();
        }
        let mut process = puppets.launch(&format!(
            "--listen=tls://{HOST}:0 --tls-cert=cert --tls-key=key --tls-ca=ca --tls-allow=db,other-db {options}"
        ));
        Self { address: process.announced_address().await, process }
    }

    fn endpoint(&self, own: &Issued, trusted: &DevelopmentCa) -> Endpoint {
        Endpoint::from(&self.address).tls(TlsConnector::new(&credentials(own, trusted)))
    }

    async fn connect(&self, ca: &DevelopmentCa, name: &str) -> Result<Client, Error> {
        let endpoint = self.endpoint(&ca.issue(Role::Db, &[name]).unwrap(), ca);
        udf_host::connect(endpoint, Config::default()).await
    }

    fn port(&self) -> u16 {
        let Address::Tls { port, .. } = self.address else { panic!("{} is local", self.address) };
        port
    }
}
