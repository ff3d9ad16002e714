//! Scripts in somebody else's context: what it keeps, what scripts may do in it, and their runners.

use std::future::pending;
use std::sync::Arc;

use datafusion::arrow::array::record_batch;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use parking_lot::Mutex;
use tempfile::TempDir;
use udf_calls::{Config, ErrorCode, Role, runner};
use udf_datafusion::{Languages, RunnerCommand, Scripts, root_cause, split_statements};
use udf_host::tls::{Credentials, TlsAcceptor, TlsConnector, TlsListener};
use udf_host::{Address, DevelopmentCa, Endpoint};
use udf_sdk::serve::Workers;

use crate::harness::{Session, UDF_SQL, builder};
use crate::test_runner;

const PRELUDE: &str = "statements/rust.sql";

async fn code_of(session: &Session, sql: &str) -> ErrorCode {
    root_cause(&session.rows(sql).await.unwrap_err()).code()
}

#[tokio::test]
async fn a_context_keeps_its_tables_and_functions() {
    let context = SessionContext::new();
    let sales = record_batch!(("units", Int64, [1, 2]), ("Region", Utf8, ["n", "s"])).unwrap();
    context.register_batch("sales", sales).unwrap();
    let int = datafusion::arrow::datatypes::DataType::Int64;
    let same = Arc::new(|values: &[ColumnarValue]| Ok(values[0].clone()));
    context.register_udf(create_udf("same", vec![int.clone()], int, Volatility::Immutable, same));
    let session = Session::with(builder(), context).load(PRELUDE).await;

    let query = "SELECT region, add(SAME(units), 1) FROM public.Sales WHERE Sales.units = 2";
    assert_eq!(session.text(query).await, "s 3.0");
    let frame = session.scripts.sql("SELECT UNITS, region, 1 AS one FROM sales").await.unwrap();
    let names: Vec<_> = frame.schema().fields().iter().map(|field| field.name()).collect();
    assert_eq!(names, ["units", "Region", "ONE"]);

    // Its own SQL is still DataFusion's.
    let own = session.context.sql("SELECT CAST(UNITS AS INT) AS Small FROM sales").await.unwrap();
    assert_eq!(own.schema().field(0).to_string(), r#"Field { "small": nullable Int32 }"#);
    assert!(builder().install(&session.context).unwrap_err().to_string().contains("already"));
}

#[tokio::test]
async fn a_read_only_session_binds_its_scripts_too() {
    let session = Session::new().load(PRELUDE).await;
    session.text("CREATE TABLE t AS SELECT 1 AS x; SELECT ask('SELECT 1')").await;
    let reader = Session { scripts: session.scripts.read_only(), ..session.clone() };
    assert_eq!(reader.text("SELECT ask('SELECT x FROM t')").await, "1");
    for sql in [
        "DROP TABLE t",
        "DROP SCRIPT ask",
        "CREATE OR REPLACE TEST SCALAR SCRIPT ask() RETURNS INT AS",
        "CREATE CONNECTION c TO ''",
        "OPEN SCHEMA public",
        "IMPORT INTO t FROM SCRIPT series WITH count = 1",
        "EXPLAIN ANALYZE INSERT INTO t VALUES (2)",
        "SELECT ask('DELETE FROM t')",
        "SELECT ask('SELECT ask(''DROP TABLE t'')')",
        "EXECUTE SCRIPT run_statement('INSERT INTO t VALUES (2)')",
    ] {
        let error = reader.error(sql).await;
        assert!(error.contains("may only read"), "{sql}: {error}");
    }
    assert_eq!(session.text("SELECT * FROM t").await, "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runner_on_another_machine_may_only_read() {
    let ca = DevelopmentCa::new().unwrap();
    let credentials = |role, name| {
        let issued = ca.issue(role, &[name]).unwrap();
        Credentials::from_pem(&issued.certificate, &issued.key, &ca.certificate()).unwrap()
    };
    let acceptor = TlsAcceptor::new(&credentials(Role::Runner, "127.0.0.1"), ["db"]).unwrap();
    let mut listener = TlsListener::bind("127.0.0.1", 0, acceptor).await.unwrap();
    let address =
        Address::Tls { host: "127.0.0.1".into(), port: listener.local_addr().unwrap().port() };
    tokio::spawn(async move {
        let service = test_runner::runner().service(Workers::default());
        while let Ok(Ok(stream)) = listener.accept().await {
            tokio::spawn(runner::serve(stream, Config::default(), service.clone(), pending()));
        }
    });
    let remote = Endpoint::from(address).tls(TlsConnector::new(&credentials(Role::Db, "db")));
    let languages = Languages::default().with("REMOTE", remote);
    let session = Session::with(Scripts::builder().languages(languages), SessionContext::new());
    session
        .text("CREATE TABLE t AS SELECT 1 AS x; CREATE REMOTE SCALAR SCRIPT ask(q CLOB) EMITS (a CLOB) AS")
        .await;
    assert_eq!(session.text("SELECT ask('SELECT x FROM t')").await, "1");
    assert!(session.error("SELECT ask('DROP TABLE t')").await.contains("may only read"));
}

#[tokio::test]
async fn passwords_stay_out_of_plans_logs_and_errors() {
    let logged = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&logged);
    let builder =
        builder().on_log(move |script, text| log.lock().push(format!("{script}: {text}")));
    let session = Session::with(builder, SessionContext::new()).load(PRELUDE).await;
    let import = "IMPORT FROM SCRIPT transfer AT 'ftp' IDENTIFIED BY 'hunter2' \
        WITH sql = 'SELECT echo(''{connection}'' || ''!'')'";
    assert_eq!(session.text(import).await, "ftp  hunter2!");
    session
        .text(
            "CREATE VIRTUAL SCHEMA v USING mirror WITH source = 'x' tables = 'T' password = 'open sesame' \
             can = 'SELECTLIST_PROJECTION' sql = 'SELECT LEFT(''open sesame'', 4)';\n\
             CREATE TEST SCALAR SCRIPT chatter(text CLOB) RETURNS BOOLEAN AS\n/\n\
             SELECT chatter('I know hunter2')",
        )
        .await;
    assert_eq!(*logged.lock(), ["CHATTER: I know [password]"]);

    let shown = [
        session.text(&format!("EXPLAIN {import}")).await,
        session.text(&format!("EXPLAIN ANALYZE {import}")).await,
        session.text(&format!("EXPLAIN VERBOSE SELECT * FROM ({import})")).await,
        session.text("EXPLAIN SELECT name FROM v.t").await,
        session.text("EXPLAIN VIRTUAL SELECT name FROM v.t").await,
        session.error("CREATE USER ann IDENTIFIED BY 'hunter3'").await,
        session.error("EXPLAIN CREATE CONNECTION c TO 'x' IDENTIFIED BY 'hunter4'").await,
        session.error("SELECT 1 IDENTIFIED BY 'hunter5'").await,
        session.error("CREATE CONNECTION c TO 'x' IDENTIFIED BY 'hunter6").await,
    ];
    for text in shown {
        assert!(!text.is_empty() && !text.contains("hunter") && !text.contains("sesame"), "{text}");
    }
}

#[tokio::test]
async fn nesting_and_runners_have_limits() {
    let session =
        Session::with(builder().max_nesting(0), SessionContext::new()).load(PRELUDE).await;
    assert_eq!(session.text("SELECT descend(0)").await, "0");
    assert!(session.error("SELECT descend(1)").await.contains("nested more than 0 deep"));
    assert_eq!(code_of(&session, "IMPORT FROM SCRIPT series").await, ErrorCode::LimitExceeded);

    let session =
        Session::with(builder().max_runners(2), SessionContext::new()).load(PRELUDE).await;
    // The idle runner of another language makes room.
    assert_eq!(session.text("SELECT add(1, 2); SELECT descend(1)").await, "1");
    assert!(session.error("SELECT descend(2)").await.contains("more than 2 runners"));
}

/// A session whose runners note their process ids, each with its variable `MARK`.
struct Watched {
    session: Session,
    folder: TempDir,
}

impl Watched {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let command = RunnerCommand::new("sh")
            .args(["-c", r#"echo "$$ $MARK" >> "$STARTS"; exec "$0" serve "$@""#, UDF_SQL])
            .env("STARTS", folder.path().join("starts"));
        let builder = Scripts::builder().languages(Languages::default().with("RUST", command));
        let session = Session::with(builder, SessionContext::new());
        session.text("CREATE RUST SCALAR SCRIPT add(a DOUBLE, b DOUBLE) RETURNS DOUBLE AS").await;
        Self { session, folder }
    }

    fn starts(&self) -> Vec<(rustix::process::Pid, String)> {
        let starts = std::fs::read_to_string(self.folder.path().join("starts")).unwrap();
        let parse = |line: &str| {
            let (id, mark) = line.split_once(' ').unwrap();
            (rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap(), mark.to_owned())
        };
        starts.lines().map(parse).collect()
    }
}

async fn until_gone(runner: rustix::process::Pid) {
    let status = format!("/proc/{}/stat", runner.as_raw_nonzero());
    while std::fs::read_to_string(&status).is_ok_and(|status| !status.contains(") Z ")) {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_runner_is_kept_until_it_crashes() {
    let watched = Watched::new().await;
    assert_eq!(watched.session.text("SELECT add(1, 2); SELECT add(2, 2)").await, "4.0");
    let [(first, _)] = watched.starts()[..] else { panic!("{:?}", watched.starts()) };
    rustix::process::kill_process(first, rustix::process::Signal::KILL).unwrap();
    until_gone(first).await;

    assert_eq!(watched.session.text("SELECT add(3, 2)").await, "5.0");
    let (second, _) = watched.starts()[1];
    drop(watched);
    until_gone(second).await;
}

#[tokio::test]
async fn a_script_with_its_own_environment_has_its_own_runner() {
    let watched = Watched::new().await;
    let marked =
        "CREATE RUST SCALAR SCRIPT checked_sqrt(x DOUBLE) RETURNS DOUBLE AS\n%env MARK=mine;\n/";
    watched.session.text(&format!("{marked}\nSELECT add(1, 2); SELECT checked_sqrt(4)")).await;
    let (runners, marks): (Vec<_>, Vec<_>) = watched.starts().into_iter().unzip();
    assert_eq!(marks, ["", "mine"]);
    watched.session.scripts.stop_runners().await.unwrap();
    until_gone(runners[1]).await;
}

#[test]
fn statements_end_outside_quotes_comments_and_bodies() {
    let text = "\u{feff}-- one; two\r\nSELECT ';', \"a;\"\"\" /* ; */ ;;\r\n\r\n--/\r\n\
        create or replace R adapter script \"as\" as\r\nit's; --\r\n / \r\n;SELECT 6\n/\n3; SELECT 'open;";
    let statements: Vec<_> =
        split_statements(text).map(|it| (it.line, it.text, it.is_terminated)).collect();
    let expected = [
        (2, "SELECT ';', \"a;\"\"\" /* ; */ ", true),
        (5, "create or replace R adapter script \"as\" as\r\nit's; --\r\n", true),
        (8, "SELECT 6\n/\n3", true),
        (10, "SELECT 'open;", false),
    ];
    assert_eq!(statements, expected);
}
