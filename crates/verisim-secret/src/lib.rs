//! Knows a secret by its content. It does no I/O.
//!
//! How much evidence it takes depends on what a mistake costs. [`redact`] hides whatever may be a secret in a command
//! line, and [`has_secret`] withholds a variable as readily. [`find`] stops work, so it asks more, the less a file of
//! that [`Sort`] is a place for secrets. [`Known`] values are recognised wherever they turn up.

mod known;
mod redact;
mod search;
mod setting;
mod shapes;
mod sort;
mod stand_ins;
mod values;
mod variables;

pub use known::Known;
pub use redact::{redact, redact_arguments};
pub use search::{SEARCHED_BYTES_MAX, as_utf8, find, secrets_in};
pub use setting::{
    QUOTES, Secret, Setting, Strength, is_made_of_words, key_of_file, looks_random, settings_in,
};
pub use sort::Sort;
pub use stand_ins::{PLACEHOLDER_START, is_placeholder};
pub use variables::{has_secret, looks_secret};
