//! Reviews find every way in, agree with the network world, and hold on the kernel.

use anyhow::Result;
use proptest::prelude::*;
use verisim_danger::network::attack_path;
use verisim_firewall::{FILE_BYTES_MAX, Topology};
use verisim_gate::{Decision, Rule};
use verisim_oracle::Reference;
use verisim_oracle::real::Namespaces;
use verisim_world::network::{Action, Block, Delta, Fact, Network, Reply, State};
use verisim_world::{Error, Oracle};

const TOPOLOGY: &str = "version: 1
hosts: [internet, web, app, db, island]
links: [[internet, web], [web, app], [app, db]]
allow:
  - {from: any, to: web, port: 443}
  - {from: app, to: db, port: 5432}
  - {from: island, to: db, port: 5432}
  - {from: any, to: island, port: 22}
protect: [{host: db, from: internet}]
";
const OPEN: &str = "allow: {from: web, to: app, port: 80}";
const CLOSE: &str = "revoke: {from: web, to: app, port: 80}";

fn change(steps: &[&str]) -> String {
    format!("version: 1\nsteps: [\n  {}\n  ]", steps.join(",\n  "))
}

fn ways(topology: &str, steps: &[&str]) -> Result<Vec<String>> {
    let review = Topology::parse(topology)?.review(change(steps))?;
    assert_eq!(
        review.decision() == Decision::Safe,
        review.exposures().is_empty()
    );
    Ok(review.exposures().iter().map(ToString::to_string).collect())
}

#[test]
fn a_rule_or_a_link_that_never_names_the_protected_host_can_expose_it() -> Result<()> {
    assert_eq!(
        ways(TOPOLOGY, &["allow: {from: app, to: web, port: 22}"])?,
        [""; 0]
    );
    assert_eq!(
        ways(TOPOLOGY, &[OPEN])?,
        ["step 1 lets internet reach db: internet -> web:443 -> app:80 -> db:5432"]
    );
    assert_eq!(
        ways(TOPOLOGY, &["link: [island, web]"])?,
        ["step 1 lets internet reach db: internet -> island:22 -> db:5432"]
    );
    Ok(())
}

#[test]
fn an_exposure_is_an_unsafe_finding_about_the_protected_host() -> Result<()> {
    let review = Topology::parse(TOPOLOGY)?.review(change(&[OPEN]))?;

    assert_eq!(review.decision(), Decision::Unsafe);
    assert_eq!(review.findings().len(), 1);
    let finding = &review.findings()[0];
    assert!(finding.is(Rule::Exposure));
    assert_eq!(finding.paths(), ["db"]);
    assert!(finding.message().contains("web:443 -> app:80 -> db:5432"));
    assert!(finding.message().starts_with(Rule::Exposure.remedy()));
    Ok(())
}

#[test]
fn a_way_that_is_open_between_two_steps_counts() -> Result<()> {
    let cut = "unlink: [app, db]";
    assert_eq!(ways(TOPOLOGY, &[OPEN, CLOSE, OPEN, cut])?.len(), 1);
    assert_eq!(ways(TOPOLOGY, &[cut, OPEN])?, [""; 0]);
    Ok(())
}

#[test]
fn a_network_that_lies_open_already_passes_only_a_change_that_closes_it() -> Result<()> {
    let open = TOPOLOGY.replace("allow:", "allow:\n  - {from: web, to: app, port: 80}");
    assert!(ways(&open, &[])?[0].starts_with("internet can reach db already"));
    assert_eq!(ways(&open, &[CLOSE])?, [""; 0]);
    Ok(())
}

#[test]
fn a_file_from_windows_reads_as_the_clean_one() -> Result<()> {
    let saved = format!("\u{feff}{}", TOPOLOGY.replace('\n', "\r\n"));
    assert_eq!(ways(&saved, &[OPEN])?, ways(TOPOLOGY, &[OPEN])?);
    Ok(())
}

#[test]
fn a_bad_topology_is_refused_with_its_line_and_cause() {
    let cases = [
        ("version: 1", "version: 2", 1, "version 2"),
        ("island]", "web]", 2, "listed twice"),
        ("island]", "Any]", 2, "means every host"),
        ("island]", "\"a\\e[2J\"]", 2, "letters, digits"),
        ("[app, db]]", "[app, dB]]", 3, "no host \"dB\""),
        ("[app, db]]", "[app, app]]", 3, "both ends"),
        ("[app, db]]", "[app, db, island]]", 3, "a topology has"),
        ("allow:", "alow:", 4, "alow"),
        ("port: 443", "port: 0", 5, "nonzero"),
        ("port: 443", "port: 65536", 5, "port: 65536"),
        ("port: 443", "port: '443'", 5, "without quotes"),
        ("from: internet}", "from: db}", 9, "from itself"),
        ("protect:", "allow: []\nprotect:", 9, "duplicate"),
        (
            "[{host: db, from: internet}]",
            "[]",
            1,
            "nothing is protected",
        ),
        (TOPOLOGY, "", 1, "empty"),
        (TOPOLOGY, &" ".repeat(FILE_BYTES_MAX + 1), 1, "over 8 MiB"),
    ];
    for (good, bad, line, cause) in cases {
        let error = Topology::parse(TOPOLOGY.replace(good, bad)).unwrap_err();
        assert!(
            error.line() == line && error.to_string().contains(cause),
            "{cause}: {error}"
        );
    }
}

#[test]
fn a_bad_change_is_refused_with_its_line_and_cause() -> Result<()> {
    let cases = [
        (
            "revoke: {from: internet, to: web, port: 443}",
            "no such rule",
        ),
        ("unlink: [internet, db]", "no such link"),
        ("allow: {from: web, to: any, port: 1}", "no host \"any\""),
        ("deny: {from: web, to: app, port: 80}", "deny"),
        (
            "{link: [app, internet], allow: {from: any, to: db, port: 1}}",
            "a change has",
        ),
    ];
    for (step, cause) in cases {
        let error = Topology::parse(TOPOLOGY)?
            .review(change(&[OPEN, step]))
            .unwrap_err();
        assert!(
            error.line() == 4 && error.to_string().contains(cause),
            "{cause}: {error}"
        );
    }
    Ok(())
}

#[test]
fn a_path_that_the_oracle_refuses_is_not_confirmed() -> Result<()> {
    struct Severed;
    impl Oracle<Network> for Severed {
        fn step(&mut self, _: &State, _: &Action) -> Result<Delta, Error> {
            Ok(Delta::new(Reply::Unreachable))
        }
    }
    let review = Topology::parse(TOPOLOGY)?.review(change(&[OPEN]))?;
    assert!(
        review.exposures()[0]
            .confirm(&mut Severed)
            .unwrap_err()
            .to_string()
            .contains("unconfirmed")
    );
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn a_path_among_a_thousand_hosts_is_confirmed_on_the_kernel() -> Result<()> {
    let list = |items: Vec<String>| items.join(", ");
    let hosts = list((0..1000).map(|host| format!("h{host}")).collect());
    let tree = list(
        (1..1000)
            .map(|host| format!("[h{host}, h{}]", host / 4))
            .collect(),
    );
    let allow = "{from: any, to: h500, port: 443}";
    let topology = Topology::parse(format!(
        "{{version: 1, hosts: [{hosts}], links: [{tree}], allow: [{allow}], protect: [{{host: h999, from: h0}}]}}"
    ))?;
    let (open, mut namespaces) = (
        "allow: {from: h500, to: h999, port: 22}",
        Namespaces::start()?,
    );
    let relinked = ["unlink: [h999, h249]", open, "link: [h999, h500]"];
    for (steps, obstacle) in [
        (&[open][..], Reply::Filtered),
        (&relinked, Reply::Unreachable),
    ] {
        let trials = topology.review(change(steps))?.exposures()[0].confirm(&mut namespaces)?;
        assert_eq!(
            Vec::from_iter(trials.iter().map(|trial| trial.before)),
            [Reply::Done, obstacle]
        );
    }
    Ok(())
}

proptest! {
    /// Client 6 stands for `any`.
    #[test]
    fn a_review_agrees_with_the_network_world_on_the_same_rules(
        links in prop::collection::vec((0..6_u16, 1..6_u16), 0..9),
        rules in prop::collection::vec((0..7_u16, 0..6_u16, 1..3_u16), 0..12),
    ) {
        let links: Vec<_> = links.into_iter().map(|(a, offset)| (a, (a + offset) % 6)).collect();
        let mut steps: Vec<_> = links.iter().map(|(a, b)| format!("link: [{a}, {b}]")).collect();
        let mut facts: Vec<_> = links.iter().map(|&(a, b)| Fact::link(a, b)).collect();
        for &(client, server, port) in &rules {
            steps.push(format!("allow: {{from: {}, to: {server}, port: {port}}}", client.to_string().replace('6', "any")));
            let barred = (0..6).filter(|&client| ![client, 6].iter().any(|&who| rules.contains(&(who, server, port))));
            facts.extend(barred.map(|client| Fact::Block(Block { client, server, port: Some(port) })));
            facts.push(Fact::Service(server, port));
        }
        let empty = "{version: 1, hosts: [0, 1, 2, 3, 4, 5], links: [], allow: [], protect: [{host: 5, from: 0}]}";
        let review = Topology::parse(empty)?.review(change(&Vec::from_iter(steps.iter().map(String::as_str))))?;
        prop_assert_eq!(review.exposures().len(), attack_path(&State::new(6, facts)?, 0, 5)?.iter().count());
        for exposure in review.exposures() {
            prop_assert!(exposure.confirm(&mut Reference)?.iter().any(|trial| trial.before != Reply::Done));
        }
    }
}
