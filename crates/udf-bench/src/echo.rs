//! Batches go to a second process and come back, through us and through each peer.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use clap::Args;

use crate::Result;
use crate::case::{CASES, Case, payload_bytes};
use crate::contest::{Contest, print, print_leads};
use crate::meter::Meter;
use crate::peers::{bare_socket, ipc_stream};
#[cfg(feature = "peers")]
use crate::peers::{flight, v1, vgi_rpc};
use crate::processes::{MALLOC_TUNING, this_program};
use crate::udf::{self, Link};

type Measure = fn(Case, Duration) -> Result<Meter>;

const CONTENDERS: &[(&str, Measure)] = &[
    ("udf/ring", |case, length| udf::measure(Link::Ring, case, length)),
    ("udf/socket", |case, length| udf::measure(Link::Socket, case, length)),
    #[cfg(feature = "peers")]
    ("udf/tls", |case, length| udf::measure(Link::Tls, case, length)),
    ("ipc-stream/window-writev", ipc_stream::measure),
    ("limit/bare-socket", bare_socket::measure),
    #[cfg(feature = "peers")]
    ("flight/one-thread", |case, length| flight::measure(flight::Setup::OneThread, case, length)),
    #[cfg(feature = "peers")]
    ("flight/two-threads", |case, length| flight::measure(flight::Setup::TwoThreads, case, length)),
    #[cfg(feature = "peers")]
    ("flight/tls", |case, length| flight::measure(flight::Setup::Tls, case, length)),
    #[cfg(feature = "peers")]
    ("flight/our-tls", |case, length| flight::measure(flight::Setup::OurTls, case, length)),
    #[cfg(feature = "peers")]
    ("vgi-rpc/socket", vgi_rpc::measure_on_socket),
    #[cfg(feature = "peers")]
    ("vgi-rpc/shared-memory", vgi_rpc::measure_in_shared_memory),
    #[cfg(feature = "peers")]
    ("v1/zeromq", v1::measure),
];

#[derive(Args)]
pub(crate) struct Comparison {
    #[command(flatten)]
    contest: Contest,
    /// The length of a round, and of the warm-up before it
    #[arg(long, default_value_t = 100)]
    millis: u64,
}

impl Comparison {
    pub(crate) fn run(&self) -> Result {
        self.contest.hold(|| CASES.into_iter().try_for_each(|case| self.compare(case)))
    }

    fn compare(&self, case: Case) -> Result {
        let figures =
            self.contest.compare(case.name, CONTENDERS, |name, _| self.measure(name, case))?;
        figures.iter().try_for_each(|&(name, times)| report(name, case, times))?;
        let names = CONTENDERS.iter().map(|(name, _)| *name);
        let (ours, theirs): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with("udf/"));
        let pairs = ours.iter().flat_map(|&ours| theirs.iter().map(move |&theirs| (ours, theirs)));
        print_leads(
            case.name,
            &figures,
            pairs.filter(|(a, b)| a.ends_with("tls") == b.ends_with("tls")),
        )
    }

    /// Each round has fresh processes, so that no contender inherits another's heap.
    fn measure(&self, name: &str, case: Case) -> Result<[f64; 2]> {
        let mut client = this_program(&["measure", name, case.name, &self.millis.to_string()])?;
        if !name.starts_with("udf/") {
            client.envs(MALLOC_TUNING);
        }
        let output = client.stderr(Stdio::inherit()).output()?;
        let times = str::from_utf8(&output.stdout)?.trim().split_once(' ');
        let (wall, cpu) =
            times.filter(|_| output.status.success()).ok_or("its client has failed")?;
        Ok([wall.parse()?, cpu.parse()?])
    }
}

pub(crate) fn report(name: &str, case: Case, [seconds, cpu_seconds]: [f64; 2]) -> Result {
    if case.is_latency() {
        print(name, case.name, seconds * 1e6, "us")?;
    } else {
        let row_bytes = payload_bytes(&case.batch()?)? as f64 / case.rows as f64;
        print(name, case.name, 1e-6 / seconds, "Mrows/s")?;
        print(name, case.name, row_bytes / seconds / 1e9, "GB/s")?;
    }
    print(name, case.name, cpu_seconds * 1e9, "cpu-ns/row")
}

#[derive(Args)]
pub(crate) struct Round {
    contender: String,
    #[arg(value_parser = Case::named)]
    case: Case,
    millis: u64,
}

impl Round {
    pub(crate) fn run(&self) -> Result {
        let contender = CONTENDERS.iter().find(|(name, _)| *name == self.contender);
        let (_, measure) = contender.ok_or("there is no such contender")?;
        let [wall, cpu] = measure(self.case, Duration::from_millis(self.millis))?.times();
        Ok(writeln!(std::io::stdout(), "{wall} {cpu}")?)
    }
}
