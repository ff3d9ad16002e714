mod balancing;
mod crashes;
mod endpoints;
mod shutdown;

use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use udf_host::{Error, Pool, PoolBuilder};

use crate::puppet::Puppets;

const SHORT_PAUSE: Duration = Duration::from_millis(5);

fn children(puppets: &Puppets, count: usize) -> PoolBuilder {
    Pool::builder().children(puppets.command(), count).backoff(SHORT_PAUSE, 20 * SHORT_PAUSE)
}

async fn start_with_reports(builder: PoolBuilder) -> (Pool, UnboundedReceiver<Error>) {
    let (sender, reports) = unbounded_channel();
    let builder = builder.on_failure(move |error| drop(sender.send(error.clone())));
    (builder.start().await.unwrap(), reports)
}

fn process_ids(pool: &Pool) -> Vec<u32> {
    pool.members().iter().flatten().filter_map(|member| member.process_id()).collect()
}
