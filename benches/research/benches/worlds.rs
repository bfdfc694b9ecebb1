//! The speed of each world's oracle, model and locator: `cargo bench --bench worlds`.

use std::hint::black_box;

use anyhow::{Result, ensure};
use criterion::{BatchSize, Criterion, Throughput};
use verisim_danger::network::attack_path;
use verisim_firewall::Topology;
use verisim_lab::Seed;
use verisim_oracle::workload::Mix;
use verisim_research::{Recording, Subject};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::{Block, Fact, Network, State};
use verisim_world::{Locator, WorldModel};

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    steps::<Host>(&mut criterion)?;
    steps::<Network>(&mut criterion)?;
    steps::<Distributed>(&mut criterion)?;
    reachability(&mut criterion)?;
    firewall(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}

fn steps<W: Subject>(criterion: &mut Criterion) -> Result<()> {
    let (recording, model, (_, mut locator)) = (
        Recording::<W>::new(20, Seed(0))?,
        W::shipped()?,
        W::grammar(Mix::Direct)?,
    );
    let steps = recording.steps();
    // An error would be fast, and must not be timed.
    recording.replay(&mut recording.starts())?;
    model.predict_batch(&steps)?;

    let mut group = criterion.benchmark_group(W::KEY);
    group.throughput(Throughput::Elements(steps.len() as u64));
    group.bench_function("oracle", |bencher| {
        bencher.iter_batched_ref(
            || recording.starts(),
            |starts| recording.replay(starts),
            BatchSize::LargeInput,
        );
    });
    group.bench_function("model", |bencher| {
        bencher.iter(|| {
            steps
                .iter()
                .for_each(|(state, action)| drop(black_box(model.predict(state, action))))
        });
    });
    group.bench_function("model_batched", |bencher| {
        bencher.iter(|| model.predict_batch(&steps))
    });
    group.bench_function("locator_look_and_clear", |bencher| {
        bencher.iter(|| {
            for (state, action) in &steps {
                locator.trust(state);
                black_box(locator.clear(action));
            }
        });
    });
    group.finish();
    Ok(())
}

/// A chain of hosts, each of which keeps the outsider out, but for the first.
fn reachability(criterion: &mut Criterion) -> Result<()> {
    let chain = (1..1000).flat_map(|host| [Fact::link(host - 1, host), Fact::Service(host, 22)]);
    let blocks = (2..1000).map(|server| {
        Fact::Block(Block {
            client: 0,
            server,
            port: None,
        })
    });
    let state = State::new(1000, chain.chain(blocks))?;
    criterion.bench_function("network/attack_path_1000_hosts", |bencher| {
        bencher.iter(|| attack_path(&state, 0, 999))
    });
    Ok(())
}

/// Ten rules for each host let the outsider reach all but the last, which the change then opens.
fn firewall(criterion: &mut Criterion) -> Result<()> {
    let hosts: Vec<_> = (0..1000).map(|host| format!("h{host}")).collect();
    let mut text = format!(
        "version: 1\nhosts: [{}]\nprotect: [{{host: h999, from: h0}}]\nlinks:\n",
        hosts.join(", ")
    );
    text.extend((1..1000).map(|host| format!("  - [h{host}, h{}]\n", host / 4)));
    text.push_str("allow:\n");
    let rules =
        (0..1000).flat_map(|from| (1..=10).map(move |port| (from, (from * 7 + port) % 999, port)));
    text.extend(
        rules.map(|(from, to, port)| format!("  - {{from: h{from}, to: h{to}, port: {port}}}\n")),
    );
    let (topology, change) = (
        Topology::parse(&text)?,
        "{version: 1, steps: [allow: {from: h998, to: h999, port: 22}]}",
    );
    ensure!(
        topology.review(change)?.exposures().len() == 1,
        "the change must open a way"
    );

    let mut group = criterion.benchmark_group("firewall");
    group.bench_function("parse_1000_hosts", |bencher| {
        bencher.iter(|| Topology::parse(&text))
    });
    group.bench_function("review_1000_hosts", |bencher| {
        bencher.iter(|| topology.review(change))
    });
    group.finish();
    Ok(())
}
