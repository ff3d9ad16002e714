//! Connections and scripts that a script may ask for.

use crate::support::{Folder, UDF};

const CONNECTIONS: &str = r#"{
    "ftp": {"address": "ftp://files.example.com", "user": "loader", "password": "sesame"},
    "vault": {"address": "vault.example.com", "user": "admin", "password": "sesame"}
}"#;

#[test]
fn a_connection_is_denied_until_it_is_granted() {
    let folder = Folder::with("c.json", CONNECTIONS);
    let user_of = |name: &str, grant: &str| {
        folder.pipe(
            format!("n\n{name}\n"),
            &format!("run connection_user --connections c.json {grant}"),
        )
    };
    assert_eq!(user_of("FTP", "--allow-connection ftp").output(), "connection_user\nloader\n");
    user_of("ftp", "").fails_with("has not been granted");
    user_of("vault", "--allow-connection ftp").fails_with("has not been granted");
    user_of("ftp", "--allow-connection web").fails_with("set UDF_CONNECTION_WEB_ADDRESS");
}

#[test]
fn the_environment_defines_connections_and_no_child_sees_it() {
    let folder = Folder::with("in.csv", "n\nweb\nftp\nweb\n");
    folder.write("c.json", CONNECTIONS);
    folder.write("runner.sh", format!("env >> seen.txt; exec '{UDF}' serve \"$@\""));
    let mut command = folder.command(
        "run connection_user in.csv --allow-connection web,ftp --connections c.json \
         --workers 2 --runner 'sh runner.sh'",
    );
    command.envs([
        ("UDF_CONNECTION_WEB_ADDRESS", "https://example.com"),
        ("UDF_CONNECTION_WEB_USER", "guest"),
        ("UDF_CONNECTION_WEB_PASSWORD", "sesame"),
        ("UDF_CONNECTION_FTP_USER", "override"),
        ("UDF_CONNECTION_UNUSED_PASSWORD", "sesame"),
    ]);
    let output = folder.finish(command.spawn().unwrap()).output();
    assert_eq!(output, "connection_user\nguest\noverride\nguest\n");
    let seen = folder.read("seen.txt");
    assert!(seen.contains("TMPDIR=") && !seen.contains("sesame"));
}

#[test]
fn a_bad_file_of_connections_is_never_quoted() {
    for (file, cause) in [
        (r#"{"ftp": {"address": "a", "password": sesame}}"#, "line 1 column"),
        (r#"{"ftp": {"address": "a", "sesame": "x"}}"#, "only the strings"),
        (r#"{"ftp": "sesame"}"#, "only the strings"),
        (r#""sesame""#, "not a JSON object"),
    ] {
        let line = "run connection_user --connections c.json --allow-connection ftp";
        let outcome = Folder::with("c.json", file).udf(line).fails_with(cause);
        assert!(!outcome.stderr.contains("sesame"), "{}", outcome.stderr);
    }
}

#[test]
fn a_script_is_denied_until_it_is_granted() {
    let folder = Folder::with(
        "lib.sql",
        "CREATE PYTHON3 SCALAR SCRIPT tools.helper () RETURNS INT AS\nx = 1\n/\n\
         CREATE PYTHON3 SCALAR SCRIPT private () RETURNS INT AS\ny = 2\n/\n",
    );
    let source_of = |name: &str, granted: &str| {
        let line = format!("run script_source --scripts lib.sql --allow-script {granted}");
        folder.pipe(format!("n\n{name}\n"), &line)
    };
    assert!(source_of("HELPER", "helper").output().contains("x = 1"));
    assert!(source_of("tools.helper", "tools.helper").output().contains("x = 1"));
    source_of("private", "helper").fails_with("has not been granted");
    source_of("helper", "absent").fails_with("--scripts does not define \"absent\"");
}
