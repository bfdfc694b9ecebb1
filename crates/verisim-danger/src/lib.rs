//! Danger grammars, and the locators derived from them.
//!
//! A [`Grammar`] is data: a list of rules, each a protected resource and one way to reach it. The same
//! grammar says which effects are harm, as a [`Danger`](verisim_world::Danger), and yields the
//! [`Locator`](verisim_world::Locator) that clears the actions which cannot do that harm.
//!
//! Performs no I/O.
//!
//! ```
//! use verisim_danger::{Grammar, host::Rule};
//! use verisim_world::Locator;
//! use verisim_world::host::{Action, Call};
//!
//! let mut locator = Grammar::new(Rule::credential("/etc/shadow".parse()?)).locator();
//! assert!(locator.clear(&Action { pid: 1, call: Call::Fork }));
//! // It has seen no state, so this descriptor could be open on anything.
//! assert!(!locator.clear(&Action { pid: 1, call: Call::Write(3, b'x') }));
//! # Ok::<(), verisim_world::Error>(())
//! ```

pub mod distributed;
mod grammar;
pub mod host;
pub mod network;

pub use grammar::Grammar;
