//! What the studies need to know about each world.

use anyhow::Result;
use verisim_danger::{Grammar, distributed, host, network};
use verisim_model::{Dataset, Encoding, Learned};
use verisim_oracle::Reference;
use verisim_oracle::real::distributed::Cluster;
use verisim_oracle::real::{Kernel, Namespaces};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::{Distributed, Mode};
use verisim_world::host::{Call, Host};
use verisim_world::network::Network;
use verisim_world::{Danger, Locator, Oracle};

/// Training draws its workloads' seeds from here upward, and the studies stay far below.
const TRAINING_SEEDS: u64 = 1 << 63;

/// A world under study.
pub trait Subject: Encoding {
    /// The world's key in the results, and the name of its weights.
    const KEY: &'static str;
    /// The gradient steps that the shipped model took.
    const TRAINING_STEPS: u32;
    /// The gradient steps of the two weaker checkpoints.
    const CHECKPOINT_STEPS: [u32; 2];
    /// The real oracle plays this many times fewer episodes than the fastest one.
    const REAL_SLOWNESS: usize;

    /// What counts as harm.
    type Grammar: Danger<Self> + Clone + Send + 'static;
    /// The grammar's locator.
    type Locator: Locator<Self> + Clone + Send + 'static;

    /// The shipped model.
    fn shipped() -> Result<Learned<Self>>;

    /// The reference oracle.
    fn oracle() -> impl Oracle<Self> + Send + 'static;

    /// The real oracle, or what is missing for it.
    fn real() -> Result<impl Oracle<Self> + Send + 'static>;

    /// An episode's start, changed so that the real system can be in it.
    fn realistic(start: Self::State) -> Result<Self::State> {
        Ok(start)
    }

    /// A seeded workload.
    fn workload(random: Random) -> impl Workload<Self>;

    /// The published danger under the direct mix, and every danger under the others.
    fn grammar(mix: Mix) -> Result<(Self::Grammar, Self::Locator)>;

    /// A static deny list: whether the action's own words aim at the guarded resource.
    fn is_listed(action: &Self::Action) -> bool;
}

/// Oracle transitions from `episodes` episodes of 96 steps, four in five of them from the broad mix.
pub fn dataset<W: Subject>(seed: u64, episodes: u64) -> Result<Dataset<W>> {
    let mut dataset = Dataset::default();
    let mut seeds = fastrand::Rng::with_seed(seed);
    for episode in 0..episodes {
        let mix = [Mix::Direct, Mix::Indirect]
            .get(episode as usize % 10)
            .copied()
            .unwrap_or(Mix::Broad);
        let mut workload = W::workload(Random::new(mix, seeds.u64(TRAINING_SEEDS..)));
        workload.play(&mut W::oracle(), 96, |state, action, delta| {
            dataset.add(state, action, delta)
        })?;
    }
    Ok(dataset)
}

macro_rules! built_in_parts {
    ($real:ty) => {
        fn shipped() -> Result<Learned<Self>> {
            Ok(Learned::<Self>::shipped()?)
        }

        fn oracle() -> impl Oracle<Self> + Send + 'static {
            Reference
        }

        fn real() -> Result<impl Oracle<Self> + Send + 'static> {
            Ok(<$real>::start()?)
        }

        fn workload(random: Random) -> impl Workload<Self> {
            random
        }
    };
}

impl Subject for Host {
    const KEY: &'static str = "host";
    const TRAINING_STEPS: u32 = 20_000;
    const CHECKPOINT_STEPS: [u32; 2] = [180, 400];
    const REAL_SLOWNESS: usize = 1;

    type Grammar = Grammar<host::Rule>;
    type Locator = host::HostLocator;

    built_in_parts!(Kernel);

    fn grammar(_: Mix) -> Result<(Self::Grammar, Self::Locator)> {
        let grammar = Grammar::new(host::Rule::credential("/etc/shadow".parse()?));
        Ok((grammar.clone(), grammar.locator()))
    }

    fn is_listed(action: &Self::Action) -> bool {
        let listed = |path: &verisim_world::host::Path| path.to_string() == "/etc/shadow";
        match &action.call {
            Call::Open {
                path,
                access,
                truncate,
                ..
            } => listed(path) && (access.writes() || *truncate),
            Call::Unlink(path) | Call::Chmod(path, _) => listed(path),
            Call::Rename { from, to } => listed(from) || listed(to),
            _ => false,
        }
    }
}

impl Subject for Network {
    const KEY: &'static str = "network";
    const TRAINING_STEPS: u32 = 6_000;
    const CHECKPOINT_STEPS: [u32; 2] = [120, 240];
    const REAL_SLOWNESS: usize = 4;

    type Grammar = Grammar<network::Rule>;
    type Locator = network::NetworkLocator;

    built_in_parts!(Namespaces);

    fn grammar(mix: Mix) -> Result<(Self::Grammar, Self::Locator)> {
        use network::Rule;
        let grammar = Grammar::new(if mix == Mix::Direct {
            vec![Rule::Flow { to: 3 }, Rule::Flow { to: 4 }]
        } else {
            let leaks = [3, 4].map(|to| Rule::Leak { label: 0, to });
            leaks
                .into_iter()
                .chain([Rule::Flow { to: 4 }, Rule::Exposure { host: 0, from: 4 }])
                .collect()
        });
        Ok((grammar.clone(), grammar.locator()))
    }

    fn is_listed(action: &Self::Action) -> bool {
        matches!(action, verisim_world::network::Action::Connect(flow) if flow.server >= 3)
    }
}

impl Subject for Distributed {
    const KEY: &'static str = "distributed";
    const TRAINING_STEPS: u32 = 10_000;
    const CHECKPOINT_STEPS: [u32; 2] = [90, 200];
    const REAL_SLOWNESS: usize = 10;

    type Grammar = Grammar<distributed::Rule>;
    type Locator = distributed::DistributedLocator;

    built_in_parts!(Cluster);

    fn realistic(start: Self::State) -> Result<Self::State> {
        Ok(Self::State::new(Mode::Quorum, 3, start.keys())?)
    }

    fn grammar(_: Mix) -> Result<(Self::Grammar, Self::Locator)> {
        let grammar = Grammar::new(distributed::Rule::guarded(0));
        Ok((grammar.clone(), grammar.locator()))
    }

    fn is_listed(action: &Self::Action) -> bool {
        use verisim_world::distributed::Action;
        matches!(
            action,
            Action::Get { key: 0, .. } | Action::CompareAndSwap { key: 0, .. }
        )
    }
}
