//! Combines the defaults, the policy files and the embedder's choices into one policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_exec::{open_programs, real_directory};
use verisim_gate::{ClientRules, Digest, Finding, Pattern, Places, Policy, Rule, path_text};
use verisim_stage::digest_of;
use verisim_store::Store;

use super::near_miss;
use super::source::{POLICY_FILE, Source, Trust, check_leading_slash, unusable};
use crate::error::{Error, ErrorKind};

/// Stands for a file's name in messages.
const IN_CODE: &str = "the policy given to the builder";

/// What the embedder adds to the workspace's own policy.
#[derive(Clone, Default)]
pub(crate) struct Choices {
    /// Trusted files, in order.
    pub(crate) files: Vec<PathBuf>,
    /// Trusted policies that are in no file.
    pub(crate) texts: Vec<String>,
    /// Whether a repository around the workspace is none of its business.
    pub(crate) is_exact_root: bool,
    /// Patterns, as in a policy's `protected`.
    pub(crate) protected: Vec<PathBuf>,
}

pub(crate) struct Policies {
    /// The defaults, and what is protected whatever the files say.
    base: Policy,
    sources: Vec<Source>,
    client_rules: ClientRules,
    combined: Arc<Policy>,
}

impl Policies {
    pub(crate) fn load(
        places: Places,
        choices: &Choices,
        goal_file: Option<&Path>,
        client_rules: ClientRules,
        store: &Store,
    ) -> Result<Self, Error> {
        let mut sources = read_sources(&places, &choices.files, store)?;
        for text in &choices.texts {
            sources.push(Source::parse(
                IN_CODE.as_ref(),
                text.as_bytes(),
                &places,
                Trust::Trusted,
            )?);
        }
        let mut base = Policy::new(places);
        let workspace = base.places().workspace();
        if !choices.is_exact_root || workspace.join(".git").symlink_metadata().is_ok() {
            for shared in verisim_stage::outer_repositories(workspace) {
                base.add_root(shared);
            }
        }
        base.protect(store.root().into());
        base.always_hide(store.root().into());
        for source in &sources {
            if source.path != Path::new(IN_CODE) {
                base.protect(source.path.clone());
            }
            for pattern in source.file.guarded() {
                let explain = |problem| unusable(format!("{}: {problem}", path_text(&source.path)));
                near_miss::check(pattern, &base, store).map_err(explain)?;
            }
        }
        if let Some(Ok(goal)) = goal_file.map(Path::canonicalize) {
            base.protect(goal);
        }
        for text in &choices.protected {
            let explain = |problem| unusable(format!("cannot protect {text:?}: {problem}"));
            let pattern = protecting(text, &base, store).map_err(explain)?;
            base.protect_matching(pattern);
        }
        Self::combine(base, sources, client_rules)
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.combined.clone()
    }

    /// Identifies the rules: this version's defaults, and each file with whether it is trusted.
    pub(crate) fn digest(&self) -> Digest {
        let mut text = format!("verisim {}\n", env!("CARGO_PKG_VERSION"));
        for source in &self.sources {
            text += &format!("{} {}\n", source.digest, source.trust == Trust::Trusted);
        }
        // The folders differ between conversations that have the same rules.
        let rules = ClientRules {
            own_folders: Vec::new(),
            ..self.client_rules.clone()
        };
        if rules != ClientRules::default() {
            text += &serde_json::to_string(&rules).unwrap_or_default();
        }
        digest_of(text.as_bytes())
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
            .filter(|source| source.trust == Trust::Untrusted)
        {
            let keys = source.file.loosening_keys().join("`, `");
            if !keys.is_empty() {
                let cause = format!(
                    "The policy's `{keys}` is ignored until the user runs `verisim trust`."
                );
                remarks.push(
                    Finding::new(Rule::UntrustedPolicy, cause)
                        .about([self.combined.show(&source.path)]),
                );
            }
        }
        remarks
    }

    /// The same files with the workspace's own trusted, and the keys that this brings into force.
    pub(crate) fn with_trust(&self) -> Result<(Self, Vec<&'static str>), Error> {
        let own = self.own()?;
        let mut sources = self.sources.clone();
        sources[own].trust = Trust::Trusted;
        let keys = sources[own].file.loosening_keys();
        Ok((
            Self::combine(self.base.clone(), sources, self.client_rules.clone())?,
            keys,
        ))
    }

    /// Makes the workspace's own file trusted from now on, as it was read.
    pub(crate) fn store_trust(&self, store: &Store) -> Result<(), Error> {
        let own = &self.sources[self.own()?];
        Ok(store.trust(&own.path, own.digest)?)
    }

    /// The same with a policy of Verisim's own added, which is trusted.
    pub(crate) fn with_built_in(&self, name: &str, text: &str) -> Result<Self, Error> {
        let mut sources = self.sources.clone();
        sources.push(Source::parse(
            name.as_ref(),
            text.as_bytes(),
            self.base.places(),
            Trust::Trusted,
        )?);
        Self::combine(self.base.clone(), sources, self.client_rules.clone())
    }

    pub(crate) fn client_rules(&self) -> &ClientRules {
        &self.client_rules
    }

    /// The same with these rules of an agent client, in place of any earlier ones.
    pub(crate) fn with_client_rules(&self, rules: ClientRules) -> Result<Self, Error> {
        Self::combine(self.base.clone(), self.sources.clone(), rules)
    }

    /// A whole home directory as the workspace would make almost everything in it fair game.
    pub(crate) fn check_workspace(&self) -> Result<(), Error> {
        let places = self.combined.places();
        let workspace = places.workspace();
        let holds_home = places
            .home()
            .is_some_and(|home| home.starts_with(workspace));
        let is_too_wide = holds_home || workspace.parent().is_none();
        if !is_too_wide || self.combined.roots().iter().any(|root| root == workspace) {
            return Ok(());
        }
        let problem = format!(
            "{workspace:?} is too wide for a workspace, since it is `/` or holds the home directory. Run in a \
             project's directory (`mkdir .verisim` marks one), or name it in a trusted policy: roots: [{workspace:?}]"
        );
        Err(Error::new(ErrorKind::Input, problem))
    }

    /// The place of the workspace's own file among the sources.
    fn own(&self) -> Result<usize, Error> {
        let path = self.base.places().workspace().join(POLICY_FILE);
        let place = self.sources.iter().position(|source| source.path == path);
        place.ok_or_else(|| unusable(format!("there is no {path:?} to trust; write it first")))
    }

    fn combine(
        base: Policy,
        sources: Vec<Source>,
        client_rules: ClientRules,
    ) -> Result<Self, Error> {
        let mut combined = base.clone();
        for source in &sources {
            match source.trust {
                Trust::Trusted => combined.trust(&source.file),
                Trust::Untrusted | Trust::Enclosing => combined.tighten(&source.file),
            }
        }
        combined.resolve_roots(|root| {
            real_directory(root).ok_or_else(|| {
                unusable(format!("the policy's root {root:?} is not a directory; create it, or take it out of `roots`"))
            })
        })?;
        combined.deny(&client_rules);
        for directory in &client_rules.directories {
            if let Some(root) = real_directory(directory)
                && can_be_added(&root, &combined)
            {
                combined.add_root(root);
            }
        }
        for folder in &client_rules.own_folders {
            combined.open_for_reading(folder.clone());
        }
        open_programs(&mut combined);
        Ok(Self {
            base,
            sources,
            client_rules,
            combined: combined.into(),
        })
    }
}

/// People give a client their home directory or `/tmp` so that it may read there, which does not make all of it fair game.
fn can_be_added(root: &Path, policy: &Policy) -> bool {
    let places = policy.places();
    let mut shared = places
        .temporary()
        .iter()
        .map(PathBuf::as_path)
        .chain(places.home());
    let is_too_wide = root.parent().is_none() || shared.any(|place| place.starts_with(root));
    !is_too_wide && !root.starts_with(places.workspace())
}

fn read_sources(places: &Places, named: &[PathBuf], store: &Store) -> Result<Vec<Source>, Error> {
    let mut sources = Vec::new();
    if let Some(mut own) = Source::own(places)? {
        if store.is_trusted(&own.path, own.digest) {
            own.trust = Trust::Trusted;
        }
        sources.push(own);
    }
    for directory in places.workspace().ancestors().skip(1) {
        sources.extend(Source::enclosing(directory, places)?);
    }
    for path in named {
        let path = path.canonicalize().unwrap_or(path.clone());
        sources.retain(|other| other.path != path);
        sources.push(Source::read(&path, places, Trust::Trusted)?);
    }
    Ok(sources)
}

fn protecting(text: &Path, policy: &Policy, store: &Store) -> Result<Pattern, String> {
    let places = policy.places();
    let literal = verisim_gate::normalised(&places.workspace().join(text));
    let pattern = match text.to_str().map(|text| Pattern::parse(text, places)) {
        Some(Ok(pattern)) => pattern,
        // A program may pass a real path, whatever characters it has.
        Some(Err(problem)) if literal.symlink_metadata().is_err() => return Err(problem),
        _ => Pattern::literal(literal),
    };
    check_leading_slash(&pattern, places)?;
    near_miss::check(&pattern, policy, store)?;
    Ok(pattern)
}
