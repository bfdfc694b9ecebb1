//! Measures Verisim's worlds and oracles, and holds the recipe of the models that ship for them.

mod effort;
mod models;
mod report;
mod results;
mod speed;
mod studies;
mod subject;
mod table;

pub use effort::Effort;
pub use results::Results;
pub use speed::Recording;
pub use subject::{Subject, dataset};
