//! Scripts that ask the DB.

use std::io::{self, Write};

use udf_sdk::{Context, Definition, Emitter, LargeValue, Result, Runner, scalar};

pub(crate) fn add_to(runner: Runner) -> Runner {
    let forward = Definition::new("forward", "").on_execute(|cx, arguments, table| {
        let mut result = cx.query(&arguments.parameters[0].value, ());
        while let Some(batch) = result.next_batch().wait()? {
            table.send(batch)?;
        }
        Ok(())
    });
    runner
        .script(forward)
        .script(lookup)
        .script(row_count)
        .script(user_or_guest)
        .script(framed)
        .script(abandoned)
}

#[scalar(emits(text))]
fn lookup(cx: &Context, id: Option<i64>, name: &str, out: &mut Emitter<&str>) -> Result<()> {
    cx.query("SELECT ?, ?", (id, name)).for_each_row::<&str>(|text| out.emit(text))
}

#[scalar]
async fn row_count(cx: &Context<'_>, id: i64) -> Result<u64> {
    cx.query("SELECT ?", id).finish().await
}

#[scalar]
async fn user_or_guest(cx: &Context<'_>, name: &str) -> String {
    cx.connection(name).await.map_or("guest".into(), |connection| connection.user)
}

/// The value between `<` and `>`.
#[scalar]
fn framed(cx: &Context, value: LargeValue) -> Result<LargeValue> {
    let mut copy = cx.write_value();
    copy.write_all(b"<")?;
    io::copy(&mut cx.read_value(value), &mut copy)?;
    copy.write_all(b">")?;
    copy.finish()
}

#[scalar]
fn abandoned(cx: &Context, bytes: u32) -> Result<LargeValue> {
    cx.write_value().write_all(&vec![1; bytes as usize])?;
    cx.write_value().finish()
}
