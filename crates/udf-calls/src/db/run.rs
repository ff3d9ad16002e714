//! A `Run`, as the DB sees it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use futures_util::Stream;
use futures_util::stream::{BoxStream, FusedStream};
use udf_wire::IdEncoding;

use super::feeder::Feeder;
use super::judge::{Judge, violation};
use super::ledger::Ledger;
use super::line_up::line_up;
use super::{Input, Retention};
use crate::calls::Run;
use crate::declared::Unchecked;
use crate::opener::{Opener, Step};
use crate::{CallService, Error, ErrorCode, Metadata, Request, Rows};

/// A batch of a script's results. All parts have the same number of rows, and never none.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// The keys of each result's group, if the input had [some](Input::group_keys).
    pub group_keys: Option<RecordBatch>,
    /// The pass-through columns of each result's row, if the input had [some](Input::pass_through).
    pub pass_through: Option<RecordBatch>,
    /// The results, checked against their declarations.
    pub columns: RecordBatch,
}

/// The output of a `Run`, in the order of its input.
///
/// The call starts and its input is sent while this is polled, and dropping it cancels the call.
/// The stream ends without an error only if the result is whole.
#[must_use = "a call does nothing unless it is polled"]
pub struct RunStream(Option<Result<Box<Running>, Error>>);

struct Running {
    metadata: Metadata,
    opener: Opener,
    feeder: Feeder,
    ledger: Ledger,
    judge: Judge,
    unchecked: Option<Unchecked>,
    /// Output whose order and values are checked, and that has yet to be lined up.
    unreturned: Option<Rows>,
    has_reported_completion: bool,
}

impl RunStream {
    pub(crate) fn new(
        service: impl CallService,
        metadata: &Metadata,
        input: BoxStream<'static, Result<Input, Error>>,
    ) -> Self {
        let is_set = metadata.shape().input == udf_types::InputKind::Set;
        let opener = Opener::new(service, Request::of(Run { metadata: metadata.clone() }), is_set);
        let start = || {
            metadata.check_runnable()?;
            let schema =
                metadata.declared_input().wire_schema(IdEncoding::Repeated, IdEncoding::Ranges)?;
            opener.pipe().start_send(schema.into())?;
            Ok(Box::new(Running {
                metadata: metadata.clone(),
                opener,
                feeder: Feeder::new(input),
                ledger: Ledger::new(is_set, &Retention::default()),
                judge: Judge::new(metadata.shape()),
                unchecked: None,
                unreturned: None,
                has_reported_completion: false,
            }))
        };
        Self(Some(start()))
    }

    /// Sets how much input the call may keep. It has no effect once input has been sent.
    pub fn with_retention(mut self, retention: &Retention) -> Self {
        if let Some(Ok(running)) = &mut self.0
            && let ledger @ Ledger { rows: 0, has_input_ended: false, .. } = &mut running.ledger
        {
            *ledger = Ledger::new(ledger.is_set, retention);
        }
        self
    }
}

impl Stream for RunStream {
    type Item = Result<Output, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = match &mut self.0 {
            Some(Ok(running)) => ready!(running.poll_next(cx)).transpose(),
            Some(Err(error)) => Some(Err(error.clone())),
            None => None,
        };
        if !matches!(next, Some(Ok(_))) {
            self.0 = None;
        }
        Poll::Ready(next)
    }
}

impl FusedStream for RunStream {
    fn is_terminated(&self) -> bool {
        self.0.is_none()
    }
}

impl Running {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Output>, Error>> {
        loop {
            if let Some(output) =
                ready!(self.poll_received(cx)).inspect_err(|error| self.opener.reject(cx, error))?
            {
                return Poll::Ready(Ok(Some(output)));
            }
            let Self { metadata, opener, feeder, ledger, judge, has_reported_completion, .. } =
                self;
            let step = ready!(opener.poll(cx, |pipe, cx| {
                let fed = feeder.poll(cx, pipe, ledger, metadata);
                if !*has_reported_completion && judge.is_complete(ledger) {
                    *has_reported_completion = true;
                    pipe.satisfy();
                }
                fed
            }));
            let received = match step {
                Ok(Step::Done(_)) => {
                    return Poll::Ready(self.judge.check_end(&self.ledger).map(|()| None));
                }
                Ok(Step::Data(data)) => self.metadata.declared_output().receive(data),
                // Of the DB's own failures, the runner learns only that of its seek.
                Err(error) if error.code() == ErrorCode::SeekUnavailable => Err(error),
                Err(error) => return Poll::Ready(Err(error)),
            };
            self.unchecked = received.inspect_err(|error| self.opener.reject(cx, error))?;
        }
    }

    /// Checks and returns the next part of the batch that came last.
    fn poll_received(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Output>, Error>> {
        if self.unreturned.is_none()
            && let Some(rows) = self.metadata.declared_output().admit_next(&mut self.unchecked)?
        {
            self.judge.check_order(&rows, &self.ledger)?;
            self.unreturned = Some(rows);
        }
        self.poll_unreturned(cx)
    }

    /// Returns as much of the checked output as one batch of the input explains.
    fn poll_unreturned(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Output>, Error>> {
        let Self { ledger, unreturned, feeder, .. } = self;
        let (is_set, sent_rows) = (ledger.is_set, ledger.rows);
        let has_companions = ledger.has_companions == Some(true);
        let (Some(rows), true) = (&*unreturned, is_set || has_companions) else {
            let output =
                |rows: Rows| Output { group_keys: None, pass_through: None, columns: rows.columns };
            return Poll::Ready(Ok(unreturned.take().map(output)));
        };
        let units = Judge::units(rows, ledger);
        let unit = units.first().unwrap_or_default();
        ledger.companions.free_before(unit);
        let kept = ready!(ledger.companions.poll_find(cx, unit))?;
        let kept = kept.ok_or_else(|| violation("it answers input that was finished"))?;
        let companions = line_up(units, &kept)?;

        let count = companions.num_rows();
        let (answered, rest) = (rows.slice(0, count), rows.slice(count, rows.len() - count));
        if is_set {
            Judge::check_rows_of_groups(&answered, &kept, sent_rows)?;
            // Output for a group finishes those before it, so no seek can reach them.
            let group_start = kept.rows.ids.get((unit - kept.first) as usize).unwrap_or_default();
            ledger.release(group_start.min(feeder.replay_position().unwrap_or(u64::MAX)));
        }
        *unreturned = (!rest.is_empty()).then_some(rest);
        let companions = has_companions.then_some(companions);
        let (group_keys, pass_through) =
            if is_set { (companions, None) } else { (None, companions) };
        Poll::Ready(Ok(Some(Output { group_keys, pass_through, columns: answered.columns })))
    }
}
