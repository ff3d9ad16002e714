//! Calls to the example scripts. A result that is wrong or short is a panic.

use std::iter::repeat_n;
use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{RecordBatch, record_batch};
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::Barrier;
use udf_calls::types::Shape;
use udf_calls::{CallExt, Client, Config, Error, ErrorCode, Metadata, db};
use udf_faults::{Answer, Report, Target, Work};

use crate::db::{connect, declare, doubles, report};

type Declared = LazyLock<Metadata>;

static ROOT: Declared = LazyLock::new(|| numeric("checked_sqrt", Shape::SCALAR_RETURNS));
static ECHO: Declared = LazyLock::new(|| numeric("echo", Shape::SCALAR_EMITS));
static WHOLE: Declared = LazyLock::new(|| numeric("whole_group", Shape::SET_RETURNS));
static SHARE: Declared =
    LazyLock::new(|| declare("share", Shape::SET_EMITS, "x DOUBLE", "x DOUBLE, share DOUBLE"));
static USER: Declared = LazyLock::new(|| {
    declare("connection_user", Shape::SCALAR_RETURNS, "x VARCHAR(99)", "y VARCHAR(99)")
});

fn numeric(name: &str, shape: Shape) -> Metadata {
    declare(name, shape, "x DOUBLE", "y DOUBLE")
}

pub(crate) async fn perform(target: Target, config: Config, work: Work) -> Result<Answer, Error> {
    let connect = || connect(&target, &config);
    let rows = match work {
        Work::Calls(count) => {
            let client = &connect().await?;
            let done = each_of(count, 32, |number| small_call(client, number)).await?;
            assert_eq!(client.uses_ring(), target.ring);
            client.close().await?;
            done
        }
        Work::Connections(count) => {
            each_of(count, 8, |number| connect().and_then(move |it| use_once(it, number))).await?
        }
        Work::AtOnce { connections, calls } => {
            let (mut clients, barrier) = (Vec::new(), Barrier::new(connections * calls));
            for _ in 0..connections {
                clients.push(connect().await?);
            }
            let users = clients.iter().flat_map(|client| repeat_n(client, calls));
            let calls = users.zip(0..).map(|(client, own)| meet_others(client, own, &barrier));
            let calls: FuturesUnordered<_> = calls.collect();
            let done = calls.try_fold(0, async |sum, ()| Ok(sum + 1)).await?;
            try_join_all(clients.iter().map(Client::close)).await?;
            done
        }
        Work::UntilFailure => {
            let client = &connect().await?;
            let lanes = [0, 2, 3].map(|first| keep_calling(client, first));
            // Every lane goes on to its own failure, so that each open call has to end.
            let failures = futures_util::future::join_all(lanes).await;
            assert!(failures.iter().all(|it| it.code() == ErrorCode::Unavailable), "{failures:?}");
            return Err(failures[0].clone());
        }
    };
    Ok(Answer { rows, ..Answer::default() })
}

/// Runs so many jobs, some at a time, and shows that it is alive.
async fn each_of<F: Future<Output = Result<(), Error>>>(
    count: u64,
    at_once: usize,
    job: impl Fn(u64) -> F,
) -> Result<usize, Error> {
    let (mut jobs, mut done) = (stream::iter(0..count).map(job).buffer_unordered(at_once), 0);
    while jobs.try_next().await?.is_some() {
        done += 1;
        if done % 1000 == 0 {
            report(&Report::Progress);
        }
    }
    Ok(done)
}

async fn keep_calling(client: &Client, mut kind: u64) -> Error {
    loop {
        if let Err(error) = checked_call(client, kind, 4, 2048, || report(&Report::Progress)).await
        {
            return error;
        }
        kind += 1;
    }
}

async fn small_call(client: &Client, number: u64) -> Result<(), Error> {
    match number % 7 {
        kind @ ..5 => checked_call(client, kind, 1, 1, || ()).await,
        5 => {
            let failed = client.run(&ROOT, stream::iter([Ok(one(-1.0))])).try_next().await;
            assert_eq!(failed.map_err(|error| error.code()), Err(ErrorCode::ScriptError));
            Ok(())
        }
        _ => half_done(client, 1.0).await.map(drop),
    }
}

async fn use_once(client: Client, number: u64) -> Result<(), Error> {
    match number % 4 {
        0 => checked_call(&client, number / 4, 1, 1, || ()).await.and(client.close().await),
        1 => checked_call(&client, number / 4, 1, 1, || ()).await,
        2 => {
            let _open_call = half_done(&client, 1.0).await?;
            client.abort(Error::new(ErrorCode::Cancelled, "cut on purpose"));
            Ok(())
        }
        // Gone while the ring is being set up.
        _ => {
            client.run(&ROOT, stream::iter([Ok(one(1.0))])).next().now_or_never();
            Ok(())
        }
    }
}

fn one(value: f64) -> RecordBatch {
    doubles([value].into_iter())
}

/// An `echo` that has answered its first row, and waits for more.
async fn half_done(client: &Client, value: f64) -> Result<db::RunStream, Error> {
    let mut outputs = client.run(&ECHO, stream::iter([Ok(one(value))]).chain(stream::pending()));
    assert_eq!(outputs.try_next().await?.as_ref().map(last_column), Some(&[value][..]));
    Ok(outputs)
}

/// Sends its second row only when every other call has had its first answered.
async fn meet_others(client: &Client, own: u32, barrier: &Barrier) -> Result<(), Error> {
    let (value, (go, gate)) = (f64::from(own), tokio::sync::oneshot::channel());
    let later = stream::once(gate).map(move |_| Ok(one(value + 0.5)));
    let mut outputs = client.run(&ECHO, stream::iter([Ok(one(value))]).chain(later));
    assert_eq!(outputs.try_next().await?.as_ref().map(last_column), Some(&[value][..]));
    barrier.wait().await;
    go.send(()).ok();
    let rest: Vec<_> = outputs.try_collect().await?;
    assert_eq!(Vec::from_iter(rest.iter().map(last_column)), [[value + 0.5]]);
    Ok(())
}

/// One of five kinds of call: the four shapes, of which one seeks, and a callback.
async fn checked_call(
    client: &Client,
    kind: u64,
    batches: usize,
    rows: usize,
    on_output: fn(),
) -> Result<(), Error> {
    let count = (batches * rows) as f64;
    type Formula = fn(f64, f64) -> f64;
    let (script, argument, result, results): (_, Formula, Formula, _) = match kind % 5 {
        0 => (&ROOT, |row, _| row * row, |row, _| row, count),
        1 => (&ECHO, |row, _| row, |row, _| row, count),
        2 => (&WHOLE, |_, count| count, |_, count| count, 1.0),
        3 => (&SHARE, |row, _| row + 1.0, |row, n| (row + 1.0) / (n * (n + 1.0) / 2.0), count),
        _ => return call_back(client).await,
    };
    let input = stream::iter(0..batches).map(move |index| {
        Ok(doubles((index * rows..(index + 1) * rows).map(|row| argument(row as f64, count))))
    });
    let (mut outputs, mut row) = (client.run(script, input), 0.0);
    while let Some(output) = outputs.try_next().await? {
        for &value in last_column(&output) {
            assert_eq!(value, result(row, count), "row {row} of {}", script.script_name());
            row += 1.0;
        }
        on_output();
    }
    assert_eq!(row, results, "the number of results of {}", script.script_name());
    Ok(())
}

async fn call_back(client: &Client) -> Result<(), Error> {
    let name = record_batch!(("X", Utf8, ["granted"])).expect("one column");
    let outputs: Vec<_> = client.run(&USER, stream::iter([Ok(name)])).try_collect().await?;
    let users = outputs.iter().flat_map(|output| output.columns.column(0).as_string::<i32>());
    assert_eq!(Vec::from_iter(users), [Some("ann")]);
    Ok(())
}

fn last_column(output: &db::Output) -> &[f64] {
    let column = output.columns.columns().last().expect("a column");
    assert_eq!(column.null_count(), 0);
    column.as_primitive::<Float64Type>().values()
}
