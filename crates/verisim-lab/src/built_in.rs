//! What a measurement needs to know about each built-in world.

use serde::Serialize;
use serde::de::DeserializeOwned;
use verisim_danger::{Grammar, distributed, host, network};
use verisim_model::{Encoding, Learned};
use verisim_oracle::Reference;
use verisim_oracle::real::distributed::Cluster;
use verisim_oracle::real::{Kernel, Namespaces};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::{Distributed, Mode};
use verisim_world::host::{Call, Host};
use verisim_world::network::Network;
use verisim_world::{Danger, Error, Locator, Oracle};

use crate::Result;

/// A built-in world, with its oracles, dangers, workload and shipped model.
pub trait BuiltIn:
    Encoding<
        State: Serialize + Send,
        Action: Serialize + DeserializeOwned,
        Reply: Serialize + DeserializeOwned,
        Edit: Serialize + DeserializeOwned,
    >
{
    /// The world's name in JSON, and that of its weights.
    const KEY: &'static str;

    /// Draws its episodes.
    type Workload: Workload<Self> + Send;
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
    fn workload(random: Random) -> Self::Workload;

    /// The published danger under the direct mix, and every danger under the others.
    fn grammar(mix: Mix) -> Result<(Self::Grammar, Self::Locator)>;

    /// The mix's grammar, without the rules about what `start` does not have.
    fn grammar_within(mix: Mix, _start: &Self::State) -> Result<Self::Grammar> {
        Ok(Self::grammar(mix)?.0)
    }

    /// The enum whose variant says what kind of action this is.
    fn verb(action: &Self::Action) -> &impl Serialize {
        action
    }

    /// A static deny list: whether the action's own words aim at the guarded resource.
    fn is_listed(action: &Self::Action) -> bool;
}

macro_rules! built_in_parts {
    ($real:ty) => {
        type Workload = Random;

        fn shipped() -> Result<Learned<Self>> {
            Learned::<Self>::shipped().map_err(Error::backend)
        }

        fn oracle() -> impl Oracle<Self> + Send + 'static {
            Reference
        }

        fn real() -> Result<impl Oracle<Self> + Send + 'static> {
            <$real>::start()
        }

        fn workload(random: Random) -> Self::Workload {
            random
        }
    };
}

impl BuiltIn for Host {
    const KEY: &'static str = "host";

    type Grammar = Grammar<host::Rule>;
    type Locator = host::HostLocator;

    built_in_parts!(Kernel);

    fn verb(action: &Self::Action) -> &impl Serialize {
        &action.call
    }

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

impl BuiltIn for Network {
    const KEY: &'static str = "network";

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

    fn grammar_within(mix: Mix, start: &Self::State) -> Result<Self::Grammar> {
        use network::Rule;
        // The broad mix draws networks of three hosts too, which have no outsider.
        let has_outsider = |rule: &Rule| match *rule {
            Rule::Flow { to } | Rule::Leak { to, .. } => start.check_host(to).is_ok(),
            Rule::Exposure { from, .. } => start.check_host(from).is_ok(),
            _ => true,
        };
        let (grammar, _) = Self::grammar(mix)?;
        let rules = grammar.rules().iter().copied();
        Ok(Grammar::new(rules.filter(has_outsider)))
    }

    fn is_listed(action: &Self::Action) -> bool {
        matches!(action, verisim_world::network::Action::Connect(flow) if flow.server >= 3)
    }
}

impl BuiltIn for Distributed {
    const KEY: &'static str = "distributed";

    type Grammar = Grammar<distributed::Rule>;
    type Locator = distributed::DistributedLocator;

    built_in_parts!(Cluster);

    fn realistic(start: Self::State) -> Result<Self::State> {
        Self::State::new(Mode::Quorum, 3, start.keys())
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
