//! Keeps the pool's call slots in step with the runners that it has.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{Either, select, select_all};
use tokio::sync::Semaphore;

use super::supervisor::Watch;

/// Takes the slots of missing runners out of use, so that the pool is not ready on their account.
/// With no runner at all every slot stays, since only a call can be told why.
pub(super) async fn withhold_missing(
    slots: Arc<Semaphore>,
    per_runner: u32,
    mut watches: Vec<Watch>,
) {
    let mut withheld = Vec::new();
    loop {
        let missing = watches.iter().filter(|watch| watch.member().is_err()).count();
        let due = if missing == watches.len() { 0 } else { missing };
        withheld.truncate(due);
        let withholding = async {
            while withheld.len() < due {
                withheld.push(slots.acquire_many(per_runner).await);
            }
            std::future::pending::<()>().await;
        };
        let change = select_all(watches.iter_mut().map(|watch| watch.changed().boxed()));
        if let Either::Left(((false, ..), _)) = select(change, withholding.boxed()).await {
            return;
        }
    }
}
