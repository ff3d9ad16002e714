//! When an execution's state is freed.
//!
//! DuckDB calls the destructor whenever it holds no aggregate state, in the middle of a query too, and another of its
//! threads may start a group while that call is on its way. After some errors it does not call it at all.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::journal::{Journal, Kind};
use crate::scratch::Scratch;
use crate::{Reply, Result};

/// A journal that has had no call for this long after a destructor is no longer in use. DuckDB ends an idle worker,
/// which then looks, after five seconds.
const GRACE: Duration = Duration::from_secs(4);
/// After this long without a call, a journal's query has probably failed.
const IDLE: Duration = Duration::from_secs(600);
const PAUSED: &str = "the query's state was freed, since the query had paused for long";
const TRIM_INTERVAL: Duration = Duration::from_secs(1);

/// Answers an aggregate's destructor: at once if no group can be in use, and otherwise through [`trim`].
pub(super) fn release(scratch: &Scratch, reply: Reply) -> Result<Reply> {
    if let Ok(mut journal) = Journal::lock(scratch) {
        let tally = &mut journal.tally;
        let is_all_spent = tally.spent == tally.end.saturating_sub(tally.first);
        let was_cut_short = tally.spent == 0 && tally.first == 0;
        if !is_all_spent && !was_cut_short {
            tally.is_released = true;
            return journal.append(Kind::Note, &[], reply);
        }
        return journal.remove().map(|()| reply);
    }
    scratch.remove().map(|()| reply)
}

/// [Trims](trim) the folder of this execution's client, unless this process has just done so.
pub(super) fn trim_now_and_then(scratch: &Scratch, limit: u64) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.is_none_or(|last| last.elapsed() > TRIM_INTERVAL) {
        *last = Some(Instant::now());
        drop(last);
        trim(scratch.client_folder(), limit);
    }
}

/// Frees a client's released journals, and the oldest idle ones where those are over `limit` together.
pub(super) fn trim(client_folder: &Path, limit: u64) {
    let folders = fs::read_dir(client_folder).into_iter().flatten().flatten();
    let journals =
        folders.filter_map(|folder| Some((Journal::age(&folder.path())?, folder.path())));
    let mut quiet: Vec<_> = journals.filter(|(age, _)| *age > GRACE).collect();
    quiet.sort_unstable();
    let mut idle_bytes = 0;
    for (_, folder) in quiet {
        let Ok(Some(journal)) = Journal::lock_in(&folder) else { continue };
        let age = Journal::age(&folder).unwrap_or_default();
        if age > IDLE && !journal.is_given_up() {
            idle_bytes += journal.len;
        }
        // What stays now is tried again, and goes with the client at the latest.
        _ = match (journal.tally.is_released, journal.is_given_up()) {
            (true, true) if age > IDLE => journal.remove(),
            (true, false) if age > GRACE => journal.give_up(PAUSED),
            (false, false) if age > IDLE && idle_bytes > limit => journal.give_up(PAUSED),
            _ => Ok(()),
        };
    }
}
