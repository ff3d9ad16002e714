//! Values that are read and written as streams.

use std::future::ready;
use std::io;

use arrow_array::cast::AsArray;
use arrow_array::{FixedSizeBinaryArray, RecordBatch};
use futures_util::TryStreamExt;
use tokio::io::AsyncRead;
use udf_calls::calls::WriteValue;
use udf_calls::db::{Callbacks, LargeValues, ValueScope};
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{Config, Error, ErrorCode, LargeValue, Metadata, Router};

use crate::support::*;

fn framed() -> Metadata {
    Metadata::builder("framed", Shape::SCALAR_RETURNS)
        .large_input("value")
        .large_output("framed")
        .build()
}

fn offer<R: AsyncRead + Send + 'static>(
    scope: &ValueScope,
    open: impl Fn() -> R + Send + Sync + 'static,
) -> RecordBatch {
    cell(scope.offer(move || ready(Ok(open()))).unwrap())
}

fn cell(handle: LargeValue) -> RecordBatch {
    batch(FixedSizeBinaryArray::try_from_iter([handle.0].into_iter()).unwrap())
}

async fn result(db: &Db, script: &Metadata, input: RecordBatch) -> Result<LargeValue, Error> {
    let output: Vec<_> = db.stream(script, [input]).try_collect().await?;
    Ok(LargeValue(output[0].columns.column(0).as_fixed_size_binary().value(0).try_into().unwrap()))
}

async fn discarding(max_bytes: u64) -> (Db, ValueScope) {
    let values =
        LargeValues::new().writing_to(max_bytes, |_| ready(io::Result::Ok(tokio::io::sink())));
    (Db::granting(Callbacks::new().large_values(&values)).await, values.scope())
}

#[tokio::test]
async fn a_value_goes_both_ways_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_owned();
    let values = LargeValues::new()
        .writing_to(u64::MAX, move |handle| tokio::fs::File::create(path.join(handle.to_string())));
    let (db, scope) = (Db::granting(Callbacks::new().large_values(&values)).await, values.scope());
    for len in [0, 1, (256 << 10) - 2, 3_000_001] {
        let bytes: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        let due = [b"<", &bytes[..], b">"].concat();
        let handle = result(&db, &framed(), offer(&scope, move || io::Cursor::new(bytes.clone())))
            .await
            .unwrap();
        assert!(
            std::fs::read(folder.path().join(handle.to_string())).unwrap() == due,
            "{len} bytes"
        );
    }
}

#[tokio::test]
async fn a_failed_read_or_write_fails_the_call_with_its_cause() {
    let (db, scope) = discarding(1 << 20).await;
    assert_fails(
        result(&db, &framed(), cell(LargeValue([0; 16]))).await,
        ErrorCode::NotFound,
        "no value has the handle",
    );
    let endless = offer(&scope, || tokio::io::repeat(7));
    assert_fails(
        result(&db, &framed(), endless).await,
        ErrorCode::LimitExceeded,
        "limit of 1048576 bytes",
    );
}

#[tokio::test]
async fn an_abandoned_value_does_not_disturb_the_next() {
    let (db, scope) = discarding(u64::MAX).await;
    let script = Metadata::builder("abandoned", Shape::SCALAR_RETURNS)
        .input(parse_columns("bytes INT").unwrap());
    let handle =
        result(&db, &script.large_output("empty").build(), integers([1_000_000])).await.unwrap();
    assert_eq!(scope.claim(handle).unwrap(), 0);
}

#[tokio::test]
async fn a_malformed_handle_of_the_db_is_an_invalid_payload() {
    let garbled = Router::new().route(async |_: WriteValue, _| Ok("abc".to_owned()));
    let db = Db::start().await;
    let callbacks = Callbacks::over(garbled).grant_call("write_value");
    let client = db.runner.connect_with(Config::default(), callbacks).await.unwrap();
    let script = Metadata::builder("abandoned", Shape::SCALAR_RETURNS)
        .input(parse_columns("bytes INT").unwrap());
    assert_fails(
        result(&Db { client, ..db }, &script.large_output("empty").build(), integers([0])).await,
        ErrorCode::InvalidPayload,
        "32 hex digits",
    );
}

#[tokio::test]
async fn a_hash_is_not_taken_for_a_handle() {
    let outcome =
        Db::start().await.run("SCALAR framed(value HASHTYPE) RETURNS HASHTYPE", &[]).await;
    assert_fails(
        outcome,
        ErrorCode::InvalidPayload,
        r#"column "value" is a large value to the script, but not to the DB"#,
    );
}
