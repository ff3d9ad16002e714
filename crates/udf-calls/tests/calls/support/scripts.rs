//! Handlers for `Run`.

use udf_calls::calls::EchoStream;
use udf_calls::runner::{self, RunCall};
use udf_calls::{Error, ErrorCode, Ids, Router, Rows};

use super::{numbers, numbers_in};

/// Picks a script by its name.
pub(crate) fn router() -> Router {
    Router::new().route::<EchoStream, _, _>(runner::echo_stream).on_run(|call| async move {
        match call.metadata.script_name() {
            "echo" => echo(call).await,
            "repeat" => repeat(call).await,
            "sum" => sum(call).await,
            "fail" => Err(Error::new(ErrorCode::ScriptError, "it failed")),
            "panic" => panic!("the script has a bug"),
            name => Err(Error::new(ErrorCode::UnknownScript, name)),
        }
    })
}

pub(crate) async fn echo(RunCall { mut input, mut output, .. }: RunCall) -> Result<(), Error> {
    while let Some(rows) = input.next().await? {
        output.send(rows).await?;
    }
    Ok(())
}

/// Emits each value as often as its last digit says.
async fn repeat(RunCall { mut input, mut output, .. }: RunCall) -> Result<(), Error> {
    while let Some(rows) = input.next().await? {
        let values = numbers_in(&rows.columns);
        let picks: Vec<u32> = (0..)
            .zip(&values)
            .flat_map(|(row, value)| std::iter::repeat_n(row, *value as usize % 10))
            .collect();
        let columns = numbers(picks.iter().map(|&row| values[row as usize]));
        let (group_ids, row_ids) = (rows.group_ids.take(&picks), rows.row_ids.take(&picks));
        output.send(Rows { columns, group_ids, row_ids, ends_group: false }).await?;
    }
    Ok(())
}

async fn sum(RunCall { mut input, mut output, .. }: RunCall) -> Result<(), Error> {
    let mut open: Option<(u64, u64, u32)> = None;
    while let Some(rows) = input.next().await? {
        let cells = rows.group_ids.iter().zip(rows.row_ids.iter()).zip(numbers_in(&rows.columns));
        for ((group, row), value) in cells {
            if let Some((group, row, sum)) = open.take_if(|(open, ..)| *open != group) {
                output.send(result_of_group(group, row, sum)).await?;
            }
            open = Some((group, row, open.map_or(0, |(.., sum)| sum) + value));
        }
        if let Some((group, row, sum)) = open.take_if(|_| rows.ends_group) {
            output.send(result_of_group(group, row, sum)).await?;
        }
    }
    match open {
        Some((group, row, sum)) => output.send(result_of_group(group, row, sum)).await,
        None => Ok(()),
    }
}

pub(crate) fn result_of_group(group: u64, row: u64, value: u32) -> Rows {
    let (group_ids, row_ids) = (Ids::constant(group, 1), Ids::constant(row, 1));
    Rows { columns: numbers([value]), group_ids, row_ids, ends_group: true }
}
