//! Scripts behind the worker: the orders of calls and the faults that real clients do not produce at will.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use serde::{Deserialize, Serialize};
use udf_sdk::types::{Columns, Shape, Signature, parse_columns};
use udf_sdk::{Definition, Emitted, Exchange, Group, Origins, aggregate, set};
use udf_vgi::records::*;
use udf_vgi::{Result, Scripts, Worker};

use crate::wire::{Answer, answers, column, converse, packed, result, stream};

/// Writes its digits one after another.
#[derive(Default, Serialize, Deserialize)]
struct Digits(String);

#[aggregate]
impl Digits {
    fn update(&mut self, digit: i64) {
        self.0 += &digit.to_string();
    }

    fn merge(&mut self, later: Self) {
        self.0 += &later.0;
    }

    fn finish(&self) -> Result<i64> {
        Ok(self.0.parse()?)
    }
}

#[set(input(digit))]
fn digits_of_rows(group: &mut Group<i64>) -> Result<i64> {
    let mut digits = Digits::default();
    while let Some(digit) = group.next()? {
        digits.update(digit);
    }
    digits.finish()
}

const AGGREGATES: [&str; 2] = ["digits", "digits_of_rows"];

/// Shares nothing in memory with the others, like a process of its own.
fn new_worker() -> Worker {
    Worker::new(Scripts::new("udf").script(Digits::script).script(digits_of_rows))
}

fn ask(call: Vec<u8>) -> Answer {
    let [answer] = answers(&new_worker(), &[call]);
    answer
}

fn integers<const N: usize>(rows: &[[i64; N]]) -> RecordBatch {
    let array = |at| Arc::new(rows.iter().map(|row| row[at]).collect::<Int64Array>()) as ArrayRef;
    RecordBatch::try_from_iter((0..N).map(|at| (format!("c{at}"), array(at)))).unwrap()
}

/// Makes the calls of one bound aggregate.
struct Execution(Vec<u8>);

impl Execution {
    fn bind(name: &str) -> Self {
        let input_schema = Some(integers(&[[0]]).schema());
        let bind =
            AggregateBindRequest { function_name: name.into(), input_schema, ..Default::default() };
        Self(result::<AggregateBindResult>(&ask(packed("aggregate_bind", &bind))).execution_id)
    }

    fn update(&self, rows: &[[i64; 2]]) -> Vec<u8> {
        let (execution_id, input_batch) = (self.0.clone(), integers(rows));
        packed(
            "aggregate_update",
            &AggregateUpdateRequest { execution_id, input_batch, ..Default::default() },
        )
    }

    fn combine(&self, pairs: &[[i64; 2]]) -> Vec<u8> {
        let (execution_id, merge_batch) = (self.0.clone(), integers(pairs));
        packed(
            "aggregate_combine",
            &AggregateCombineRequest { execution_id, merge_batch, ..Default::default() },
        )
    }

    fn finalize(&self, groups: &[[i64; 1]]) -> Vec<u8> {
        let (execution_id, group_ids_batch) = (self.0.clone(), integers(groups));
        let call = AggregateFinalizeRequest { execution_id, group_ids_batch, ..Default::default() };
        packed("aggregate_finalize", &call)
    }

    fn destroy(&self) -> Vec<u8> {
        packed(
            "aggregate_destructor",
            &AggregateDestructorRequest { execution_id: self.0.clone(), ..Default::default() },
        )
    }
}

#[track_caller]
fn succeed<const N: usize>(calls: [Vec<u8>; N]) {
    for call in calls {
        assert_eq!(ask(call).error(), None);
    }
}

#[track_caller]
fn finalized(answer: &Answer) -> Vec<Option<i64>> {
    let AggregateFinalizeResult { result_batch } = result(answer);
    result_batch.column(0).as_primitive::<Decimal64Type>().iter().collect()
}

#[test]
fn each_call_of_an_aggregate_may_reach_another_worker() {
    for call in AGGREGATES.map(Execution::bind) {
        succeed([
            call.update(&[[0, 1], [1, 2], [0, 3]]),
            call.update(&[[2, 4]]),
            call.combine(&[[0, 2], [0, 3], [1, 3], [9, 3]]),
            call.update(&[[0, 5]]),
        ]);
        let results = finalized(&ask(call.finalize(&[[3], [9], [2], [0], [3]])));
        assert_eq!(results, [Some(132), None, Some(413), Some(135), Some(132)]);
    }
}

#[test]
fn a_worker_that_has_finalized_sees_what_others_add_or_free() {
    for call in AGGREGATES.map(Execution::bind) {
        let worker = new_worker();
        let finalize = |group| finalized(&answers::<1>(&worker, &[call.finalize(&[[group]])])[0]);
        succeed([call.update(&[[0, 1]])]);
        assert_eq!(finalize(0), [Some(1)]);
        succeed([call.destroy(), call.update(&[[0, 2]])]);
        assert_eq!(finalize(0), [Some(2)]);
        succeed([call.update(&[[0, 3]])]);
        assert_eq!(finalize(0), [Some(23)]);
    }
}

#[test]
fn a_late_destructor_spares_a_group_that_has_begun_since() {
    for call in AGGREGATES.map(Execution::bind) {
        succeed([call.update(&[[0, 1]]), call.finalize(&[[0]])]);
        succeed([call.update(&[[1, 2]]), call.destroy(), call.update(&[[1, 3]])]);
        assert_eq!(finalized(&ask(call.finalize(&[[1]]))), [Some(23)]);
    }
}

#[test]
fn a_call_that_is_repeated_after_a_lost_reply_does_not_count_twice() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let call = Execution::bind("digits");
    new_worker().serve(&call.update(&[[0, 1]])[..], Closed).unwrap();
    ask(call.update(&[[0, 1]])).assert_failed("ended in the middle of a call");
    ask(call.finalize(&[[0]])).assert_failed("ended in the middle of a call");
    succeed([call.destroy()]);
}

#[test]
fn groups_that_an_error_has_freed_repeat_that_error() {
    for call in AGGREGATES.map(Execution::bind) {
        succeed([call.update(&[[0, 1], [0, -1], [1, 2]])]);
        ask(call.finalize(&[[0]])).assert_failed("invalid digit");
        ask(call.finalize(&[[1]])).assert_failed("invalid digit");
        succeed([call.update(&[[2, 7]])]);
        assert_eq!(finalized(&ask(call.finalize(&[[2]]))), [Some(7)]);
    }
}

#[test]
fn combining_cannot_multiply_the_rows() {
    let call = Execution::bind("digits_of_rows");
    succeed([call.update(&[[0, 1]]), call.combine(&[[0, 0]; 60])]);
    ask(call.finalize(&[[0]])).assert_failed("more rows than the input");
}

#[test]
fn malformed_calls_of_an_aggregate_are_refused() {
    let call = Execution::bind("digits");
    let update = |input_batch| {
        let execution_id = call.0.clone();
        ask(packed(
            "aggregate_update",
            &AggregateUpdateRequest { execution_id, input_batch, ..Default::default() },
        ))
    };
    update(integers(&[[0]])).assert_failed("not those that the call was bound with");
    update(column("id", Float64Array::from(vec![0.0]))).assert_failed("group ids must be int64");
    ask(Execution(b"../..".to_vec()).destroy()).assert_failed("not one of this worker's");
    let mut unknown = call.0.clone();
    unknown[10] ^= 1;
    ask(Execution(unknown).finalize(&[[0]])).assert_failed("the query's state is lost");
}

type Run = fn(&mut dyn Exchange) -> Result<()>;

/// What a scalar function of one DOUBLE answers to the rows 1 and 2.
fn run_scalar(run: Run) -> Answer {
    let columns = || Columns::Fixed(parse_columns("x DOUBLE").unwrap());
    let signature = Signature::new(Shape::SCALAR_RETURNS, columns(), columns());
    let script = Definition::new("f", "").on_run(signature, move |_, exchange| run(exchange));
    let input = integers(&[[1], [2]]);
    let bind_call = BindRequest {
        function_name: "F".into(),
        input_schema: Some(input.schema()),
        ..Default::default()
    };
    let init = packed("init", &InitRequest { bind_call, ..Default::default() });
    let [_, output] =
        answers(&Worker::new(Scripts::new("udf").script(script)), &[init, stream(&[input])]);
    output
}

fn emit(exchange: &mut dyn Exchange, values: &[f64], origins: Origins<'_>) -> Result<()> {
    exchange.next_batch()?;
    let columns = column("x", Float64Array::from(values.to_vec()));
    exchange.emit(Emitted { columns, origins, is_last: true })
}

#[test]
fn a_script_that_breaks_the_rules_gives_no_rows() {
    let sound = run_scalar(|it| emit(it, &[3.0, 4.0], Origins::Rows(&[0, 1])));
    assert_eq!(
        sound.batches,
        [RecordBatch::try_from_iter_with_nullable([(
            "x",
            Arc::new(Float64Array::from(vec![3.0, 4.0])) as _,
            true
        )])
        .unwrap()]
    );
    let faults: [(Run, _); 6] = [
        (|_| Ok(()), "returned before the end of its input"),
        (|it| emit(it, &[3.0], Origins::From(0)), "one value for each row"),
        (|it| emit(it, &[3.0, 4.0], Origins::Rows(&[1, 0])), "one value for each row"),
        (|it| emit(it, &[3.0, 4.0], Origins::From(1)), "origins do not fit"),
        (|it| emit(it, &[3.0, f64::INFINITY], Origins::From(0)), "not a finite number"),
        (|it| emit(it, &[3.0, f64::INFINITY], Origins::From(0)).or(Ok(())), "not a finite number"),
    ];
    for (run, cause) in faults {
        let answer = run_scalar(run);
        answer.assert_failed(cause);
        assert_eq!(answer.batches, []);
    }
}

#[test]
fn scripts_are_cleaned_up_when_the_worker_ends() {
    static CLEANUPS: AtomicUsize = AtomicUsize::new(0);
    let script = Definition::new("f", "").on_cleanup(|| {
        CLEANUPS.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let worker = Worker::new(Scripts::new("udf").script(script));
    converse(&worker, &[]).1.unwrap();
    assert_eq!(CLEANUPS.load(Ordering::Relaxed), 0);
    drop(worker);
    assert_eq!(CLEANUPS.load(Ordering::Relaxed), 1);
}
