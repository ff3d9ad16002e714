use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use udf_host::Config;

use crate::{eventually, folder_of, is_running, runner, test_name};

/// Leaves a child of the runner's own, and notes its id beside the socket.
const WITH_A_CHILD: &str = r#"sleep 600 & echo $! > "$(dirname "${2#unix:}")/child";"#;

fn child_in(folder: &Path) -> u32 {
    fs::read_to_string(folder.join("child")).unwrap().trim().parse().unwrap()
}

#[tokio::test]
async fn dropping_leaves_nothing_behind() {
    let runner = runner(WITH_A_CHILD).await.spawn().await.unwrap();
    let (id, folder) = (runner.id(), folder_of(&runner));
    let child = child_in(&folder);
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(is_running(id) && is_running(child));

    drop(runner);
    assert!(!Path::new(&format!("/proc/{id}")).exists() && !folder.exists());
    eventually(|| !is_running(child)).await;
}

#[tokio::test]
async fn shutdown_ends_even_a_runner_that_ignores_it() {
    for prelude in ["", "trap '' TERM;"] {
        let runner = runner(prelude).await.spawn().await.unwrap();
        let (id, folder) = (runner.id(), folder_of(&runner));
        runner.shutdown().await.unwrap();
        assert!(!is_running(id) && !folder.exists());
    }
}

#[tokio::test]
async fn a_runner_outlives_the_thread_that_started_it() {
    let command = runner("").await;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let starter = std::thread::spawn(move || runtime.block_on(command.spawn()));
    let runner = starter.join().unwrap().unwrap();
    runner.connect(Config::default()).await.unwrap();
    assert_eq!(runner.exit_status(), None);
}

#[tokio::test]
async fn a_killed_parent_leaves_nothing_behind() {
    const IS_PARENT: &str = "UDF_TEST_IS_PARENT";
    let command = runner(&format!("echo noise; {WITH_A_CHILD}")).await;
    if std::env::var_os(IS_PARENT).is_some() {
        let runner = command.show_output(true).spawn().await.unwrap();
        println!("started {} {}", runner.id(), folder_of(&runner).display());
        return std::future::pending().await;
    }
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &test_name(), "--nocapture"])
        .env(IS_PARENT, "1")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report = lines.find(|line| line.contains("started") || line.contains("noise")).unwrap();
    let (id, folder) = report.split_once("started ").unwrap().1.split_once(' ').unwrap();
    let (id, folder) = (id.parse().unwrap(), Path::new(folder));
    let child = child_in(folder);

    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually(|| !is_running(id) && !is_running(child) && !folder.exists()).await;
}
