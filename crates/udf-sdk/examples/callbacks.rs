//! A script that asks the DB for a connection, another script and a query's result.
//!
//! ```sh
//! cargo run -p udf-sdk --example callbacks
//! ```

mod in_process;

use udf_sdk::arrow_array::record_batch;
use udf_sdk::payloads::{ConnectionInformation, ScriptArguments};
use udf_sdk::protocol::calls::{ExecuteQuery, ExecuteScript};
use udf_sdk::protocol::db::Callbacks;
use udf_sdk::protocol::{CallContext, CallExt, Metadata, Router};
use udf_sdk::types::Shape;
use udf_sdk::{Context, Definition, Result, Runner};

fn report(cx: &Context) -> Result<()> {
    let user = cx.connection("SHOP").wait()?.user;
    let sql = cx.script_source("ORDERS_OF").wait()?;
    cx.query(&sql, user.as_str()).for_each_row::<(i64, &str)>(|(count, item)| {
        println!("{user} has ordered {count} {item}");
        Ok(())
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let runner =
        Runner::new().script(Definition::new("report", "").on_execute(|cx, _, _| report(cx)));

    // The DB grants each thing by name. This one has the same answer to every query.
    let engine = Router::new().route(async |_: ExecuteQuery, mut context: CallContext| {
        let orders = record_batch!(("count", Int64, [2, 5]), ("item", Utf8, ["lamps", "pens"]));
        context.output.send(orders.expect("the columns have one length")).await
    });
    let callbacks = Callbacks::over(engine)
        .connection("SHOP", ConnectionInformation { user: "guest".into(), ..Default::default() })
        .script("ORDERS_OF", "SELECT count, item FROM orders WHERE buyer = ?")
        .grant_call("execute_query");

    let metadata = Metadata::builder("report", Shape::SCALAR_RETURNS).build();
    let db = in_process::connect(runner, callbacks).await?;
    Ok(db.invoke(ExecuteScript { metadata, script_arguments: ScriptArguments::default() }).await?)
}
