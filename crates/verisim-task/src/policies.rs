//! Reads the policy files that apply, and knows which of them the user has vouched for.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Finding, Pattern, Places, Policy, PolicyFile, path_text};
use verisim_stage::digest_of;

use crate::error::Doing;
use crate::store::State;
use crate::workspace::real_directory;
use crate::{Error, ErrorKind};

pub(crate) const POLICY_FILE: &str = ".verisim/policy.yaml";
const TRUST_FORMAT: &str = "verisim-trust 1";

#[derive(Clone)]
pub(crate) struct Policies {
    /// The defaults, and what is protected whatever the files say.
    base: Policy,
    sources: Vec<Source>,
    combined: Policy,
}

#[derive(Clone)]
struct Source {
    path: PathBuf,
    digest: Digest,
    file: PolicyFile,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// It belongs to a workspace around this one. It still tightens, so `git init` below it lifts nothing.
    Enclosing,
    /// It is the workspace's own, and may have come with a clone.
    Untrusted,
    Trusted,
}

impl Policies {
    pub(crate) fn load(
        places: Places,
        named: Option<&Path>,
        protected: Vec<PathBuf>,
        state: &State,
    ) -> Result<Self, Error> {
        let mut sources = Vec::new();
        for directory in places.workspace().ancestors() {
            let is_own = directory == places.workspace();
            let Some(mut source) = read_in(directory, &places)? else {
                continue;
            };
            let vouched = || {
                fs::read_to_string(state.trust_file(&source.path))
                    .is_ok_and(|text| text == source.receipt())
            };
            source.standing = match is_own {
                true if vouched() => Standing::Trusted,
                true => Standing::Untrusted,
                false => Standing::Enclosing,
            };
            sources.push(source);
        }
        if let Some(path) = named {
            let source = read(&path.canonicalize().unwrap_or(path.into()), &places)?;
            sources.retain(|other| other.path != source.path);
            sources.push(source);
        }
        let mut base = Policy::new(places);
        protected
            .into_iter()
            .chain(sources.iter().map(|source| source.path.clone()))
            .for_each(|path| base.protect(path));
        Self::combine(base, sources)
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.combined
    }

    /// Identifies the rules: this version's defaults, and each file with whether it is trusted.
    pub(crate) fn digest(&self) -> Digest {
        let line = |source: &Source| {
            format!(
                "{} {}\n",
                source.digest,
                source.standing == Standing::Trusted
            )
        };
        let lines: String = self.sources.iter().map(line).collect();
        digest_of(format!("verisim {}\n{lines}", env!("CARGO_PKG_VERSION")).as_bytes())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| source.path.as_path())
    }

    /// What the user should know about parts of the files that have no effect.
    pub(crate) fn remarks(&self) -> Vec<Finding> {
        let mut remarks = Vec::new();
        for source in self
            .sources
            .iter()
            .filter(|source| source.standing != Standing::Enclosing)
        {
            let mut remark = |rule, keys: &[&str], why| {
                let message = format!("The policy's `{}` {why}", keys.join("`, `"));
                remarks.extend((!keys.is_empty()).then(|| {
                    Finding::worded(rule, message).about([self.combined.show(&source.path)])
                }));
            };
            if source.standing == Standing::Untrusted {
                remark(
                    verisim_gate::Rule::UntrustedPolicy,
                    &source.file.loosening_keys(),
                    "is ignored until the user runs `verisim trust`.",
                );
            }
        }
        remarks
    }

    /// The same files with the workspace's own trusted, and the keys that this brings into force.
    pub(crate) fn with_trust(&self) -> Result<(Self, Vec<&'static str>), Error> {
        let path = self.base.places().workspace().join(POLICY_FILE);
        let mut sources = self.sources.clone();
        let Some(own) = sources.iter_mut().find(|source| source.path == path) else {
            return Err(Error::new(
                ErrorKind::Policy,
                format!("there is no {path:?} to trust; write it first"),
            ));
        };
        own.standing = Standing::Trusted;
        let keys = own.file.loosening_keys();
        Ok((Self::combine(self.base.clone(), sources)?, keys))
    }

    /// The same with a policy of Verisim's own added, which is trusted.
    pub(crate) fn with_built_in(&self, name: &str, text: &str) -> Result<Self, Error> {
        let file = PolicyFile::parse(text.as_bytes(), self.base.places()).map_err(|error| {
            Error::new(ErrorKind::Policy, format!("the profile {name}, {error}"))
        })?;
        let source = Source {
            path: name.into(),
            digest: digest_of(text.as_bytes()),
            file,
            standing: Standing::Trusted,
        };
        Self::combine(
            self.base.clone(),
            self.sources.iter().cloned().chain([source]).collect(),
        )
    }

    pub(crate) fn store_trust(&self, state: &State) -> Result<(), Error> {
        let own = self.base.places().workspace().join(POLICY_FILE);
        self.sources
            .iter()
            .filter(|source| source.path == own)
            .try_for_each(|source| {
                let receipt = state.trust_file(&source.path);
                fs::write(&receipt, source.receipt()).doing("write", &receipt)
            })
    }

    /// A whole home directory as the workspace would make almost everything in it fair game.
    pub(crate) fn check_workspace(&self) -> Result<(), Error> {
        let places = self.combined.places();
        let workspace = places.workspace();
        let too_wide = workspace.parent().is_none()
            || places
                .home()
                .is_some_and(|home| home.starts_with(workspace));
        if !too_wide || self.combined.roots().iter().any(|root| root == workspace) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Input,
            format!(
                "{workspace:?} is too wide for a workspace, since it is `/` or holds the home directory. Run in a \
                 project's directory (`mkdir .verisim` marks one), or name it in a trusted policy: roots: [{workspace:?}]"
            ),
        ))
    }

    fn combine(base: Policy, sources: Vec<Source>) -> Result<Self, Error> {
        let mut combined = base.clone();
        for source in &sources {
            if source.standing == Standing::Trusted {
                combined.trust(&source.file)
            } else {
                combined.tighten(&source.file)
            }
        }
        combined.resolve_roots(|root| {
            let problem = format!(
                "the policy's root {root:?} is not a directory; create it, or take it out of `roots`"
            );
            real_directory(root).ok_or(Error::new(ErrorKind::Policy, problem))
        })?;
        if let Some(shared) = verisim_stage::outer_git_directory(base.places().workspace()) {
            combined.add_root(shared);
        }
        Ok(Self {
            base,
            sources,
            combined,
        })
    }
}

impl Source {
    fn receipt(&self) -> String {
        format!("{TRUST_FORMAT} {}\n", self.digest)
    }
}

fn read_in(directory: &Path, places: &Places) -> Result<Option<Source>, Error> {
    let path = directory.join(POLICY_FILE);
    let is_own = directory == places.workspace();
    match fs::metadata(&path) {
        // Anybody can put a file in /tmp, so another user's says nothing about a workspace below.
        Ok(info)
            if !is_own
                && std::os::unix::fs::MetadataExt::uid(&info)
                    != rustix::process::geteuid().as_raw() =>
        {
            Ok(None)
        }
        Ok(_) if places.temporary().iter().any(|shared| shared == directory) && !is_own => Ok(None),
        Ok(info) if info.is_file() => {
            let (home, temporary) = (places.home().map(Into::into), places.temporary().into());
            read(
                &path,
                &Places::new(directory.into(), home, temporary, places.variables().into()),
            )
            .map(Some)
        }
        _ if !is_own => Ok(None),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) && !path.is_symlink() =>
        {
            let misnamed = path.with_extension("yml");
            let problem = format!("{misnamed:?} would be ignored; rename it to policy.yaml");
            if misnamed.exists() {
                Err(Error::new(ErrorKind::Policy, problem))
            } else {
                Ok(None)
            }
        }
        _ => Err(Error::new(
            ErrorKind::Policy,
            format!("{path:?} is not a readable file; make it one, or remove it"),
        )),
    }
}

fn read(path: &Path, places: &Places) -> Result<Source, Error> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| {
            file.take(PolicyFile::BYTES_MAX as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| {
            Error::new(
                ErrorKind::Policy,
                format!("cannot read the policy {path:?}: {error}; check its path and permissions"),
            )
        })?;
    let file = PolicyFile::parse(&bytes, places)
        .map_err(|error| Error::new(ErrorKind::Policy, format!("{}, {error}", path_text(path))))?;
    // In .gitignore a leading slash means the top of the project. Here that would guard nothing.
    let here = |anchor: &Path| {
        places
            .workspace()
            .join(anchor.strip_prefix("/").unwrap_or(anchor))
    };
    let is_misread = |anchor: &&Path| anchor.symlink_metadata().is_err() && here(anchor).exists();
    if let Some(anchor) = file.guarded().map(Pattern::anchor).find(is_misread) {
        let problem = format!(
            "{}: {anchor:?} does not exist; for the workspace's own, leave the first `/` out",
            path_text(path)
        );
        return Err(Error::new(ErrorKind::Policy, problem));
    }
    Ok(Source {
        path: path.into(),
        digest: digest_of(&bytes),
        file,
        standing: Standing::Trusted,
    })
}
