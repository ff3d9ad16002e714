//! Each form of script.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use udf_sdk::arrow_array::{BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use udf_sdk::types::{Columns, Shape, Signature};
use udf_sdk::{
    Definition, Emitter, Expanded, Group, Result, Runner, aggregate, batch, scalar, set,
};

pub(crate) fn add_to(runner: Runner) -> Runner {
    let lazy = Signature::new(Shape::SCALAR_EMITS, Columns::Dynamic, Columns::Dynamic);
    runner
        .script(twice)
        .script(nothing)
        .script(or_default)
        .script(repeat)
        .script(parse_all)
        .script(occurrence)
        .script(careless)
        .script(scaled)
        .script(signs)
        .script(positives)
        .script(width)
        .script(short)
        .script(first)
        .script(numbered)
        .script(size_and_last)
        .script(undeclared_reset)
        .script(Characters::script)
        .script(Definition::new("lazy", "").on_run(lazy, |_, _| Ok(())))
}

#[scalar(emits(n))]
fn twice() -> [i64; 2] {
    [1, 2]
}

#[scalar]
fn nothing(_x: i64) -> Option<i64> {
    None
}

#[scalar(name = "coalesce", returns = "VARCHAR(5)")]
fn or_default<'a>(#[sql("VARCHAR(5)")] text: Option<&'a str>, default: &'a str) -> &'a str {
    text.unwrap_or(default)
}

#[scalar]
fn repeat(text: &str, times: u32) -> String {
    text.repeat(times as usize)
}

#[scalar(emits(position, number = "DECIMAL(9,0)"))]
fn parse_all(text: &str) -> Result<impl Iterator<Item = Result<(usize, i32)>>> {
    let list = text.strip_prefix('=').ok_or("a list begins with =")?;
    Ok(list.split(',').enumerate().map(|(position, cell)| Ok((position, cell.parse()?))))
}

#[scalar]
fn occurrence(word: String, #[state] seen: &mut HashMap<String, i64>) -> i64 {
    *seen.entry(word).and_modify(|count| *count += 1).or_insert(1)
}

#[scalar(emits(x, half))]
fn careless(x: i64, out: &mut Emitter<(i64, Result<i64>)>) {
    let _ = out.emit((x, if x % 2 == 0 { Ok(x / 2) } else { Err("odd".into()) }));
}

#[batch]
fn scaled(x: &Float64Array) -> Float64Array {
    x.unary(|x| x * 10.0)
}

#[batch(emits(is_negative, sign))]
async fn signs(x: &Int64Array) -> Result<(BooleanArray, StringArray)> {
    let signs = x.iter().map(|x| x.map(|x| if x < 0 { "-" } else { "+" }));
    Ok((BooleanArray::from_unary(x, |x| x < 0), signs.collect()))
}

#[batch(emits(x))]
fn positives(x: &Int64Array) -> Expanded<Int64Array> {
    let (origins, kept): (_, Vec<_>) =
        (0..).zip(x).filter(|(_, x)| x.is_some_and(|x| x > 0)).unzip();
    Expanded { columns: kept.into(), origins }
}

#[batch]
fn width(batch: &RecordBatch) -> Int64Array {
    Int64Array::from_value(batch.num_columns() as i64, batch.num_rows())
}

#[batch]
fn short(x: &Int64Array) -> Int64Array {
    x.slice(1, x.len() - 1)
}

#[set(input(x))]
fn first(group: &mut Group<i64>) -> Result<Option<i64>> {
    group.next()
}

/// Asks for the size when it has read `ask_at` rows.
#[set(input(x, ask_at), emits(x, size), rewinds)]
async fn numbered(
    group: &mut Group<'_, (i64, u32)>,
    out: &mut Emitter<'_, (i64, Option<u64>)>,
) -> Result<()> {
    let mut read = 0;
    while let Some((x, ask_at)) = group.next()? {
        read += 1;
        out.emit((x, (read >= ask_at).then(|| group.size()).transpose()?))?;
    }
    Ok(())
}

#[set(input(text), emits(size, last), rewinds)]
fn size_and_last(group: &mut Group<&str>) -> Result<Option<(u64, usize)>> {
    let (size, mut last) = (group.size()?, None);
    while let Some(text) = group.next()? {
        last = Some((size, text.len()));
    }
    Ok(last)
}

#[set(input(x))]
fn undeclared_reset(group: &mut Group<i64>) -> bool {
    group.reset().is_ok()
}

#[derive(Default, Serialize, Deserialize)]
struct Characters(usize);

#[aggregate]
impl Characters {
    fn update(&mut self, ascii: &str) {
        self.0 += ascii.len();
    }

    fn merge(&mut self, later: Self) {
        self.0 += later.0;
    }

    fn finish(&self) -> usize {
        self.0
    }
}
