//! A task's way out, and the secrets that close it.
//!
//! The `index` lists the sensitive files, and `renames` follows them. `opens` learns from the kernel which of
//! them a sandbox opens, and `reads` counts those against the task's `exposure`. Any other file that is opened
//! is in the `read_log`, and counts by its `content`, or as one of the `git_reads`. The `guard` answers the proxy from that, and a `link` joins it all to one command, as `background` does to the processes that outlive theirs.
//!
//! For some hosts the proxy reads requests. `inspection` says for which, `trust` makes clients accept that,
//! `credentials` are what it puts in, and `pushes` are judged by the commits that `pusher` finds.

mod background;
mod content;
mod credentials;
mod exposure;
mod git_reads;
mod guard;
mod hints;
mod index;
mod inspection;
mod known;
mod link;
mod opens;
mod pusher;
mod pushes;
mod read_log;
mod reads;
mod renames;
mod trust;

pub(crate) use background::BackgroundLink;
pub use content::has_secret;
pub(crate) use credentials::put_placeholders;
pub use exposure::{Exposure, Granted, Level};
pub use guard::ContactLog;
pub use index::secrets;
pub use known::{known_secrets, secret_files};
pub use link::Caller;
pub(crate) use link::{Link, Traffic};
pub use pushes::refused_push;
pub use reads::{Reads, count_reads};
pub(crate) use reads::{background_reads, refresh_view};
pub use renames::{Visibility, follow_secrets};
