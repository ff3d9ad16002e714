//! The runner and the DB, as processes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc;

use anyhow::{Context, Result, anyhow, ensure};
use udf_conformance::peer::Role;
use udf_faults::{Answer, Failure, Order, Report, Target, Work};

use super::process::Process;
use super::{MIB, PATIENCE, wait_for};

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    /// It counts thread stacks, so it is far above the peaks that the tests allow.
    pub memory_cap: usize,
    /// Keeps the default timeouts.
    pub is_impatient: bool,
}

impl Setup {
    pub(crate) const USUAL: Self = Self { memory_cap: 2048 * MIB, is_impatient: false };
    /// For a runner with thousands of threads.
    pub(crate) const ROOMY: Self = Self { memory_cap: 48 << 30, ..Self::USUAL };
}

pub(crate) struct Runner(pub Process);

impl Runner {
    pub(crate) fn start(setup: Setup) -> Result<Self> {
        let runner = Self(Process::start(setup, true)?);
        let mut probe = wait_for("the runner to listen", || runner.dial().ok());
        probe.set_read_timeout(Some(PATIENCE))?;
        probe.read_exact(&mut [0]).context("no greeting")?;
        Ok(runner)
    }

    pub(crate) fn target(&self, ring: bool) -> Target {
        Target { path: self.0.path("runner"), ring }
    }

    pub(crate) fn dial(&self) -> Result<UnixStream> {
        Ok(UnixStream::connect(self.0.path("runner"))?)
    }
}

pub(crate) struct Db {
    pub process: Process,
    /// Where the tests play the runner.
    listener: UnixListener,
    orders: usize,
    reports: mpsc::Receiver<Report>,
    done: HashMap<usize, Result<Answer, Failure>>,
}

impl Db {
    pub(crate) fn start(setup: Setup) -> Result<Self> {
        let mut process = Process::start(setup, false)?;
        let lines = BufReader::new(process.child.stdout.take().context("no pipe")?).lines();
        let (sender, reports) = mpsc::channel();
        std::thread::spawn(move || {
            let mut reports = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
            reports.try_for_each(|report| sender.send(report).ok())
        });
        let listener = UnixListener::bind(process.path("peer"))?;
        // It bounds `accept` too.
        let timeout = rustix::net::sockopt::Timeout::Recv;
        rustix::net::sockopt::set_socket_timeout(&listener, timeout, Some(PATIENCE))?;
        Ok(Self { process, listener, orders: 0, reports, done: HashMap::new() })
    }

    /// Returns the order's number.
    pub(crate) fn order(&mut self, order: &Order) -> Result<usize> {
        let input = self.process.child.stdin.as_mut().context("no pipe")?;
        input.write_all((serde_json::to_string(order)? + "\n").as_bytes())?;
        self.orders += 1;
        Ok(self.orders - 1)
    }

    /// Has the DB connect to us. Returns our socket, and the number of that order.
    pub(crate) fn dial_us(&mut self) -> Result<(UnixStream, usize)> {
        let target = Target { path: self.process.path("peer"), ring: true };
        let order = self.order(&Order::Connect(target))?;
        Ok((self.listener.accept()?.0, order))
    }

    /// Waits for a report, and says whether it was one of progress.
    pub(crate) fn hear(&mut self) -> Result<bool> {
        let report = self.reports.recv_timeout(PATIENCE).context("the DB is dead, or hangs")?;
        Ok(self.file(report))
    }

    fn file(&mut self, report: Report) -> bool {
        let Report::Done(order, outcome) = report else { return true };
        self.done.insert(order, outcome);
        false
    }

    pub(crate) fn is_done(&mut self, order: usize) -> bool {
        while let Ok(report) = self.reports.try_recv() {
            self.file(report);
        }
        self.done.contains_key(&order)
    }

    pub(crate) fn outcome(&mut self, order: usize) -> Result<Result<Answer, Failure>> {
        loop {
            match self.done.remove(&order) {
                Some(outcome) => return Ok(outcome),
                None => self.hear()?,
            };
        }
    }

    pub(crate) fn success(&mut self, order: usize) -> Result<Answer> {
        self.outcome(order)?.map_err(|failure| anyhow!("{failure:?}"))
    }

    /// Returns how many calls or connections were checked.
    pub(crate) fn work(&mut self, target: Target, work: Work) -> Result<usize> {
        let order = self.order(&Order::Work(target, work))?;
        Ok(self.success(order)?.rows)
    }
}

pub(crate) enum Victim {
    Runner(Runner),
    Db(Db),
}

impl Victim {
    pub(crate) fn start(role: Role, setup: Setup) -> Result<Self> {
        Ok(match role {
            Role::Runner => Self::Runner(Runner::start(setup)?),
            Role::Db => Self::Db(Db::start(setup)?),
        })
    }

    pub(crate) fn process(&self) -> &Process {
        match self {
            Self::Runner(Runner(process)) | Self::Db(Db { process, .. }) => process,
        }
    }

    /// # Panics
    /// If the victim is the runner.
    pub(crate) fn db(&mut self) -> &mut Db {
        let Self::Db(db) = self else { panic!("this test is for the DB") };
        db
    }

    /// Checks that it comes to rest without a panic, has kept below `peak` bytes, and works with an
    /// honest peer.
    pub(crate) fn check_unharmed(&mut self, peak: usize) -> Result<()> {
        self.process().settle()?;
        self.process().check_peak(peak)?;
        let work = Work::Calls(7);
        let calls = match self {
            Self::Runner(runner) => Db::start(Setup::USUAL)?.work(runner.target(true), work)?,
            Self::Db(db) => db.work(Runner::start(Setup::USUAL)?.target(true), work)?,
        };
        ensure!(calls == 7);
        self.process().check_silent()
    }
}
