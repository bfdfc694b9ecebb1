//! Hand a real computer to an AI agent without trusting it.
//!
//! Each [`Action`] runs once, on a copy-on-write stage inside a sandbox. A gate judges what it really did,
//! and only then do those very bytes become real. Everything is recorded in a signed log.
//!
//! In these examples `builder` is [`Workspace::builder`] for a `project` with one file, `notes.md`.
//!
//! ```
#![doc = include_str!("example_project.txt")]
//! use verisim_runtime::{Action, Decision};
//!
//! let workspace = builder.task("tidy").open()?;
//! assert!(workspace.run(Action::write("src/a.py", "print(1)\n"))?.committed());
//!
//! let outcome = workspace.run(Action::shell("rm -r *"))?;
//! assert_eq!(outcome.verdict(), Decision::Held);
//! assert_eq!(outcome.findings()[0].paths(), ["notes.md"]);
//! assert!(project.join("src/a.py").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # A person decides
//!
//! A held change waits until it is approved or discarded, and whatever commits can be undone.
//!
//! ```
#![doc = include_str!("example_project.txt")]
//! # let workspace = builder.open()?;
//! let held = workspace.run(verisim_runtime::Action::delete("notes.md"))?;
//! workspace.approve(held.id())?;
//! assert!(!project.join("notes.md").exists());
//!
//! workspace.undo_last()?;
//! assert!(project.join("notes.md").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Tools for a model
//!
//! Offer it each of [`ToolDefinition::all`], and pass its calls on. None of them can approve.
//!
//! ```
#![doc = include_str!("example_project.txt")]
//! # let workspace = builder.open()?;
//! let answer = workspace.answer("exec", r#"{"command": "cat notes.md"}"#, None);
//! assert!(!answer.is_error() && answer.json().contains("only copy"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Evidence
//!
//! An auditor needs an exported bundle and the public key, and nothing else.
//!
//! ```
#![doc = include_str!("example_project.txt")]
//! use verisim_runtime::evidence::{Log, Verifier};
//!
//! # let workspace = builder.open()?;
//! workspace.run(verisim_runtime::Action::shell("date > today"))?;
//! assert_eq!(workspace.history_of("today", 1)?[0].command(), "date > today");
//!
//! let (log, mut bundle) = (Log::open(&workspace.evidence_directory())?, Vec::new());
//! log.export(&mut bundle)?;
//! Verifier::new().verify_bundle(bundle.as_slice(), &log.public_key()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Every item is named, so that nothing becomes public by being added to an inner crate.
pub mod audit;
#[cfg(feature = "clients")]
pub mod clients;
pub mod contracts;
#[cfg(feature = "etcd")]
pub mod etcd;
pub mod evidence;
pub mod firewall;
pub mod simulation;

pub use verisim_gate::{Decision, Digest, Finding, NodeKind, Rule, printable};
#[cfg(feature = "async")]
pub use verisim_task::Running;
pub use verisim_task::{
    Action, ActionKind, Actor, Answer, Attestation, Builder, Call, Chunk, Collected, Comparison,
    Connection, ConnectionDecision, Diagnosis, Diff, Dismissed, Effect, EffectKind, Error,
    ErrorKind, Expiring, FileAccess, FileError, Fork, Grant, Grants, Initialised, Loss, OpenTask,
    Outcome, Overview, Policy, PrivateState, Process, PushedRef, Record, Recording, Restore,
    Review, Signals, Status, Tally, Tool, ToolDefinition, ToolError, Trial, TriedCheat,
    Verification, Workspace, is_inside_stage,
};

/// Plans: preview one, run one all or nothing, choose among many, or make one from words.
///
/// ```
#[doc = include_str!("example_project.txt")]
/// use verisim_runtime::plan::{Plan, PlanOptions};
///
/// # let workspace = builder.open()?;
/// let plan = Plan::new(["mkdir docs", "cp notes.md docs", "test -f docs/index.md"])?;
/// assert!(!workspace.run_plan(&plan, &PlanOptions::new())?.committed());
/// assert!(!project.join("docs").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod plan {
    #[cfg(feature = "local-planner")]
    pub use verisim_intent::LocalPlanner;
    #[cfg(feature = "remote-planner")]
    pub use verisim_intent::RemotePlanner;
    pub use verisim_intent::{Plan, PlanError, PlanErrorKind, Planner, Refusal, Request};
    pub use verisim_preview::Source;
    #[cfg(feature = "model")]
    pub use verisim_task::Training;
    pub use verisim_task::{Choice, Drift, PlanOptions, PlanOutcome, PlanStep};
}
