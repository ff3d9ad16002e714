//! Waiting for what the other end owes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::{Call, Ending, Message, Referee};

impl Referee {
    /// Handles messages until a condition holds. `what` names it in the error, if the deadline or
    /// the end of the connection comes first.
    pub fn until(&mut self, what: &str, is_met: impl Fn(&Self) -> bool) -> Result<()> {
        while !is_met(self) {
            if self.control.has_hung_up {
                let how = self.control.ending.as_ref().map(|ending| format!(" {ending}"));
                bail!(
                    "expected {what}, but the peer ended the connection{}",
                    how.unwrap_or_default()
                );
            }
            ensure!(Instant::now() < self.peer.deadline, "expected {what} before the deadline");
            self.step(self.peer.deadline)?;
        }
        Ok(())
    }

    /// Waits for a condition of one call, which must not close first.
    pub fn until_call(
        &mut self,
        stream: u64,
        what: &str,
        is_met: impl Fn(&Call) -> bool,
    ) -> Result<&Call> {
        self.until(what, |it| is_met(&it[stream]) || it[stream].ending.is_some())?;
        match &self[stream].ending {
            Some(ending) if !is_met(&self[stream]) => {
                bail!("expected {what}, but the peer closed the call {ending}")
            }
            _ => Ok(&self[stream]),
        }
    }

    /// Waits until the other end has sent at least so many rows.
    pub fn until_rows(&mut self, stream: u64, rows: usize) -> Result<&Call> {
        self.until_call(stream, &format!("{rows} rows"), |call| call.rows() >= rows)
    }

    /// Waits for the next call that the other end opens.
    pub fn accept(&mut self) -> Result<u64> {
        loop {
            if let Some(stream) = self.take_opened() {
                return Ok(stream);
            }
            self.until("a call", Self::has_opened)?;
        }
    }

    /// Waits for a text payload in a call.
    pub fn expect_text(&mut self, stream: u64, name: &str) -> Result<String> {
        let what = format!("the payload {name}");
        let call = self.until_call(stream, &what, |call| call.text(name).is_some())?;
        Ok(call.text(name).unwrap_or_default().to_owned())
    }

    /// Waits until the other end closes a call without an error.
    pub fn expect_close(&mut self, stream: u64) -> Result<&Call> {
        self.until_call(stream, "a clean close", |call| call.ending == Some(Ending::Clean))
    }

    /// Waits until the other end closes a call with one of these codes, or with any if none is
    /// given.
    pub fn expect_error(&mut self, stream: u64, codes: &[&str]) -> Result<&Call> {
        let what = format!("a close with {}", alternatives(codes));
        self.until_call(stream, &what, |call| has_code(call.ending.as_ref(), codes))
    }

    /// Waits until the other end closes its socket. If it gives a reason first, that must be one of
    /// these codes, or any if none is given.
    pub fn expect_connection_error(&mut self, codes: &[&str]) -> Result<()> {
        self.expect_hang_up()?;
        if let Some(ending) = self.control.ending.as_ref().filter(|it| !has_code(Some(it), codes)) {
            bail!("expected {}, but the peer closed the connection {ending}", alternatives(codes));
        }
        Ok(())
    }

    /// Waits until the other end closes its socket.
    pub fn expect_hang_up(&mut self) -> Result<()> {
        self.until("the end of the connection", |it| it.control.has_hung_up)
    }

    /// Adds `CloseConnection` to a message and sends it. The other end must answer, and hang up.
    pub(crate) fn expect_farewell(&mut self, message: Message) -> Result<()> {
        self.send(message.close_connection())?;
        self.until("CloseConnection in reply", |it| it.control.ending.is_some())?;
        self.expect_hang_up()
    }

    /// Waits for a keep-alive, for twice the 5 s after which one is due.
    pub(crate) fn expect_keep_alive(&mut self) -> Result<()> {
        let before = self.control.keep_alives;
        self.peer.deadline = Instant::now() + Duration::from_secs(10);
        self.until("a keep-alive", |it| it.control.keep_alives > before)
    }

    /// Handles messages for so long, or until the connection ends. For rules about time alone.
    pub fn idle(&mut self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        while Instant::now() < end && !self.control.is_over() {
            self.step(end)?;
        }
        Ok(())
    }

    /// Sends a message one byte at a time.
    pub fn trickle(&mut self, message: Message) -> Result<()> {
        for byte in self.encode(message)? {
            self.peer.write(&[byte])?;
            std::thread::yield_now();
        }
        Ok(())
    }

    /// Opens a call that nobody knows, and waits for its refusal. By then the other end has read
    /// all that went before, which stands in for a pause.
    pub fn round_trip(&mut self) -> Result<()> {
        let probe = self.send(self.opening("conformance_probe"))?;
        self.until("the refusal of an unknown call", |it| it[probe].ending.is_some())
    }
}

fn has_code(ending: Option<&Ending>, codes: &[&str]) -> bool {
    matches!(ending, Some(Ending::Failed(error)) if codes.is_empty() || codes.contains(&&*error.code))
}

fn alternatives(codes: &[&str]) -> String {
    if codes.is_empty() { "an error".into() } else { codes.join(" or ") }
}
