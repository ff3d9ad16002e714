//! Blocking waits that async code can await, in any runtime.

use tokio_util::sync::CancellationToken;

/// Runs `work` on a thread of its own, and gives a token that is cancelled at its end.
pub(crate) fn signalling(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<CancellationToken> {
    let ended = CancellationToken::new();
    let guard = ended.clone().drop_guard();
    std::thread::Builder::new().name(name.into()).spawn(move || {
        let _guard = guard;
        work();
    })?;
    Ok(ended)
}
