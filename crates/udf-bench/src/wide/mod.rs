//! `udf run` over each type, format and shape of job, at two sizes that are ten times apart.

mod cases;
mod usage;

use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use tempfile::TempDir;

use self::cases::{Case, Table};
pub(crate) use self::usage::Usage;
use crate::Result;
use crate::contest::{Contest, print, print_leads};

const FTP_USER: &str = "loader";
const FTP: [(&str, &str); 2] =
    [("UDF_CONNECTION_FTP_ADDRESS", "nowhere"), ("UDF_CONNECTION_FTP_USER", FTP_USER)];

#[derive(clap::Args)]
#[command(mut_arg("rounds", |rounds| rounds.default_value("3")))]
pub(crate) struct Survey {
    /// The udf command to time
    #[arg(long, default_value = "target/release/udf")]
    udf: PathBuf,
    /// The rows of the larger inputs. Cases with heavy rows take fewer
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(10..))]
    rows: u32,
    /// Decides the values in the inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    contest: Contest,
}

/// An input file, and what a run over it has to give.
struct Job {
    folder: TempDir,
    input: PathBuf,
    /// The input's types, as an option.
    types: String,
    result: String,
}

impl Survey {
    pub(crate) fn run(&self) -> Result {
        self.contest.hold(|| {
            self.start_up()?;
            cases::all().iter().try_for_each(|case| self.compare_sizes(case))
        })
    }

    fn start_up(&self) -> Result {
        let cases = cases::all();
        let add = cases.iter().find(|case| case.name == "add-csv").ok_or("add-csv is no case")?;
        let job = self.prepare(add, 10)?;
        let contenders = [("udf/version", None), ("udf/ten-rows", Some(&job))];
        let figures = self.contest.compare("start-up", &contenders, |_, job| match job {
            Some(job) => self.measure(add, job),
            None => Usage::of(Usage::command()?.arg(&self.udf).arg("--version")),
        })?;
        for (name, [seconds, ..]) in &figures {
            print(name, "start-up", seconds * 1e3, "ms")?;
        }
        print_leads("start-up", &figures, [("udf/version", "udf/ten-rows")])
    }

    fn compare_sizes(&self, case: &Case) -> Result {
        let fewer = (self.rows as usize / 10 / case.weight).max(1);
        let sizes = [("udf/small", fewer), ("udf/large", fewer * 10)];
        // An input is made only if the filters keep its case.
        let contenders = sizes.map(|(name, rows)| (name, (rows, OnceCell::new())));
        let figures = self.contest.compare(case.name, &contenders, |_, (rows, job)| {
            let job = job.get_or_init(|| self.prepare(case, *rows));
            let [seconds, cpu_seconds, peak] =
                self.measure(case, job.as_ref().map_err(|it| it.to_string())?)?;
            Ok([seconds * 1e3, cpu_seconds * 1e9 / *rows as f64, peak])
        })?;
        for (name, figures) in &figures {
            for (&figure, unit) in figures.iter().zip(["ms", "cpu-ns/row", "MB"]) {
                print(name, case.name, figure, unit)?;
            }
        }
        print_leads(case.name, &figures, [("udf/small", "udf/large")])
    }

    /// `udf` itself turns the CSV into other formats. A fault there fails the comparison with the result too.
    fn prepare(&self, case: &Case, rows: usize) -> Result<Job> {
        let Table { input: lines, result } = (case.table)(&mut Rng::with_seed(self.seed), rows);
        let (names, types): (Vec<_>, Vec<_>) =
            case.columns.iter().map(|(name, it)| (name.as_str(), format!("{name} {it}"))).unzip();
        let (folder, types) = (tempfile::tempdir()?, format!("--types={}", types.join(",")));
        let csv = folder.path().join("in.csv");
        fs::write(&csv, format!("{}\n{lines}", names.join(",")))?;
        let input = csv.with_extension(case.formats[0]);
        if input != csv {
            output_of(self.echo().arg(&csv).arg(&types).arg("-o").arg(&input))?;
        }
        Ok(Job { folder, input, types, result })
    }

    fn measure(&self, case: &Case, job: &Job) -> Result<[f64; 3]> {
        let output = job.folder.path().join("out").with_extension(case.formats[1]);
        let mut command = Usage::command()?;
        command.envs(FTP).arg(&self.udf).arg("run").args(case.command.split(' '));
        let figures = Usage::of(command.arg(&job.input).arg(&job.types).arg("-o").arg(&output))?;
        let csv = match case.formats[1] {
            "csv" => fs::read_to_string(&output)?,
            // JSON Lines would be read as doubles, which lose the zeros at a decimal's end.
            "jsonl" => output_of(self.echo().arg(&output).arg(&job.types))?,
            _ => output_of(self.echo().arg(&output))?,
        };
        fs::remove_file(output)?;
        let lines = csv.split_once('\n').unwrap_or_default().1;
        if lines != job.result {
            let difference = lines.lines().zip(job.result.lines()).find(|(it, right)| it != right);
            let (it, right) = difference.unwrap_or(("another number of rows", "these"));
            return Err(format!("it gave {it:.200}, and not {right:.200}").into());
        }
        Ok(figures)
    }

    fn echo(&self) -> Command {
        let mut command = Command::new(&self.udf);
        command.args(["run", "echo"]);
        command
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output();
    let output = output.map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
