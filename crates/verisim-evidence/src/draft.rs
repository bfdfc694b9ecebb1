//! An event before it is signed.

use std::io::{self, Write};
use std::time::SystemTime;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::tree::Hash;

/// The largest statement, with its predicate, subjects and paths.
pub const EVENT_BYTES_MAX: usize = 256 << 20;

/// The deepest nesting of arrays and objects in a predicate. Common JSON readers stop near 128.
pub const PREDICATE_DEPTH_MAX: usize = 100;

/// What to append. A predicate that cannot be recorded is reported by [`Log::append`](crate::Log::append).
#[derive(Clone, Debug)]
#[must_use]
pub struct Draft {
    pub(crate) kind: String,
    pub(crate) predicate: Result<Vec<u8>, String>,
    pub(crate) change: Option<String>,
    pub(crate) scope: Option<String>,
    pub(crate) lineage: Option<(String, Option<Hash>)>,
    pub(crate) subjects: Vec<(String, Hash)>,
    pub(crate) paths: Vec<String>,
    pub(crate) time: Option<SystemTime>,
}

impl Draft {
    /// Serializes `predicate` as JSON now, so that other writers never wait for it.
    pub fn new(kind: &str, predicate: &(impl Serialize + ?Sized)) -> Self {
        Self {
            kind: kind.to_owned(),
            predicate: bounded_json(predicate).map_err(|cause| cause.to_string()),
            change: None,
            scope: None,
            lineage: None,
            subjects: Vec::new(),
            paths: Vec::new(),
            time: None,
        }
    }

    /// Groups this event with the others of one action.
    pub fn change(mut self, id: &str) -> Self {
        self.change = Some(id.to_owned());
        self
    }

    /// Names the workspace that the event belongs to.
    pub fn scope(mut self, scope: &str) -> Self {
        self.scope = Some(scope.to_owned());
        self
    }

    /// Makes this an event about the thing called `name`, whose state it leaves as it is, or takes to `reached`.
    ///
    /// Writers that move one lineage must take turns from reading the thing's state until they have appended.
    pub fn lineage(mut self, name: &str, reached: Option<[u8; 32]>) -> Self {
        self.lineage = Some((name.to_owned(), reached));
        self
    }

    /// Adds an in-toto subject: something that the event is about, and its hash.
    pub fn subject(mut self, name: &str, sha256: [u8; 32]) -> Self {
        self.subjects.push((name.to_owned(), sha256));
        self
    }

    /// Adds paths by which the event can be found within its scope. They are signed with it.
    pub fn paths(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.paths
            .extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        // In order, a large change fills the index page by page.
        self.paths.sort();
        self.paths.dedup();
        self
    }

    /// Sets the event's time, which is otherwise the moment of the append.
    pub fn at(mut self, time: SystemTime) -> Self {
        self.time = Some(time);
        self
    }
}

pub(crate) fn too_large() -> String {
    format!(
        "it is larger than {} MiB; split it into several events",
        EVENT_BYTES_MAX >> 20
    )
}

fn bounded_json(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Vec<u8>> {
    let mut serializer =
        Serializer::with_formatter(BoundedSize(Vec::with_capacity(1024)), BoundedDepth(0));
    value.serialize(&mut serializer)?;
    Ok(serializer.into_inner().0)
}

struct BoundedSize(Vec<u8>);

impl Write for BoundedSize {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() + bytes.len() > EVENT_BYTES_MAX {
            return Err(io::Error::other(too_large()));
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct BoundedDepth(usize);

impl BoundedDepth {
    fn enter(&mut self) -> io::Result<()> {
        self.0 += 1;
        if self.0 > PREDICATE_DEPTH_MAX {
            return Err(io::Error::other(format!(
                "it nests deeper than {PREDICATE_DEPTH_MAX}; flatten it"
            )));
        }
        Ok(())
    }
}

impl Formatter for BoundedDepth {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter()?;
        writer.write_all(b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter()?;
        writer.write_all(b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(b"}")
    }
}
