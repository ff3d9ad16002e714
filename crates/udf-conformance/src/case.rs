//! What a case is, and the macro that declares cases.

use std::fmt;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::peer::{Call, Peer, Referee, Role, Transcript};

/// Where a rule comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Exasol's specification.
    Spec,
    /// Our answer to something that the specification leaves open.
    Decision,
    /// The extension of this name. It binds only a peer that offers it.
    Extension(&'static str),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spec => "spec",
            Self::Decision => "decision",
            Self::Extension(_) => "extension",
        })
    }
}

/// The rule that one case checks. It displays as the case's name, `topic/name`.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub(crate) module: &'static str,
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
    pub(crate) level: Level,
    /// How much longer than others its case may take.
    pub(crate) slow_seconds: u64,
}

impl Rule {
    /// The first half of the case's name.
    pub fn topic(&self) -> &'static str {
        self.module.rsplit_once("::").map_or(self.module, |(_, topic)| topic)
    }

    /// The second half of the case's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The rule in words.
    pub fn text(&self) -> &'static str {
        self.text.trim()
    }

    /// Where the rule comes from.
    pub fn level(&self) -> Level {
        self.level
    }

    /// Whether its case needs seconds: to sit through a silence, or to fill a runner's memory.
    pub fn is_slow(&self) -> bool {
        self.slow_seconds > 0
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.topic(), self.name))
    }
}

pub(crate) struct Case<S> {
    pub rule: Rule,
    pub check: fn(&Trial<'_, S>) -> Result<()>,
}

/// One run of one case against a subject.
pub(crate) struct Trial<'a, S> {
    pub subject: &'a S,
    pub level: Level,
    pub deadline: Instant,
    pub transcript: Transcript,
}

impl<S> Trial<'_, S> {
    pub(crate) fn referee(&self, socket: UnixStream, role: Role) -> Result<Referee> {
        let mut peer = Peer::new(socket, self.deadline.saturating_duration_since(Instant::now()))?;
        peer.transcript = self.transcript.clone();
        Ok(Referee::new(peer, role))
    }
}

/// What a case takes as its argument.
pub(crate) trait Fixture<'a, S>: Sized {
    fn set_up(trial: &'a Trial<'a, S>) -> Result<Self>;
}

impl<'a, S> Fixture<'a, S> for &'a Trial<'a, S> {
    fn set_up(trial: &'a Trial<'a, S>) -> Result<Self> {
        Ok(trial)
    }
}

/// The error by which a case says that its rule does not apply.
#[derive(Debug)]
pub(crate) struct Skip(pub String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

/// Waits until the peer's grants have settled. Returns a number of 8-byte rows that overruns them,
/// with a margin for a grant that might yet be on its way.
pub(crate) fn rows_that_overrun(referee: &mut Referee, stream: u64) -> Result<usize> {
    referee.until_call(stream, "credit", |call| call.credit() > 0)?;
    referee.round_trip()?;
    let credit = referee[stream].credit();
    ensure!(
        credit <= 32 << 20,
        Skip(format!("a credit of {credit} bytes is too large to overrun"))
    );
    Ok(credit as usize / 4 + 100_000)
}

/// Skips a case that has sent 10 MB or more, if the peer's first grant may have paid for them all.
pub(crate) fn needed_more_grants(call: &Call) -> Result<()> {
    let first = call.grants.iter().map(|next| next.byte_budget).find(|bytes| *bytes > 0);
    ensure!(first < Some(9 << 20), Skip("one grant was enough for all rows".into()));
    Ok(())
}

/// More credit than any case uses.
pub(crate) const PLENTY: u32 = 64 << 20;

/// Makes `CASES` of functions. Each one's doc comment is its rule, and its argument a [`Fixture`].
macro_rules! cases {
    ($(
        $(#[doc = $text:literal])+
        #[level($($level:tt)+)]
        $(#[slow($seconds:literal)])?
        fn $name:ident($($signature:tt)+) -> Result<()> $body:block
    )+) => {
        $(fn $name($($signature)+) -> anyhow::Result<()> $body)+

        pub(super) const CASES: &[$crate::case::Case<super::Subject>] = &[$($crate::case::Case {
            rule: $crate::Rule {
                module: module_path!(),
                name: stringify!($name),
                text: concat!($($text),+),
                level: $crate::Level::$($level)+,
                slow_seconds: 0 $(+ $seconds)?,
            },
            check: |trial| $name($crate::case::Fixture::set_up(trial)?),
        }),+];
    };
}
pub(crate) use cases;
