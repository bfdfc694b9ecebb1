//! Tells from two versions of a file whether a change keeps or loses the user's unsaved work. Performs no I/O.
//!
//! ```
//! use verisim_loss::{Assessment, Versions, assess};
//!
//! let before = "milk\neggs\nflour\n";
//! let edited = assess(&Versions::unsaved(&before, &"milk\neggs\nflour\nsalt\n"));
//! let cut = assess(&Versions::unsaved(&before, &"milk\neg"));
//! let overwritten = assess(&Versions::unsaved(&before, &"TODO\n"));
//!
//! assert!(matches!(edited, Assessment::Kept(_)));
//! assert!(matches!(cut, Assessment::Damaged(..)));
//! assert!(matches!(overwritten, Assessment::Lost(_)));
//! ```
//!
//! [`assess`] judges one file by itself. What it finds lost may have moved to other files, which a [`Search`] finds
//! out. [`lost_credentials`] follows what is too small a part of its file for those measures, and a [`Revision`] is
//! a version that git lets go of.
//!
//! The caller knows whose a file is and what git can restore, and hands in each version as [`Content`].

mod assessment;
mod containers;
mod content;
mod credentials;
mod damage;
mod kinds;
mod likeness;
mod revision;
mod scratch;
mod search;
mod trace;
mod versions;

pub use assessment::{Assessment, Edit, Loss, Part, Reason};
pub use containers::is_container;
pub use content::{Content, SMALL_BYTES_MAX};
pub use credentials::{Credential, Secrecy, lost_credentials};
pub use damage::{Damage, Garbling, Place};
pub use kinds::{
    Database, MainFile, assess, assess_log, has_conflict_markers, is_compiled, is_database,
    is_spent_journal,
};
pub use likeness::{Lines, added_lines};
pub use revision::{Descent, Revision};
pub use scratch::{Naming, lines_of_work_lost};
pub use search::{Search, Survival};
pub use trace::{Tables, Trace};
pub use versions::{Arrival, Versions};
