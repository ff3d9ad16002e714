//! Moves pieces through the runners, and their results to the writer in the input's order.
//!
//! The input is cut into shares, each of whole rows or groups and each one `Run`. The runners take shares in turn,
//! and their results are collected in the same turn. A runner that is ahead waits at its full queue, which bounds
//! memory. It holds nobody up, as all of an earlier share has been dealt before any of a later one.

use anyhow::Result;
use arrow_array::ArrayRef;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use udf_calls::{CallExt, Metadata, db};
use udf_files::output::Rows;
use udf_files::progress::Counter;
use udf_files::tasks::{Inbox, Outbox, handover};
use udf_job::{Piece, Runner};

/// Shares grow with the rows so far, so that a few slow rows spread as evenly as millions of quick ones.
const SHARES_PER_RUNNER: usize = 4;

/// What passes through the queues to and from a runner.
enum Dealt<T> {
    Item(T),
    EndOfShare,
}

/// Runs the script over the pieces. Returns whether there were any.
pub(super) async fn pump(
    runners: &[Runner],
    metadata: &Metadata,
    pieces: Inbox<Piece>,
    rows: &Rows,
    sent: &Counter,
) -> Result<bool> {
    let (mut inputs, mut outputs, mut serving) = (Vec::new(), Vec::new(), Vec::new());
    for runner in runners {
        let ((input, shares), (results, output)) = (handover(), handover());
        inputs.push(input);
        outputs.push(output);
        serving.push(serve(runner, metadata, shares, results, sent));
    }
    let dealing = async { Ok(tokio::join!(deal(pieces, &inputs), collect(&mut outputs, rows)).0) };
    Ok(tokio::try_join!(try_join_all(serving), dealing)?.1 > 0)
}

/// Returns the number of rows.
async fn deal(mut pieces: Inbox<Piece>, runners: &[Outbox<Dealt<Piece>>]) -> usize {
    let (mut turn, mut dealt) = (0, 0);
    let share_rows = |dealt: usize| (dealt / (SHARES_PER_RUNNER * runners.len())).max(1);
    while let Some(mut piece) = pieces.next().await {
        // A share ends as early in the next piece as it can, so that it seldom outgrows its queue.
        let mut earliest = if dealt == 0 { 1 } else { 0 };
        while let Some(cut) = piece.cut_from(earliest).filter(|_| runners.len() > 1) {
            if cut > 0 {
                runners[turn].send(Dealt::Item(piece.slice(0..cut))).await;
                piece = piece.slice(cut..piece.rows());
            }
            runners[turn].send(Dealt::EndOfShare).await;
            (turn, dealt) = ((turn + 1) % runners.len(), dealt + cut);
            earliest = share_rows(dealt);
        }
        dealt += piece.rows();
        runners[turn].send(Dealt::Item(piece)).await;
    }
    if dealt > 0 {
        runners[turn].send(Dealt::EndOfShare).await;
    }
    for runner in runners {
        runner.finish().await;
    }
    dealt
}

/// Makes a call for each share.
async fn serve(
    runner: &Runner,
    metadata: &Metadata,
    mut shares: Inbox<Dealt<Piece>>,
    results: Outbox<Dealt<Vec<ArrayRef>>>,
    sent: &Counter,
) -> Result<()> {
    while let Some(mut next) = shares.next().await {
        let (share, input) = handover::<Piece>();
        let feeding = async {
            while let Dealt::Item(piece) = next {
                sent.add(piece.rows());
                share.send(piece).await;
                next = shares.next().await.unwrap_or(Dealt::EndOfShare);
            }
            share.finish().await;
            Ok(())
        };
        let draining = async {
            let mut outputs = runner.client.run(metadata, input.into_stream().map(Ok));
            while let Some(output) = runner.explained(outputs.try_next().await).await? {
                let db::Output { group_keys, pass_through, columns, .. } = output;
                let parts = group_keys.into_iter().chain(pass_through).chain([columns]);
                results
                    .send(Dealt::Item(parts.flat_map(|part| part.into_parts().1).collect()))
                    .await;
            }
            anyhow::Ok(())
        };
        tokio::try_join!(feeding, draining)?;
        results.send(Dealt::EndOfShare).await;
    }
    results.finish().await;
    Ok(())
}

async fn collect(runners: &mut [Inbox<Dealt<Vec<ArrayRef>>>], rows: &Rows) {
    let mut turn = 0;
    while let Some(results) = runners[turn].next().await {
        match results {
            Dealt::Item(arrays) => rows.send(arrays).await,
            Dealt::EndOfShare => turn = (turn + 1) % runners.len(),
        }
    }
}
