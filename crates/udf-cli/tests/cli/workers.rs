//! One run over several runners.

use rustix::process::Signal;

use crate::support::{Folder, is_running, runners_of, shuffled, signal, wait_for};

#[test]
fn the_output_is_that_of_one_runner() {
    let folder = Folder::new();
    for count in [0, 1, 2, 100_000] {
        // Half of the rows are one group, and rows emit from none to two.
        let rows = (0..count).map(|row| {
            format!(
                "{},{},{}\n",
                shuffled(row, count).saturating_sub(count / 2) / 3,
                row + 1,
                row % 3
            )
        });
        folder.write("in.csv", format!("k,x,n\n{}", rows.collect::<String>()));
        for run in [
            "series in.csv --args n --keep x",
            "total in.csv --args x",
            "total in.csv --args x --group-by k",
            "share in.csv --args x --group-by k --order-by 'x DESC'",
        ] {
            let [one, three] =
                [1, 3].map(|n| folder.udf(&format!("run {run} --workers {n}")).output());
            assert!(one == three, "{run} over {count} rows");
        }
    }
}

#[test]
fn every_address_gets_a_share_of_even_two_rows() {
    let folder = Folder::with("in.csv", "seconds\n0\n600\n");
    let (_first, second) = (folder.serve("1.sock"), folder.serve("2.sock"));
    let line = "run sleep in.csv --connect unix:1.sock --connect unix:2.sock";
    let mut child = folder.command(line).spawn().unwrap();
    // The first row's result shows that both are connected, and only the second runner can end the wait.
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; "sleep\n0.0\n".len()])
        .unwrap();
    drop(second);
    folder.finish(child).fails_with("unavailable");
    folder.udf(&format!("{line} --workers 1")).fails_with("at least one for each --connect");
}

#[test]
fn one_crash_ends_the_run_and_all_runners() {
    let folder = Folder::with("in.csv", "seconds\n600\n600\n600\n");
    let child = folder.command("run sleep in.csv --workers 3 -o out.csv").spawn().unwrap();
    let runners =
        wait_for("three runners", || Some(runners_of(child.id())).filter(|it| it.len() == 3));
    signal(runners[1], Signal::KILL);
    folder.finish(child).fails_with("SIGKILL");
    assert!(!runners.into_iter().any(is_running));
    assert_eq!(folder.files(), ["in.csv"]);
}
