//! Runs the benchmark briefly. Its figures are not judged.

use std::process::Command;

#[test]
fn every_contender_reports_every_case() {
    let output = Command::new(env!("CARGO_BIN_EXE_udf-bench"))
        .args(["echo", "--one-core", "--rounds=1", "--millis=1"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let report = String::from_utf8(output.stdout).unwrap();
    let mut lines = report.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    for case in ["latency", "narrow-1024", "narrow-8192", "narrow-65536", "mixed-8192"] {
        let units: &[&str] = if case == "latency" { &["us"] } else { &["Mrows/s", "GB/s"] };
        for name in ["udf/ring", "udf/socket", "ipc-stream/window-writev"] {
            for &unit in units {
                let line = lines.next().unwrap();
                assert_eq!([line[0], line[1], line[3]], [name, case, unit]);
                assert!(line[2].parse::<f64>().unwrap().is_finite());
            }
        }
    }
    assert_eq!(lines.next(), None);
}
