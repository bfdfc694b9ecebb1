//! Data sets and scores, as a researcher gets them.

mod evaluation;
mod rollout;
