//! Spans and counters, and what stays out of them.

use std::cell::RefCell;
use std::io;
use std::sync::Once;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tower::{ServiceBuilder, ServiceExt, service_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use udf_calls::calls::{GenerateSqlForImportSpec, GetConnection};
use udf_calls::db::Callbacks;
use udf_calls::payloads::{ConnectionInformation, ImportSpecification};
use udf_calls::runner::RunCall;
use udf_calls::types::Shape;
use udf_calls::{
    CallContext, CallExt, Config, Error, Metadata, Payloads, Request, Response, Router,
};

use crate::support::*;

thread_local! {
    static LOG: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.as_mut().map_or(Ok(bytes.len()), |log| log.write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// All that `test` logs. The subscriber is global, since tracing caches each call site's interest
/// across threads.
fn log_of(test: impl Future<Output = ()>) -> String {
    static SUBSCRIBER: Once = Once::new();
    SUBSCRIBER.call_once(|| {
        let all = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        all.with_span_events(FmtSpan::CLOSE).with_ansi(false).with_writer(|| ThreadLog).init();
    });
    LOG.set(Some(Vec::new()));
    in_virtual_time(async {
        test.await;
        assert_waits(std::future::pending::<()>()).await;
    });
    String::from_utf8(LOG.take().unwrap()).unwrap()
}

#[track_caller]
fn assert_logged(log: &str, parts: &[&str]) {
    assert!(
        log.lines().any(|line| parts.iter().all(|part| line.contains(part))),
        "{parts:?}\n{log}"
    );
}

#[test]
fn both_ends_count_rows_bytes_and_the_wait_for_credit() {
    let mut waited = Duration::ZERO;
    let log = log_of(async {
        let slow = Router::new().on_run(async |call: RunCall| {
            tokio::time::sleep(Duration::from_secs(2)).await;
            scripts::echo(call).await
        });
        let client = Link::Stream.connect_with(narrow(), slow, Callbacks::new()).await;
        run(&client, &numeric("slow", Shape::SCALAR_RETURNS), [numbers(0..1000)]).await.unwrap();
        let traffic = client.traffic();
        assert_eq!((traffic.rows_sent, traffic.rows_received), (1000, 1000));
        assert!((8000..9000).contains(&traffic.bytes_sent), "{traffic:?}");
        waited = traffic.credit_wait;
    });
    assert_eq!(waited.as_secs(), 2);
    let wait = format!("credit_wait_us={}", waited.as_micros());
    let counts = ["name=Run", "stream=1", "rows_sent=1000", "rows_received=1000", "bytes_sent=8"];
    assert_logged(&log, &[&counts[..], &["side=\"client\"", &wait]].concat());
    assert_logged(&log, &[&counts[..], &["side=\"server\""]].concat());
    assert!(!log.contains("error="));
}

#[test]
fn spans_tell_how_a_call_failed() {
    let log = log_of(async {
        let client = Link::Stream.connect(scripts::router()).await;
        run(&client, &numeric("fail", Shape::SET_EMITS), [numbers([1])]).await.unwrap_err();
        let input = feed([numbers([1])]).chain(stream::pending());
        client.run(&numeric("echo", Shape::SET_EMITS), input).next().await.unwrap().unwrap();
    });
    for side in ["side=\"client\"", "side=\"server\""] {
        assert_logged(&log, &[side, "stream=1", "error=\"script_error\""]);
        assert_logged(&log, &[side, "stream=3", "error=\"cancelled\"", "rows_sent=1 "]);
    }
}

#[test]
fn a_calls_name_cannot_flood_or_steer_the_log() {
    let log = log_of(async {
        let request = Request::new(format!("\u{1b}[2J\n{}", "ä".repeat(300)), Payloads::new());
        Link::Stream.connect(Router::new()).await.oneshot(request).await.unwrap_err();
    });
    assert_logged(&log, &["side=\"server\"", "\\u{1b}[2J\\nää"]);
    assert!(!log.contains(&"ä".repeat(64)) && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn no_log_error_or_debug_output_shows_a_password() {
    let login = ConnectionInformation::new("password", "ftp://files", "ann", "hunter2");
    let log = log_of(async {
        let logging = ServiceBuilder::new()
            .map_request(|request: Request| {
                tracing::info!(?request, metadata = ?request.payloads.metadata());
                request
            })
            .map_response(|response: Response| {
                tracing::info!(?response);
                response
            });
        let import = async |call: GenerateSqlForImportSpec, context: CallContext| {
            let ask = GetConnection { connection_name: "FTP".into() };
            let login = context.caller.invoke(ask).await?;
            tracing::info!(?call, ?context, ?login);
            Ok(format!("IMPORT USER 'ann' IDENTIFIED BY '{}'", login.password.expose()))
        };
        let callbacks = Callbacks::new().connection("FTP", login.clone());
        let builder = Metadata::builder("import", Shape::SET_EMITS).source("key = 'hunter2'");
        tracing::info!(?callbacks, ?builder);
        let router = logging.service(Router::new().route(import));
        let client =
            Link::Stream.connect_with(Config::default(), router, logging.service(callbacks)).await;
        let import_specification =
            ImportSpecification::new(false).with_connection_information(login);
        let call = GenerateSqlForImportSpec { metadata: builder.build(), import_specification };
        assert!(logging.service(client).invoke(call).await.unwrap().contains("hunter2"));

        for text in [r#"{"password": ["hunter2"]}"#, r#"{"password": "hunter2"#, r#""hunter2""#] {
            let garbled = service_fn(move |_| async move {
                let payloads = Payloads::new().with("connection_information", &text.to_owned());
                Ok::<_, Error>(Response { payloads })
            });
            let error =
                garbled.invoke(GetConnection { connection_name: "FTP".into() }).await.unwrap_err();
            tracing::info!(%error, debug = ?error);
        }
    });
    assert_logged(&log, &["login=", "ann"]);
    assert_logged(&log, &["response=", "connection_information"]);
    assert_logged(&log, &["error=", "invalid_payload"]);
    assert!(!log.contains("hunter2"), "{log}");
}
