//! Runners whose output breaks a rule.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use futures_util::TryStreamExt;
use udf_calls::db::{Callbacks, Input, Output};
use udf_calls::types::{Shape, TextFormat, parse_columns};
use udf_calls::{
    CallExt, DataSchema, Error, ErrorCode, IdEncoding, Ids, Metadata, Router, Rows, runner::RunCall,
};
use udf_wire::Frame;

use crate::support::*;

/// `(group, row)` for each row of each batch. A batch that ends its group is followed by an empty one.
type Answer = &'static [&'static [(u64, u64)]];

/// Answers five rows. As SET input, they are the groups of rows 0..2, 2..4 and 4..5.
async fn answered_with(link: Link, shape: Shape, answer: Answer) -> Result<Vec<Output>, Error> {
    let router = Router::new().on_run(move |RunCall { mut input, mut output, .. }| async move {
        while input.next().await?.is_some() {}
        for (index, ids) in answer.iter().enumerate() {
            let rows = Rows {
                columns: numbers(ids.iter().map(|_| 7)),
                group_ids: Ids::plain(ids.iter().map(|id| id.0).collect()),
                row_ids: Ids::plain(ids.iter().map(|id| id.1).collect()),
                ends_group: answer.get(index + 1).is_some_and(|next| next.is_empty()),
            };
            output.send(rows).await?;
        }
        Ok(())
    });
    let to_input =
        if shape.input == udf_calls::types::InputKind::Set { grouped } else { passing_through };
    let input = to_input(&[(10, 0), (10, 0), (11, 0), (11, 0), (12, 0)], 3);
    run(&link.connect(router).await, &numeric("script", shape), input).await
}

fn assert_refused(shape: Shape, cases: &'static [(Answer, &'static str)]) {
    everywhere(|link| async move {
        for (answer, words) in cases {
            let output = answered_with(link, shape, answer).await;
            assert_fails(output, ErrorCode::ProtocolViolation, words);
        }
    });
}

#[test]
fn scalar_returns_has_one_result_for_each_row_in_order() {
    assert_refused(
        Shape::SCALAR_RETURNS,
        &[
            (&[], "no result for row 0"),
            (&[&[(0, 0), (0, 1), (0, 2), (0, 3)]], "no result for row 4"),
            (&[&[(0, 0), (0, 2)]], "no result for row 1"),
            (&[&[(0, 1), (0, 0)]], "no result for row 0"),
            (&[&[(0, 0), (0, 0)]], "more than one result for row 0"),
            (&[&[(0, 0), (0, 1)], &[(0, 1)]], "more than one result for row 1"),
            (&[&[(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (0, 5)]], "row 5, which was never sent"),
        ],
    );
}

#[test]
fn scalar_emits_follows_the_order_of_rows() {
    assert_refused(
        Shape::SCALAR_EMITS,
        &[
            (&[&[(0, 3), (0, 2)]], "goes back to row 2"),
            (&[&[(0, 3)], &[(0, 0)]], "goes back to row 0"),
            (&[&[(0, u64::MAX)]], "never sent"),
            (&[&[(0, 0), (1, 1)]], "group 1, which was never sent"),
        ],
    );
}

#[test]
fn set_returns_has_one_result_for_each_group_in_order() {
    assert_refused(
        Shape::SET_RETURNS,
        &[
            (&[&[(0, 1), (1, 3)]], "no result for group 2"),
            (&[&[(0, 1), (2, 4)]], "no result for group 1"),
            (&[&[(0, 0), (0, 1)]], "more than one result for group 0"),
            (&[&[(0, 1), (1, 3), (2, 4), (3, 4)]], "group 3, which was never sent"),
        ],
    );
}

#[test]
fn set_emits_follows_the_order_of_groups_and_names_their_rows() {
    assert_refused(
        Shape::SET_EMITS,
        &[
            (&[&[(1, 2), (0, 0)]], "goes back to group 0"),
            (&[&[(1, 2)], &[], &[(1, 3)]], "goes back to group 1"),
            (&[&[(u64::MAX, 0)]], "never sent"),
            (&[&[(0, 2)]], "row 2, which is not in its group 0"),
            (&[&[(1, 1)]], "row 1, which is not in its group 1"),
            (&[&[(1, 4)]], "row 4, which is not in its group 1"),
            (&[&[(2, 5)]], "row 5, which is not in its group 2"),
        ],
    );
}

#[test]
fn set_output_may_name_the_rows_of_its_group_in_any_order() {
    everywhere(|link| async move {
        let output = answered_with(link, Shape::SET_EMITS, &[&[(1, 3), (1, 2)], &[(1, 3), (2, 4)]]);
        assert_eq!(labelled(&output.await.unwrap()), [(11, 7), (11, 7), (11, 7), (12, 7)]);
    });
}

/// A runner returns `values` for its one input row, whatever has been declared.
async fn returning(declared: &str, values: RecordBatch) -> (Result<Vec<Output>, Error>, Frame) {
    let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
    let metadata = declare("script", Shape::SCALAR_EMITS, "x DOUBLE", declared);
    let ids = Ids::constant(0, values.num_rows());
    let rows = Rows { columns: values, group_ids: ids.clone(), row_ids: ids, ends_group: true };
    tokio::join!(run(&client, &metadata, [numbers([1])]), async {
        runner.receive().await;
        runner.send_with(Peer::on(1), rows).await;
        runner.receive_close().await
    })
}

/// A value of the type `roomy`, in the Arrow type that it shares with a narrower declaration.
fn value(roomy: &str, text: &str) -> RecordBatch {
    let roomy = &parse_columns(&format!("y {roomy}")).unwrap()[0];
    column(roomy.convert(texts([text]).column(0), &TextFormat::default()).unwrap())
}

#[test]
fn types_and_values_are_as_declared_and_the_runner_learns_what_is_not() {
    in_virtual_time(async {
        let relabelled = |declared: &str, values: ArrayRef| {
            let field = parse_columns(&format!("y {declared}")).unwrap()[0].field();
            let data = values.to_data().into_builder().data_type(field.data_type().clone());
            column(arrow_array::make_array(data.build().unwrap()))
        };
        let cases = [
            ("y DOUBLE", texts(["1"]), "Float64"),
            ("y DOUBLE, z DOUBLE", numbers([1]), "1 columns, but 2 are declared"),
            ("y VARCHAR(3)", texts(["abc", "abcd"]), "too long"),
            ("y CHAR(3)", texts(["abcd"]), "too long"),
            ("y VARCHAR(3) ASCII", texts(["ä"]), "outside ASCII"),
            (
                "y DECIMAL(12,0)",
                relabelled("DECIMAL(12,0)", Arc::new(Int64Array::from(vec![10_i64.pow(12)]))),
                "DECIMAL(12,0)",
            ),
            (
                "y DATE",
                relabelled("DATE", Arc::new(arrow_array::Int32Array::from(vec![i32::MAX]))),
                "DATE",
            ),
            (
                "y INTERVAL YEAR(1) TO MONTH",
                value("INTERVAL YEAR(4) TO MONTH", "1000-00"),
                "INTERVAL",
            ),
        ];
        for (declared, values, words) in cases {
            let (output, close) = returning(declared, values).await;
            assert_fails(output, ErrorCode::InvalidData, words);
            assert_eq!(close.error.unwrap().code, "invalid_data");
        }
    });
}

#[test]
fn a_schema_is_judged_before_any_data() {
    in_virtual_time(async {
        let plain = |batch: RecordBatch| {
            DataSchema::new(batch.schema()).unwrap().with_group_ids(IdEncoding::Plain)
        };
        let cases = [
            (plain(numbers([])), "both group ids and row ids"),
            (plain(texts([""])).with_row_ids(IdEncoding::Plain), "Float64"),
        ];
        for (schema, words) in cases {
            let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
            let metadata = numeric("script", Shape::SCALAR_RETURNS);
            let (output, ()) = tokio::join!(run(&client, &metadata, [numbers([1])]), async {
                runner.receive().await;
                runner.send(Frame { data_schema: Some(Ok(schema)), ..Peer::on(1) }).await;
            });
            assert_fails(output, ErrorCode::InvalidData, words);
        }
    });
}

/// Answers the first input row with all of `results`, and returns the output's rows and largest batch.
async fn measure(metadata: Metadata, input: Input, results: RecordBatch) -> (usize, usize) {
    let router = Router::new().on_run(move |RunCall { mut output, .. }| {
        let (ids, columns) = (Ids::constant(0, results.num_rows()), results.clone());
        let rows = Rows { columns, group_ids: ids.clone(), row_ids: ids, ends_group: false };
        async move { output.send(rows).await }
    });
    let output = Link::Stream.connect(router).await.run(&metadata, feed([input]));
    let add = async |(rows, largest): (usize, usize), output: Output| {
        let parts = output.pass_through.iter().chain([&output.columns]);
        let bytes: usize = parts.map(RecordBatch::get_array_memory_size).sum();
        Ok((rows + output.columns.num_rows(), largest.max(bytes)))
    };
    output.try_fold((0, 0), add).await.unwrap()
}

#[test]
fn padding_does_not_blow_up_a_batch_of_output() {
    in_virtual_time(async {
        let metadata = declare("script", Shape::SCALAR_EMITS, "x DOUBLE", "y CHAR(2000)");
        let (rows, largest) =
            measure(metadata, numbers([1]).into(), texts(vec!["a"; 30_000])).await;
        assert!(rows == 30_000 && (1 << 20..10 << 20).contains(&largest), "{rows} {largest}");
    });
}

#[test]
fn a_wide_pass_through_row_does_not_blow_up_a_batch_of_output() {
    in_virtual_time(async {
        let input = Input::from(numbers([1])).pass_through(texts(["a".repeat(1 << 20)]));
        let metadata = numeric("script", Shape::SCALAR_EMITS);
        let (rows, largest) = measure(metadata, input, numbers(0..200)).await;
        assert!(rows == 200 && (1 << 20..20 << 20).contains(&largest), "{rows} {largest}");
    });
}
