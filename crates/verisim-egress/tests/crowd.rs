//! A program of its own, because it lowers the process's limit on descriptors.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "proxy/rig.rs"]
mod rig;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[test]
fn a_thousand_connections_work_under_the_usual_soft_limit_which_is_then_restored() {
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(1024),
            ..getrlimit(Resource::Nofile)
        },
    )
    .unwrap();
    let rig = rig::Rig::new(&["a.test:22"], rig::echo);
    let peers: Vec<_> = (0..1000).map(|_| rig.tunnel("a.test:22")).collect();
    let _open: Vec<_> = peers
        .into_iter()
        .map(|peer| peer.send("ping").expect("ping"))
        .collect();
    assert_eq!(rig.stop(), ["a.test:22 allowed x1000 left"]);
    assert_eq!(getrlimit(Resource::Nofile).current, Some(1024));
}
