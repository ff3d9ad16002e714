//! A DB on `udf-calls`, as an engine would embed it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arrow_array::{Float64Array, RecordBatch};
use arrow_cast::display::array_value_to_string;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tower::timeout::Timeout;
use udf_calls::calls::{Describe, EchoStream};
use udf_calls::payloads::ConnectionInformation;
use udf_calls::types::{InputKind, OutputKind, Shape, parse_columns};
use udf_calls::{CallExt, Client, Config, Error, Metadata, db};
use udf_faults::{Answer, Call, Failure, Order, Probe, Report, Target};
use udf_host::Address;

use crate::work;

const SHOWN_ROWS: usize = 16;

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn take_orders(config: &Config) {
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let (mut client, mut numbers) = (None, 0..);
    while let Some((line, number)) = lines.recv().await.zip(numbers.next()) {
        let connected = || client.clone().expect("an earlier order has connected");
        match serde_json::from_str(&line).expect("an order") {
            Order::Connect(target) => {
                let outcome = connect(&target, config).await;
                client = outcome.clone().ok();
                finish(number, outcome.map(|_| Answer::default()));
            }
            Order::Call(call, None) => start(number, make(call, connected())),
            Order::Call(call, Some(limit)) => {
                start(number, make(call, Timeout::new(connected(), Duration::from_millis(limit))));
            }
            Order::Close => {
                let client = connected();
                start(number, async move { client.close().await.map(|()| Answer::default()) });
            }
            Order::Work(target, work) => start(number, work::perform(target, config.clone(), work)),
        }
    }
}

fn start(number: usize, job: impl Future<Output = Result<Answer, Error>> + Send + 'static) {
    let job = tokio::spawn(job);
    tokio::spawn(
        async move { finish(number, job.await.unwrap_or_else(|_| std::process::abort())) },
    );
}

fn finish(number: usize, outcome: Result<Answer, Error>) {
    let failure =
        |error: Error| Failure { code: error.code().to_string(), message: error.message().into() };
    report(&Report::Done(number, outcome.map_err(failure)));
}

pub(crate) fn report(report: &Report) {
    println!("{}", serde_json::to_string(report).expect("plain data"));
}

pub(crate) async fn connect(target: &Target, config: &Config) -> Result<Client, Error> {
    static GRANTS: LazyLock<db::Callbacks> = LazyLock::new(|| {
        let granted = ConnectionInformation::new("password", "there", "ann", "secret");
        db::Callbacks::new().connection("GRANTED", granted).script("LARGE", "#".repeat(1 << 20))
    });
    let config = Config { ring: target.ring, ..config.clone() };
    udf_host::connect_with(&Address::Unix(target.path.clone()), config, GRANTS.clone()).await
}

async fn make(call: Call, service: impl CallExt) -> Result<Answer, Error> {
    let rows = match call {
        Call::Describe => service.invoke(Describe).await?.scripts.len(),
        Call::Fetch => {
            let count = async |rows, batch: RecordBatch| {
                for column in batch.columns() {
                    column.to_data().validate_full().expect("a received array is valid");
                }
                Ok(rows + batch.num_rows())
            };
            service.fetch(EchoStream).try_fold(0, count).await?
        }
        Call::Run(probe) => {
            let outputs = run(&probe, &service);
            return outputs.try_fold(Answer::default(), async |it, more| Ok(note(it, more))).await;
        }
    };
    Ok(Answer { rows, ..Answer::default() })
}

fn run(probe: &Probe, service: &impl CallExt) -> db::RunStream {
    let &Probe { is_set, emits, batches, rows, .. } = probe;
    let shape = Shape {
        input: if is_set { InputKind::Set } else { InputKind::Scalar },
        output: if emits { OutputKind::Emits } else { OutputKind::Returns },
    };
    let input = stream::iter(0..batches).map(move |index| {
        let values = || (index * rows..(index + 1) * rows).map(|value| value as f64);
        let input = db::Input::from(doubles(values()));
        Ok(if is_set {
            let starts = (0..rows as usize).step_by(2).collect();
            input.group_starts(starts).group_keys(doubles(values().step_by(2)))
        } else {
            input.pass_through(doubles(values()))
        })
    });
    service.run(&declare("probe", shape, "x DOUBLE", &format!("y {}", probe.output)), input)
}

fn note(mut answer: Answer, output: db::Output) -> Answer {
    let keys = output.group_keys.or(output.pass_through).expect("the input has keys");
    let text = |batch: &RecordBatch, row| {
        array_value_to_string(batch.column(0), row).expect("a checked value")
    };
    let shown = (0..keys.num_rows()).take(SHOWN_ROWS - answer.first_rows.len());
    let shown = shown.map(|row| format!("{}={:.20}", text(&keys, row), text(&output.columns, row)));
    answer.first_rows.extend(shown);
    answer.rows += keys.num_rows();
    answer
}

pub(crate) fn declare(name: &str, shape: Shape, input: &str, output: &str) -> Metadata {
    let [input, output] = [input, output].map(|list| parse_columns(list).expect("columns"));
    Metadata::builder(name, shape).input(input).output(output).build()
}

pub(crate) fn doubles(values: impl Iterator<Item = f64>) -> RecordBatch {
    let column = Arc::new(Float64Array::from_iter_values(values));
    RecordBatch::try_from_iter([("X", column as _)]).expect("one column")
}
