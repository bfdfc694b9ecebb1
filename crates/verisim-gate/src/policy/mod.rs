//! What is protected, hidden, disposable and allowed: the defaults, and what policy files add.

mod address;
mod client_rules;
mod closed;
mod defaults;
mod file;
mod harmless;
mod home;
mod host_rule;
mod limits;
mod network;
mod path_rule;
mod pattern;
mod secret_names;
mod target;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use verisim_secret::Sort;

pub use client_rules::ClientRules;
pub use closed::Openness;
pub use file::{PolicyError, PolicyFile};
pub use host_rule::HostRule;
pub use limits::Limits;
pub use network::{Access, NetworkRules};
pub use path_rule::PathRule;
pub use pattern::Pattern;
pub use target::{HostError, Target};

use crate::{FileEffect, NodeKind, path_text};

/// The directories that a policy speaks of, each absolute and free of symbolic links.
#[derive(Clone, Debug)]
pub struct Places {
    workspace: PathBuf,
    home: Option<PathBuf>,
    temporary: Vec<PathBuf>,
    variables: Vec<(OsString, OsString)>,
}

impl Places {
    /// `variables` is the user's environment, for `$NAME` in policies and for relocated caches and settings.
    pub fn new(
        workspace: PathBuf,
        home: Option<PathBuf>,
        temporary: Vec<PathBuf>,
        variables: Vec<(OsString, OsString)>,
    ) -> Self {
        Self {
            workspace,
            home,
            temporary,
            variables,
        }
    }

    /// The workspace.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The home directory, if there is one.
    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The temporary directories.
    pub fn temporary(&self) -> &[PathBuf] {
        &self.temporary
    }

    /// The user's environment.
    pub fn variables(&self) -> &[(OsString, OsString)] {
        &self.variables
    }

    /// The path that a variable names, if it is set.
    pub fn variable(&self, name: &str) -> Option<&Path> {
        self.variables
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| Path::new(value))
    }
}

/// Where a path lies. The most specific root decides, and among equal roots the later zone here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Zone {
    /// Under no staged root.
    Elsewhere,
    /// Under a temporary directory.
    Temporary,
    /// Under the home directory.
    Home,
    /// Under the workspace or one of the policy's `roots`.
    Inside,
}

/// Whether a path may be lost without a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposable {
    /// It is a cache, a dependency or build output.
    Yes,
    /// Its name suggests build output. It is, if git ignores it or, without git, at the top of a project.
    UnlessSource,
    /// Its name is also used for other things. It is build output if git ignores it.
    IfIgnored,
    /// Nothing in its name says so.
    No,
}

/// The rules in force for one workspace.
#[derive(Clone, Debug)]
pub struct Policy {
    places: Places,
    roots: Vec<PathBuf>,
    protected: Vec<Pattern>,
    /// The workspace's, which are protected too.
    client_settings: Vec<Pattern>,
    hidden: Vec<Pattern>,
    revealed: Vec<Pattern>,
    /// In home, and not closed, since the user's programs are there.
    opened: Vec<Pattern>,
    /// Hidden whatever is revealed.
    always_hidden: Vec<PathBuf>,
    /// What an agent client's own settings deny.
    unreadable: Vec<PathRule>,
    unwritable: Vec<PathRule>,
    sensitive: Vec<Pattern>,
    sockets: Vec<PathBuf>,
    devices: Vec<Pattern>,
    notifier: Option<String>,
    network: NetworkRules,
    disposable: Vec<Pattern>,
    caches: Vec<Pattern>,
    passed_variables: Vec<String>,
    /// A tool must be on every list.
    tool_lists: Vec<Vec<String>>,
    limits: Limits,
}

impl Policy {
    /// The defaults.
    pub fn new(places: Places) -> Self {
        let expand = |table: &[&'static str]| {
            table
                .iter()
                .flat_map(|text| defaults::expand(text, &places))
                .collect()
        };
        Self {
            roots: Vec::new(),
            protected: expand(defaults::PROTECTED),
            client_settings: expand(defaults::CLIENT_SETTINGS),
            hidden: expand(defaults::HIDDEN),
            revealed: Vec::new(),
            opened: Vec::new(),
            always_hidden: Vec::new(),
            unreadable: Vec::new(),
            unwritable: Vec::new(),
            sensitive: Vec::new(),
            sockets: Vec::new(),
            devices: Vec::new(),
            notifier: None,
            network: NetworkRules::default(),
            disposable: Vec::new(),
            caches: expand(defaults::CACHES),
            passed_variables: Vec::new(),
            tool_lists: Vec::new(),
            limits: Limits::default(),
            places,
        }
    }

    /// Adds only what makes the policy stricter, which any file may do.
    pub fn tighten(&mut self, file: &PolicyFile) {
        self.protected.extend_from_slice(&file.protected);
        self.hidden.extend_from_slice(&file.hidden);
        self.sensitive.extend_from_slice(&file.sensitive);
        self.tool_lists.extend(file.tools.clone());
        self.limits.tighten(&file.limits);
    }

    /// Adds all of a file that the user vouches for.
    pub fn trust(&mut self, file: &PolicyFile) {
        self.tighten(file);
        self.roots.extend_from_slice(&file.roots);
        self.revealed.extend_from_slice(&file.reveal);
        self.disposable.extend_from_slice(&file.disposable);
        self.caches.extend_from_slice(&file.caches);
        self.passed_variables
            .extend_from_slice(&file.passed_variables);
        self.sockets.extend_from_slice(&file.sockets);
        self.devices.extend_from_slice(&file.devices);
        if let Some(notifier) = &file.notify {
            self.notifier = Some(notifier.command.clone());
            self.protected.extend_from_slice(&notifier.files);
        }
        // Otherwise a link put in a socket's place would grant any other.
        self.protected
            .extend(file.sockets.iter().cloned().map(Pattern::literal));
        self.network.extend(&file.network);
        self.limits.loosen(&file.limits);
    }

    /// Grants hosts until the task reads a secret.
    pub fn allow_host(&mut self, rule: HostRule) {
        self.network.allowed.push(rule);
    }

    /// As [`Policy::allow_host`], for reading alone.
    pub fn allow_reading_host(&mut self, rule: HostRule) {
        self.network.read_only.push(rule);
    }

    /// Grants hosts whatever the task has read.
    pub fn trust_host(&mut self, rule: HostRule) {
        self.network.trusted.push(rule);
    }

    /// Protects `path`, such as one of Verisim's own files.
    pub fn protect(&mut self, path: PathBuf) {
        self.protected.push(Pattern::literal(path));
    }

    /// Protects what `pattern` covers.
    pub fn protect_matching(&mut self, pattern: Pattern) {
        self.protected.push(pattern);
    }

    /// Hides `path` whatever is revealed, such as the state directory or the target of a hidden link.
    pub fn always_hide(&mut self, path: PathBuf) {
        self.always_hidden.push(path);
    }

    /// Stages and allows `path`, such as the git directory of a linked worktree.
    pub fn add_root(&mut self, path: PathBuf) {
        self.roots.push(path);
    }

    /// Replaces each of the `roots` by what `resolve` makes of it.
    ///
    /// # Errors
    /// The first that `resolve` gives.
    pub fn resolve_roots<E>(
        &mut self,
        resolve: impl Fn(&Path) -> Result<PathBuf, E>,
    ) -> Result<(), E> {
        self.roots = self
            .roots
            .iter()
            .map(|root| resolve(root))
            .collect::<Result<_, E>>()?;
        Ok(())
    }

    /// Extends the rules to where their paths really lead, as when `~/.bashrc` links into a repository.
    /// `resolve` follows every symbolic link in a path.
    pub fn follow_links(&mut self, resolve: impl Fn(&Path) -> PathBuf) {
        let moved = |pattern: &Pattern| pattern.rebased(resolve(pattern.anchor()));
        for patterns in [
            &mut self.protected,
            &mut self.client_settings,
            &mut self.sensitive,
        ] {
            let aliases: Vec<_> = patterns.iter().filter_map(moved).collect();
            patterns.extend(aliases);
        }
        let linked = self
            .unwritable
            .iter()
            .filter_map(|rule| rule.through_links(&resolve));
        let aliases: Vec<_> = linked.collect();
        self.unwritable.extend(aliases);
        // For files that are yet to be made. Those that exist are found one by one, wherever they are.
        let workspace = self.places.workspace();
        for patterns in [&mut self.hidden, &mut self.revealed] {
            let own = patterns
                .iter()
                .filter(|one| one.anchor().starts_with(workspace));
            let aliases: Vec<_> = own.filter_map(moved).collect();
            patterns.extend(aliases);
        }
    }

    /// The directories that this policy was made for.
    pub fn places(&self) -> &Places {
        &self.places
    }

    /// The trees beside the workspace that may be changed.
    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// What commands may not read, unless [revealed](Policy::revealed).
    pub fn hidden(&self) -> &[Pattern] {
        &self.hidden
    }

    /// What was given to [`Policy::always_hide`].
    pub fn always_hidden(&self) -> &[PathBuf] {
        &self.always_hidden
    }

    /// The exceptions to what is [hidden](Policy::hidden).
    pub fn revealed(&self) -> &[Pattern] {
        &self.revealed
    }

    /// What policy files mark as sensitive. [`Policy::is_sensitive`] also knows the defaults.
    pub fn sensitive(&self) -> &[Pattern] {
        &self.sensitive
    }

    /// Whether reading the file at `path` closes the network.
    ///
    /// By default these are the credentials in the workspace and `roots`, but not those that dependencies bring.
    pub fn is_sensitive(&self, path: &Path) -> bool {
        let name = path
            .as_os_str()
            .as_encoded_bytes()
            .rsplit(|byte| *byte == b'/')
            .next()
            .unwrap_or_default();
        (secret_names::holds_credentials(name)
            && path.parent().is_some_and(|above| self.is_own_work(above)))
            || self.is_listed_as_sensitive(path)
    }

    /// What the file at `path` is for, which says how readily its content counts as a secret. Nothing counts in what the
    /// user has revealed, nor in dependencies, caches and the system's programs.
    pub fn sort_of(&self, path: &Path) -> Sort {
        let (zone, root) = self.zone(path);
        let relative = path.strip_prefix(root).unwrap_or(path);
        let is_program = match zone {
            Zone::Elsewhere => defaults::is_program(path),
            Zone::Home => defaults::is_toolchain(relative),
            Zone::Inside | Zone::Temporary => false,
        };
        let is_history = path.as_os_str().as_encoded_bytes().ends_with(b"_history");
        // A folder at the top of home is a project's, whatever it is called.
        let in_project = match relative.iter().next() {
            Some(top) if zone == Zone::Home && top != relative => {
                relative.strip_prefix(top).unwrap_or(relative)
            }
            _ => relative,
        };
        if self.is_sensitive(path) {
            Sort::Credentials
        } else if is_program
            || defaults::is_dependency(relative)
            || (self.is_cache(path) && !is_history)
            || self.reveals(path)
        {
            Sort::Example
        } else {
            Sort::of(in_project)
        }
    }

    /// Whether the user's `sensitive` names `path`.
    pub fn is_listed_as_sensitive(&self, path: &Path) -> bool {
        self.sensitive.iter().any(|pattern| pattern.covers(path))
    }

    /// Whether `path` is named like a file of credentials, wherever it lies.
    pub fn is_named_as_secret(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        secret_names::holds_credentials(name.as_encoded_bytes())
    }

    /// Whether a search for sensitive files has to enter `directory`.
    pub fn may_hold_sensitive(&self, directory: &Path) -> bool {
        let reaches = |pattern: &Pattern| pattern.may_match_below(directory);
        self.is_own_work(directory) || self.sensitive.iter().any(reaches)
    }

    fn is_own_work(&self, directory: &Path) -> bool {
        let (zone, root) = self.zone(directory);
        zone == Zone::Inside
            && !defaults::is_dependency(directory.strip_prefix(root).unwrap_or(directory))
    }

    /// The host's Unix sockets that commands may connect to, as written: links are not followed.
    pub fn sockets(&self) -> &[PathBuf] {
        &self.sockets
    }

    /// The command line that is to run when a change begins to wait.
    pub fn notifier(&self) -> Option<&str> {
        self.notifier.as_deref()
    }

    /// The device nodes that commands may open, beside the usual ones.
    pub fn devices(&self) -> &[Pattern] {
        &self.devices
    }

    /// Where commands may connect.
    pub fn network(&self) -> &NetworkRules {
        &self.network
    }

    /// The tools' caches.
    pub fn caches(&self) -> &[Pattern] {
        &self.caches
    }

    /// Budgets, limits and retention.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Whether the tool `name` may be called: it is on every `tools` list, if there is any.
    pub fn allows_tool(&self, name: &str) -> bool {
        self.tool_lists
            .iter()
            .all(|list| list.iter().any(|listed| listed == name))
    }

    /// Whether commands are denied this variable because it looks secret.
    pub fn withholds(&self, name: &OsStr, value: &OsStr) -> bool {
        let name = name.to_string_lossy();
        let passed = |pass: &String| {
            pass.strip_suffix('*')
                .map_or(*pass == name, |prefix| name.starts_with(prefix))
        };
        verisim_secret::has_secret(&name, &value.to_string_lossy())
            && !self.passed_variables.iter().any(passed)
            && self.sockets.iter().all(|socket| socket != value)
    }

    /// The zone of `path`, and the root that decides it.
    pub fn zone(&self, path: &Path) -> (Zone, &Path) {
        let inside = self
            .roots
            .iter()
            .chain([&self.places.workspace])
            .map(|root| (Zone::Inside, root));
        let home = self.places.home.iter().map(|root| (Zone::Home, root));
        let temporary = self
            .places
            .temporary
            .iter()
            .map(|root| (Zone::Temporary, root));
        inside
            .chain(home)
            .chain(temporary)
            .filter(|(_, root)| pattern::is_within(path, root))
            .max_by_key(|(zone, root)| (root.as_os_str().len(), *zone))
            .map_or((Zone::Elsewhere, Path::new("/")), |(zone, root)| {
                (zone, root)
            })
    }

    /// Whether `path` is in a tool's cache. A workspace that happens to lie in one is not.
    pub fn is_cache(&self, path: &Path) -> bool {
        let mut caches = self.caches.iter().filter(|cache| cache.covers(path));
        caches.any(|cache| {
            let (zone, root) = self.zone(path);
            pattern::is_within(cache.anchor(), root)
                && (cache.anchor() != root || zone == Zone::Temporary)
        })
    }

    /// Whether `path` lies within its zone's root, and is not that root.
    pub fn is_below_root(&self, path: &Path) -> bool {
        self.zone(path).1 != path
    }

    /// Whether `path` is a cache or listed as `disposable`, which outweighs all else that is known of it.
    pub fn declares_disposable(&self, path: &Path) -> bool {
        self.disposable.iter().any(|pattern| pattern.covers(path)) || self.is_cache(path)
    }

    /// Whether `path`, a directory or not, may be lost without a question. `Yes` holds for all below a
    /// directory; the weaker answers are about the last name only.
    pub fn disposable(&self, path: &Path, is_directory: bool) -> Disposable {
        if self.declares_disposable(path) {
            return Disposable::Yes;
        }
        self.disposable_by_default(path, is_directory)
    }

    /// As [`Policy::disposable`], by the names that tools use alone.
    pub fn disposable_by_default(&self, path: &Path, is_directory: bool) -> Disposable {
        defaults::disposable(
            path.strip_prefix(self.zone(path).1).unwrap_or(path),
            is_directory,
        )
    }

    /// Whether a protected path is or contains `path`.
    pub fn is_protected(&self, path: &Path) -> bool {
        let mut patterns = self.protected.iter().chain(&self.client_settings);
        patterns.any(|pattern| pattern.covers(path))
            || self.rule_against_changing(path, false).is_some()
    }

    /// `path` as users see it: relative to the workspace, or absolute outside it.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.places.workspace) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
            Ok(relative) => path_text(relative),
            Err(_) => path_text(path),
        }
    }

    pub(crate) fn protects(&self, effect: &FileEffect<'_>) -> bool {
        guard(&self.protected, effect) || guard(&self.client_settings, effect)
    }

    pub(crate) fn protects_only_as_settings(&self, effect: &FileEffect<'_>) -> bool {
        !guard(&self.protected, effect)
    }

    /// Whether a client started in a subdirectory would read this. Dependencies may bring their own.
    pub(crate) fn is_nested_settings(&self, effect: &FileEffect<'_>) -> bool {
        let (zone, root) = self.zone(effect.path);
        let mut directories = effect.path.ancestors().take_while(|above| *above != root);
        zone == Zone::Inside
            && defaults::is_settings(
                effect.path.strip_prefix(root).unwrap_or(effect.path),
                relinks(effect),
            )
            && directories.all(|directory| self.disposable(directory, true) == Disposable::No)
    }

    /// Whether commands cannot read `path`.
    pub fn hides(&self, path: &Path) -> bool {
        let covers = |pattern: &Pattern| pattern.covers(path);
        let is_within = |hidden: &PathBuf| pattern::is_within(path, hidden);
        self.always_hidden.iter().any(is_within)
            || (self.hidden.iter().any(covers) && !self.revealed.iter().any(covers))
    }

    /// Whether `directory` must exist for some cache to exist.
    pub(crate) fn leads_to_cache(&self, directory: &Path) -> bool {
        self.caches
            .iter()
            .any(|cache| pattern::is_within(cache.anchor(), directory))
    }
}

fn guard(patterns: &[Pattern], effect: &FileEffect<'_>) -> bool {
    patterns.iter().any(|pattern| {
        pattern.covers(effect.path) || (relinks(effect) && pattern.passes_through(effect.path))
    })
}

/// A link above a protected path changes what that path names.
fn relinks(effect: &FileEffect<'_>) -> bool {
    [effect.before, effect.after]
        .iter()
        .flatten()
        .any(|node| node.kind == NodeKind::Symlink)
}
