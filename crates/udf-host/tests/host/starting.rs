use std::time::Duration;

use udf_host::{ErrorCode, RunnerCommand};

use crate::script;

async fn failure_of(command: RunnerCommand) -> String {
    command.spawn().await.unwrap_err().message().to_owned()
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let message = failure_of(RunnerCommand::new("/no/such/runner")).await;
    assert!(message.starts_with("cannot start the runner /no/such/runner: No such"), "{message}");
}

#[tokio::test]
async fn an_early_exit_is_reported_with_the_end_of_the_output() {
    let message = failure_of(script("seq 100000; printf 'no such module' >&2; exit 7")).await;
    assert!(
        message.contains("before it listened; the runner ended with exit status: 7"),
        "{message}"
    );
    assert!(message.ends_with("100000\nno such module"), "{message}");
    assert!(message.len() < 5000);
}

#[tokio::test]
async fn a_program_that_never_listens_times_out() {
    let command = script("sleep 600").start_timeout(Duration::from_millis(50));
    assert_eq!(command.spawn().await.unwrap_err().code(), ErrorCode::Timeout);
}

#[tokio::test]
async fn a_command_line_is_split_but_not_expanded() {
    let command = RunnerCommand::parse(r#"printf [%s] 'a b' "c\"d" $HOME * ; `id`"#).unwrap();
    let message = failure_of(command).await;
    assert!(message.contains(r#"[a b][c"d][$HOME][*][;][`id`][--listen][unix:/"#), "{message}");

    for (line, fault) in [(" ", "is empty"), ("runner 'open", "inside a quote")] {
        assert!(RunnerCommand::parse(line).unwrap_err().message().contains(fault));
    }
}
