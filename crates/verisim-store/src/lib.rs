//! What outlives a process. No sandbox can see it.
//!
//! A [`Store`] is one state directory. Opening it, or its [`Database`], brings what an earlier release
//! wrote up to date, and refuses what a later one wrote.
//!
//! | Path | Holds |
//! |---|---|
//! | `format` | the version of this layout, and the release that set it |
//! | `evidence/` | the signed log and its keys |
//! | `ledger.db` | who wrote what, what the log last said of each path, and the index of stored changes |
//! | `changes/ID/` | a held change's files, or a committed one's undo data and kept versions |
//! | `archive.db` | the same of committed changes, once they are packed |
//! | `places/KEY` | a link to where a workspace's directory was last seen |
//! | `tasks/KEY/` | a task's steps, directory and variables, and the stage of its background processes |
//! | `lives/TASK.*` | what one task was granted and has read, its index of sensitive files, and its certificate authority |
//! | `workspaces/KEY` | grants for good, and where secrets were moved to; under another key, what agents have pushed |
//! | `trust/KEY` | the hash of a trusted policy |
//! | `conversations/KEY` | a link to the workspace in which a client's conversation began |
//! | `models/KEY` | the shell model, adapted to a workspace |
//! | `checked/KEY` | when a policy's patterns were last compared with a large tree |
//! | `stages/`, `locks/`, `journal.*`, `reserve` | work under way, and room to record it |

mod archive;
mod bytes;
mod change_files;
mod changes;
mod database;
mod error;
mod files;
mod format;
mod kept;
mod known;
mod marks;
mod migrations;
mod moments;
mod moves;
mod notes;
mod presence;
mod private;
mod recordings;
mod reserve;
mod store;
mod task;
mod usage;

pub use bytes::Bytes;
pub use change_files::{ChangeFiles, Packing, Removal, Sizes};
pub use changes::{Holding, Position, Storage, StoredChange};
pub use database::Database;
pub use error::{Doing, Error};
pub use files::{entries, new_id, now};
pub use kept::StoredLoss;
pub use known::Known;
pub use marks::Memory;
pub use moves::{Claim, FormerPlace};
pub use notes::{Note, Notes, PushNote, SecretRead};
pub use presence::Presence;
pub use private::{Intake, PrivateLayer};
pub use recordings::StoredRecording;
pub use store::Store;
pub use task::{Task, TaskFile, TaskId};
pub use usage::Usage;
