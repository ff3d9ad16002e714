//! What an echo does not show: row functions, tiny groups, fairness and idleness.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{ArrayRef, Decimal64Array, Float64Array, RecordBatch};
use futures_util::future::try_join;
use futures_util::{TryStreamExt, stream};
use udf_calls::db::Input;
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, Metadata};

use crate::Result;
use crate::case::{CASES, Case};
use crate::contest::{Contest, print, print_leads};
use crate::meter::{Meter, percentile};
use crate::processes::cpu_seconds;
use crate::udf::{Echo, Link, with_runner};

const BATCH_ROWS: usize = 8192;
const GROUPS: usize = 1_000_000;
/// Small calls come at moments that have nothing to do with the stream's rhythm.
const PAUSE_BETWEEN_CALLS: Duration = Duration::from_millis(1);
const IDLE_TIME: Duration = Duration::from_secs(1);

type Contender = (&'static str, fn(Duration) -> Result<Meter>);

const ADD: &[Contender] = &[
    ("udf/row-function", |length| add("add", length)),
    ("udf/batch-function", |length| add("batch_add", length)),
];
const ONE_ROW_GROUPS: &[Contender] = &[
    ("udf/ring", one_row_groups),
    #[cfg(feature = "peers")]
    ("v1/zeromq", crate::peers::v1::measure_one_row_groups),
];

#[derive(clap::Args)]
pub(crate) struct Comparison {
    #[command(flatten)]
    contest: Contest,
    /// The length of a round, and of the warm-up before it
    #[arg(long, default_value_t = 300)]
    millis: u64,
}

impl Comparison {
    pub(crate) fn run(&self) -> Result {
        self.contest.hold(|| {
            self.compare_rates("add", ADD)?;
            self.compare_rates("one-row-groups", ONE_ROW_GROUPS)?;
            CASES[2..].iter().try_for_each(|&stream| self.report_fairness(stream))?;
            let idle = self.contest.compare("idle", &[("udf/ring", ())], |_, ()| idle())?;
            idle.into_iter()
                .try_for_each(|(name, [share])| print(name, "idle", share * 1e6, "cpu-us/s"))
        })
    }

    fn run_length(&self) -> Duration {
        Duration::from_millis(self.millis)
    }

    fn compare_rates(&self, case: &str, contenders: &[Contender]) -> Result {
        let figures = self
            .contest
            .compare(case, contenders, |_, measure| Ok(measure(self.run_length())?.times()))?;
        for &(name, [seconds, cpu_seconds]) in &figures {
            print(name, case, seconds * 1e9, "ns/row")?;
            print(name, case, cpu_seconds * 1e9, "cpu-ns/row")?;
        }
        print_leads(
            case,
            &figures,
            contenders[1..].iter().map(|(peer, _)| (contenders[0].0, *peer)),
        )
    }

    fn report_fairness(&self, stream: Case) -> Result {
        let case = format!("beside-{}", stream.name);
        let measure = |_: &str, _: &()| small_calls_beside(stream, self.run_length());
        for (name, [p99, batch]) in self.contest.compare(&case, &[("udf/ring", ())], measure)? {
            print(name, &case, p99 * 1e6, "p99-us")?;
            print(name, &case, p99 / batch, "p99-batches")?;
        }
        Ok(())
    }
}

fn metadata(script: &str, shape: Shape, input: &str, output: &str) -> Result<Metadata> {
    let metadata = Metadata::builder(script, shape).input(parse_columns(input)?);
    Ok(metadata.output(parse_columns(output)?).build())
}

fn add(script: &str, run_length: Duration) -> Result<Meter> {
    let metadata = metadata(script, Shape::SCALAR_RETURNS, "a DOUBLE, b DOUBLE", "c DOUBLE")?;
    let multiples = |factor: usize| -> Float64Array {
        (0..BATCH_ROWS).map(|row| (row * factor) as f64).collect()
    };
    let columns = [1, 2].map(|factor| Arc::new(multiples(factor)) as ArrayRef).into();
    let (batch, sums) =
        (RecordBatch::try_new(metadata.input_schema().clone(), columns)?, multiples(3));
    with_runner(Link::Ring, async |client| {
        let mut run = client.run(&metadata, stream::repeat_with(move || Ok(batch.clone())));
        let (mut meter, mut row) = (Meter::start(run_length), 0);
        loop {
            let output = run.try_next().await?.ok_or("the run ended before its input")?.columns;
            let mut rest = &output.column(0).as_primitive::<Float64Type>().values()[..];
            while let Some(piece) =
                rest.split_off(..rest.len().min(BATCH_ROWS - row)).filter(|it| !it.is_empty())
            {
                if !piece.iter().zip(&sums.values()[row..]).fold(true, |all, (a, b)| all & (a == b))
                {
                    return Err("a sum is wrong".into());
                }
                row = (row + piece.len()) % BATCH_ROWS;
            }
            if !meter.step(output.num_rows())? {
                return Ok(meter);
            }
        }
    })
}

/// Each step is a whole `Run` of `total`.
fn one_row_groups(run_length: Duration) -> Result<Meter> {
    let metadata = metadata("total", Shape::SET_RETURNS, "x DECIMAL(18,0)", "t DECIMAL(36,0)")?;
    let values =
        Decimal64Array::from_iter_values(0..GROUPS as i64).with_precision_and_scale(18, 0)?;
    let table = RecordBatch::try_new(metadata.input_schema().clone(), vec![Arc::new(values)])?;
    with_runner(Link::Ring, async |client| {
        let mut meter = Meter::start(run_length);
        loop {
            let table = table.clone();
            let input = (0..GROUPS).step_by(BATCH_ROWS).map(move |start| {
                let rows = BATCH_ROWS.min(GROUPS - start);
                Ok(Input::from(table.slice(start, rows)).group_starts((0..rows).collect()))
            });
            let (mut run, mut groups) = (client.run(&metadata, stream::iter(input)), 0);
            while let Some(output) = run.try_next().await? {
                let totals = output.columns.column(0).as_primitive::<Decimal128Type>().values();
                if !totals.iter().zip(groups..).all(|(&total, group)| total == group as i128) {
                    return Err("a total is wrong".into());
                }
                groups += totals.len();
            }
            if groups != GROUPS {
                return Err(format!("{GROUPS} groups have given {groups} totals").into());
            }
            if !meter.step(groups)? {
                return Ok(meter);
            }
        }
    })
}

/// The 99th percentile of a one-row `Run`, and the time that the stream takes for one of its batches.
fn small_calls_beside(stream: Case, run_length: Duration) -> Result<[f64; 2]> {
    with_runner(Link::Ring, async |client| {
        let (mut bulk, mut small) = (Echo::of(stream)?, Echo::of(CASES[0])?);
        let (mut meter, is_streaming) = (Meter::start(run_length), Cell::new(true));
        let streaming = async {
            bulk.stream(client, |rows| meter.step(rows)).await.inspect(|()| is_streaming.set(false))
        };
        let calling = async {
            let mut times = Vec::new();
            while is_streaming.get() || times.is_empty() {
                tokio::time::sleep(PAUSE_BETWEEN_CALLS).await;
                let started = Instant::now();
                small.once(client).await?;
                times.push(started.elapsed().as_secs_f64());
            }
            Ok(times)
        };
        let ((), mut times) = try_join(streaming, calling).await?;
        Ok([percentile(&mut times, 99), meter.times()[0] * stream.rows as f64])
    })
}

/// The share of one processor that both ends of an open connection take.
fn idle() -> Result<[f64; 1]> {
    with_runner(Link::Ring, async |client| {
        Echo::of(CASES[0])?.once(client).await?;
        tokio::time::sleep(IDLE_TIME / 10).await;
        let spent_in = async |time| -> Result<f64> {
            let before = cpu_seconds()?;
            tokio::time::sleep(time).await;
            Ok(cpu_seconds()? - before)
        };
        // Sleeping and reading the clocks cost something themselves.
        let spent = spent_in(IDLE_TIME).await? - spent_in(IDLE_TIME / 100).await?;
        Ok([spent / IDLE_TIME.as_secs_f64()])
    })
}
