//! A signed, chained, append-only log that a stranger can verify with one public key.
//!
//! Each event is an in-toto statement, signed with Ed25519 as a DSSE envelope, linked to its predecessor and
//! placed in an RFC 6962 Merkle tree. Any number of processes may append at once.
//!
//! ```
//! use verisim_evidence::{Log, Record};
//!
//! # let state = tempfile::tempdir()?;
//! let log = Log::open(state.path())?;
//! log.append(&Record::new("exec", &"make").change("4f1c").scope("/srv/app").paths(["out/app"]))?;
//!
//! let newest = log.history_of_path("/srv/app", "out").next().transpose()?;
//! assert_eq!(newest.map(|event| event.predicate::<String>()).transpose()?.as_deref(), Some("make"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod directory;
mod envelope;
mod error;
mod event;
mod key;
mod log;
mod lookup;
mod query;
mod record;
mod secrets;
mod statement;
mod store;
mod tree;

pub use error::Error;
pub use event::Event;
pub use key::{PublicKey, Signer};
pub use log::Log;
pub use query::{ChangeMatch, Events};
pub use record::{EVENT_BYTES_MAX, PREDICATE_DEPTH_MAX, Record};
