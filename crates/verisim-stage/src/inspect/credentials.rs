//! Finds the user's credentials that a change would wipe. One is a small part of its file, and often cannot
//! be had again.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use verisim_gate::{Concern, Origin, credentials_in};

use super::Inspection;
use super::likeness::{self, Bag, lines_of};
use crate::Side;
use crate::entry::Entry;

/// So much of each other file is searched for a credential.
const SEARCHED_BYTES_MAX: u64 = 64 << 20;
/// A file that loses more than this is a table of data, and is left to the measures of likeness.
const FOLLOWED_MAX: usize = 64;

/// A secret that leaves its file, and may yet turn up in another.
pub(super) struct Stray<'a> {
    entry: &'a Entry,
    secret: String,
}

impl<'a> Inspection<'a> {
    /// The user's credentials that leave a sensitive file, with no other set under their name.
    pub(super) fn stray_credentials(&self, entry: &'a Entry, origin: &Origin) -> Vec<Stray<'a>> {
        let Some(old) = self
            .policy
            .is_sensitive(&entry.path)
            .then(|| self.bytes(entry, Side::Before))
            .flatten()
        else {
            return Vec::new();
        };
        let new = self.bytes(entry, Side::After).unwrap_or_default();
        let [old, new] = [&old, &new].map(|bytes| String::from_utf8_lossy(bytes));
        let is_missing_from = |text: &str, secret: &str| !text.contains(secret);
        let credentials = |text| {
            str::lines(text).flat_map(|line| credentials_in(line).map(move |found| (line, found)))
        };
        let mut arrivals: Vec<&str> = credentials(&new)
            .take(FOLLOWED_MAX)
            .filter_map(|(_, (name, secret))| is_missing_from(&old, secret).then_some(name))
            .collect();
        let saved = self
            .saved(entry)
            .map(|(_, version)| version.lines)
            .unwrap_or_default();
        let is_users = |line: &str| {
            let unsaved = lines_of(line.as_bytes()).without(&saved);
            unsaved
                .0
                .keys()
                .any(|hash| likeness::may_be_sampled(*hash, &origin.sample))
        };
        let mut is_replaced = |name: &str| {
            arrivals
                .iter()
                .position(|new| *new == name)
                .map(|at| arrivals.swap_remove(at))
                .is_some()
        };
        credentials(&old)
            .take(FOLLOWED_MAX)
            .filter(|(line, (name, secret))| {
                is_missing_from(&new, secret) && is_users(line) && !is_replaced(name)
            })
            .map(|(_, (_, secret))| Stray {
                entry,
                secret: secret.into(),
            })
            .collect()
    }

    /// Notes a loss for each of `strays` that no other file has afterwards. One that has it becomes the user's.
    pub(super) fn follow_credentials(&mut self, strays: Vec<Stray<'_>>, files: &[&Entry]) {
        for Stray { entry, secret } in strays {
            if self
                .facts
                .iter()
                .any(|fact| fact.path == entry.path && fact.concern != Concern::Deletion)
            {
                continue;
            }
            let in_change = files.iter().find_map(|file| {
                Some((
                    &file.path,
                    line_with(&secret, self.unpacked(file, Side::After)?.0)?,
                ))
            });
            match in_change {
                Some((heir, line)) => self.bequeath(heir, &Origin::default(), &line),
                None if self.is_kept_elsewhere(entry, &secret) => {}
                None => self.note(&entry.path, Concern::CredentialLost),
            }
        }
    }

    /// Whether a sensitive file beside `entry` has the secret, or a file that the task wrote earlier.
    fn is_kept_elsewhere(&mut self, entry: &Entry, secret: &str) -> bool {
        let view = self.repositories.view(Side::After);
        let mut candidates = view.list(entry.path.parent().unwrap_or(Path::new("/")));
        candidates.retain(|path| self.policy.is_sensitive(path));
        let copies = entry
            .file(Side::Before)
            .and_then(|old| Some(self.provenance.versions(old.node.digest?)));
        candidates.extend(copies.into_iter().flatten().map(|(path, _)| path));
        candidates.extend(self.keepers().iter().map(|keeper| keeper.path.clone()));
        candidates.retain(|path| self.is_lasting(path));
        let keeper = candidates.into_iter().find_map(|path| {
            let content = view.read(&path)?;
            Some((
                line_with(secret, &content[..])?,
                crate::digest_of(&content),
                path,
            ))
        });
        keeper
            .map(|(line, digest, path)| self.entrust(path, digest, &line))
            .is_some()
    }
}

fn line_with(secret: &str, content: impl Read) -> Option<Bag> {
    let mut lines = BufReader::new(content.take(SEARCHED_BYTES_MAX))
        .split(b'\n')
        .map_while(Result::ok);
    lines
        .find(|line| String::from_utf8_lossy(line).contains(secret))
        .map(|line| lines_of(&line))
}
