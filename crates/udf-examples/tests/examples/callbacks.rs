//! What scripts ask of the DB.

use arrow_array::LargeStringArray;
use futures_util::TryStreamExt;
use udf_calls::calls::ExecuteQuery;
use udf_calls::db::Callbacks;
use udf_calls::payloads::ConnectionInformation;
use udf_calls::{CallContext, CallExt, Error, ErrorCode, Router};

use crate::operations::execute;
use crate::support::*;

fn of_name(script: &str) -> String {
    format!("SCALAR {script}(name VARCHAR(9)) RETURNS VARCHAR(99)")
}

#[tokio::test]
async fn connections_and_scripts_need_grants() {
    let ftp = ConnectionInformation { user: "alice".into(), ..Default::default() };
    let db = Db::granting(Callbacks::new().connection("FTP", ftp).script("LIB", "x = 1")).await;
    assert_eq!(db.rows(&of_name("connection_user"), &["ftp", "NULL"]).await, ["alice", "NULL"]);
    assert_eq!(db.rows(&of_name("script_source"), &["lib"]).await, ["x = 1"]);
    for script in ["connection_user", "script_source"] {
        assert_fails(
            db.run(&of_name(script), &["other"]).await,
            ErrorCode::PermissionDenied,
            &format!("{script}: the"),
        );
    }
    assert_eq!(db.rows(&of_name("user_or_guest"), &["other", "ftp"]).await, ["guest", "alice"]);
    assert_fails(
        db.run("SCALAR row_count(id INT) RETURNS INT", &["1"]).await,
        ErrorCode::PermissionDenied,
        "execute_query",
    );
}

/// Answers a query with a batch for its SQL and one for each parameter, and then fails if the SQL says so.
async fn mirror() -> Db {
    let engine = Router::new().route(async |ExecuteQuery { query }, mut context: CallContext| {
        let parameters =
            query.parameters.iter().map(|bound| format!("{} {:?}", bound.type_name, bound.value));
        for text in [query.sql.clone()].into_iter().chain(parameters) {
            context.output.send(batch(LargeStringArray::from(vec![text]))).await?;
        }
        if query.sql == "FAIL" {
            Err(Error::new(ErrorCode::NotFound, "no such table"))
        } else {
            Ok(())
        }
    });
    Db::granting(Callbacks::over(engine).grant_call("execute_query")).await
}

#[tokio::test]
async fn queries_bind_parameters_and_stream_results() {
    let db = mirror().await;
    let rows = db
        .rows("SCALAR lookup(id INT, name VARCHAR(9)) EMITS (text VARCHAR(99))", &["NULL|'; --"])
        .await;
    assert_eq!(rows, ["SELECT ?, ?", "DECIMAL(18,0) None", r#"VARCHAR(2000000) Some("'; --")"#]);
    assert_eq!(db.rows("SCALAR row_count(id INT) RETURNS INT", &["1", "2"]).await, ["2", "2"]);
}

#[tokio::test]
async fn a_callback_that_the_db_lacks_is_the_fault_of_the_script() {
    let db = Db::granting(Callbacks::new().grant_call("execute_query")).await;
    assert_fails(
        db.client.invoke(execute("forward", "sql", "SELECT")).await,
        ErrorCode::ScriptError,
        "execute_query",
    );
}

#[tokio::test]
async fn an_executed_script_forwards_a_result_or_its_failure() {
    let db = mirror().await;
    let forward = |sql| db.client.fetch(execute("forward", "sql", sql)).try_collect::<Vec<_>>();
    assert_eq!(forward("SELECT").await.unwrap(), [batch(LargeStringArray::from(vec!["SELECT"]))]);
    assert_fails(forward("FAIL").await, ErrorCode::NotFound, "forward: no such table");
}
