//! Scripts in SQL over Parquet: beside an in-process function, and over more rows than fit in memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::runtime::Runtime;
use udf_datafusion::Scripts;
use udf_host::{Languages, RunnerCommand};

use crate::Result;
use crate::contest::{Contest, print};
use crate::processes::cpu_seconds;

/// Row `i` holds `i * STEP % A_VALUES` and `i % B_VALUES`. As doubles, their sums are exact.
const STEP: u64 = 48_271;
const A_VALUES: u64 = 1_000_003;
const B_VALUES: u64 = 10_007;

const DECLARATIONS: [&str; 2] = [
    "CREATE RUST SCALAR SCRIPT add(a DOUBLE, b DOUBLE) RETURNS DOUBLE AS",
    "CREATE RUST SET SCRIPT total(x INT) RETURNS BIGINT AS",
];

#[derive(Args)]
pub(crate) struct Queries {
    #[command(flatten)]
    contest: Contest,
    /// The rows of `add`
    #[arg(long, default_value_t = 100_000_000, value_parser = clap::value_parser!(u64).range(1..=1 << 32))]
    rows: u64,
    /// The rows of the smaller SET query. The larger has ten times as many
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1..=1 << 28))]
    set_rows: u64,
    /// DataFusion's memory limit in MiB, for each core
    #[arg(long, default_value_t = 32)]
    memory: usize,
    /// How the Parquet files are compressed. The default is DataFusion's
    #[arg(long, default_value = "zstd(3)")]
    compression: String,
}

/// A query that gives one number.
struct Query {
    sql: String,
    expected: u64,
}

impl Queries {
    pub(crate) fn run(&self) -> Result {
        self.contest.hold(|| {
            let (folder, runtime) = (tempfile::tempdir()?, Runtime::new()?);
            let (context, scripts) = runtime.block_on(self.session())?;
            let names = ["in-process", "udf"];
            if names.iter().any(|name| self.contest.keeps(name, "add")) {
                let queries = runtime.block_on(self.add_queries(&context, folder.path()))?;
                self.compare(&runtime, &scripts, "add", names, queries)?;
            }
            let names = ["smaller", "larger"];
            if names.iter().any(|name| self.contest.keeps(name, "set")) {
                let query = |rows| runtime.block_on(self.set_query(&context, folder.path(), rows));
                let queries = [query(self.set_rows)?, query(self.set_rows * 10)?];
                self.compare(&runtime, &scripts, "set", names, queries)?;
            }
            Ok(())
        })
    }

    async fn session(&self) -> Result<(SessionContext, Scripts)> {
        let config = SessionConfig::new();
        let pool = Arc::new(FairSpillPool::new((self.memory << 20) * config.target_partitions()));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc()?;
        let context = SessionContext::new_with_config_rt(config, runtime);
        context.register_udf(in_process_add());
        let runner = RunnerCommand::new(std::env::current_exe()?).arg("serve-udf");
        let languages = Languages::default().with("RUST", runner);
        let scripts = Scripts::builder().languages(languages).install(&context)?;
        for declaration in DECLARATIONS {
            scripts.sql(declaration).await?;
        }
        Ok((context, scripts))
    }

    async fn add_queries(&self, context: &SessionContext, folder: &Path) -> Result<[Query; 2]> {
        let table = self.write_table(context, folder, self.rows, "DOUBLE").await?;
        let expected = (0..self.rows).map(|row| row * STEP % A_VALUES + row % B_VALUES).sum();
        Ok(["in_process_add", "add"].map(|function| Query {
            sql: format!("SELECT SUM({function}(a, b)) FROM {table}"),
            expected,
        }))
    }

    /// The groups are scattered over the file. Each total is weighted by its key, so that a row in
    /// the wrong group shows.
    async fn set_query(&self, context: &SessionContext, folder: &Path, rows: u64) -> Result<Query> {
        let table = self.write_table(context, folder, rows, "BIGINT").await?;
        let totals = format!("SELECT b, total(a) AS t FROM {table} GROUP BY b");
        Ok(Query {
            sql: format!("SELECT CAST(SUM(t * (b % 7 + 1)) AS DOUBLE) FROM ({totals})"),
            expected: (0..rows).map(|row| row * STEP % A_VALUES * (row % B_VALUES % 7 + 1)).sum(),
        })
    }

    /// Writes and registers a Parquet file with the columns `A` and `B`, and gives the table's name.
    async fn write_table(
        &self,
        context: &SessionContext,
        folder: &Path,
        rows: u64,
        sql_type: &str,
    ) -> Result<String> {
        let table = format!("\"{sql_type}_{rows}\"");
        let path = folder.join(format!("{sql_type}_{rows}.parquet"));
        let path = path.to_str().ok_or("the temporary folder's name is not UTF-8")?;
        let a = format!("CAST(value * {STEP} % {A_VALUES} AS {sql_type}) AS \"A\"");
        let b = format!("CAST(value % {B_VALUES} AS {sql_type}) AS \"B\"");
        let values =
            SessionContext::new().sql(&format!("SELECT {a}, {b} FROM range({rows})")).await?;
        let mut options = datafusion::config::TableParquetOptions::default();
        options.global.compression = Some(self.compression.parse()?);
        values.write_parquet(path, Default::default(), Some(options)).await?;
        context.register_parquet(&table, path, Default::default()).await?;
        Ok(table)
    }

    /// Prints each query's times after a run to warm up, and how many times as long the second takes.
    fn compare(
        &self,
        runtime: &Runtime,
        scripts: &Scripts,
        case: &str,
        names: [&str; 2],
        queries: [Query; 2],
    ) -> Result {
        let time = |query: &Query| runtime.block_on(query.time(scripts));
        queries.iter().try_for_each(|query| time(query).map(drop))?;
        let contenders = Vec::from_iter(names.into_iter().zip(queries));
        let figures = self.contest.compare(case, &contenders, |_, query| time(query))?;
        for &(name, [seconds, cpu_seconds]) in &figures {
            print(name, case, seconds, "s")?;
            print(name, case, cpu_seconds, "cpu-s")?;
        }
        if let [(first, before), (second, after)] = figures[..] {
            print(&format!("{second}/{first}"), case, after[0] / before[0], "x")?;
            print(&format!("{second}/{first}"), case, after[1] / before[1], "cpu-x")?;
        }
        Ok(())
    }
}

impl Query {
    /// The seconds by the clock, and on the processors of the engine and its runners.
    async fn time(&self, scripts: &Scripts) -> Result<[f64; 2]> {
        let (cpu_before, started) = (cpu_seconds()?, Instant::now());
        let batches = scripts.sql(&self.sql).await?.collect().await?;
        let seconds = started.elapsed().as_secs_f64();
        let column =
            batches.first().and_then(|batch| batch.column(0).as_primitive_opt::<Float64Type>());
        let result = column.and_then(|column| column.iter().next().flatten());
        if result != Some(self.expected as f64) {
            return Err(format!("{} gave {result:?}, and not {}", self.sql, self.expected).into());
        }
        Ok([seconds, cpu_seconds()? - cpu_before])
    }
}

/// The example runner's `add`, as one Arrow kernel.
fn in_process_add() -> ScalarUDF {
    let add = |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let [a, b] = [0, 1].map(|position| arrays[position].as_primitive::<Float64Type>());
        let sums: Float64Array = binary(a, b, |a, b| a + b)?;
        Ok(ColumnarValue::Array(Arc::new(sums)))
    };
    let (arguments, result) = (vec![DataType::Float64; 2], DataType::Float64);
    create_udf("in_process_add", arguments, result, Volatility::Immutable, Arc::new(add))
}
