//! A configuration is read as meant, or the message names the cause.

use verisim_etcd::Config;

use crate::fixture::load;

const HEAD: &str = "version: 1\nendpoints: [http://127.0.0.1:2379]\n";

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let directory = tempfile::tempdir().unwrap();
    let read = |text: &str| format!("{:?}", load(directory.path(), text).unwrap());
    std::fs::write(directory.path().join("password"), "hunter2\n").unwrap();
    let clean = format!("{HEAD}protected:\n  - /a/\nlogin: {{user: u, password_file: password}}\n");
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(":2379", ":2379/"),
    ] {
        assert_eq!(read(&saved), read(&clean));
    }
    assert!(read(&clean).contains("\"/a/\"") && !read(&clean).contains("hunter2"));
}

#[test]
fn each_mistake_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let with = |more: &str| format!("{HEAD}{more}");
    let endpoint = |url: &str| format!("version: 1\nendpoints: [{url}]");
    let mistakes = [
        (String::new(), "empty"),
        (HEAD.replace("version: 1\n", ""), "version"),
        (HEAD.replace(": 1", ": 2"), "version 2"),
        (with("protect: [/a/]"), "protect"),
        (with("protected: [/a/**]"), "wildcard"),
        (with("protected: [/a/ /b/]"), "space"),
        (with("protected: [\u{201c}/a/\u{201d}]"), "curly"),
        (with("protected: ['']"), "empty"),
        (with("timeout_seconds: 0"), "timeout_seconds"),
        (with("limits: {txn_operations: 2}"), "at least 8"),
        (with("tls: {ca: missing.pem}"), "missing.pem"),
        (with("tls: {ca: etcd.yaml}"), "no whole PEM certificate"),
        (with("tls: {ca: a, key: b}"), "give both"),
        (endpoint(""), "no endpoint"),
        (endpoint("127.0.0.1:2379"), "not a client URL"),
        (endpoint("http://127.0.0.1"), "not a client URL"),
        (endpoint("http://127.0.0.1:2379/v3"), "not a client URL"),
        (endpoint("https://127.0.0.1:2379"), "tls: {ca"),
        (endpoint("http://u:hunter2@127.0.0.1:2379"), "holds a user"),
    ];
    for (text, cause) in mistakes {
        let message = load(directory.path(), &text).unwrap_err().to_string();
        assert!(
            message.contains(cause) && !message.contains("hunter2"),
            "{text:?}: {message}"
        );
    }
    assert!(
        Config::load("/dev/zero")
            .unwrap_err()
            .to_string()
            .contains("larger than 1 MiB")
    );
}
