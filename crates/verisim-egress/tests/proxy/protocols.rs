//! HTTP, SOCKS5 and TLS as clients speak them, well and badly.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use proptest::prelude::*;

use crate::rig::{PATIENCE, PONG, Rig, assert_refused, echo, get, pong, sink};

#[test]
fn a_request_reaches_the_server_without_the_proxys_headers() {
    let rig = Rig::new(&["a.test:8080"], pong);
    rig.send("GET http://a.test:8080?q HTTP/1.0\r\nProxy-Authorization: x\r\nAccept: */*\r\n\r\n")
        .expect(PONG);
    assert_eq!(
        rig.seen(),
        "GET /?q HTTP/1.0\r\nHost: a.test:8080\r\nAccept: */*\r\n\r\n"
    );
}

#[test]
fn each_request_of_a_kept_alive_connection_is_judged() {
    let rig = Rig::new(&["a.test", "b.test"], pong);
    let answers = rig
        .send(["a.test", "a.test", "b.test", "c.test"].map(get).concat())
        .expect(PONG.repeat(3));
    assert_refused(&answers.rest(), 403, "c.test:80 is not granted");
    assert_eq!(
        rig.stop(),
        [
            "a.test:80 allowed x1 left",
            "b.test:80 allowed x1 left",
            "c.test:80 network-not-granted x1"
        ]
    );
}

#[test]
fn the_host_header_must_match_in_a_request_and_in_a_tunnel() {
    let rig = Rig::new(&["a.test:*"], pong);
    let plain = |host: &str| format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n");
    let proxied = rig.send(get("a.test")).expect(PONG);
    assert_refused(
        &proxied
            .send(plain("b.test").replacen('/', "http://a.test/", 1))
            .rest(),
        403,
        "\"b.test\"",
    );
    assert_eq!(rig.seen(), plain("a.test"));
    for (target, other) in [
        ("a.test:80", plain("b.test")),
        ("a.test:8080", plain("a.test\r\nHost: b.test")),
        (
            "a.test:8080",
            "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n".into(),
        ),
    ] {
        let peer = rig.tunnel(target).send(plain("A.test:80")).expect(PONG);
        assert_refused(&peer.send(other).rest(), 403, "b.test");
        assert_eq!(rig.seen(), plain("A.test:80"));
    }
}

#[test]
fn a_body_is_passed_whole_and_hides_no_request() {
    let rig = Rig::new(&["a.test"], echo);
    let inner = get("b.test");
    let chunked = |extra: &str, trailer: &str| {
        format!(
            "Transfer-Encoding: chunked\r\n\r\n{:x}{extra}\r\n{inner}\r\n0\r\n{trailer}\r\n",
            inner.len()
        )
    };
    let sized = format!("Content-Length: {}\r\n\r\n{inner}", inner.len());
    for (sent, passed) in [
        (sized.clone(), sized),
        (chunked(";x=y", "T: 1\r\n"), chunked("", "")),
    ] {
        let peer = rig.send(format!("PUT http://a.test/ HTTP/1.1\r\n{sent}{inner}"));
        assert_refused(
            &peer
                .expect(format!("PUT / HTTP/1.1\r\nHost: a.test\r\n{passed}"))
                .rest(),
            403,
            "b.test",
        );
    }
}

#[test]
fn a_websocket_becomes_a_tunnel_only_if_the_server_agrees() {
    const SWITCHING: &str = "HTTP/1.1 101 Switching Protocols\r\n\r\n";
    fn agree(mut stream: TcpStream) -> Vec<u8> {
        assert!(stream.read(&mut [0; 999]).unwrap() > 0);
        stream.write_all(SWITCHING.as_bytes()).unwrap();
        echo(stream)
    }
    let upgrade =
        "GET http://a.test/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    Rig::new(&["a.test"], agree)
        .send(upgrade)
        .expect(SWITCHING)
        .send(b"\x81\x00")
        .expect(b"\x81\x00");
    assert_refused(
        &Rig::new(&["a.test"], pong)
            .send(upgrade)
            .expect(PONG)
            .send(b"\x81\x00")
            .rest(),
        400,
        "not HTTP",
    );
}

#[test]
fn socks_takes_names_and_addresses_and_no_udp() {
    let rig = Rig::new(&["a.test:22", "203.0.113.7:22"], echo);
    let mapped = [&[4_u8][..], &[0; 10], &[255, 255, 203, 0, 113, 7]].concat();
    let ask = |command: u8, host: &[u8]| {
        rig.send([5, 2, 2, 0])
            .expect([5, 0])
            .send([&[5, command, 0], host, &[0, 22]].concat())
    };
    for host in [&b"\x03\x06a.test"[..], &[1, 203, 0, 113, 7], &mapped] {
        ask(1, host)
            .expect([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
            .send("ping")
            .expect("ping");
    }
    ask(3, &[1, 0, 0, 0, 0]).expect([5, 2]);
    assert_eq!(
        rig.stop(),
        [
            "a.test:22 allowed x1 left",
            "203.0.113.7:22 allowed x2 left",
            "- malformed-request x1"
        ]
    );
}

#[test]
fn a_server_may_speak_first_and_answer_after_the_client_has_finished() {
    fn greet(mut stream: TcpStream) -> Vec<u8> {
        stream.write_all(b"SSH-2.0-server\r\n").unwrap();
        let seen = sink(stream.try_clone().unwrap());
        stream.write_all(&seen).unwrap();
        seen
    }
    let rig = Rig::new(&["a.test:22"], greet);
    let peer = rig
        .tunnel("a.test:22")
        .expect("SSH-2.0-server\r\n")
        .send("SSH-2.0-client\r\n");
    peer.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(peer.rest(), "SSH-2.0-client\r\n");
}

/// A ClientHello with one extension for each name, in records of `record_bytes`.
fn hello(names: &[&str], record_bytes: usize) -> Vec<u8> {
    let counted = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let entry = |name: &&str| [vec![0], counted(name.as_bytes())].concat();
    let extensions = names
        .iter()
        .flat_map(|name| [vec![0, 0], counted(&counted(&entry(name)))].concat());
    let extensions: Vec<u8> = [0, 21, 0, 2, 0, 0].into_iter().chain(extensions).collect();
    let body = [
        &[3, 3][..],
        &[7; 32],
        &[0, 0, 2, 0x13, 1, 1, 0],
        &counted(&extensions),
    ]
    .concat();
    let message = [vec![1, 0], counted(&body)].concat();
    message
        .chunks(record_bytes)
        .flat_map(|part| [vec![22, 3, 1], counted(part)].concat())
        .collect()
}

#[test]
fn the_tls_server_name_must_match_however_the_greeting_is_split() {
    let rig = Rig::new(&["a.test", "203.0.113.7"], echo);
    let trickle = |target, bytes: &[u8]| {
        bytes
            .iter()
            .fold(rig.tunnel(target), |peer, byte| peer.send([*byte]))
    };
    for record_bytes in [1, 50, 999] {
        for (target, names) in [
            ("a.test:443", &["b.test"][..]),
            ("a.test:443", &["a.test", "b.test"]),
            ("203.0.113.7:443", &["b.test"]),
        ] {
            trickle(target, &hello(names, record_bytes)).expect([21, 3, 3, 0, 2, 2, 49]);
            assert_eq!(rig.seen(), "");
        }
        for names in [&["A.TEST"][..], &[]] {
            trickle("a.test:443", &hello(names, record_bytes)).expect(hello(names, record_bytes));
            assert_ne!(rig.seen(), "");
        }
    }
    rig.tunnel("a.test:443")
        .send([vec![21, 3, 3, 0, 2, 1, 0], hello(&["b.test"], 999)].concat())
        .expect([21]);
    assert_eq!(rig.seen(), "");
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_disturbs_no_other() {
    let rig = Rig::new(&["a.test:*"], echo);
    let bystander = rig.tunnel("a.test:22");
    let post = |headers: &str| format!("POST http://a.test/ HTTP/1.1\r\n{headers}\r\n\r\n");
    for (request, status, cause) in [
        ("\x04\x01junk".into(), 400, "not HTTP/1 or SOCKS5"),
        ("GET / HTTP/1.1\r\n\r\n".into(), 400, "full http:// URL"),
        ("CONNECT a.test HTTP/1.1\r\n\r\n".into(), 400, "no port"),
        (
            "CONNECT a.test:99999 HTTP/1.1\r\n\r\n".into(),
            400,
            "1 to 65535",
        ),
        (get("a.test\\.b.test"), 400, "letters, digits"),
        (
            post("Content-Length: 1\r\nTransfer-Encoding: chunked"),
            400,
            "ambiguous",
        ),
        (
            post("Content-Length: 1\r\nContent-Length: 2"),
            400,
            "ambiguous",
        ),
        (
            post("Content-Length: 1\r\nConnection: Content-Length"),
            400,
            "ambiguous",
        ),
        (
            post(&format!("A: {}", "b".repeat(200_000))),
            431,
            "over 64 KiB",
        ),
        (post(&"A: b\r\n".repeat(300)), 431, "over 256 headers"),
    ] {
        assert_refused(&rig.send(request).rest(), status, cause);
    }
    bystander.send("fine").expect("fine");
    assert_eq!(
        rig.stop(),
        ["a.test:22 allowed x1 left", "- malformed-request x10"]
    );
}

#[test]
fn a_stalled_request_is_refused() {
    let rig = Rig::with(&["a.test"], pong, |settings| {
        settings.request_patience(Duration::from_secs(1))
    });
    assert_refused(
        &rig.send("GET http://a.test/ HTTP/1.1\r\n").rest(),
        408,
        "stalled",
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn a_damaged_greeting_leaves_whole_or_is_refused(at in 2_usize..70, byte: u8, length in 2_usize..200) {
        let mut bytes = hello(&["a.test"], 999);
        bytes[at] = byte;
        bytes.truncate(length);
        let rig = Rig::new(&["a.test"], sink);
        let peer = rig.tunnel("a.test:443").send(&bytes);
        let _ = peer.0.shutdown(Shutdown::Write);
        let seen = rig.seen.recv_timeout(PATIENCE).unwrap();
        let is_refused = rig.stop().len() == 2;
        prop_assert_eq!(seen, if is_refused { Vec::new() } else { bytes });
    }
}
