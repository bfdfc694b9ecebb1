//! Going through the user's own proxy.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::rig::{PONG, Peer, Rig, assert_refused, echo, get, pong};

const LOGIN: &str = "Proxy-Authorization: Basic bWU6cEBzcw==\r\n";

fn behind(variables: &[(&str, &str)], serve: fn(TcpStream) -> Vec<u8>) -> Rig {
    let variables: Vec<_> = variables
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    Rig::with(&["*.test:*", "localhost:5432"], serve, |settings| {
        settings.upstream_from(&variables)
    })
}

#[test]
fn an_http_proxy_gets_the_name_and_the_password() {
    let url = "http://me:p%40ss@private.corp:3128/";
    let rig = behind(&[("http_proxy", url), ("HTTPS_PROXY", url)], pong);
    rig.send(get("a.test")).expect(PONG);
    assert_eq!(
        rig.seen(),
        format!("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n{LOGIN}\r\n")
    );
    rig.tunnel("a.test:22").expect("pong");
    assert_eq!(
        rig.seen(),
        format!("CONNECT a.test:22 HTTP/1.1\r\nHost: a.test:22\r\n{LOGIN}\r\n")
    );
    assert_eq!(
        rig.judge.calls.list()[1..3],
        ["resolve private.corp", "connect 10.0.0.5:3128"]
    );
    assert_refused(
        &rig.send(get("a.test").replace("GET", "TRACE")).rest(),
        400,
        "TRACE",
    );
    assert_refused(&rig.send(get("a.example")).rest(), 403, "not granted");
}

#[test]
fn a_tunnel_to_port_80_takes_the_http_proxy_if_there_is_no_other() {
    let rig = behind(&[("http_proxy", "proxy.corp:3128")], pong);
    rig.tunnel("a.test:80").expect("pong");
    assert_eq!(rig.judge.calls.list()[2], "connect 203.0.113.7:3128");
}

#[test]
fn a_socks_proxy_gets_the_name_and_the_password() {
    fn socks(stream: TcpStream) -> Vec<u8> {
        let peer = Peer(stream)
            .expect([5, 2, 0, 2])
            .send([5, 2])
            .expect(b"\x01\x02me\x04p@ss")
            .send([1, 0]);
        echo(
            peer.expect(b"\x05\x01\x00\x03\x06a.test\x00\x16")
                .send(b"\x05\x00\x00\x03\x01x\x00\x00hi")
                .0,
        )
    }
    let rig = behind(&[("all_proxy", "socks5h://me:p%40ss@proxy.corp")], socks);
    rig.tunnel("a.test:22")
        .expect("hi")
        .send("ping")
        .expect("ping");
    assert_eq!(rig.judge.calls.list()[2], "connect 203.0.113.7:1080");
}

#[test]
fn loopback_and_the_hosts_in_no_proxy_are_reached_directly() {
    let rig = behind(
        &[
            ("all_proxy", "proxy.corp:3128"),
            ("no_proxy", ".in.test, b.test:81"),
        ],
        pong,
    );
    for host in [
        "in.test",
        "x.in.test:8080",
        "b.test:81",
        "localhost:5432",
        "b.test",
        "main.test",
    ] {
        rig.send(get(host)).expect(PONG);
    }
    let calls = rig.judge.calls.list();
    let ports: Vec<_> = calls
        .iter()
        .filter_map(|call| call.strip_prefix("connect ")?.rsplit(':').next())
        .collect();
    assert_eq!(ports, ["80", "8080", "81", "5432", "3128", "3128"]);
}

#[test]
fn a_proxy_that_refuses_or_cannot_be_used_is_named_without_its_password() {
    fn refuse(mut stream: TcpStream) -> Vec<u8> {
        assert!(stream.read(&mut [0; 999]).unwrap() > 0);
        stream
            .write_all(b"HTTP/1.1 407 No\r\nA: b\r\n\r\n")
            .unwrap();
        Vec::new()
    }
    for (url, cause) in [
        ("http://me:hunter2@proxy.corp", "answered 407"),
        ("https://me:hunter2@proxy.corp", "https_proxy"),
    ] {
        let answer = behind(&[("https_proxy", url)], refuse)
            .send("CONNECT a.test:443 HTTP/1.1\r\n\r\n")
            .rest();
        assert_refused(&answer, 502, cause);
        assert!(!answer.contains("hunter2"));
    }
}
