//! `Run` in its four shapes.

use std::iter::repeat_n;

use futures_util::TryStreamExt;
use udf_calls::CallExt;
use udf_calls::db::{Callbacks, Input};
use udf_calls::types::Shape;

use crate::support::*;

/// A label or key, and a value.
type Row = (u32, u32);

const SHAPES: [Shape; 4] =
    [Shape::SCALAR_RETURNS, Shape::SCALAR_EMITS, Shape::SET_RETURNS, Shape::SET_EMITS];

/// Groups of 1 to 60 rows, with values that end in every digit.
fn table() -> Vec<Row> {
    let keys = (1..=60).flat_map(|size| repeat_n(1000 + size, size as usize));
    keys.zip((0..).map(|row| row * 7 % 101)).collect()
}

fn repeated(rows: &[Row]) -> Vec<Row> {
    rows.iter().flat_map(|&row| repeat_n(row, row.1 as usize % 10)).collect()
}

fn sums(rows: &[Row]) -> Vec<Row> {
    let groups = rows.chunk_by(|a, b| a.0 == b.0);
    groups.map(|group| (group[0].0, group.iter().map(|row| row.1).sum())).collect()
}

/// Checks a script over a connection that cuts every batch, and with no connection at all.
fn check(
    script: &'static str,
    shape: Shape,
    to_input: fn(&[Row], usize) -> Vec<Input>,
    expect: fn(&[Row]) -> Vec<Row>,
) {
    everywhere(|link| async move {
        let client = link.connect_with(narrow(), scripts::router(), Callbacks::new()).await;
        let (metadata, rows) = (numeric(script, shape), table());
        for batch_rows in [1, 7, 500, 10_000] {
            let remote = run(&client, &metadata, to_input(&rows, batch_rows)).await.unwrap();
            assert_eq!(labelled(&remote), expect(&rows), "in batches of {batch_rows}");
            let local = run(&scripts::router(), &metadata, to_input(&rows, batch_rows)).await;
            assert_eq!(labelled(&local.unwrap()), expect(&rows), "in batches of {batch_rows}");
        }
        assert_eq!(client.uses_ring(), link == Link::Ring);
        client.close().await.unwrap();
    });
}

#[test]
fn scalar_returns_keeps_each_result_beside_its_row() {
    check("echo", Shape::SCALAR_RETURNS, passing_through, <[_]>::to_vec);
}

#[test]
fn scalar_emits_repeats_and_drops_pass_through_rows() {
    check("repeat", Shape::SCALAR_EMITS, passing_through, repeated);
}

#[test]
fn set_returns_keeps_each_result_beside_its_keys() {
    check("sum", Shape::SET_RETURNS, grouped, sums);
}

#[test]
fn set_emits_repeats_and_drops_group_keys() {
    check("repeat", Shape::SET_EMITS, grouped, repeated);
}

#[test]
fn no_rows_give_no_output_in_any_shape() {
    everywhere(|link| async move {
        let client = link.connect(scripts::router()).await;
        for shape in SHAPES {
            for batches in [0, 3] {
                let input = vec![numbers([]); batches];
                assert_eq!(run(&client, &numeric("echo", shape), input).await.unwrap(), []);
            }
        }
    });
}

#[test]
fn a_long_run_of_small_batches_is_joined_and_keeps_its_rows_and_groups() {
    in_virtual_time(async {
        let client = Link::Stream.connect(scripts::router()).await;
        let rows: Vec<(u32, u32)> = (0..3000).map(|value| (value / 5, value)).collect();

        let echo =
            client.run(&numeric("echo", Shape::SCALAR_RETURNS), feed(passing_through(&rows, 3)));
        assert_eq!(labelled(&echo.try_collect::<Vec<_>>().await.unwrap()), rows);

        let sums = client.run(&numeric("sum", Shape::SET_RETURNS), feed(grouped(&rows, 3)));
        let expected: Vec<_> = (0..600).map(|group| (group, 25 * group + 10)).collect();
        assert_eq!(labelled(&sums.try_collect::<Vec<_>>().await.unwrap()), expected);

        let plain = client.run(
            &numeric("echo", Shape::SCALAR_RETURNS),
            feed((0..3000).map(|value| numbers([value]))),
        );
        let output: Vec<_> = plain.try_collect().await.unwrap();
        assert!(results(&output).into_iter().eq(0..3000) && output.len() < 200, "{}", output.len());
    });
}
