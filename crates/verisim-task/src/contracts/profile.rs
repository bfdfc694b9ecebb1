//! Applies a client's profile, which says what it needs in order to run whole on a stage, to this machine.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::json;
use verisim_clients::KnownClient;
use verisim_gate::Places;

use crate::error::{Error, ErrorKind};

/// What interactive programs note down as they end. The paths are written like those of a profile.
const HISTORIES: &[&str] = &[
    "~/.bash_history",
    "~/.zsh_history",
    "~/.histfile",
    "~/.sh_history",
    "~/.ash_history",
    "~/.zcompdump*",
    "~/.local/share/fish/fish_history",
    "~/.python_history",
    "~/.node_repl_history",
    "~/.sqlite_history",
    "~/.psql_history",
    "~/.lesshst",
    "~/.viminfo",
];

static PROFILES: LazyLock<Vec<Profile>> =
    LazyLock::new(|| KnownClient::all().map(Profile::of).collect());

pub(crate) struct Profile {
    pub(crate) name: &'static str,
    /// Adds feedback to the client's arguments.
    pub(crate) tell: fn(&mut Vec<OsString>, &str),
    needs: &'static verisim_clients::Profile,
}

impl Profile {
    /// The profile that was asked for, or else that of the program.
    pub(crate) fn find(
        named: Option<&str>,
        program: Option<&OsStr>,
    ) -> Result<Option<&'static Self>, Error> {
        match (named, program) {
            (Some(name), _) => Self::named(name).map(Some),
            (None, Some(program)) => Ok(PROFILES.iter().find(|profile| profile.is_of(program))),
            (None, None) => Ok(None),
        }
    }

    /// What it adds to the policy, as a file would say it.
    pub(crate) fn policy(&self, places: &Places) -> String {
        let mut hosts: Vec<String> = self.needs.hosts.iter().copied().map(String::from).collect();
        for name in self.needs.endpoint_variables {
            let url = places.variable(name).and_then(Path::to_str);
            hosts.extend(url.and_then(host_of));
        }
        let own_files = self
            .needs
            .own_files
            .iter()
            .filter(|path| path.starts_with(['~', '$']));
        let mut revealed: Vec<_> = self.needs.credentials.iter().chain(own_files).collect();
        revealed.retain(|path| !expand(path, places).is_empty());

        let policy = json!({
            "reveal": revealed,
            "env": {"pass": self.needs.variables},
            "network": {"trusted": hosts},
        });
        policy.to_string()
    }

    /// The files in which the client keeps its login.
    pub(crate) fn logins(&self, places: &Places) -> Vec<PathBuf> {
        let names = self.needs.credentials.iter();
        names.flat_map(|name| expand(name, places)).collect()
    }

    /// Tells the client's own files, and the histories of shells, from the work.
    pub(crate) fn owns(profile: Option<&Self>, places: &Places) -> impl Fn(&Path) -> bool + use<> {
        let own_files = match profile {
            Some(profile) => profile.needs.own_files,
            None => &[],
        };
        let mut patterns = Vec::new();
        for path in own_files.iter().chain(HISTORIES) {
            patterns.extend(expand(path, places));
        }
        // A workspace that lies in one of them is still the work.
        patterns.retain(|pattern| !covers(pattern, places.workspace()));
        move |path| patterns.iter().any(|pattern| covers(pattern, path))
    }

    pub(crate) fn is_of(&self, program: &OsStr) -> bool {
        Path::new(program).ends_with(self.name)
    }

    fn of(client: KnownClient) -> Self {
        let needs = client.profile();
        Self {
            name: client.name(),
            tell: needs.add_feedback,
            needs,
        }
    }

    fn named(name: &str) -> Result<&'static Self, Error> {
        if let Some(profile) = PROFILES.iter().find(|profile| profile.name == name) {
            return Ok(profile);
        }
        let choices = KnownClient::choices();
        let message = format!("there is no profile {name:.40?}; choose {choices}");
        Err(Error::new(ErrorKind::Input, message))
    }
}

fn covers(pattern: &Path, path: &Path) -> bool {
    match pattern.as_os_str().as_encoded_bytes().strip_suffix(b"*") {
        Some(start) => path.as_os_str().as_encoded_bytes().starts_with(start),
        None => path.starts_with(pattern),
    }
}

/// The absolute paths that one of a profile's paths stands for.
fn expand(text: &str, places: &Places) -> Vec<PathBuf> {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let bases: Vec<&Path> = if first == "~" {
        Vec::from_iter(places.home())
    } else if first == "%" {
        places.temporary().iter().map(PathBuf::as_path).collect()
    } else if let Some(name) = first.strip_prefix('$') {
        Vec::from_iter(places.variable(name))
    } else {
        return vec![places.workspace().join(text)];
    };

    let mut paths = Vec::new();
    for base in bases {
        // This drops the slash that an empty rest leaves.
        let path: PathBuf = base.join(rest).components().collect();
        // Settings are often links into a repository of dot-files.
        if let Ok(real) = path.canonicalize() {
            paths.push(real);
        }
        paths.push(path);
    }
    paths
}

/// `HOST:PORT` of an HTTP URL.
fn host_of(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?;
    // An IPv6 address has colons of its own, within brackets.
    let after_address = host.rsplit(']').next()?;
    if after_address.contains(':') {
        return Some(host.into());
    }
    let port = if scheme == "http" { 80 } else { 443 };
    Some(format!("{host}:{port}"))
}
