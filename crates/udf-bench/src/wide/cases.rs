//! The jobs of the survey. Each makes its input and its right result from the same random numbers, as CSV.

use std::collections::BTreeMap;

use fastrand::Rng;

pub(super) struct Case {
    pub name: &'static str,
    /// The script and its options.
    pub command: &'static str,
    /// The extensions of the input and of the output.
    pub formats: [&'static str; 2],
    /// The names and SQL types of the input's columns.
    pub columns: Vec<(String, &'static str)>,
    /// How many plain rows one of its rows counts for.
    pub weight: usize,
    pub table: Box<MakeTable>,
}

/// Takes the number of rows.
type MakeTable = dyn Fn(&mut Rng, usize) -> Table;

/// Lines without a header.
#[derive(Default)]
pub(super) struct Table {
    pub input: String,
    pub result: String,
}

const CSV: [&str; 2] = ["csv"; 2];
const JSON: [&str; 2] = ["jsonl"; 2];
const PARQUET: [&str; 2] = ["parquet"; 2];
const TEXT: &str = "VARCHAR(2000000)";
const PAIR: &[&str] = &["INT", "INT"];
const MIXED: &[&str] = &["INT", "DECIMAL(9,2)", "DATE", TEXT, "BOOLEAN"];

pub(super) fn all() -> Vec<Case> {
    let typed = |name, sql_type, cell| Case::new(name, "echo", CSV, &[sql_type], echoed(cell));
    let mixed = |name, formats| Case::new(name, "echo", formats, MIXED, echoed(mixed_row));
    let add = |name, command, formats| Case::new(name, command, formats, PAIR, by_row(sum));
    let wide = |name, formats| {
        let row = |rng: &mut Rng| joined(1_000, ",", || rng.u32(..1_000_000).to_string());
        Case { weight: 250, ..Case::new(name, "echo", formats, &["INT"; 1_000], echoed(row)) }
    };
    let total = |name, command, key| Case::new(name, command, PARQUET, PAIR, totals(key));
    let scattered: fn(&mut Rng, usize) -> usize = |rng, rows| rng.usize(..=rows / 10);
    let by_key = "total --group-by c0";
    vec![
        typed("boolean", "BOOLEAN", |rng| rng.bool().to_string()),
        typed("decimal", "DECIMAL(9,2)", price),
        typed("long-decimal", "DECIMAL(36,0)", |rng| rng.u128(..10_u128.pow(36)).to_string()),
        typed("double", "DOUBLE", |rng| format!("{:?}", 1.0 + rng.f64())),
        typed("date", "DATE", date),
        typed("timestamp", "TIMESTAMP(6)", |rng| format!("{} {}", date(rng), clock(rng))),
        Case {
            command: "echo --time-zone Europe/Berlin",
            ..typed("local-timestamp", "TIMESTAMP(6) WITH LOCAL TIME ZONE", |rng| {
                format!("{} {}", date(rng), clock(rng))
            })
        },
        typed("year-to-month", "INTERVAL YEAR TO MONTH", |rng| {
            format!("+{:02}-{:02}", rng.u8(..100), rng.u8(..12))
        }),
        typed("day-to-second", "INTERVAL DAY TO SECOND(6)", |rng| {
            format!("+{:02} {}", rng.u8(..100), clock(rng))
        }),
        typed("hashtype", "HASHTYPE", |rng| format!("{:032x}", rng.u128(..))),
        typed("geometry", "GEOMETRY", |rng| format!("POINT ({}.5 {})", rng.u8(..), rng.u8(..))),
        typed("accented-char", "CHAR(24)", |rng| format!("{:24}", words(rng, 3))),
        typed("accented-varchar", "VARCHAR(20)", |rng| words(rng, 3)),
        typed("quoted-text", TEXT, |rng| {
            format!("\"{}, \"\"{}\"\"\"", words(rng, 2), words(rng, 1))
        }),
        Case { weight: 500, ..typed("long-text", TEXT, |rng| words(rng, 5_000)) },
        mixed("mixed-csv", CSV),
        mixed("mixed-jsonl", JSON),
        mixed("mixed-parquet", PARQUET),
        mixed("mixed-arrow", ["arrow"; 2]),
        wide("1000-columns-csv", CSV),
        wide("1000-columns-jsonl", JSON),
        wide("1000-columns-parquet", PARQUET),
        add("add-csv", "add", CSV),
        add("add-parquet", "add", PARQUET),
        add("four-workers", "add --workers 4", PARQUET),
        Case::new("many-nulls", "add --keep-empty-rows", CSV, PAIR, by_row(sum_or_null)),
        Case::new("keep", "add --args c0,c0 --keep c0,c1", PARQUET, &["INT", TEXT], by_row(kept)),
        Case { weight: 200, ..Case::new("fan-out", "split_words", CSV, &[TEXT], by_row(split)) },
        total("groups", by_key, scattered),
        total("spilled-groups", "total --group-by c0 --sort-memory 4", scattered),
        total("skewed-groups", by_key, |rng, _| (1.0 / (rng.f64() + 1e-6)) as usize),
        total("one-row-groups", by_key, |rng, _| rng.u32(..) as usize),
        Case::new("reset", "share --group-by c0", PARQUET, PAIR, shares(false)),
        Case::new("order-by", "share --group-by c0 --order-by c1", PARQUET, PAIR, shares(true)),
        Case {
            weight: 50,
            ..Case::new(
                "callbacks",
                "connection_user --allow-connection ftp",
                CSV,
                &[TEXT],
                by_row(|_| ["ftp".into(), super::FTP_USER.into()]),
            )
        },
    ]
}

impl Case {
    fn new(
        name: &'static str,
        command: &'static str,
        formats: [&'static str; 2],
        types: &[&'static str],
        table: impl Fn(&mut Rng, usize) -> Table + 'static,
    ) -> Self {
        let columns = types.iter().enumerate().map(|(at, &it)| (format!("c{at}"), it)).collect();
        Self { name, command, formats, columns, weight: 1, table: Box::new(table) }
    }
}

/// From a line of input and the lines that it gives.
fn by_row(row: impl Fn(&mut Rng) -> [String; 2]) -> impl Fn(&mut Rng, usize) -> Table {
    move |rng, rows| {
        let mut table = Table::default();
        for [input, result] in (0..rows).map(|_| row(rng)) {
            table.input.extend([&input, "\n"]);
            table.result.extend([&result, "\n"]);
        }
        table
    }
}

fn echoed(row: fn(&mut Rng) -> String) -> impl Fn(&mut Rng, usize) -> Table {
    by_row(move |rng| {
        let line = row(rng);
        [line.clone(), line]
    })
}

/// From the key of each row, and the lines that a group gives.
fn by_group(
    key: fn(&mut Rng, usize) -> usize,
    result: impl Fn(usize, Vec<u32>) -> String,
) -> impl Fn(&mut Rng, usize) -> Table {
    move |rng, rows| {
        let (mut input, mut groups) = (String::new(), BTreeMap::<_, Vec<_>>::new());
        for (key, x) in (0..rows).map(|_| (key(rng, rows), rng.u32(100..1_000))) {
            input += &format!("{key},{x}\n");
            groups.entry(key).or_default().push(x);
        }
        Table { input, result: groups.into_iter().map(|(key, xs)| result(key, xs)).collect() }
    }
}

fn totals(key: fn(&mut Rng, usize) -> usize) -> impl Fn(&mut Rng, usize) -> Table {
    by_group(key, |key, xs| format!("{key},{}\n", xs.into_iter().map(u64::from).sum::<u64>()))
}

fn shares(is_ordered: bool) -> impl Fn(&mut Rng, usize) -> Table {
    let result = move |key, mut xs: Vec<u32>| {
        if is_ordered {
            xs.sort();
        }
        let sum = f64::from(xs.iter().sum::<u32>());
        xs.into_iter().map(|x| format!("{key},{x}.0,{:?}\n", f64::from(x) / sum)).collect()
    };
    by_group(|rng, rows| rng.usize(..=rows / 100), result)
}

fn sum(rng: &mut Rng) -> [String; 2] {
    let (a, b) = (rng.u32(..1 << 30), rng.u32(..1_000));
    [format!("{a},{b}"), format!("{}.0", a + b)]
}

fn sum_or_null(rng: &mut Rng) -> [String; 2] {
    if rng.u8(..10) == 0 { sum(rng) } else { [",".into(), "\"\"".into()] }
}

fn kept(rng: &mut Rng) -> [String; 2] {
    let (number, text) = (rng.u32(..1 << 30), words(rng, 3));
    [format!("{number},{text}"), format!("{number},{text},{}.0", 2 * number)]
}

fn split(rng: &mut Rng) -> [String; 2] {
    let text = words(rng, 1_000);
    let lines = text.replace(' ', "\n");
    [text, lines]
}

fn mixed_row(rng: &mut Rng) -> String {
    let (id, price, date, name) = (rng.u32(..), price(rng), date(rng), words(rng, 3));
    format!("{id},{price},{date},{name},{}", rng.bool())
}

fn price(rng: &mut Rng) -> String {
    format!("{}.{:02}", rng.u32(..100_000), rng.u8(..100))
}

fn date(rng: &mut Rng) -> String {
    format!("{}-{:02}-{:02}", rng.u16(1950..2050), rng.u8(1..=12), rng.u8(1..=28))
}

/// Not in the hours in which zones change their clocks.
fn clock(rng: &mut Rng) -> String {
    let (hour, minute, second) = (rng.u8(4..24), rng.u8(..60), rng.u8(..60));
    format!("{hour:02}:{minute:02}:{second:02}.{:06}", rng.u32(..1_000_000))
}

fn words(rng: &mut Rng, count: usize) -> String {
    const WORDS: [&str; 8] = ["Müller", "café", "straße", "north", "Ωμέγα", "a", "word", "東京"];
    joined(count, " ", || WORDS[rng.usize(..WORDS.len())])
}

fn joined<T: std::borrow::Borrow<str>>(
    count: usize,
    separator: &str,
    item: impl FnMut() -> T,
) -> String {
    std::iter::repeat_with(item).take(count).collect::<Vec<_>>().join(separator)
}
