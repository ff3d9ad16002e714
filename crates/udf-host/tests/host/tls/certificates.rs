use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tempfile::TempDir;
use udf_host::tls::{Credentials, TlsAcceptor, TlsConnector};
use udf_host::{Config, Endpoint, write_development_certificates};

use super::HOST;
use crate::puppet::{Puppets, who};

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn the_files_serve_a_runner_and_its_db_and_keep_their_keys_private() {
    let puppets = Puppets::new();
    let folder = puppets.path("tls");
    let files = write_development_certificates(&folder, &["localhost", HOST], &["db"]).unwrap();
    assert_eq!(
        files,
        ["ca.pem", "runner.pem", "runner.key", "db.pem", "db.key"].map(|name| folder.join(name))
    );
    assert_eq!(names_in(&folder).len(), files.len());
    for private in [&folder, &files[2], &files[4]] {
        assert_eq!(fs::metadata(private).unwrap().permissions().mode() & 0o077, 0);
    }

    let mut runner = puppets.launch(
        "--listen=tls://localhost:0 --tls-cert=tls/runner.pem --tls-key=tls/runner.key --tls-ca=tls/ca.pem --tls-allow=db",
    );
    let connector = TlsConnector::new(&Credentials::load(&files[3], &files[4], &files[0]).unwrap());
    let endpoint = Endpoint::from(runner.announced_address().await).tls(connector);
    assert_eq!(
        who(&udf_host::connect(endpoint, Config::default()).await.unwrap()).await,
        runner.id()
    );
}

#[test]
fn nothing_is_overwritten_or_left_half_made() {
    let (folder, linked) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fs::write(folder.path().join("db.key"), "precious").unwrap();
    symlink(linked.path().join("elsewhere"), linked.path().join("db.key")).unwrap();
    for folder in [folder.path(), linked.path()] {
        let error = write_development_certificates(folder, &[HOST], &["db"]).unwrap_err();
        assert!(error.message().contains("db.key\" already exists"), "{error}");
        assert_eq!(names_in(folder), ["db.key"]);
    }
    assert_eq!(fs::read_to_string(folder.path().join("db.key")).unwrap(), "precious");
}

#[test]
fn unfit_names_are_refused() {
    let folder = TempDir::new().unwrap();
    let cases: [(&[&str], &[&str], &str); 6] = [
        (&[], &["db"], "needs a name"),
        (&["a b"], &["db"], "\"a b\" is not"),
        (&[HOST], &["../db"], "\"../db\" is not"),
        (&[HOST], &[HOST], "must be a DNS name"),
        (&[HOST], &["runner"], "two certificates"),
        (&[HOST], &["db", "db"], "two certificates"),
    ];
    for (hosts, dbs, cause) in cases {
        let error =
            write_development_certificates(folder.path().join("tls"), hosts, dbs).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn unusable_credentials_name_the_file_at_fault() {
    let folder = TempDir::new().unwrap();
    write_development_certificates(&folder, &[HOST], &["db"]).unwrap();
    let load = |names: [&str; 3]| {
        let [certificate, key, ca] = names.map(|name| folder.path().join(name));
        Credentials::load(certificate, key, ca)
    };
    let key = fs::read_to_string(folder.path().join("db.key")).unwrap();
    fs::write(folder.path().join("cut.key"), &key[..key.len() / 2]).unwrap();
    fs::write(folder.path().join("false.pem"), key.replace("PRIVATE KEY", "CERTIFICATE")).unwrap();
    fs::write(folder.path().join("huge.pem"), vec![b'\n'; 5 << 20]).unwrap();
    for (names, cause) in [
        (["db.pem", "runner.key", "ca.pem"], "runner.key\" is not the key of"),
        (["db.key", "db.key", "ca.pem"], "db.key\" holds no certificate"),
        (["db.pem", "db.pem", "ca.pem"], "db.pem\" holds no unencrypted private key"),
        (["db.pem", "cut.key", "ca.pem"], "cut.key\" holds damaged PEM"),
        (["false.pem", "db.key", "ca.pem"], "false.pem\" holds a certificate that cannot be used"),
        (["db.pem", "db.key", "false.pem"], "false.pem\" holds a certificate that cannot be used"),
        (["db.pem", "db.key", "huge.pem"], "huge.pem\" is larger than 4 MiB"),
        (["db.pem", "db.key", "absent.pem"], "absent.pem\": No such file"),
    ] {
        let error = load(names).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }

    let credentials = load(["runner.pem", "runner.key", "ca.pem"]).unwrap();
    let lists: [(&[&str], &str); 4] = [
        (&[], "is empty"),
        (&["*"], "wildcards"),
        (&["db", "*.test"], "wildcards"),
        (&[""], "DNS name"),
    ];
    for (allowed, cause) in lists {
        let error =
            TlsAcceptor::new(&credentials, allowed.iter().copied()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
