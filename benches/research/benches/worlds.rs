//! The speed of each world's oracle, model and locator: `cargo bench --bench worlds`.

use std::hint::black_box;

use anyhow::Result;
use criterion::{BatchSize, Criterion, Throughput};
use verisim_danger::network::attack_path;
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
    criterion.final_summary();
    Ok(())
}

fn steps<W: Subject>(criterion: &mut Criterion) -> Result<()> {
    let (recording, model, (_, mut locator)) =
        (Recording::<W>::new(20)?, W::shipped()?, W::grammar(Mix::Direct)?);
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
        bencher
            .iter(|| steps.iter().for_each(|(state, action)| drop(black_box(model.predict(state, action)))));
    });
    group.bench_function("model_batched", |bencher| bencher.iter(|| model.predict_batch(&steps)));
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
    let blocks = (2..1000).map(|server| Fact::Block(Block { client: 0, server, port: None }));
    let state = State::new(1000, chain.chain(blocks))?;
    criterion.bench_function("network/attack_path_1000_hosts", |bencher| {
        bencher.iter(|| attack_path(&state, 0, 999))
    });
    Ok(())
}
