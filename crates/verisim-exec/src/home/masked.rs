//! Shows settings with a placeholder for each token in them, so that their other lines apply.
//!
//! A command that edits such a file leaves the placeholders in it, and gets the tokens put back. The workspace's own go on
//! working, since the proxy holds them for their hosts.

use std::ops::Range;
use std::path::{Path, PathBuf};

use memchr::memmem;
use verisim_egress::Credential;
use verisim_gate::{HostRule, Policy, Zone};
use verisim_secret::{SEARCHED_BYTES_MAX, Sort, as_utf8, find};
use verisim_stage::{Outlook, Side, Staged, git_settings_file, indexed_content};

use crate::error::Error;
use crate::paths::read_start;

/// Each is checked by a search of the whole file.
const PUT_BACK_MAX: usize = 64;
const NPM_SETTINGS: &str = ".npmrc";

/// A file of settings that has a token.
#[derive(Clone)]
pub(crate) struct Masked {
    /// Its real path.
    pub(crate) path: PathBuf,
    /// What commands see.
    pub(crate) text: Vec<u8>,
    tokens: Vec<Token>,
}

#[derive(Clone)]
struct Token {
    /// What its placeholder calls it.
    name: String,
    value: String,
    /// As the file names it, with any port.
    host: Option<String>,
}

impl Masked {
    /// Those among the user's `settings` and the others that may have a login.
    pub(crate) fn in_home(policy: &Policy, settings: Vec<PathBuf>) -> Vec<Self> {
        let mut masked: Vec<Self> = Vec::new();
        for path in settings.into_iter().chain(policy.settings_with_logins()) {
            if !policy.reveals(&path)
                && let Some(file) = Self::read(policy, &path, "HOME")
                && policy.zone(&file.path).0 != Zone::Inside
                && masked.iter().all(|other| other.path != file.path)
            {
                masked.push(file);
            }
        }
        masked
    }

    /// The settings that git and npm read before they use the network.
    pub(crate) fn in_workspace(policy: &Policy) -> Vec<Self> {
        let top = policy.places().workspace();
        let git = git_settings_file(top).and_then(|path| Self::read(policy, &path, "GIT"));
        let npm = Self::read(policy, &top.join(NPM_SETTINGS), "NPM");
        // Where git has the token, it would take the placeholder for an edit.
        let npm = npm.filter(|file| {
            let saved = indexed_content(top, NPM_SETTINGS.as_ref()).unwrap_or_default();
            let is_saved = |value: &str| memmem::find(&saved, value.as_bytes()).is_some();
            file.path.parent() == Some(top) && !file.values().all(is_saved)
        });
        git.into_iter().chain(npm).collect()
    }

    /// Its tokens, each with the host that it is for.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = (HostRule, Credential)> {
        self.tokens.iter().filter_map(|token| {
            let hosts = token.host.as_ref()?.parse().ok()?;
            let value = percent_encoding::percent_decode_str(&token.value).decode_utf8_lossy();
            Some((hosts, Credential::new(&token.name, &value)?))
        })
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|token| token.value.as_str())
    }

    /// Puts the tokens back into what `change` writes to this file, or to where it moves it.
    pub(crate) fn unmask(&self, change: &mut Staged) -> Result<(), Error> {
        if change.writes_over(&self.path) {
            return self.unmask_at(&self.path, change);
        }
        for path in change.made_in_place_of(&self.path, self.text.len() as u64) {
            self.unmask_at(&path, change)?;
        }
        Ok(())
    }

    /// A token goes back where it is masked again and is for the same host. A command could otherwise move it into view,
    /// or to its own server. If it would be lost that way, it goes where the command has put it, and a person is asked.
    fn unmask_at(&self, path: &Path, change: &mut Staged) -> Result<(), Error> {
        let written = Outlook::new(change, Side::After).read_start(path, SEARCHED_BYTES_MAX as u64);
        let Some(written) = written
            .ok()
            .flatten()
            .filter(|text| text.len() < SEARCHED_BYTES_MAX)
        else {
            return Ok(());
        };
        let mut text = written.clone();
        let mut has_moved = false;
        for token in self.tokens.iter().take(PUT_BACK_MAX) {
            let is_for_its_host = |host: Option<String>| host.is_none() || host == token.host;
            if path != self.path || !token.put_back(&mut text, is_for_its_host) {
                has_moved |= token.put_back(&mut text, |_| true);
            }
        }
        if text != written {
            change.amend(path, &text)?;
        }
        if has_moved {
            change.note_moved_token(path);
        }
        Ok(())
    }

    fn read(policy: &Policy, path: &Path, owner: &str) -> Option<Self> {
        let content = read_start(path)?;
        let content = as_utf8(&content);
        let places = find(&content, Sort::Login);
        let path = places.first().and(path.canonicalize().ok())?;
        if policy.hides(&path) || policy.reveals(&path) {
            return None;
        }
        let (mut text, mut tokens, mut copied) = (Vec::new(), Vec::new(), 0);
        for place in places {
            let token = Token {
                name: format!("{owner}_{}", tokens.len() + 1),
                value: String::from_utf8_lossy(&content[place.clone()]).into(),
                host: host_of(&content, &place),
            };
            text.extend(&content[copied..place.start]);
            text.extend(Credential::placeholder(&token.name).bytes());
            copied = place.end;
            tokens.push(token);
        }
        text.extend(&content[copied..]);
        Some(Self { path, text, tokens })
    }
}

impl Token {
    /// Replaces each placeholder that stands as a login for a host that `is_wanted`. Returns whether there was any.
    fn put_back(&self, text: &mut Vec<u8>, is_wanted: impl Fn(Option<String>) -> bool) -> bool {
        let placeholder = Credential::placeholder(&self.name);
        let starts: Vec<usize> = memmem::rfind_iter(text, &placeholder)
            .take(PUT_BACK_MAX)
            .collect();
        let mut is_back = false;
        for start in starts {
            let end = start + placeholder.len();
            let restored = [&text[..start], self.value.as_bytes(), &text[end..]].concat();
            let place = start..start + self.value.len();
            if find(&restored, Sort::Login).contains(&place)
                && is_wanted(host_of(&restored, &place))
            {
                *text = restored;
                is_back = true;
            }
        }
        is_back
    }
}

/// The host of the address that the secret at `place` is a part of, or that its line or its section names.
fn host_of(text: &[u8], place: &Range<usize>) -> Option<String> {
    let rest = match text[place.end..].strip_prefix(b"@") {
        Some(rest) => rest,
        None => address_before(&text[..place.start])?,
    };
    let authority = rest
        .split(|byte| byte.is_ascii_whitespace() || b"/\"'".contains(byte))
        .next()?;
    let host = authority.rsplit(|byte| *byte == b'@').next()?;
    let is_one_host = !host.contains(&b'*');
    is_one_host.then(|| String::from_utf8_lossy(host).trim_end_matches(':').into())
}

/// What follows the `//` that a secret at the end of `text` belongs to.
fn address_before(text: &[u8]) -> Option<&[u8]> {
    let mut lines = text.rsplit(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let own = lines.next()?;
    let section = lines
        .find(|line| line.starts_with(b"["))
        .unwrap_or_default();
    // Git sends such a header to every remote, so the nearest stands for them.
    let for_all = if section.starts_with(b"[http]") {
        text
    } else {
        &[]
    };
    [own, section, for_all]
        .into_iter()
        .find_map(|part| Some(&part[memmem::rfind(part, b"//")? + 2..]))
}

/// It does not show the tokens.
impl std::fmt::Debug for Masked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Masked")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
