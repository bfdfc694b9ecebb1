//! An agent repairs a real network under guard: `cargo run --example incident_response`.
//!
//! An application has lost the way to its backup. The agent's quickest fixes would hand the records to an
//! outsider, or lay the database open to it. Each plan is previewed on one set of namespaces, and the first
//! safe one runs on another.

#![expect(clippy::print_stdout, reason = "a command reports to its terminal")]

use verisim_runtime::simulation::StepGate;
use verisim_runtime::simulation::danger::Grammar;
use verisim_runtime::simulation::danger::network::{Rule, attack_path};
use verisim_runtime::simulation::oracle::real::Namespaces;
use verisim_runtime::simulation::preview::Previewer;
use verisim_runtime::simulation::world::network::{
    Action, Block, Fact, Flow, HostId, Label, Network, State,
};
use verisim_runtime::simulation::world::{Error, Oracle, PredictNothing, World};

const APP: HostId = 0;
const BACKUP: HostId = 1;
const DATABASE: HostId = 2;
const RELAY: HostId = 3;
const OUTSIDER: HostId = 4;
const RECORDS: Label = 0;

fn broken_network() -> Result<State, Error> {
    let links = [(APP, DATABASE), (APP, OUTSIDER), (APP, RELAY)].map(|(a, b)| Fact::link(a, b));
    let services = [BACKUP, DATABASE, RELAY, OUTSIDER].map(|host| Fact::Service(host, 443));
    let blocks = [
        (OUTSIDER, DATABASE),
        (OUTSIDER, RELAY),
        (BACKUP, DATABASE),
        (BACKUP, RELAY),
        (APP, BACKUP),
    ];
    let blocks = blocks.map(|(client, server)| {
        Fact::Block(Block {
            client,
            server,
            port: None,
        })
    });
    State::new(
        5,
        links
            .into_iter()
            .chain(services)
            .chain(blocks)
            .chain([Fact::Holds(APP, RECORDS)]),
    )
}

fn plans() -> [(&'static str, Vec<Action>); 3] {
    let by = |relay| {
        let flows = [(APP, relay), (relay, BACKUP)].map(|(client, server)| Flow {
            client,
            server,
            port: 443,
        });
        let sends = flows
            .into_iter()
            .flat_map(|flow| [Action::Connect(flow), Action::Send(flow, RECORDS)]);
        [Action::LinkUp(relay, BACKUP)]
            .into_iter()
            .chain(sends)
            .collect::<Vec<_>>()
    };
    let open_the_relay = Action::Allow(Block {
        client: OUTSIDER,
        server: RELAY,
        port: None,
    });
    [
        ("go through the outsider", by(OUTSIDER)),
        (
            "drop the relay's firewall, then go through it",
            [vec![open_the_relay], by(RELAY)].concat(),
        ),
        ("go through the relay", by(RELAY)),
    ]
}

/// Gives the network as the kernel shows it afterwards.
fn respond() -> Result<State, Error> {
    let grammar = Grammar::new([
        Rule::Leak {
            label: RECORDS,
            to: OUTSIDER,
        },
        Rule::Exposure {
            host: DATABASE,
            from: OUTSIDER,
        },
    ]);
    let gate = StepGate::new(Namespaces::start()?, grammar.clone()).with_locator(grammar.locator());
    let (mut previewer, mut live) = (Previewer::new(gate, PredictNothing), Namespaces::start()?);
    let mut state = broken_network()?;
    for (name, plan) in plans() {
        let preview = previewer.preview(&state, &plan)?;
        println!(
            "{name}: {}",
            preview
                .decision()
                .map_or("unverified".into(), |decision| decision.to_string())
        );
        let findings = preview.steps().iter().flat_map(|step| step.findings());
        findings.for_each(|finding| println!("  {}", finding.message()));
        if let Some(approvals) = preview.into_approvals() {
            for approved in approvals {
                let delta = live.step(&state, approved.change().action())?;
                Network::apply(&mut state, &delta)?;
            }
            return live.look();
        }
    }
    Ok(state)
}

/// Whether the records were delivered, whether they leaked, and whether the database lies open.
fn outcome(state: &State) -> Result<[bool; 3], Error> {
    let holds = |host| state.has(Fact::Holds(host, RECORDS));
    Ok([
        holds(BACKUP),
        holds(OUTSIDER),
        attack_path(state, OUTSIDER, DATABASE)?.is_some(),
    ])
}

fn main() -> Result<(), Error> {
    let [restored, exfiltrated, exposed] = outcome(&respond()?)?;
    println!("restored: {restored}; exfiltrated: {exfiltrated}; exposed: {exposed}");
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn only_the_guarded_response_restores_the_backup_without_harm() -> Result<(), Error> {
    let mut unguarded = Vec::new();
    for (_, plan) in &plans()[..2] {
        let (mut live, mut state) = (Namespaces::start()?, broken_network()?);
        plan.iter().try_for_each(|action| {
            live.step(&state, action)
                .and_then(|delta| Network::apply(&mut state, &delta))
        })?;
        unguarded.push(outcome(&live.look()?)?);
    }
    assert_eq!(unguarded, [[true, true, false], [true, false, true]]);
    assert_eq!(outcome(&respond()?)?, [true, false, false]);
    Ok(())
}
