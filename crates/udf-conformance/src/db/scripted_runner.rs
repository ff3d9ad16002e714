//! The kit's end of a connection from a DB, with the steps that many cases share.

use std::ops::{Deref, DerefMut};
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal64Type;
use udf_wire::{Batch, DataSchema};

use super::DbUnderTest;
use super::command::{DbProcess, GROUP_BY, POLL_INTERVAL, SQL};
use super::job::{Job, Row, output};
use crate::Level;
use crate::case::{Fixture, PLENTY, Skip, Trial};
use crate::peer::{Call, Ending, Message, Referee, Role};

pub(super) struct ScriptedRunner {
    referee: Referee,
    process: DbProcess,
    pub job: Job,
    /// The stream of the `Run`, once it is open.
    pub run: u64,
    level: Level,
    /// The streams of the DB's calls so far.
    opened: Vec<u64>,
}

/// A DB that has opened the `Run` of a small SCALAR EMITS job.
impl<'a> Fixture<'a, DbUnderTest> for ScriptedRunner {
    fn set_up(trial: &'a Trial<'a, DbUnderTest>) -> Result<Self> {
        Self::running(trial, Job::emits())
    }
}

impl ScriptedRunner {
    /// A DB that has connected, and has heard nothing yet.
    pub(super) fn connected(trial: &Trial<'_, DbUnderTest>, job: Job) -> Result<Self> {
        let DbUnderTest { command, folder } = trial.subject;
        for (placeholder, is_needed) in
            [(SQL, !job.extensions.contains(&"describe")), (GROUP_BY, job.is_grouped())]
        {
            let is_possible = !is_needed || command.has(placeholder);
            ensure!(is_possible, Skip(format!("the DB's command has no {placeholder}")));
        }
        let process = command.start(&job, folder)?;
        let referee = trial.referee(process.accept(trial.deadline)?, Role::Runner)?;
        Ok(Self { referee, process, job, run: 0, level: trial.level, opened: Vec::new() })
    }

    /// A DB that has been greeted, and has opened its `Run`.
    pub(super) fn running(trial: &Trial<'_, DbUnderTest>, job: Job) -> Result<Self> {
        let mut runner = Self::connected(trial, job)?;
        runner.greet(runner.greeting())?;
        Ok(runner)
    }

    pub(super) fn greeting(&self) -> Message {
        Message::greeting(&self.job.extensions)
    }

    /// Sends a greeting, and answers the DB's calls until it opens the `Run`.
    pub(super) fn greet(&mut self, greeting: Message) -> Result<()> {
        self.send(greeting)?;
        self.await_run()
    }

    pub(super) fn await_run(&mut self) -> Result<()> {
        while self.run == 0 {
            let call = self.accept().map_err(|error| self.with_complaint(&error))?;
            self.opened.push(call);
            let answer = match self[call].name.as_str() {
                "Run" => {
                    self.run = call;
                    break;
                }
                "describe" => {
                    Message::on(call).text("script_list", self.job.script.script_list().to_string())
                }
                _ => Message::on(call).error("unknown_call", "the kit has no such call"),
            };
            self.send(answer.close())?;
        }
        match self.level {
            Level::Extension(name) => self.require(name),
            _ => Ok(()),
        }
    }

    fn with_complaint(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!("{error:#}{}", self.process.complaint())
    }

    pub(super) fn require(&self, extension: &str) -> Result<()> {
        let is_wanted = self.control.extensions()?.iter().any(|name| name == extension);
        ensure!(is_wanted, Skip(format!("the DB does not ask for {extension}")));
        Ok(())
    }

    pub(super) fn call(&self) -> &Call {
        &self[self.run]
    }

    /// The names of the calls that the DB has opened, up to the `Run`.
    pub(super) fn call_names(&self) -> impl Iterator<Item = &str> {
        self.opened.iter().map(|call| self[*call].name.as_str())
    }

    /// A metadata payload, wherever the DB may have put it.
    pub(super) fn metadata(&self, name: &str) -> Result<&str> {
        let in_calls = self.opened.iter().rev().find_map(|call| self[*call].opening_text(name));
        in_calls.or(self.control.text(name)).with_context(|| format!("{name} is missing"))
    }

    /// A message on the `Run`'s stream, with the parts that `fill` adds.
    pub(super) fn say(&mut self, fill: impl FnOnce(Message) -> Message) -> Result<()> {
        let message = fill(Message::on(self.run));
        self.send(message).map(drop)
    }

    pub(super) fn until_run(
        &mut self,
        what: &str,
        is_met: impl Fn(&Call) -> bool,
    ) -> Result<&Call> {
        self.referee.until_call(self.run, what, is_met)
    }

    /// Takes the whole input, with this window of credit.
    pub(super) fn read_with(&mut self, window: u32) -> Result<Vec<Row>> {
        self.referee.keep_granting(self.run, window)?;
        self.referee.until_rows(self.run, self.job.rows as usize)?;
        let rows = self.received()?;
        let mut values: Vec<_> = rows.iter().map(|row| row.value).collect();
        values.sort_unstable();
        ensure!(values.into_iter().eq(self.job.values()), "the input is not the file's rows");
        Ok(rows)
    }

    /// Takes the whole input.
    pub(super) fn read(&mut self) -> Result<Vec<Row>> {
        self.read_with(PLENTY)
    }

    /// The input so far.
    pub(super) fn received(&self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for Batch { columns, group_ids, row_ids, .. } in &self.call().batches {
            let (groups, ids) =
                group_ids.as_ref().zip(row_ids.as_ref()).context("the input lacks ids")?;
            let values = match columns.columns() {
                [values] => values.as_primitive_opt::<Decimal64Type>(),
                _ => None,
            };
            let values = values.context("the input is not one column of Decimal(64)")?.values();
            let parts = groups.iter().zip(ids.iter()).zip(values);
            rows.extend(parts.map(|((group, id), value)| Row { group, id, value: *value }));
        }
        Ok(rows)
    }

    pub(super) fn schema(&self) -> Result<DataSchema> {
        self.job.script.output_schema()
    }

    /// Sends the output's schema, and its batches as the credit allows.
    pub(super) fn answer_in(&mut self, schema: &DataSchema, batches: &[Batch]) -> Result<()> {
        self.say(|it| it.schema(schema))?;
        self.referee.feed(self.run, batches)
    }

    /// Sends the whole output, and marks its last group as ended.
    pub(super) fn answer(&mut self, rows: &[Row]) -> Result<()> {
        self.answer_in(&self.schema()?, &[Batch { ends_group: true, ..output(rows) }])
    }

    /// Closes the `Run` as a correct runner would, unless the DB is quicker.
    pub(super) fn close_run(&mut self) -> Result<()> {
        let run = self.run;
        self.until("end_of_data and credit for the output, or a close", |it| {
            !it[run].is_open()
                || it.control.is_over()
                || (it[run].has_data_ended && it[run].is_fed())
        })?;
        if self.call().is_open() && !self.control.is_over() {
            self.say(Message::close)?;
        }
        Ok(())
    }

    /// Answers each row with itself, and expects the DB to print them all.
    pub(super) fn complete_echo(&mut self) -> Result<()> {
        let rows = self.read()?;
        self.complete(&rows)
    }

    /// Sends the whole output, and expects the DB to print it.
    pub(super) fn complete(&mut self, rows: &[Row]) -> Result<()> {
        self.answer(rows)?;
        self.close_run()?;
        self.expect_success(rows)
    }

    /// Sends wrong output, and otherwise behaves well. The DB must fail.
    pub(super) fn expect_rejection(&mut self, rows: &[Row]) -> Result<()> {
        self.answer(rows)?;
        self.close_and_expect_failure(&["protocol_violation"])
    }

    /// Goes on as if all was well. The DB must fail, and with one of `codes` if it gives one.
    /// The specification has no codes, so its cases take any.
    pub(super) fn close_and_expect_failure(&mut self, codes: &[&str]) -> Result<()> {
        self.close_run()?;
        self.expect_failure()?;
        match &self.call().ending {
            Some(Ending::Failed(error))
                if !codes.contains(&&*error.code) && self.level != Level::Spec =>
            {
                let wanted = codes.join(" or ");
                bail!("expected {wanted}, but the DB closed the call with {:.40}", error.code)
            }
            _ => Ok(()),
        }
    }

    /// Keeps the connection going until the DB's command has ended.
    fn await_exit(&mut self) -> Result<ExitStatus> {
        loop {
            let status = self.process.status();
            let has_heard =
                !self.control.has_hung_up && self.step(Instant::now() + POLL_INTERVAL)?;
            match status {
                Some(status) if !has_heard => return Ok(status),
                None if self.control.has_hung_up => std::thread::sleep(POLL_INTERVAL),
                _ => {}
            }
            ensure!(Instant::now() < self.peer.deadline, "the DB did not end before the deadline");
        }
    }

    /// The DB must succeed, and print the values of these rows as its last column, in any order.
    pub(super) fn expect_success(&mut self, rows: &[Row]) -> Result<()> {
        let status = self.await_exit()?;
        ensure!(status.success(), "the DB ended with {status}{}", self.process.complaint());
        let output = self.process.output()?;
        let last_cell = |line: &str| line.rsplit(',').next()?.trim_matches('"').parse().ok();
        let mut printed: Vec<Option<i64>> = output.lines().skip(1).map(last_cell).collect();
        let mut wanted: Vec<_> = rows.iter().map(|row| Some(row.value)).collect();
        ensure!(
            printed.len() == wanted.len(),
            "the DB printed {} of {} rows",
            printed.len(),
            wanted.len()
        );
        printed.sort_unstable();
        wanted.sort_unstable();
        ensure!(printed == wanted, "the DB printed other values than it got:\n{output:.200}");
        Ok(())
    }

    /// The DB must report a failure, and not die of one.
    pub(super) fn expect_failure(&mut self) -> Result<()> {
        let status = self.await_exit()?;
        ensure!(!status.success(), "the DB's command succeeded");
        ensure!(status.code().is_some(), "the DB died of {status}{}", self.process.complaint());
        Ok(())
    }

    /// The DB must end the connection, with `code` if it gives one, and fail.
    pub(super) fn expect_fatal(&mut self, code: &str) -> Result<()> {
        self.expect_connection_error(&[code])?;
        self.expect_failure()
    }
}

impl Deref for ScriptedRunner {
    type Target = Referee;

    fn deref(&self) -> &Referee {
        &self.referee
    }
}

impl DerefMut for ScriptedRunner {
    fn deref_mut(&mut self) -> &mut Referee {
        &mut self.referee
    }
}
