//! What leaves, when, and how it is listed.

use std::sync::Arc;

use crate::rig::{PATIENCE, PONG, Peer, Rig, assert_refused, echo, get, pong, sink, summary};

#[test]
fn a_granted_host_is_announced_once_then_resolved_and_its_bytes_are_counted() {
    let rig = Rig::new(&["a.test:22"], echo);
    for _ in 0..2 {
        rig.tunnel("A.test.:22").send("hello").expect("hello");
    }
    assert_eq!(
        rig.judge.calls.list()[..4],
        [
            "contact a.test:22",
            "resolve a.test",
            "connect 203.0.113.7:22",
            "resolve a.test"
        ]
    );
    let [attempt] = rig.proxy.stop().try_into().unwrap();
    assert_eq!(summary(&attempt), "a.test:22 allowed x2 left");
    assert_eq!((attempt.bytes_sent, attempt.bytes_received), (10, 10));
    assert_eq!(attempt.address, "203.0.113.7:22".parse().ok());
    assert_eq!(Arc::strong_count(&rig.judge), 1);
}

#[test]
fn a_name_that_is_not_granted_is_not_even_resolved() {
    let rig = Rig::new(&["a.test:443"], pong);
    assert_refused(
        &rig.send(get("b.test")).rest(),
        403,
        "b.test:80 is not granted",
    );
    assert_refused(
        &rig.send("CONNECT a.test:22 HTTP/1.0\r\n\r\n").rest(),
        403,
        "a.test:22",
    );
    rig.send(b"\x05\x01\x00\x05\x01\x00\x03\x06b.test\x00\x50")
        .expect(b"\x05\x00\x05\x02");
    assert_eq!(Peer::to(rig.forward).rest(), "ConnectionReset");
    assert!(rig.judge.calls.list().is_empty());
    assert_eq!(
        rig.stop(),
        [
            "b.test:80 network-not-granted x2",
            "a.test:22 network-not-granted x1",
            "localhost:5432 network-not-granted x1"
        ]
    );
}

#[test]
fn a_granted_name_cannot_lead_to_an_address_that_is_not_public() {
    let rig = Rig::new(&["*"], pong);
    for kind in ["private", "loopback", "link-local"] {
        assert_refused(&rig.send(get(&format!("{kind}.test"))).rest(), 403, kind);
    }
    assert_refused(&rig.send(get("0xa.5")).rest(), 403, "private");
    assert!(
        !rig.judge
            .calls
            .list()
            .iter()
            .any(|call| call.starts_with("connect"))
    );
    assert_eq!(
        rig.stop()[2..],
        [
            "link-local.test:80 network-address x1 left",
            "10.0.0.5:80 network-address x1"
        ]
    );

    let rig = Rig::new(&["private.test", "10.0.0.0/24"], pong);
    rig.send(get("private.test")).expect(PONG);
    assert_eq!(rig.judge.calls.list()[2], "connect 10.0.0.5:80");
}

#[test]
fn only_addresses_that_passed_are_tried_and_the_other_family_comes_second() {
    let rig = Rig::new(&["mixed.test"], pong);
    rig.send(get("mixed.test")).expect(PONG);
    assert_eq!(
        rig.judge.calls.list()[2..],
        ["connect [2001:db8::1]:80", "connect 203.0.113.7:80"]
    );
}

#[test]
fn nothing_leaves_unless_the_first_contact_is_recorded() {
    let rig = Rig::new(&["*.test"], pong);
    assert_refused(
        &rig.send(get("unrecorded.test")).rest(),
        403,
        "the log is full",
    );
    assert_eq!(rig.judge.calls.list(), ["contact unrecorded.test:80"]);
    assert_refused(
        &rig.send(get("unknown.test")).rest(),
        502,
        "cannot resolve unknown.test",
    );
    assert_eq!(
        rig.stop(),
        [
            "unrecorded.test:80 unfinished-records x1",
            "unknown.test:80 failed x1 left"
        ]
    );
}

#[test]
fn a_secret_cuts_open_connections_except_to_trusted_hosts() {
    let rig = Rig::new(&["a.test:22", "trusted.test:22", "localhost:5432"], echo);
    let [tunnel, forward, trusted] = [
        rig.tunnel("a.test:22"),
        Peer::to(rig.forward),
        rig.tunnel("trusted.test:22"),
    ]
    .map(|peer| peer.send("before").expect("before"));
    rig.judge.read_secret();
    for peer in [tunnel, forward] {
        assert_eq!(peer.send("secret").rest(), "ConnectionReset");
        assert_eq!(rig.seen(), "before");
    }
    trusted.send("after").expect("after");
    assert_eq!(
        rig.stop()[3..],
        [
            "a.test:22 network-closed x1",
            "localhost:5432 network-closed x1"
        ]
    );
}

#[test]
fn a_secret_stops_a_body_whose_head_has_left() {
    let rig = Rig::new(&["a.test"], echo);
    let head = "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 6\r\n\r\n";
    let peer = rig
        .send(head.replacen('/', "http://a.test/", 1))
        .expect(head);
    rig.judge.read_secret();
    assert_refused(&peer.send("secret").rest(), 403, "a secret was read");
    assert_eq!(rig.seen(), head);
}

#[test]
fn a_dry_run_lists_what_it_would_have_contacted() {
    let rig = Rig::with(&["a.test", "localhost:5432"], pong, |settings| {
        settings.dry_run(true)
    });
    assert_refused(&rig.send(get("a.test")).rest(), 403, "dry run");
    assert_refused(&rig.send(get("b.test")).rest(), 403, "not granted");
    Peer::to(rig.forward).rest();
    assert!(rig.judge.calls.list().is_empty());
    assert_eq!(
        rig.stop(),
        [
            "a.test:80 dry-run x1",
            "b.test:80 network-not-granted x1",
            "localhost:5432 dry-run x1"
        ]
    );
}

#[test]
fn what_was_written_before_the_stop_is_delivered_though_the_proxy_never_started() {
    let rig = Rig::unstarted(&["a.test:22", "localhost:5432"], sink, |settings| settings);
    assert_eq!(rig.proxy.watched().len(), 2);
    let large = "x".repeat(50_000);
    drop(Peer::to(rig.forward).send(&large));
    let _still_open = rig.send("CONNECT a.test:22 HTTP/1.1\r\n\r\nsmall");
    assert_eq!(
        rig.proxy
            .stop()
            .iter()
            .map(|attempt| attempt.bytes_sent)
            .sum::<u64>(),
        50_005
    );
    let mut seen = [(); 2].map(|()| rig.seen.recv_timeout(PATIENCE).unwrap());
    seen.sort();
    assert!(seen == ["small".as_bytes(), large.as_bytes()]);
}

#[test]
fn a_resolver_that_hangs_holds_up_neither_other_connections_nor_the_stop() {
    let rig = Rig::new(&["*.test"], pong);
    let waiting = rig.send(get("slow.test"));
    rig.send(get("a.test")).expect(PONG);
    assert_eq!(
        rig.stop(),
        ["a.test:80 allowed x1 left", "slow.test:80 failed x1 left"]
    );
    assert_eq!(waiting.rest(), "");
}

#[test]
fn the_list_of_refusals_is_bounded_and_loses_no_count() {
    let rig = Rig::new(&["a.test"], pong);
    (0..1100).for_each(|number| drop(rig.send(get(&format!("h{number}.test"))).rest()));
    rig.send(get("a.test")).expect(PONG);
    assert_eq!(
        rig.stop()[1023..],
        [
            "h1023.test:80 network-not-granted x1",
            "- network-not-granted x76",
            "a.test:80 allowed x1 left"
        ]
    );
}
