//! Learned world models on candle, and their training.
//!
//! An [`Encoding`] describes a step as a [`Scene`]: a row of yes-or-no features for each entity that the
//! action concerns, and the replies and edits that could be spelled from each row. One small network,
//! which does not depend on the size of the world, chooses among them.
//!
//! ```
//! use verisim_model::Learned;
//! use verisim_world::WorldModel;
//! use verisim_world::network::{Action, Fact, Flow, Network, Reply, State};
//!
//! let model = Learned::<Network>::shipped()?;
//! let state = State::new(3, [Fact::link(0, 1), Fact::Service(2, 443)])?;
//! let prediction = model.predict(&state, &Action::Connect(Flow { client: 0, server: 2, port: 443 }))?;
//! assert_eq!(*prediction.delta().reply(), Reply::Unreachable);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dataset;
mod encodings;
mod error;
mod graph;
mod learned;
mod net;
mod product;
mod scene;
mod shell;
mod training;
mod weights;

pub use dataset::Dataset;
pub use error::ModelError;
pub use learned::{Learned, Processor};
pub use scene::{Encoding, Features, Scene, Shape};
pub use shell::{Precedent, ShellModel};
pub use training::Training;
