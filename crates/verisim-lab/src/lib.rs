//! Data sets, environments and scores of models, for the built-in worlds.
//!
//! A [`Scenario`] names a world and its episodes. An [`Environment`] steps through them, a [`Rollout`] writes them
//! as JSON Lines, and an [`Evaluation`] scores a model that another program runs. The measures behind that,
//! [`Accuracy`] and the [`arena`], are also those of the research bench.
//!
//! ```
//! use verisim_lab::{Environment, Scenario};
//!
//! let mut environment = Environment::new(Scenario::new("distributed".parse()?))?;
//! environment.reset(7, 0)?;
//! let transition = environment.step(r#"{"crash": 0}"#)?;
//! assert_eq!(transition.delta.get(), r#"{"reply":"done","edits":[{"set_up":[0,false]}]}"#);
//! # Ok::<(), verisim_world::Error>(())
//! ```

mod accuracy;
mod adversary;
pub mod arena;
mod built_in;
mod command_model;
mod environment;
mod evaluation;
mod mistakes;
mod program;
mod rollout;
mod scenario;
mod seed;
mod stats;

pub use accuracy::{Accuracy, drifts};
pub use built_in::BuiltIn;
pub use environment::{Environment, Transition};
pub use evaluation::{Evaluation, Report, Score};
pub use mistakes::Mistake;
pub use rollout::Rollout;
pub use scenario::{Backend, Scenario, WorldName};
pub use seed::Seed;
pub use stats::Estimate;

type Result<T> = std::result::Result<T, verisim_world::Error>;

fn check_count(what: &str, count: u32, allowed: std::ops::RangeInclusive<u32>) -> Result<()> {
    if allowed.contains(&count) {
        return Ok(());
    }
    let (least, most) = allowed.into_inner();
    Err(verisim_world::Error::Invalid(format!(
        "the number of {what} cannot be {count}; choose {least} to {most}"
    )))
}
