//! Both ends in one process, for the examples that play the DB too.

use udf_sdk::Runner;
use udf_sdk::protocol::db::{self, Callbacks};
use udf_sdk::protocol::{Client, Config, Error, Transport, runner};
use udf_sdk::serve::Workers;

pub(crate) async fn connect(scripts: Runner, callbacks: Callbacks) -> Result<Client, Error> {
    let (near, far) = tokio::io::duplex(1 << 20);
    let service = scripts.service(Workers::default());
    tokio::spawn(runner::serve(
        Transport::new(far),
        Config::default(),
        service,
        std::future::pending(),
    ));
    db::connect_with(Transport::new(near), Config::default(), callbacks).await
}
