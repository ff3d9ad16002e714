use crate::transport::Address;

#[test]
fn addresses_print_as_they_were_written() {
    for text in ["unix:a.sock", "unix:/a b/c:d", "tls://db.example:8563", "tls://[::1]:0"] {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
    }
    assert_eq!("tls://[::1]:7".parse(), Ok(Address::Tls { host: "::1".into(), port: 7 }));
}

#[test]
fn a_bad_address_names_its_fault() {
    for (text, fault) in [
        ("/a.sock", "write unix:PATH"),
        ("tcp://host:1", "write unix:PATH or tls://"),
        ("unix:", "path is missing"),
        ("unix:\0abstract", "NUL"),
        ("tls://host", "port is missing"),
        ("tls://host:65536", "0 to 65535"),
        ("tls://:1", "the host"),
        ("tls://::1:1", "in brackets"),
        ("tls://user@host:1", "the host"),
    ] {
        let message = text.parse::<Address>().unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}
