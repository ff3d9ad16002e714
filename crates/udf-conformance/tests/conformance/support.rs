//! The example runner in this process, with or without a relay before it.

use std::os::unix::net::{UnixListener, UnixStream};
use std::thread::spawn;
use std::time::Duration;

use tempfile::TempDir;
use udf_calls::Config;
use udf_calls::transport::LocalStream;
use udf_conformance::peer::{Message, relay};
use udf_conformance::{Options, Report, Selection, Target, judge};
use udf_sdk::serve::Workers;

const PATIENCE: Duration = Duration::from_secs(120);

/// Makes any number of messages of one.
pub(crate) type Tamper = fn(Message) -> Vec<Message>;

#[derive(Clone, Copy)]
pub(crate) enum Relay {
    /// Changes what the runner hears.
    ToRunner(Tamper),
    /// Changes what the runner says.
    ToDb(Tamper),
}

pub(crate) struct Runner(TempDir);

impl Runner {
    pub(crate) fn start(config: Config, relay: Option<Relay>) -> Self {
        let runner = Self(TempDir::new().unwrap());
        let listener = UnixListener::bind(runner.0.path().join("socket")).unwrap();
        spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                let (socket, config) = (interpose(socket, relay), config.clone());
                spawn(move || serve(socket, config));
            }
        });
        runner
    }

    pub(crate) fn behind(relay: Relay) -> Self {
        Self::start(Config { ring: false, ..Config::default() }, Some(relay))
    }

    pub(crate) fn judge(&self, selection: Selection, timeout: Duration) -> Report {
        let target = Target::ListeningRunner(self.0.path().join("socket"));
        judge(&target, &Options { selection, timeout, ..Options::default() }, |_| ()).unwrap()
    }

    /// The timeout is generous, because other tests run beside these.
    pub(crate) fn judge_cases(&self, filters: &[&str]) -> Report {
        self.judge(quick(filters), Duration::from_secs(60))
    }
}

pub(crate) fn quick(filters: &[&str]) -> Selection {
    let filters = filters.iter().map(ToString::to_string).collect();
    Selection { filters, is_quick: true, ..Selection::default() }
}

#[track_caller]
pub(crate) fn assert_passed(report: &Report) {
    let failures: Vec<_> = report.failures().map(ToString::to_string).collect();
    assert!(report.has_passed(), "{}", failures.join("\n"));
}

fn serve(socket: UnixStream, config: Config) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let (stream, forever) = (LocalStream::from_std(socket).unwrap(), std::future::pending());
        let router = udf_examples::runner().router(Workers::default());
        udf_calls::runner::serve(stream, config, router, forever).await.ok();
    });
    runtime.shutdown_background();
}

/// Returns the socket for the runner.
fn interpose(db: UnixStream, how: Option<Relay>) -> UnixStream {
    let Some(how) = how else { return db };
    let (near, far) = UnixStream::pair().unwrap();
    let (from, to, tamper) = match how {
        Relay::ToRunner(tamper) => (db, near, tamper),
        Relay::ToDb(tamper) => (near, db, tamper),
    };
    spawn(move || relay(&from, &to, PATIENCE, tamper));
    far
}
