//! Memory on 100 million rows. Run with `--release`, and with `--nocapture` to see the figures.

mod support;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};

use crate::support::{Folder, parquet_batches, runners_of, shuffled, status};

const ROWS: u64 = 100_000_000;
const GROUPS: u64 = 10_000_000;

/// One test, so that the two runs do not share the processors.
#[test]
fn memory_stays_bounded() {
    let folder = Folder::new();
    folder.write_parquet("in.parquet", (0..ROWS).step_by(100_000).map(batch_from));

    measure(&folder, "run add in.parquet -o sums.parquet", 200);
    let mut rows = 0..ROWS;
    for batch in parquet_batches(&folder.path("sums.parquet")) {
        for sum in batch.unwrap().column(0).as_primitive::<Float64Type>() {
            assert_eq!(sum, rows.next().map(|row| (shuffled(row, GROUPS) + row) as f64));
        }
    }
    assert_eq!(rows.next(), None);

    measure(&folder, "run total in.parquet --group-by k -o totals.parquet", 500);
    let mut expected = vec![0; GROUPS as usize];
    (0..ROWS).for_each(|row| expected[shuffled(row, GROUPS) as usize] += i128::from(row));
    let mut expected = (0..).zip(expected);
    for batch in parquet_batches(&folder.path("totals.parquet")).map(Result::unwrap) {
        let [keys, totals] = [0, 1].map(|at| batch.column(at).as_primitive::<Decimal128Type>());
        assert_eq!(keys.null_count() + totals.null_count(), 0);
        for (&key, &total) in keys.values().iter().zip(totals.values()) {
            assert_eq!(Some((key, total)), expected.next());
        }
    }
    assert_eq!(expected.next(), None);
}

fn batch_from(first: u64) -> RecordBatch {
    let column = |value: fn(u64) -> u64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(
            (first..first + 100_000).map(|row| value(row) as i64),
        ))
    };
    let columns = [("k", column(|row| shuffled(row, GROUPS))), ("x", column(|row| row))];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Runs `udf`, and follows the kernel's high-water mark of each process's resident memory.
fn measure(folder: &Folder, line: &str, limit_mb: u64) {
    let start = Instant::now();
    let mut child = folder.command(line).spawn().unwrap();
    let (mut runner, mut peaks_mb) = (None, [0; 2]);
    while child.try_wait().unwrap().is_none() {
        runner = runner.or_else(|| runners_of(child.id()).pop());
        for (peak, process) in peaks_mb.iter_mut().zip([Some(child.id()), runner]) {
            if let Some(mark) = process.and_then(|process| status(process, "VmHWM:")) {
                *peak = mark.trim_end_matches(" kB").parse::<u64>().unwrap() * 1024 / 1_000_000;
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let ([udf, runner], seconds) = (peaks_mb, start.elapsed().as_secs_f64());
    folder.finish(child).output();
    println!("udf {line}: {seconds:.1} s, peak {udf} MB, the runner's peak {runner} MB");
    assert!(peaks_mb.iter().all(|peak| (1..limit_mb).contains(peak)), "over {limit_mb} MB");
}
