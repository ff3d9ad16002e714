//! Aggregates and plain calls without any transport, as another engine would use them.

use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use udf_sdk::{Call, Context, ErrorKind, Script, Standalone, aggregate, scalar};

use crate::support::{declare, table};

#[derive(Default, Serialize, Deserialize)]
struct JoinedText(String);

#[aggregate]
impl JoinedText {
    async fn update(&mut self, text: &str) {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let text = text.to_owned();
        std::thread::spawn(|| sender.send(text));
        self.0 += &receiver.await.unwrap();
    }

    fn merge(&mut self, later: Self) {
        self.0 += &later.0;
    }

    fn finish(&self) -> &str {
        &self.0
    }
}

#[test]
fn states_merge_through_bytes() {
    let declared = declare("SET joined_text(text CHAR) RETURNS VARCHAR(9)");
    let call = Call {
        script_name: declared.script_name(),
        script_source: "",
        input: declared.input(),
        output: declared.output(),
        output_schema: declared.output_schema(),
        metadata: declared.call_metadata(),
    };
    let cancelled = AtomicBool::new(false);
    let cx = Context::new(&call, &cancelled, &Standalone);
    let script = JoinedText::script();
    assert_eq!(script.name(), "joined_text");
    let [mut here, mut there] = [(); 2].map(|()| script.accumulator().unwrap());
    here.update(&cx, &table(call.input, &["a", "x", "NULL", "b"]), &[7, 9, 7, 7]).unwrap();
    there.update(&cx, &table(call.input, &["c", "d"]), &[1, 1]).unwrap();

    let saved = there.save(1).unwrap();
    here.merge(7, &saved).unwrap();
    assert_eq!(
        here.finish(&cx, &[9, 7, 8, 7]).unwrap(),
        [table(call.output, &["x", "abcd", "NULL", "abcd"])]
    );
    here.discard(7);
    assert_eq!(here.finish(&cx, &[7]).unwrap(), [table(call.output, &["NULL"])]);

    for damaged in [&saved[..1], &[&saved[..], &[0]].concat()] {
        assert_eq!(here.merge(7, damaged).unwrap_err().kind(), ErrorKind::Value);
    }
    assert_eq!(cx.connection("FTP").wait().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[scalar(returns = "DATE")]
fn misdeclared(x: f64) -> f64 {
    x + 1.0
}

#[test]
fn a_function_stays_callable_and_a_wrong_sql_type_stops_the_start() {
    assert_eq!(misdeclared::call(1.0), 2.0);
    let panic = std::panic::catch_unwind(|| drop(misdeclared())).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(message.contains(r#"script misdeclared: column "misdeclared" (DATE)"#), "{message}");
}
