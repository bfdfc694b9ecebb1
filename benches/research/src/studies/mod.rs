//! The seven studies.

pub(crate) mod accuracy;
pub(crate) mod drift;
pub(crate) mod gating;
pub(crate) mod incident;
pub(crate) mod plans;
pub(crate) mod schedules;
pub(crate) mod wall_clock;
