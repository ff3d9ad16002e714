//! Each call sees the metadata that its connection held when it opened.

use futures_util::future::try_join_all;
use tower::ServiceBuilder;
use udf_calls::calls::{DefaultOutputColumns, VirtualSchemaAdapter};
use udf_calls::payloads::CallMetadata;
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, ErrorCode, Metadata, Router};
use udf_wire::{Frame, Payload};

use crate::support::*;

fn summary(metadata: &Metadata) -> String {
    let (source, session) = (metadata.script_source(), metadata.call_metadata().session_id);
    format!("{metadata:?} {source} {session} {}", metadata.is_large_input(1))
}

fn summarising() -> Router {
    Router::new()
        .route(async |call: DefaultOutputColumns, _| Ok(summary(&call.metadata)))
        .route(async |call: VirtualSchemaAdapter, _| Ok(call.metadata.script_name().to_owned()))
}

#[test]
fn calls_that_wait_for_the_runner_keep_their_own_metadata() {
    everywhere(|link| async move {
        let one_at_a_time = ServiceBuilder::new().concurrency_limit(1).service(summarising());
        let client = link.connect(one_at_a_time).await;
        // Neighbours share some parts, which the DB then leaves out.
        let declare = |n: u64| {
            Metadata::builder(format!("script{}", n / 2), Shape::SET_EMITS)
                .source("x".repeat(n as usize % 3))
                .input(parse_columns(&format!("a VARCHAR({})", n / 3 + 1)).unwrap())
                .large_input("b")
                .call_metadata(CallMetadata { session_id: n / 5, ..CallMetadata::default() })
                .build()
        };
        let all: Vec<Metadata> = (0..25).map(declare).collect();
        let ask = |metadata: &Metadata| {
            client.invoke(DefaultOutputColumns { metadata: metadata.clone() })
        };
        let calls: Vec<_> = all.iter().map(ask).collect();
        assert_eq!(try_join_all(calls).await.unwrap(), all.iter().map(summary).collect::<Vec<_>>());
    });
}

#[test]
fn later_metadata_does_not_reach_an_open_call() {
    in_virtual_time(async {
        let mut db = Peer::as_db(summarising());
        let named = |name| Peer::payloads_of(&numeric(name, Shape::SCALAR_RETURNS));
        let request = || vec![Payload::text("virtual_schema_request", "")];
        db.send(Frame { payloads: named("first"), ..Peer::on(0) }).await;
        db.send(Peer::opening(1, "virtual_schema_adapter", Vec::new())).await;
        db.send(Frame { payloads: named("second"), ..Peer::on(0) }).await;
        db.send(Peer::opening(3, "virtual_schema_adapter", request())).await;
        assert_eq!(db.receive_close().await.payloads[0].value.as_text(), Some("second"));
        db.send(Frame { payloads: request(), ..Peer::on(1) }).await;
        assert_eq!(db.receive_close().await.payloads[0].value.as_text(), Some("first"));
    });
}

#[test]
fn missing_or_invalid_metadata_fails_each_call_until_it_is_replaced() {
    in_virtual_time(async {
        let mut db = Peer::as_db(summarising());
        let valid = Peer::payloads_of(&numeric("script", Shape::SCALAR_RETURNS));
        let steps = [
            (Vec::new(), Some("script_name is missing")),
            (valid.clone(), None),
            (vec![Payload::text("column_metadata", "{")], Some("column_metadata")),
            (Vec::new(), Some("column_metadata")),
            (valid[3..].to_vec(), None),
        ];
        for (stream_id, (payloads, fault)) in (1..).step_by(2).zip(steps) {
            db.send(Peer::opening(stream_id, "default_output_columns", payloads)).await;
            match (db.receive_close().await.error, fault) {
                (Some(error), Some(words)) => {
                    assert!(error.code == "invalid_payload" && error.message.contains(words));
                }
                (error, fault) => assert!(error.is_none() && fault.is_none(), "{error:?}"),
            }
        }
    });
}

#[test]
fn returns_needs_exactly_one_output_column() {
    in_virtual_time(async {
        let metadata = declare("echo", Shape::SCALAR_RETURNS, "a DOUBLE", "a DOUBLE, b DOUBLE");
        let output = run(&scripts::router(), &metadata, [numbers([1])]).await;
        assert_fails(output, ErrorCode::InvalidPayload, "2 are declared");

        let mut db = Peer::as_db(scripts::router());
        db.send(Peer::opening(1, "Run", Peer::payloads_of(&metadata))).await;
        assert_eq!(db.receive_close().await.error.unwrap().code, "invalid_payload");
    });
}
