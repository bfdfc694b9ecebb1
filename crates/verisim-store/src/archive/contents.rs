//! Contents by their hashes.
//!
//! The newest version of a path is stored whole, and each older one as its difference from the next. So the oldest,
//! which expire first, have nothing that depends on them.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, params};
use verisim_gate::Digest;
use verisim_stage::digest_of;

use super::compression;
use crate::database::blob;

/// Reading a version decompresses at most about this much, and goes through no more differences than that.
const CHAIN_BYTES_MAX: usize = 512 << 20;
const CHAIN_LENGTH_MAX: usize = 512;
const CHAIN_LENGTH_MIN: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Contents<'a>(pub(super) &'a Connection);

/// The newest version of one path so far, which is stored once it is known whether another follows.
pub(crate) struct Newest {
    digest: Digest,
    content: Vec<u8>,
    height: usize,
    /// It is in the archive already, whole.
    is_stored: bool,
}

struct Stored {
    size: u64,
    base: Option<Digest>,
    data: Vec<u8>,
}

impl Contents<'_> {
    /// `None` if it is missing or damaged.
    pub(crate) fn read(self, digest: Digest) -> Option<Vec<u8>> {
        let mut chain = Vec::new();
        let mut next = Some(digest);
        // Damage could make the chain a circle.
        let mut seen = HashSet::new();
        while let Some(digest) = next.filter(|digest| seen.insert(*digest)) {
            let stored = self.stored(digest).ok()??;
            next = stored.base;
            chain.push(stored);
        }
        let mut content: Option<Vec<u8>> = None;
        for stored in chain.iter().rev() {
            content =
                Some(compression::decompress(&stored.data, content.as_deref(), stored.size).ok()?);
        }
        content.filter(|content| digest_of(content) == digest)
    }

    /// The space that it takes.
    pub(crate) fn stored_bytes(self, digest: Digest) -> rusqlite::Result<u64> {
        let mut query = self
            .0
            .prepare_cached("SELECT length(data) FROM contents WHERE digest = ?1")?;
        let length: Option<i64> = query
            .query_row([digest.as_bytes()], |row| row.get(0))
            .optional()?;
        Ok(length.unwrap_or(0).unsigned_abs())
    }

    /// The version of `path` that was stored last.
    pub(crate) fn newest_of(self, path: &Path) -> rusqlite::Result<Option<Newest>> {
        let select = "SELECT digest, height FROM contents WHERE path_hash = ?1 AND base IS NULL ORDER BY rowid DESC LIMIT 1";
        let found = self
            .0
            .prepare_cached(select)?
            .query_row([path_hash(path)], |row| {
                Ok((digest_in(row, 0)?, row.get(1)?))
            });
        let Some::<(Digest, u32)>((digest, height)) = found.optional()? else {
            return Ok(None);
        };
        Ok(self.read(digest).map(|content| Newest {
            digest,
            content,
            height: height as usize,
            is_stored: true,
        }))
    }

    /// Makes `content` the `newest` version of `path`. Returns the content that takes less space by that, if any.
    pub(crate) fn add(
        self,
        path: &Path,
        newest: &mut Option<Newest>,
        digest: Digest,
        content: Vec<u8>,
    ) -> rusqlite::Result<Option<Digest>> {
        if newest
            .as_ref()
            .is_some_and(|newest| newest.digest == digest)
            || self.read(digest).is_some()
        {
            return Ok(None);
        }
        let mut height = 0;
        let mut shrunk = None;
        if let Some(older) = newest.take() {
            let length_max =
                (CHAIN_BYTES_MAX / content.len().max(1)).clamp(CHAIN_LENGTH_MIN, CHAIN_LENGTH_MAX);
            // A damaged content that is stored anew may have others that depend on it.
            if older.height + 1 < length_max && self.stored(digest)?.is_none() {
                self.put(path_hash(path), &older, Some((digest, &content)))?;
                height = older.height + 1;
                shrunk = older.is_stored.then_some(older.digest);
            } else {
                self.finish(path, Some(older))?;
            }
        }
        *newest = Some(Newest {
            digest,
            content,
            height,
            is_stored: false,
        });
        Ok(shrunk)
    }

    /// Stores the `newest` version of `path`, which no other follows for now.
    pub(crate) fn finish(self, path: &Path, newest: Option<Newest>) -> rusqlite::Result<()> {
        match newest {
            Some(newest) if !newest.is_stored => self.put(path_hash(path), &newest, None),
            _ => Ok(()),
        }
    }

    /// It stays while an older version depends on it, and goes with that.
    pub(super) fn remove_if_unused(self, digest: Digest) -> rusqlite::Result<()> {
        let mut next = Some(digest);
        while let Some(digest) = next {
            if self.is_used(digest)? || !self.dependants(digest)?.is_empty() {
                break;
            }
            let mut delete = self
                .0
                .prepare_cached("DELETE FROM contents WHERE digest = ?1 RETURNING base")?;
            let base = delete.query_row([digest.as_bytes()], |row| base_in(row, 0));
            next = base.optional()?.flatten();
        }
        Ok(())
    }

    /// Removes what no change uses, even though older versions depend on it.
    pub(crate) fn purge(self, digest: Digest) -> rusqlite::Result<()> {
        if !self.is_used(digest)? {
            self.free_dependants(digest)?;
        }
        self.remove_if_unused(digest)
    }

    /// Every content that reads back with its hash. Each is decompressed once.
    pub(crate) fn sound(self) -> rusqlite::Result<HashSet<Digest>> {
        let mut query = self
            .0
            .prepare("SELECT digest FROM contents WHERE base IS NULL")?;
        let whole: Vec<Digest> = query
            .query_map([], |row| digest_in(row, 0))?
            .collect::<Result<_, _>>()?;
        let mut pending: Vec<(Digest, Option<Vec<u8>>)> =
            whole.into_iter().map(|digest| (digest, None)).collect();
        let mut sound = HashSet::new();
        while let Some((digest, base)) = pending.pop() {
            if let Ok(Some(stored)) = self.stored(digest)
                && let Ok(content) =
                    compression::decompress(&stored.data, base.as_deref(), stored.size)
                && digest_of(&content) == digest
                && sound.insert(digest)
            {
                for dependant in self.dependants(digest)? {
                    pending.push((dependant, Some(content.clone())));
                }
            }
        }
        Ok(sound)
    }

    /// Stores those that depend on `digest` anew, as differences from what that depends on.
    fn free_dependants(self, digest: Digest) -> rusqlite::Result<()> {
        let dependants = self.dependants(digest)?;
        if dependants.is_empty() {
            return Ok(());
        }
        let base = self.stored(digest)?.and_then(|stored| stored.base);
        let base = base.and_then(|base| Some((base, self.read(base)?)));
        for dependant in dependants {
            // One that cannot be read is lost already.
            let content = self.read(dependant).unwrap_or_default();
            let data = compressed(&content, base.as_ref().map(|(_, content)| &content[..]))?;
            let base = base.as_ref().map(|(digest, _)| digest.as_bytes());
            let update = "UPDATE contents SET base = ?2, data = ?3 WHERE digest = ?1";
            self.0
                .execute(update, params![dependant.as_bytes(), base, data])?;
        }
        Ok(())
    }

    fn put(
        self,
        path_hash: [u8; 8],
        version: &Newest,
        base: Option<(Digest, &[u8])>,
    ) -> rusqlite::Result<()> {
        let data = compressed(&version.content, base.map(|(_, content)| content))?;
        let mut insert = self
            .0
            .prepare_cached("INSERT OR REPLACE INTO contents VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
        insert.execute(params![
            version.digest.as_bytes(),
            path_hash,
            version.content.len() as i64,
            base.as_ref().map(|(digest, _)| digest.as_bytes()),
            version.height as i64,
            data,
        ])?;
        Ok(())
    }

    fn stored(self, digest: Digest) -> rusqlite::Result<Option<Stored>> {
        let mut query = self
            .0
            .prepare_cached("SELECT size, base, data FROM contents WHERE digest = ?1")?;
        let found = query.query_row([digest.as_bytes()], |row| {
            Ok(Stored {
                size: row.get::<_, i64>(0)?.unsigned_abs(),
                base: base_in(row, 1)?,
                data: row.get(2)?,
            })
        });
        found.optional()
    }

    fn is_used(self, digest: Digest) -> rusqlite::Result<bool> {
        self.0
            .prepare_cached("SELECT 1 FROM uses WHERE digest = ?1")?
            .exists([digest.as_bytes()])
    }

    fn dependants(self, digest: Digest) -> rusqlite::Result<Vec<Digest>> {
        let mut query = self
            .0
            .prepare_cached("SELECT digest FROM contents WHERE base = ?1")?;
        query
            .query_map([digest.as_bytes()], |row| digest_in(row, 0))?
            .collect()
    }
}

pub(super) fn compressed(content: &[u8], base: Option<&[u8]>) -> rusqlite::Result<Vec<u8>> {
    compression::compress(content, base)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(super) fn digest_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Digest> {
    Ok(row.get::<_, [u8; 32]>(column)?.into())
}

fn base_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Digest>> {
    Ok(row.get::<_, Option<[u8; 32]>>(column)?.map(Into::into))
}

/// It only suggests a base, so a collision does no harm.
fn path_hash(path: &Path) -> [u8; 8] {
    let mut hash = [0; 8];
    hash.copy_from_slice(&digest_of(blob(path)).as_bytes()[..8]);
    hash
}
