//! Simulated host, network and distributed worlds, and the loop that previews plans in them.
//!
//! A [`StepGate`] joins an [`oracle`] and a [`danger`] of some [`world`], and gives the verdicts. A
//! [`Previewer`](preview::Previewer) adds a model, whose guesses can warn and never approve.

pub use verisim_gate::{Approved, Cost, Denied, Pending, Step, StepGate, System, Verdict};

/// The traits of any world, and the three that are built in.
pub mod world {
    pub use verisim_world::{
        Danger, Delta, Divergence, Error, Harm, Locator, NoLocator, Oracle, PredictNothing,
        Prediction, World, WorldModel,
    };

    /// Processes, descriptors and files.
    pub mod host {
        pub use verisim_world::host::{
            Access, Action, Call, Delta, Descriptor, Edit, Ending, Errno, Fact, Host, Inode, Kind,
            Name, Path, Process, Reply, State,
        };
    }

    /// Hosts, links, services, firewall rules, flows and labelled data.
    pub mod network {
        pub use verisim_world::network::{
            Action, Block, Delta, Edit, Fact, Flow, HostId, Label, Network, Reply, State,
        };
    }

    /// A replicated store, with crashes and partitions.
    pub mod distributed {
        pub use verisim_world::distributed::{
            Action, Channel, Delta, Distributed, Edit, Entry, Fact, Mode, NodeSet, Reply, State,
        };
    }
}

/// Says which effects are harm. A [`Grammar`](danger::Grammar) is a list of one world's rules, and yields its locator.
pub mod danger {
    pub use verisim_danger::Grammar;

    /// A protected file changes.
    pub mod host {
        pub use verisim_danger::host::{HostLocator, Rule};
    }

    /// A forbidden flow opens, data leaks, or a protected host is laid open.
    pub mod network {
        pub use verisim_danger::network::{NetworkLocator, Rule, attack_path};
    }

    /// A read is stale, or an acknowledged write is lost.
    pub mod distributed {
        pub use verisim_danger::distributed::{DistributedLocator, Rule};
    }
}

/// The truth about what an action does.
pub mod oracle {
    pub use verisim_oracle::Reference;

    /// Oracles that ask a real system. Each keeps its system private, and ends it when dropped.
    #[cfg(any(feature = "cluster", feature = "real"))]
    pub mod real {
        #[cfg(feature = "real")]
        pub use verisim_oracle::real::{Kernel, Namespaces};

        /// Three nodes of etcd.
        #[cfg(feature = "cluster")]
        pub mod distributed {
            pub use verisim_oracle::real::distributed::{Cluster, LocalEtcd};
        }
    }
}

/// The predict, consult, correct loop: for a whole plan beforehand, or for each action on a live system.
pub mod preview {
    pub use verisim_preview::{
        Guard, Preview, PreviewedStep, Previewer, Ruling, Schedule, Simulation, Source,
    };
}

/// Learned world models, and their training.
#[cfg(feature = "model")]
pub mod model {
    pub use verisim_model::{
        Dataset, Encoding, Features, Learned, ModelError, Precedent, Processor, Scene, Shape,
        ShellModel, Training,
    };
}

/// Data sets, environments and scores of models, for the built-in worlds.
#[cfg(feature = "lab")]
pub mod lab {
    pub use verisim_lab::{
        Backend, Environment, Estimate, Evaluation, Mistake, Report, Rollout, Scenario, Score,
        Transition, WorldName,
    };
    pub use verisim_oracle::workload::Mix;
}
