//! Follows the user's credentials by themselves. One is a small part of its file, and often cannot be had again.

mod syntax;

use std::fmt;
use std::io::Read;

use self::syntax::credentials_in;
use crate::content::{self, Content, SMALL_BYTES_MAX};
use crate::kinds;
use crate::likeness::{Fingerprint, Lines, lines_of};
use crate::versions::Versions;

/// A file that has more than this is a table of data, and is left to the measures of likeness.
const FOLLOWED_MAX: usize = 64;
/// So much of another file is searched for a credential.
const SEARCHED_BYTES_MAX: u64 = 64 << 20;

/// A secret of the user's that leaves its file, and may yet turn up in another.
pub struct Credential {
    secret: String,
}

/// The user's unsaved credentials that leave a file, with no other credential set under their name.
/// This is apart from the file's [assessment](crate::assess): an ordinary edit can lose one.
pub fn lost_credentials(versions: &Versions<'_>) -> Vec<Credential> {
    let Some(old_bytes) = content::read_all(versions.before, SMALL_BYTES_MAX) else {
        return Vec::new();
    };
    let new_bytes = versions
        .after
        .and_then(|after| content::read_all(after, SMALL_BYTES_MAX))
        .unwrap_or_default();
    let (old_text, ..) = encoding_rs::UTF_8.decode(&old_bytes);
    let (new_text, ..) = encoding_rs::UTF_8.decode(&new_bytes);

    let mut newly_set = Vec::new();
    for setting in new_text.lines().flat_map(credentials_in).take(FOLLOWED_MAX) {
        if !old_text.contains(setting.secret) {
            newly_set.push(setting.name);
        }
    }

    let saved = saved_lines(versions);
    let old_settings = lines_with_bytes(&old_text, &old_bytes)
        .flat_map(|(line, bytes)| credentials_in(line).map(move |setting| (setting, bytes)));
    let mut lost = Vec::new();
    for (setting, line) in old_settings.take(FOLLOWED_MAX) {
        if new_text.contains(setting.secret) {
            continue;
        }
        let unsaved = lines_of(line).without(&saved);
        if !unsaved.may_be_sampled_by(&versions.trace.sample) {
            continue;
        }
        // Each new credential replaces one old one only.
        if let Some(index) = newly_set.iter().position(|name| *name == setting.name) {
            newly_set.swap_remove(index);
            continue;
        }
        lost.push(Credential {
            secret: setting.secret.into(),
        });
    }
    lost
}

impl Credential {
    /// The first line of `content` that has this secret.
    pub fn find_in(&self, content: &dyn Content) -> Option<Lines> {
        let mut bytes = Vec::new();
        let mut searched = kinds::unpack(content).take(SEARCHED_BYTES_MAX);
        searched.read_to_end(&mut bytes).ok()?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let (_, line) =
            lines_with_bytes(&text, &bytes).find(|(line, _)| line.contains(&self.secret))?;
        Some(lines_of(line))
    }
}

/// It does not show the secret.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").finish_non_exhaustive()
    }
}

/// A saved version that cannot be read saves nothing.
fn saved_lines(versions: &Versions<'_>) -> Lines {
    let Some(saved) = versions.saved else {
        return Lines::default();
    };
    let wanted = kinds::sampling(versions).selector();
    let fingerprint = Fingerprint::read(content::stream(saved), wanted);
    fingerprint.unwrap_or_default().lines
}

/// Each line of `text`, with the bytes from which it was decoded. A sample knows a line by those.
fn lines_with_bytes<'a>(
    text: &'a str,
    bytes: &'a [u8],
) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    text.lines().zip(bytes.split(|byte| *byte == b'\n'))
}
