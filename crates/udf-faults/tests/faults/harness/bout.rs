//! One scripted connection to a victim. Most of it works alike against both ends.

use std::fmt::Debug;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail, ensure};
use udf_conformance::peer::{Ending, Message, Peer, Referee, Ring, Role};
use udf_faults::{Answer, Call, Failure, Order};

use super::{PATIENCE, Setup, Victim, wait_for};

const EXTENSIONS: [&str; 4] = ["ring", "end_of_data", "describe", "release"];

/// Runs a test against a fresh process of each end, which may take `peak` bytes.
pub(crate) fn on_both_ends(peak: usize, test: impl Fn(&mut Victim) -> Result<()>) -> Result<()> {
    [Role::Runner, Role::Db].into_iter().try_for_each(|role| Victim::bears(role, peak, &test))
}

impl Victim {
    /// Runs a test against a fresh process, which may take `peak` bytes.
    pub(crate) fn bears(
        role: Role,
        peak: usize,
        test: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        Self::start(role, Setup::USUAL)?.endure(peak, test)
    }

    /// How a call has ended, if the victim is the DB. A runner has nobody to tell but its peer.
    pub(crate) fn db_outcome(&mut self, call: Judged) -> Result<Option<Outcome>> {
        let Self::Db(db) = self else { return Ok(None) };
        Ok(Some(Outcome(db.outcome(call.order)?)))
    }

    pub(crate) fn endure(
        mut self,
        peak: usize,
        test: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let end = if matches!(self, Self::Db(_)) { "DB" } else { "runner" };
        let outcome = test(&mut self).and_then(|()| self.check_unharmed(peak));
        outcome.with_context(|| format!("against the {end}"))
    }
}

pub(crate) struct Bout<'a> {
    pub victim: &'a mut Victim,
    pub peer: Referee,
    /// The peer's socket.
    pub socket: UnixStream,
    /// A DB's order to connect.
    pub connecting: usize,
}

/// A call that the victim has a result for, and at a DB the order behind it.
#[derive(Clone, Copy)]
pub(crate) struct Judged {
    pub stream: u64,
    order: usize,
}

impl Judged {
    /// A call of ours to a runner.
    pub(crate) fn on(stream: u64) -> Self {
        Self { stream, order: 0 }
    }
}

/// How a call ended for the victim.
#[derive(Debug)]
#[must_use]
pub(crate) struct Outcome(pub Result<Answer, Failure>);

impl<'a> Bout<'a> {
    /// A connection on which we have said nothing.
    pub(crate) fn unopened(victim: &'a mut Victim) -> Result<Self> {
        let (role, (socket, connecting)) = match victim {
            Victim::Runner(runner) => (Role::Db, (runner.dial()?, 0)),
            Victim::Db(db) => (Role::Runner, db.dial_us()?),
        };
        let peer = Referee::new(Peer::new(socket.try_clone()?, PATIENCE)?, role);
        Ok(Self { victim, peer, socket, connecting })
    }

    /// A connection on the socket, on which we may open calls.
    pub(crate) fn new(victim: &'a mut Victim) -> Result<Self> {
        Self::greeted(victim, &EXTENSIONS[1..])?.anchored()
    }

    /// Like [`new`](Self::new), but in a ring, whose file comes too.
    pub(crate) fn in_ring(victim: &'a mut Victim) -> Result<(Self, File)> {
        let mut bout = Self::greeted(victim, &EXTENSIONS)?;
        let say = |name| Message::control().text(name, "");
        let (role, file) = if bout.is_against_db() {
            bout.hear("ring_offer")?;
            bout.send(say("ring_accept"))?;
            bout.hear("ring_start")?;
            (Role::Runner, bout.peer.peer.take_file().context("no file came")?)
        } else {
            let file = Ring::create_file(1 << 20, true)?;
            bout.peer.peer.send_with_file(say("ring_offer"), &file)?;
            bout.hear("ring_accept")?;
            bout.send(say("ring_start"))?;
            (Role::Db, file)
        };
        bout.peer.peer.start_ring(Ring::new(file.try_clone()?, role)?);
        Ok((bout.anchored()?, file))
    }

    pub(crate) fn greeted(victim: &'a mut Victim, extensions: &[&str]) -> Result<Self> {
        let mut bout = Self::unopened(victim)?;
        if bout.is_against_db() {
            bout.send(Message::greeting(extensions))?;
            bout.victim.db().success(bout.connecting)?;
        } else {
            bout.send(Message::control().extensions(extensions))?;
        }
        Ok(bout)
    }

    /// A DB takes callbacks only while a call of its own is open.
    fn anchored(mut self) -> Result<Self> {
        if self.is_against_db() {
            self.order(Call::Fetch, None)?;
        }
        Ok(self)
    }

    pub(crate) fn is_against_db(&self) -> bool {
        matches!(self.victim, Victim::Db(_))
    }

    /// Waits for a payload on stream 0. It sends no keep-alive, which would spoil the ring's setup.
    pub(crate) fn hear(&mut self, name: &str) -> Result<()> {
        self.peer.is_mute = true;
        self.peer.until(name, |it| it.control.text(name).is_some())?;
        self.peer.is_mute = false;
        Ok(())
    }

    pub(crate) fn send(&mut self, message: Message) -> Result<u64> {
        self.peer.send(message)
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.peer.peer.write(bytes)
    }

    pub(crate) fn bytes_of(&mut self, mut message: Message) -> Result<Vec<u8>> {
        self.peer.peer.encode(&mut message)
    }

    /// Sends a message over and over, behind the referee's back, until the victim hangs up.
    pub(crate) fn repeat(&mut self, message: Message, times: usize) -> Result<()> {
        let bytes = self.bytes_of(message)?;
        let (group, rest) = (bytes.repeat(times.min(100)), bytes.repeat(times % 100));
        (0..times / 100).try_for_each(|_| self.write(&group))?;
        self.write(&rest)
    }

    /// Opens a call that the victim holds, without taking its data, until its request comes.
    pub(crate) fn waiting_call(&self) -> Message {
        let name = if self.is_against_db() { "get_script" } else { "virtual_schema_adapter" };
        self.peer.opening(name)
    }

    /// Has the DB make a call, with a deadline in milliseconds.
    pub(crate) fn order(&mut self, call: Call, deadline: Option<u64>) -> Result<Judged> {
        let order = self.victim.db().order(&Order::Call(call, deadline))?;
        Ok(Judged { stream: self.peer.accept()?, order })
    }

    /// Starts a call in which the victim takes any data, and counts its rows or sends them back.
    pub(crate) fn data_call(&mut self) -> Result<Judged> {
        if self.is_against_db() {
            let call = self.order(Call::Fetch, None)?;
            return self.take_input(call).map(|()| call);
        }
        let stream = self.send(self.peer.opening("echo_stream"))?;
        self.peer.keep_granting(stream, 64 << 20)?;
        Ok(Judged::on(stream))
    }

    /// The message that ends our part of a call.
    pub(crate) fn ending(&self, call: Judged) -> Message {
        let message = Message::on(call.stream);
        if self.is_against_db() { message.close() } else { message.end_of_data() }
    }

    pub(crate) fn finish(&mut self, call: Judged) -> Result<Outcome> {
        self.send(self.ending(call))?;
        self.outcome(call)
    }

    pub(crate) fn outcome(&mut self, call: Judged) -> Result<Outcome> {
        self.victim.db_outcome(call)?.map_or_else(|| self.ending_of(call.stream), Ok)
    }

    pub(crate) fn has_outcome(&mut self, call: Judged) -> bool {
        self.victim.db().is_done(call.order)
    }

    /// Lets the DB send all of a call's input.
    pub(crate) fn take_input(&mut self, call: Judged) -> Result<()> {
        self.peer.keep_granting(call.stream, 64 << 20)?;
        self.peer.until_call(call.stream, "the end of its input", |it| it.has_data_ended).map(drop)
    }

    /// Waits until the victim closes its socket, and drops what comes before that.
    pub(crate) fn await_hang_up(&mut self) {
        wait_for("the victim to hang up", || match self.socket.read(&mut [0; 4096]) {
            Ok(count) => (count == 0).then_some(()),
            Err(error) => (error.kind() == ErrorKind::ConnectionReset).then_some(()),
        });
    }

    /// Waits until the victim closes a call, or the connection.
    pub(crate) fn ending_of(&mut self, stream: u64) -> Result<Outcome> {
        self.peer.until("a close", |it| it[stream].ending.is_some() || it.control.has_hung_up)?;
        let (call, lost) = (&self.peer[stream], ("unavailable".into(), "it hung up".into()));
        let (code, message) = match (&call.ending, &self.peer.control.ending) {
            (Some(Ending::Clean), _) => {
                return Ok(Outcome(Ok(Answer { rows: call.rows(), ..Answer::default() })));
            }
            (Some(Ending::Failed(error)), _) | (_, Some(Ending::Failed(error))) => {
                (error.code.clone(), error.message.clone())
            }
            _ => lost,
        };
        Ok(Outcome(Err(Failure { code, message })))
    }

    /// Checks that the connection serves, and that none of these calls has been closed.
    pub(crate) fn check_open(&mut self, streams: &[u64]) -> Result<()> {
        self.peer.round_trip()?;
        let ending = streams.iter().find_map(|&stream| self.peer[stream].ending.as_ref());
        ending.map_or(Ok(()), |ending| bail!("a call was closed {ending}"))
    }
}

impl Outcome {
    pub(crate) fn has_rows(self, rows: usize) -> Result<()> {
        self.check(rows, |it| it.as_ref().is_ok_and(|answer| answer.rows == rows))
    }

    /// Checks for a failure with this code, whose message has these words.
    pub(crate) fn fails(self, code: &str, words: &str) -> Result<()> {
        let is_it = |failure: &Failure| failure.code == code && failure.message.contains(words);
        self.check((code, words), |it| it.as_ref().is_err_and(is_it))
    }

    pub(crate) fn expect_over_limit(self, limit: usize) -> Result<()> {
        self.fails("limit_exceeded", &limit.to_string())
    }

    fn check(
        self,
        expected: impl Debug,
        is_met: impl Fn(&Result<Answer, Failure>) -> bool,
    ) -> Result<()> {
        ensure!(is_met(&self.0), "expected {expected:?}, but got {:.600}", format!("{:?}", self.0));
        Ok(())
    }
}
