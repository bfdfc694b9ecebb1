//! Shows settings with a placeholder for each token in them, so that their other lines apply.
//!
//! A command that edits such a file leaves the placeholders in it, and gets the tokens put back. The workspace's own go on
//! working, since the proxy holds them for their hosts.

use std::ops::Range;
use std::path::{Path, PathBuf};

use verisim_egress::Credential;
use verisim_gate::{HostRule, Policy, Zone};
use verisim_secret::{SEARCHED_BYTES_MAX, Sort, as_utf8, find};
use verisim_stage::{Outlook, Side, Staged, git_settings_file, is_tracked};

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
        // Git would take the placeholder for an edit of a file that it tracks.
        let npm = Self::read(policy, &top.join(NPM_SETTINGS), "NPM");
        let npm = npm.filter(|file| {
            file.path.parent() == Some(top) && !is_tracked(top, NPM_SETTINGS.as_ref())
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

    /// Puts the tokens back into what `change` writes to this file.
    pub(crate) fn unmask(&self, change: &mut Staged) -> Result<(), Error> {
        if !change.writes_over(&self.path) {
            return Ok(());
        }
        let written =
            Outlook::new(change, Side::After).read_start(&self.path, SEARCHED_BYTES_MAX as u64);
        let Ok(Some(written)) = written else {
            return Ok(());
        };
        let mut text = written.clone();
        for token in self.tokens.iter().take(PUT_BACK_MAX) {
            token.put_back(&mut text);
        }
        if text != written && written.len() < SEARCHED_BYTES_MAX {
            change.amend(&self.path, &text)?;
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
    /// Only where it is masked again, and is for the same host. A command could otherwise move it into view, or to its own server.
    fn put_back(&self, text: &mut Vec<u8>) {
        let placeholder = Credential::placeholder(&self.name);
        let starts: Vec<usize> = memchr::memmem::rfind_iter(text, &placeholder)
            .take(PUT_BACK_MAX)
            .collect();
        for start in starts {
            let restored = [
                &text[..start],
                self.value.as_bytes(),
                &text[start + placeholder.len()..],
            ]
            .concat();
            let place = start..start + self.value.len();
            if find(&restored, Sort::Login).contains(&place)
                && host_of(&restored, &place) == self.host
            {
                *text = restored;
            }
        }
    }
}

/// The host in the address that the secret at `place` is a part of, or else in the last one before it.
fn host_of(text: &[u8], place: &Range<usize>) -> Option<String> {
    let rest = match text[place.end..].strip_prefix(b"@") {
        Some(rest) => rest,
        None => &text[memchr::memmem::rfind(&text[..place.start], b"//")? + 2..],
    };
    let authority = rest
        .split(|byte| byte.is_ascii_whitespace() || b"/\"'".contains(byte))
        .next()?;
    let host = authority.rsplit(|byte| *byte == b'@').next()?;
    let is_one_host = !host.contains(&b'*');
    is_one_host.then(|| String::from_utf8_lossy(host).trim_end_matches(':').into())
}

/// It does not show the tokens.
impl std::fmt::Debug for Masked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Masked")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
