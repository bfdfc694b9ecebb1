//! A signed, chained, append-only log that a stranger can verify with one public key.
//!
//! Each event is an in-toto statement, signed with Ed25519 as a DSSE envelope, linked to its predecessor and
//! placed in an RFC 6962 Merkle tree. Any number of processes may append at once.
//!
//! ```
//! use verisim_evidence::{Draft, Log, Verifier};
//!
//! # let state = tempfile::tempdir()?;
//! let log = Log::open(state.path())?;
//! log.append(&Draft::new("exec", &"make").change("4f1c").scope("/srv/app").paths(["out/app"]))?;
//!
//! let newest = log.history_of_path("/srv/app", "out").next().transpose()?;
//! assert_eq!(newest.map(|event| event.predicate::<String>()).transpose()?.as_deref(), Some("make"));
//!
//! // An auditor needs the bundle and the public key, and nothing else.
//! let mut bundle = Vec::new();
//! log.export(&mut bundle)?;
//! let report = Verifier::new().verify_bundle(bundle.as_slice(), &log.public_key()?)?;
//! assert_eq!(report.events, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod checkpoint;
mod directory;
mod draft;
mod envelope;
mod error;
mod event;
mod fault;
mod key;
mod lineage;
mod log;
mod lookup;
mod proof;
mod query;
mod secrets;
mod statement;
mod store;
mod text;
mod tree;
mod verify;

pub use checkpoint::Checkpoint;
pub use draft::{Draft, EVENT_BYTES_MAX, PREDICATE_DEPTH_MAX};
pub use error::Error;
pub use event::Event;
pub use fault::{Fault, Problem};
pub use key::{PublicKey, Signer};
pub use lineage::Lineage;
pub use log::Log;
pub use proof::{verify_consistency_proof, verify_event_proof};
pub use query::{ChangeMatch, Events};
pub use verify::{Progress, Report, Verifier};
pub use verisim_secret::{redact, redact_arguments};
