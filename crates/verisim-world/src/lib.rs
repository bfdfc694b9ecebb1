//! Worlds that an agent acts in, and the traits that the rest of Verisim is generic over.
//!
//! A [`World`] says what states, actions and deltas are. An [`Oracle`] knows what an action does, and a
//! [`WorldModel`] guesses. A [`Danger`] says which effects are harm, and a [`Locator`] proves, where it
//! can, that an action has none. Three worlds are built in: [`host`], [`network`] and [`distributed`].
//!
//! Performs no I/O.

mod delta;
pub mod distributed;
mod divergence;
mod error;
pub mod host;
mod model;
pub mod network;
mod traits;
mod version;

pub use delta::Delta;
pub use divergence::Divergence;
pub use error::Error;
pub use model::{PredictNothing, Prediction, WorldModel};
pub use traits::{Danger, Harm, Locator, NoLocator, Oracle, World};
pub use version::Version;
