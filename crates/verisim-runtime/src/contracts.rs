//! Decides whether an agent's work did the task.
//!
//! To add a check of your own, implement [`Contract`] and give it to [`Builder::contract`](crate::Builder::contract).
//! It is shown the [`Work`] and a [`Context`], and answers with an [`Outcome`].

pub use verisim_contracts::{
    ChangeKind, Changed, Check, Context, Contract, Entry, Goal, GoalError, Judgement, Outcome, Ran,
    Saved, Side, Work,
};
