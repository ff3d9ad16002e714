//! A SET script that goes back in its group.

use futures_util::{StreamExt, TryStreamExt, stream};
use udf_calls::db::{Callbacks, Input, Retention};
use udf_calls::runner::{RunCall, RunInput};
use udf_calls::types::Shape;
use udf_calls::{CallExt, Error, ErrorCode, Router, Rows};

use crate::support::*;

/// Reads on to the end of a group. Returns its values, and the batch with which the next begins.
async fn read_group(
    input: &mut RunInput,
    mut rows: Rows,
) -> Result<(Vec<u32>, Option<Rows>), Error> {
    let (group, mut values) = (rows.group_ids.first(), Vec::new());
    loop {
        let len = rows.group_ids.iter().take_while(|&id| Some(id) == group).count();
        values.extend(numbers_in(&rows.columns.slice(0, len)));
        if len < rows.len() {
            return Ok((values, Some(rows.slice(len, rows.len() - len))));
        }
        match input.next().await? {
            Some(next) => rows = next,
            None => return Ok((values, None)),
        }
    }
}

/// Sums each group, after it has read it again from its start and from its middle.
pub(crate) fn rereading() -> Router {
    Router::new().on_run(async |RunCall { mut input, mut output, .. }| {
        let mut next = input.next().await?;
        while let Some(rows) = next.take() {
            let (group, first) = (rows.group_ids.first().unwrap(), rows.row_ids.first().unwrap());
            input.release(first);
            let (values, _) = read_group(&mut input, rows).await?;
            for skipped in [0, values.len() / 2] {
                input.seek(first + skipped as u64)?;
                let rows = input.next().await?.unwrap();
                assert_eq!(rows.row_ids.first(), Some(first + skipped as u64));
                let again;
                (again, next) = read_group(&mut input, rows).await?;
                assert_eq!(again, values[skipped..]);
            }
            output.send(scripts::result_of_group(group, first, values.iter().sum())).await?;
        }
        Ok(())
    })
}

#[test]
fn groups_are_replayed_from_memory_and_from_disk() {
    everywhere(|link| async move {
        let client = link.connect_with(narrow(), rereading(), Callbacks::new()).await;
        let sizes = [1, 3000, 2, 700, 1];
        let groups =
            (0..).zip(sizes).flat_map(|(key, size)| (1..=size).map(move |value| (key, value)));
        let rows: Vec<(u32, u32)> = groups.collect();
        let sums: Vec<(u32, u32)> = (0..).zip(sizes.map(|size| size * (size + 1) / 2)).collect();
        let metadata = numeric("reread", Shape::SET_RETURNS);
        for memory_bytes in [0, 10_000, 1 << 30] {
            let retention = Retention { memory_bytes, ..Retention::default() };
            let remote = client.run(&metadata, feed(grouped(&rows, 250)));
            let local = rereading().run(&metadata, feed(grouped(&rows, 250)));
            for output in [remote, local] {
                let output: Vec<_> = output.with_retention(&retention).try_collect().await.unwrap();
                assert_eq!(labelled(&output), sums);
            }
        }
    });
}

/// Reads 5,000 rows, seeks, and returns the rest of the input.
fn seeking(release_before: u64, row: u64, release_after: u64) -> Router {
    Router::new().on_run(move |mut call: RunCall| async move {
        call.input.release(release_before);
        while call.input.next().await?.unwrap().row_ids.last() < Some(4999) {}
        call.input.seek(row)?;
        call.input.release(release_after);
        scripts::echo(call).await
    })
}

async fn seek(link: Link, shape: Shape, script: Router) -> Result<Vec<u32>, Error> {
    let client = link.connect_with(narrow(), script, Callbacks::new()).await;
    let input = (0..100).map(|batch| numbers(batch * 100..batch * 100 + 100));
    let retention = Retention { memory_bytes: 0, ..Retention::default() };
    let output = client.run(&numeric("seek", shape), feed(input)).with_retention(&retention);
    Ok(results(&output.try_collect::<Vec<_>>().await?))
}

#[test]
fn a_release_right_after_a_seek_does_not_undo_it() {
    everywhere(|link| async move {
        let values = seek(link, Shape::SET_EMITS, seeking(150, 150, u64::MAX)).await.unwrap();
        assert!(values.into_iter().eq(150..10_000));
    });
}

#[test]
fn a_seek_that_cannot_be_served_fails_the_call() {
    everywhere(|link| async move {
        for (shape, released, row, words) in [
            (Shape::SET_EMITS, 151, 150, "released"),
            (Shape::SET_EMITS, u64::MAX, 4999, "released"),
            (Shape::SET_EMITS, 0, 10_000, "never sent"),
            (Shape::SET_EMITS, 0, u64::MAX, "never sent"),
            (Shape::SCALAR_EMITS, 0, 0, "cannot be replayed"),
        ] {
            let values = seek(link, shape, seeking(released, row, 0)).await;
            assert_fails(values, ErrorCode::SeekUnavailable, words);
        }
    });
}

#[test]
fn a_seek_is_served_while_the_db_waits_for_input_in_another_task() {
    in_virtual_time(async {
        let script = Router::new().on_run(async |mut call: RunCall| {
            call.input.next().await?;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            call.input.seek(1)?;
            scripts::echo(call).await
        });
        let input = feed([Input::from(numbers([1, 2, 3]))]).chain(stream::pending());
        let mut output =
            Link::Stream.connect(script).await.run(&numeric("seek", Shape::SET_EMITS), input);
        assert_waits(output.next()).await;
        let replayed = tokio::spawn(async move { output.next().await.unwrap().unwrap() });
        assert_eq!(results(&[replayed.await.unwrap()]), [2, 3]);
    });
}
