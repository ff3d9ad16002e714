//! The kit's end of a connection to a runner, with the steps that many cases share.

use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result, ensure};
use udf_wire::{Batch, DataSchema};

use super::{RunnerUnderTest, examples};
use crate::Level;
use crate::case::{Fixture, PLENTY, Skip, Trial};
use crate::peer::{Message, Referee, Role, Script, check_rows};

pub(super) struct ScriptedDb {
    referee: Referee,
    /// Whether `end_of_data` is agreed, so that the runner closes a call when it is done.
    runner_closes: bool,
}

/// Agrees on `end_of_data` if the runner has it, and on the case's own extension.
impl<'a> Fixture<'a, RunnerUnderTest> for ScriptedDb {
    fn set_up(trial: &'a Trial<'a, RunnerUnderTest>) -> Result<Self> {
        let mut db = Self::greeted(trial)?;
        let mut wanted = vec!["end_of_data"];
        if let Level::Extension(name) = trial.level {
            db.require(name)?;
            wanted.push(name);
        }
        wanted.dedup();
        db.answer(&wanted)?;
        Ok(db)
    }
}

impl ScriptedDb {
    /// A new connection on which only the runner has spoken.
    pub(super) fn greeted(trial: &Trial<'_, RunnerUnderTest>) -> Result<Self> {
        let mut referee = trial.referee(trial.subject.connect(trial.deadline)?, Role::Db)?;
        referee.is_mute = true;
        referee.until("the runner's greeting", |it| it.control.version.is_some())?;
        referee.is_mute = false;
        Ok(Self { referee, runner_closes: false })
    }

    fn is_offered(&self, extension: &str) -> bool {
        self.control.extensions().is_ok_and(|names| names.iter().any(|name| name == extension))
    }

    pub(super) fn require(&self, extension: &str) -> Result<()> {
        ensure!(self.is_offered(extension), Skip(format!("the runner does not offer {extension}")));
        Ok(())
    }

    /// Sends our list of extensions.
    pub(super) fn answer(&mut self, extensions: &[&str]) -> Result<()> {
        self.runner_closes = extensions.contains(&"end_of_data") && self.is_offered("end_of_data");
        self.send(Message::control().extensions(extensions)).map(drop)
    }

    /// Opens a call with the parts that `fill` adds.
    pub(super) fn open(
        &mut self,
        name: &str,
        fill: impl FnOnce(Message) -> Message,
    ) -> Result<u64> {
        let opening = fill(self.opening(name));
        self.send(opening)
    }

    /// A message that opens a `Run`, with its metadata and schema.
    pub(super) fn run_opening(&self, script: &Script) -> Result<Message> {
        Ok(self.opening("Run").payloads(script.metadata()).schema(&script.input_schema()?))
    }

    /// Opens a `Run`, and grants it nothing.
    pub(super) fn open_run(&mut self, script: &Script) -> Result<u64> {
        let opening = self.run_opening(script)?;
        self.send(opening)
    }

    /// Sends an opening, and keeps its call supplied with credit.
    pub(super) fn begin(&mut self, opening: Message) -> Result<u64> {
        let call = self.send(opening)?;
        self.keep_granting(call, PLENTY).map(|()| call)
    }

    /// Opens a `Run`, and keeps it supplied with credit.
    pub(super) fn start(&mut self, script: &Script) -> Result<u64> {
        self.begin(self.run_opening(script)?)
    }

    /// Opens a `Run` that relies on the connection's metadata.
    pub(super) fn start_bare(&mut self, script: &Script) -> Result<u64> {
        self.begin(self.opening("Run").schema(&script.input_schema()?))
    }

    /// Opens `echo_stream` with the schema of these rows.
    pub(super) fn start_echo_stream(&mut self, rows: &Batch) -> Result<u64> {
        self.begin(self.opening("echo_stream").schema(&DataSchema::new(rows.columns.schema())?))
    }

    /// Queues the rest of a call's input, and its end.
    pub(super) fn finish_input(&mut self, call: u64, input: &[Batch]) -> Result<()> {
        self.feed(call, input)?;
        self.end_feed(call)
    }

    /// Starts a `Run` with its whole input.
    pub(super) fn run(&mut self, script: &Script, input: &[Batch]) -> Result<u64> {
        let call = self.start(script)?;
        self.finish_input(call, input).map(|()| call)
    }

    /// Waits for a call's whole output and checks it. Closes the call if the runner does not.
    pub(super) fn expect_output(&mut self, call: u64, expected: &Batch) -> Result<()> {
        if self.runner_closes {
            self.expect_close(call)?;
        } else {
            self.until_rows(call, expected.rows())?;
            self.round_trip()?;
            if self[call].is_open() {
                self.send(Message::on(call).close())?;
            } else {
                self.expect_close(call)?;
            }
        }
        check_rows(&self[call].batches, expected)
    }

    /// Sends the rest of a call's input, and checks its whole output.
    pub(super) fn complete(&mut self, call: u64, input: &[Batch], expected: &Batch) -> Result<()> {
        self.finish_input(call, input)?;
        self.expect_output(call, expected)
    }

    /// Checks a whole `Run`.
    pub(super) fn check(
        &mut self,
        script: &Script,
        input: &[Batch],
        expected: &Batch,
    ) -> Result<()> {
        let call = self.start(script)?;
        self.complete(call, input, expected)
    }

    /// Gives rows to an open call of `echo` or `echo_stream`, and expects them back.
    pub(super) fn complete_echo(&mut self, call: u64, rows: &Batch) -> Result<()> {
        self.complete(call, std::slice::from_ref(rows), rows)
    }

    /// Gives rows to an open call of `add`, and checks the sums.
    pub(super) fn complete_add(&mut self, call: u64) -> Result<()> {
        let (input, sums) = examples::sums();
        self.complete(call, &[input], &sums)
    }

    /// Checks that the connection serves a new call.
    pub(super) fn expect_service(&mut self) -> Result<()> {
        let call = self.start(&examples::add())?;
        self.complete_add(call).context("in a call of add")
    }

    /// Waits for rows that need no credit. A runner may instead spend its free batch on none.
    pub(super) fn await_free_rows(&mut self, call: u64) -> Result<()> {
        let rows =
            self.until_call(call, "the free first batch", |it| !it.batches.is_empty())?.rows();
        ensure!(rows > 0, Skip("the runner's free batch is empty".into()));
        Ok(())
    }

    /// Checks that one call fails with one of these codes, and the connection goes on.
    pub(super) fn expect_call_fault(&mut self, call: u64, codes: &[&str]) -> Result<()> {
        self.expect_error(call, codes)?;
        self.expect_service()
    }

    /// Checks that a message ends the connection.
    pub(super) fn expect_fatal(&mut self, message: Message) -> Result<()> {
        self.send(message)?;
        self.expect_connection_error(&["protocol_violation"])
    }
}

impl Deref for ScriptedDb {
    type Target = Referee;

    fn deref(&self) -> &Referee {
        &self.referee
    }
}

impl DerefMut for ScriptedDb {
    fn deref_mut(&mut self) -> &mut Referee {
        &mut self.referee
    }
}
