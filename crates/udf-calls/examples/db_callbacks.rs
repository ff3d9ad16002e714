//! A script asks the DB for a connection and runs a query, each as far as the DB has granted it.
//!
//! `cargo run -p udf-calls --example db_callbacks`

use std::future::pending;

use arrow_array::record_batch;
use futures_util::TryStreamExt;
use udf_calls::calls::{ExecuteQuery, ExecuteScript, GetConnection};
use udf_calls::db::{self, Callbacks};
use udf_calls::payloads::{BoundParameter, ConnectionInformation, Query, ScriptArguments};
use udf_calls::transport::LocalStream;
use udf_calls::types::Shape;
use udf_calls::{CallContext, CallExt, Config, Error, ErrorCode, Metadata, Router, runner};

const SQL: &str = "SELECT file FROM uploads WHERE owner = ?";

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<(), tower::BoxError> {
    let (near, far) = LocalStream::pair()?;
    tokio::spawn(runner::serve(far, Config::default(), Router::new().route(list_files), pending()));

    let callbacks = Callbacks::over(Router::new().route(execute_query))
        .grant_call("execute_query")
        .connection("FTP", ConnectionInformation::new("password", "ftp://files", "ann", "secret"));
    let client = db::connect_with(near, Config::default(), callbacks).await?;

    let metadata = Metadata::builder("list_files", Shape::SCALAR_EMITS).build();
    let call = ExecuteScript { metadata, script_arguments: ScriptArguments::new() };
    let table: Vec<_> = client.fetch(call).try_collect().await?;
    println!("{:?}", table[0].column(0));
    assert_eq!(table, [record_batch!(("file", Utf8, ["ann/sales.csv"]))?]);
    Ok(client.close().await?)
}

/// The DB's engine. This one knows a single statement.
async fn execute_query(call: ExecuteQuery, mut context: CallContext) -> Result<(), Error> {
    let (SQL, [BoundParameter { value: Some(owner), .. }]) =
        (call.query.sql.as_str(), call.query.parameters.as_slice())
    else {
        return Err(Error::new(ErrorCode::PermissionDenied, "scripts may only list uploads"));
    };
    let files = record_batch!(("file", Utf8, [format!("{owner}/sales.csv")]));
    context.output.send(files.map_err(|error| Error::new(ErrorCode::Internal, error))?).await
}

/// The runner's side.
async fn list_files(_: ExecuteScript, mut context: CallContext) -> Result<(), Error> {
    let db = context.caller;
    let denied = db.invoke(GetConnection { connection_name: "PAYROLL".into() }).await;
    println!("{denied:?}");

    let ftp = db.invoke(GetConnection { connection_name: "FTP".into() }).await?;
    let owner = BoundParameter::new("VARCHAR(128)").with_value(ftp.user);
    let mut files = db.fetch(ExecuteQuery { query: Query::new(SQL).with_parameters(vec![owner]) });
    while let Some(batch) = files.try_next().await? {
        context.output.send(batch).await?;
    }
    Ok(())
}
