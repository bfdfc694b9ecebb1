//! Measures another guard against what commands really do. Start with [`Audit`].

pub use verisim_audit::{Audit, Error, Mistake, Rate, Report};
