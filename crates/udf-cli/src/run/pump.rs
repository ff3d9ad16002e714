//! Moves pieces from the reading thread through the runner to the writing thread.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use udf_calls::{CallExt, Metadata, db};

use super::piece::{Piece, Pieces};
use crate::output::Rows;
use crate::progress::Progress;
use crate::runners::Runner;
use crate::tasks::{Inbox, blocking, handover};

/// Starts the reading thread.
pub(super) fn read(
    open: impl FnOnce() -> Result<Pieces> + Send + 'static,
) -> (Inbox<Piece>, impl Future<Output = Result<()>>) {
    let (outbox, inbox) = handover();
    (inbox, blocking(move || outbox.blocking_send_all(open()?)))
}

/// Runs the script over the pieces. Returns whether there were any.
pub(super) async fn call(
    runner: &Runner,
    metadata: &Metadata,
    mut pieces: Inbox<Piece>,
    rows: &Rows,
    progress: &Progress,
) -> Result<bool> {
    let Some(first) = pieces.next().await else { return Ok(false) };
    let sent = progress.rows_sent.clone();
    let input = stream::iter([first]).chain(pieces.into_stream()).map(move |piece| {
        sent.add(piece.rows());
        Ok(piece)
    });
    let mut outputs = runner.client.run(metadata, input);
    while let Some(output) = runner.explained(outputs.try_next().await).await? {
        let db::Output { group_keys, pass_through, columns } = output;
        let parts = group_keys.into_iter().chain(pass_through).chain([columns]);
        rows.send(parts.flat_map(|part| part.into_parts().1).collect()).await;
    }
    Ok(true)
}
