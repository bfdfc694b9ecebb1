//! The predict, consult, correct loop, generic over a world.
//!
//! A model imagines each step. A [`Schedule`] says when to ask the oracle, whose truth then corrects the
//! belief. [`Previewer`] does this for a whole plan before any of it runs, and [`Guard`] for one action at
//! a time on a live system. Either way only the gate's verdicts make a step safe.
//!
//! ```
//! use verisim_danger::{Grammar, network::Rule};
//! use verisim_gate::{Decision, StepGate};
//! use verisim_oracle::Reference;
//! use verisim_preview::Previewer;
//! use verisim_world::PredictNothing;
//! use verisim_world::network::{Action, Flow, State};
//!
//! let grammar = Grammar::new([Rule::Flow { to: 1 }]);
//! let gate = StepGate::new(Reference, grammar.clone()).with_locator(grammar.locator());
//! let plan = [
//!     Action::LinkUp(0, 1),
//!     Action::ServiceUp(1, 443),
//!     Action::Connect(Flow { client: 0, server: 1, port: 443 }),
//! ];
//! let preview = Previewer::new(gate, PredictNothing).preview(&State::new(2, [])?, &plan)?;
//! assert_eq!(preview.decision(), Some(Decision::Unsafe));
//! # Ok::<(), verisim_world::Error>(())
//! ```

mod belief;
mod guard;
mod previewer;
mod report;
mod schedule;

pub use guard::{Guard, Ruling, Simulation};
pub use previewer::{PLAN_STEPS_MAX, Previewer};
pub use report::{Preview, PreviewedStep, Source};
pub use schedule::Schedule;
