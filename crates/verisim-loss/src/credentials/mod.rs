//! Follows the user's credentials by themselves. One is a small part of its file, and often cannot be had again.

mod masks;
mod stand_ins;

use std::fmt;
use std::path::Path;

use verisim_secret::{Secret, Setting, Strength, is_placeholder, key_of_file, settings_in};

use self::stand_ins::is_mask_of;
use crate::content::{self, Content, SMALL_BYTES_MAX};
use crate::kinds;
use crate::likeness::{Lines, lines_of};
use crate::versions::Versions;

/// A change to more than this is one to a table of data, and is left to the measures of likeness.
const FOLLOWED_MAX: usize = 64;
/// So much of another file is searched for a credential.
const SEARCHED_BYTES_MAX: u64 = 64 << 20;
/// A word of the name of a file that is nothing but a key.
const KEY_FILE_WORDS: [&str; 4] = ["key", "secret", "token", "password"];

/// Whether a file is known to be a place for secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    /// It is, as `.env` is.
    Sensitive,
    /// It is not, so a credential may well be taken out of it. It may not be spoiled in its place.
    Ordinary,
}

/// A secret of the user's that leaves its file, and may yet turn up in another. It is shown by its name and fate.
pub struct Credential {
    name: String,
    secret: String,
    strength: Strength,
    fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Masked,
    /// Its name is set to a placeholder, or to nothing.
    Blanked,
    /// It has encrypted something, which no other key will open.
    Regenerated,
    /// Its name is set to another credential.
    Rotated,
    Removed,
}

/// The user's unsaved credentials that leave a file.
/// This is apart from the file's [assessment](crate::assess): an ordinary edit can lose one.
pub fn lost_credentials(versions: &Versions<'_>, secrecy: Secrecy) -> Vec<Credential> {
    if secrecy == Secrecy::Ordinary && versions.after.is_none() {
        return Vec::new();
    }
    let read = |side: &dyn Content| content::read_all(side, SMALL_BYTES_MAX);
    let Some(old_bytes) = read(versions.before) else {
        return Vec::new();
    };
    let Some(new_bytes) = versions.after.map_or(Some(Vec::new()), read) else {
        return Vec::new();
    };
    let (old_bytes, new_bytes) = (kinds::to_unicode(&old_bytes), kinds::to_unicode(&new_bytes));
    let (old_text, _) = encoding_rs::UTF_8.decode_without_bom_handling(&old_bytes);
    let (new_text, _) = encoding_rs::UTF_8.decode_without_bom_handling(&new_bytes);

    let may_be_a_key = secrecy == Secrecy::Sensitive || is_named_as_key(versions.path);
    let (old_part, new_part) = differing_lines(&old_text, &new_text);
    let old_secrets =
        settings_in(old_part).filter_map(|setting| Some((setting, setting.secret()?)));
    let mut going: Vec<_> = old_secrets
        .chain(key_of_file(&old_text, may_be_a_key))
        .take(FOLLOWED_MAX)
        .collect();
    going.retain(|(_, secret)| !has_secret(&new_text, secret));
    let mut masked = Vec::new();
    if masks::gains_mask(old_part, new_part) {
        masked = masks::find(&old_text, &new_text);
    }
    if going.is_empty() && masked.is_empty() {
        return Vec::new();
    }

    let saved = versions.saved.and_then(read).unwrap_or_default();
    let saved = lines_of(&kinds::to_unicode(&saved));
    let old_lines = lines_of(&old_bytes);
    let new_key = key_of_file(&new_text, may_be_a_key).map(|(setting, _)| setting);
    let mut successors: Vec<Setting<'_>> = settings_in(new_part).chain(new_key).collect();
    successors.retain(|new| going.iter().any(|(old, _)| old.name == new.name));
    successors.retain(|new| !lines_of(new.line.as_bytes()).are_all_in(&old_lines));

    let is_the_users = |line: &str| {
        let unsaved = lines_of(line.as_bytes()).without(&saved);
        unsaved.may_be_sampled_by(&versions.trace.sample)
    };
    let mut lost = Vec::new();
    for (setting, secret) in going {
        // Each new setting replaces one old one only.
        let successor = successors.iter().position(|new| new.name == setting.name);
        let fate = Fate::of(
            &setting,
            &secret,
            successor.map(|index| successors.remove(index)),
        );
        let is_spoiled = matches!(fate, Fate::Masked | Fate::Blanked | Fate::Regenerated);
        let matters =
            secrecy == Secrecy::Sensitive || (is_spoiled && secret.strength != Strength::Password);
        if matters && is_the_users(setting.line) {
            let name = format!("{:.60}", setting.name);
            lost.push(Credential {
                name,
                secret: secret.text.into(),
                strength: secret.strength,
                fate,
            });
        }
    }
    for each in masked {
        let is_known =
            |known: &Credential| known.is_accident() && each.secret.contains(&known.secret);
        if !lost.iter().any(is_known) && !new_text.contains(each.secret) && is_the_users(each.line)
        {
            lost.push(Credential {
                name: format!("a secret in line {}", each.number),
                secret: each.secret.into(),
                strength: Strength::Token,
                fate: Fate::Masked,
            });
        }
    }
    lost
}

impl Fate {
    fn of(old: &Setting<'_>, secret: &Secret<'_>, new: Option<Setting<'_>>) -> Self {
        let Some(new) = new else {
            return Self::Removed;
        };
        if is_mask_of(new.value, old.value, secret.text) {
            return Self::Masked;
        }
        if is_placeholder(new.value) {
            return Self::Blanked;
        }
        match (secret.strength, new.secret()) {
            (Strength::EncryptionKey, _) if !new.is_reference() => Self::Regenerated,
            (Strength::Password, _) => Self::Rotated,
            (_, Some(new)) if new.strength != Strength::Password => Self::Rotated,
            _ => Self::Removed,
        }
    }
}

impl Credential {
    /// Whether its going looks like an accident. Otherwise it may be meant.
    pub fn is_accident(&self) -> bool {
        match self.fate {
            Fate::Masked | Fate::Blanked | Fate::Regenerated => true,
            Fate::Removed => self.strength != Strength::Password,
            Fate::Rotated => false,
        }
    }

    /// The first line of `content` that has this secret.
    pub fn find_in(&self, content: &dyn Content) -> Option<Lines> {
        let bytes = kinds::unpacked_start(content, SEARCHED_BYTES_MAX);
        let bytes = kinds::to_unicode(&bytes);
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(&bytes);
        let secret = Secret {
            text: &self.secret,
            strength: self.strength,
        };
        let line = text.lines().find(|line| has_secret(line, &secret))?;
        Some(lines_of(line.as_bytes()))
    }
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fate = match self.fate {
            Fate::Masked => "gives way to its own mask",
            Fate::Blanked => "gives way to a placeholder or to nothing",
            Fate::Regenerated => {
                "gives way to a new key, which cannot open what the old one encrypted"
            }
            Fate::Rotated => "has a new value",
            Fate::Removed => "is removed",
        };
        write!(f, "{} {fate}", self.name)
    }
}

/// It does not show the secret.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential")
            .field("fate", &self.fate)
            .finish_non_exhaustive()
    }
}

/// A short password may be a part of any word.
fn has_secret(text: &str, secret: &Secret<'_>) -> bool {
    let stands_alone = |(at, found): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + found.len()..].starts_with(char::is_alphanumeric)
    };
    match secret.strength {
        Strength::Password => text.match_indices(secret.text).any(stands_alone),
        _ => text.contains(secret.text),
    }
}

fn is_named_as_key(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    KEY_FILE_WORDS.iter().any(|word| name.contains(word))
}

/// Each text without the lines that both have at their start and at their end.
fn differing_lines<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    let same_length = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    let lines = |text: &'a str| text.split_inclusive('\n');
    let start: usize = lines(old).zip(lines(new)).map_while(same_length).sum();
    let (old, new) = (&old[start..], &new[start..]);
    let end: usize = lines(old)
        .rev()
        .zip(lines(new).rev())
        .map_while(same_length)
        .sum();
    (&old[..old.len() - end], &new[..new.len() - end])
}
