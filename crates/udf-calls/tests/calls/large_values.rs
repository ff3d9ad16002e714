//! Values that travel in chunks beside the rows.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;
use tokio::fs::File;
use udf_calls::calls::{ReadValue, WriteValue};
use udf_calls::db::{Callbacks, LargeValues};
use udf_calls::{CallExt, Client, Error, ErrorCode, LargeValue, ValueChunks};

use crate::support::*;

fn storing(max_bytes: u64) -> (LargeValues, Arc<TempDir>) {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let target = folder.clone();
    let create = move |handle: LargeValue| File::create(target.path().join(handle.to_string()));
    (LargeValues::new().writing_to(max_bytes, create), folder)
}

fn read(db: &Client, handle: LargeValue) -> udf_calls::CallStream<ReadValue> {
    db.fetch(ReadValue { value_handle: handle.to_string() })
}

async fn write(
    db: &Client,
    chunks: impl futures_util::Stream<Item = Result<RecordBatch, Error>> + Send + 'static,
) -> Result<LargeValue, Error> {
    let handle = db.exchange(WriteValue, ValueChunks::schema(), chunks).reply().await?;
    udf_calls::parse_value_handle(&handle)
}

fn zeros(bytes: usize) -> impl futures_util::Stream<Item = Result<RecordBatch, Error>> {
    stream::iter([ValueChunks::batch(vec![0; bytes])])
}

#[test]
fn a_value_is_read_and_written_back_at_the_same_time() {
    everywhere(|link| async move {
        let (values, folder) = storing(1 << 30);
        let (db, _run) = during_a_run(link, Callbacks::new().large_values(&values)).await;
        let scope = values.scope();
        for len in [0, 1, LargeValue::CHUNK_BYTES, (10 << 20) + 1] {
            let mut bytes = (0..=250).collect::<Vec<u8>>().repeat(len / 251 + 1);
            bytes.truncate(len);
            let value = Arc::<[u8]>::from(&*bytes);
            let open = move || std::future::ready(Ok(Cursor::new(value.clone())));
            let copy = write(&db, read(&db, scope.offer(open).unwrap())).await.unwrap();
            assert_eq!(scope.claim(copy).unwrap(), len as u64);
            assert!(std::fs::read(folder.path().join(copy.to_string())).unwrap() == bytes);
            assert_fails(scope.claim(copy), ErrorCode::InvalidData, "has not written");
        }
    });
}

#[test]
fn an_endless_value_is_read_as_it_is_consumed_and_only_within_its_scope() {
    everywhere(|link| async move {
        let values = LargeValues::new();
        let (db, _run) = during_a_run(link, Callbacks::new().large_values(&values)).await;
        let scope = values.scope();
        let handle = scope.offer(async || Ok(tokio::io::repeat(7))).unwrap();
        let mut chunks = read(&db, handle);
        assert_eq!(
            ValueChunks::bytes(&chunks.next().await.unwrap().unwrap()).unwrap()[..3],
            [7; 3]
        );

        drop(scope);
        assert_fails(chunks.reply().await, ErrorCode::NotFound, "no value has the handle");
        assert_fails(
            read(&db, handle).reply().await,
            ErrorCode::NotFound,
            "no value has the handle",
        );
        let malformed = db.invoke(ReadValue { value_handle: "+f".repeat(16) }).await;
        assert_fails(malformed, ErrorCode::InvalidPayload, "32 hex digits");
    });
}

#[tokio::test]
async fn writing_needs_storage_a_scope_and_room() {
    let reading_only = LargeValues::new();
    let _scope = reading_only.scope();
    let (db, _run) = during_a_run(Link::Ring, Callbacks::new().large_values(&reading_only)).await;
    assert_fails(write(&db, zeros(1)).await, ErrorCode::PermissionDenied, "no large values");

    let (values, _folder) = storing(100_000);
    let (db, _run) = during_a_run(Link::Ring, Callbacks::new().large_values(&values)).await;
    assert_fails(write(&db, zeros(1)).await, ErrorCode::PermissionDenied, "no large values");
    let scope = values.scope();
    for _ in 0..3 {
        scope.claim(write(&db, zeros(90_000)).await.unwrap()).unwrap();
    }
    write(&db, zeros(60_000)).await.unwrap();
    assert_fails(write(&db, zeros(60_000)).await, ErrorCode::LimitExceeded, "100000 bytes");
    let empty_values = stream::repeat(()).take(30).then(|()| write(&db, stream::empty()));
    assert_fails(empty_values.try_collect::<Vec<_>>().await, ErrorCode::LimitExceeded, "100000");
}

#[tokio::test]
async fn a_value_that_breaks_off_or_has_another_type_cannot_be_claimed() {
    let (values, folder) = storing(1 << 30);
    let (db, _run) = during_a_run(Link::Ring, Callbacks::new().large_values(&values)).await;
    let scope = values.scope();
    let broken = stream::iter([Err(Error::new(ErrorCode::ScriptError, "it broke off"))]);
    let chunks = stream::repeat(()).take(30).flat_map(|()| zeros(1 << 20)).chain(broken);
    assert_fails(write(&db, chunks).await, ErrorCode::ScriptError, "broke off");
    let text = db.exchange(WriteValue, texts(["a"]).schema(), feed([texts(["a"])]));
    assert_fails(text.reply().await, ErrorCode::InvalidData, "one Binary column");

    let files: Vec<_> = std::fs::read_dir(folder.path()).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 2);
    for file in files {
        let handle = LargeValue::from_hex(file.file_name().to_str().unwrap()).unwrap();
        assert_fails(scope.claim(handle), ErrorCode::InvalidData, "has not written");
    }
}

#[tokio::test]
async fn the_runner_learns_no_detail_of_a_storage_failure() {
    let values = LargeValues::new();
    let (db, _run) = during_a_run(Link::Ring, Callbacks::new().large_values(&values)).await;
    let scope = values.scope();
    let handle =
        scope.offer(async || Err::<File, _>(std::io::Error::other("/private/blobs"))).unwrap();
    let error = read(&db, handle).reply().await.unwrap_err();
    assert!(error.message().contains("storage failed") && !error.message().contains("private"));
}
