//! A runner behind TLS, with the certificates of `udf certs`.

use std::io::{BufRead, BufReader};

use crate::support::{Folder, Server};

fn credentials(owner: &str, ca: &str) -> String {
    format!("--tls-cert {owner}.pem --tls-key {owner}.key --tls-ca {ca}/ca.pem")
}

#[test]
fn only_checked_peers_talk() {
    let folder = Folder::with("in.csv", "a,b\n1,2\n3,4\n");
    assert!(
        folder.udf("certs ours --host 127.0.0.1 --db db,guest").output().contains("ours/db.key\n")
    );
    folder.udf("certs ours").fails_with("already exists");
    folder.udf("certs theirs").output();

    let serve = format!(
        "serve --listen tls://127.0.0.1:0 --tls-allow db {}",
        credentials("ours/runner", "ours")
    );
    let mut server = Server(folder.command(&serve).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let address = log.next().unwrap().unwrap().replace("listening on ", "");
    let add = |address: &str, options: &str| {
        folder.udf(&format!("run add in.csv --workers 2 --connect {address} {options}"))
    };

    let ours = credentials("ours/db", "ours");
    assert_eq!(add(&address, &ours).output(), "add\n3.0\n7.0\n");
    add(&address, "").fails_with("needs --tls-cert, --tls-key and --tls-ca");
    add("unix:runner.sock", &ours).fails_with("only for --connect tls://");
    add(&address.replace("127.0.0.1", "localhost"), &ours).fails_with("name");
    add(&address, &credentials("ours/db", "theirs")).fails_with("CA");
    add(&address, &credentials("theirs/db", "ours")).fails_with("CA");
    add(&address, &credentials("ours/guest", "ours")).fails_with("allow");
}
