//! Reads a policy file, or says on which line it is wrong and how to mend it.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::target::parse_port;
use super::{HostError, HostRule, Limits, NetworkRules, Pattern, Places};
use crate::yaml::{Format, LoadError, Mistake};

const FORMAT_VERSION: u32 = 1;
const PUBLISHED_MAX: usize = 32;

/// One parsed policy file.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    pub(super) roots: Vec<PathBuf>,
    pub(super) protected: Vec<Pattern>,
    pub(super) hidden: Vec<Pattern>,
    pub(super) disposable: Vec<Pattern>,
    pub(super) caches: Vec<Pattern>,
    pub(super) reveal: Vec<Pattern>,
    pub(super) passed_variables: Vec<String>,
    pub(super) tools: Option<Vec<String>>,
    pub(super) limits: Limits,
    pub(super) sensitive: Vec<Pattern>,
    pub(super) sockets: Vec<PathBuf>,
    pub(super) devices: Vec<Pattern>,
    pub(super) notify: Option<Notifier>,
    pub(super) network: NetworkRules,
}

/// A command line of the user's, which runs outside the sandbox.
#[derive(Clone, Debug)]
pub(super) struct Notifier {
    pub(super) command: String,
    /// The files that it names in the workspace, which an agent must not change.
    pub(super) files: Vec<Pattern>,
}

/// Why a policy file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct PolicyError {
    line: u64,
    problem: String,
}

impl From<LoadError> for PolicyError {
    fn from(LoadError { line, problem }: LoadError) -> Self {
        Self { line, problem }
    }
}

type Items = Option<Vec<Spanned<Option<String>>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    version: Option<Spanned<u32>>,
    roots: Items,
    protected: Items,
    hidden: Items,
    sensitive: Items,
    disposable: Items,
    caches: Items,
    reveal: Items,
    sockets: Items,
    devices: Items,
    notify: Option<Spanned<String>>,
    tools: Items,
    budgets: Option<Budgets>,
    env: Option<Environment>,
    network: Option<Network>,
    limits: Option<Resources>,
    retention: Option<Retention>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Budgets {
    steps: Option<u64>,
    deleted_files: Option<u64>,
    sensitive_reads: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Environment {
    pass: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Network {
    allow: Items,
    trusted: Items,
    read_only: Items,
    any_push: Items,
    credentials: Option<BTreeMap<String, Spanned<String>>>,
    publish: Items,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Resources {
    seconds: Option<NonZeroU64>,
    memory_mib: Option<NonZeroU64>,
    processes: Option<NonZeroU64>,
    staged_mib: Option<NonZeroU64>,
    private_mib: Option<NonZeroU64>,
    idle_seconds: Option<NonZeroU64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Retention {
    mib: Option<u64>,
    days: Option<u64>,
    kept_mib: Option<u64>,
    kept_days: Option<u64>,
}

impl PolicyFile {
    /// Larger files are refused unread.
    pub const BYTES_MAX: usize = 1 << 20;

    /// Parses YAML in UTF-8, or in UTF-16 with a byte order mark. An empty file adds nothing.
    ///
    /// # Errors
    /// On bad syntax, an unknown key, a bad value or a bad pattern.
    pub fn parse(bytes: &[u8], places: &Places) -> Result<Self, PolicyError> {
        let format = Format::new(Self::BYTES_MAX, "use directories and globs");
        let document: Option<Document> = format.load(bytes, remedy)?;
        let document = document.unwrap_or_default();
        if let Some(version) = document
            .version
            .as_ref()
            .filter(|version| version.value != FORMAT_VERSION)
        {
            let problem =
                format!("this Verisim reads policies of version {FORMAT_VERSION} only; upgrade it");
            return Err(PolicyError {
                line: version.referenced.line(),
                problem,
            });
        }
        let patterns = |items: &Items| each(items, "pattern", |text| Pattern::parse(text, places));
        let root = |text: &str| match Pattern::parse(text, places)? {
            pattern if pattern.depth() == 0 => Ok(pattern.anchor().into()),
            _ => Err("a root cannot have wildcards; name each directory".into()),
        };
        let sockets = each(&document.sockets, "socket", |text| socket(text, places))?;
        Ok(Self {
            roots: each(&document.roots, "pattern", root)?,
            protected: patterns(&document.protected)?,
            hidden: patterns(&document.hidden)?,
            disposable: patterns(&document.disposable)?,
            caches: patterns(&document.caches)?,
            reveal: patterns(&document.reveal)?,
            tools: document
                .tools
                .is_some()
                .then(|| each(&document.tools, "tool", tool))
                .transpose()?,
            limits: document.limits(),
            sensitive: patterns(&document.sensitive)?,
            sockets: sockets.into_iter().flatten().collect(),
            devices: each(&document.devices, "device", |text| device(text, places))?,
            notify: document.notifier(places)?,
            network: document.network()?,
            passed_variables: document.env.and_then(|env| env.pass).unwrap_or_default(),
        })
    }

    /// What this file protects, hides or marks as sensitive.
    pub fn guarded(&self) -> impl Iterator<Item = &Pattern> {
        self.protected
            .iter()
            .chain(&self.hidden)
            .chain(&self.sensitive)
    }

    /// The keys that this file uses and that take effect only once it is trusted.
    pub fn loosening_keys(&self) -> Vec<&'static str> {
        let lists = [
            ("roots", !self.roots.is_empty()),
            ("disposable", !self.disposable.is_empty()),
            ("caches", !self.caches.is_empty()),
            ("reveal", !self.reveal.is_empty()),
            ("env.pass", !self.passed_variables.is_empty()),
            ("sockets", !self.sockets.is_empty()),
            ("notify", self.notify.is_some()),
            ("devices", !self.devices.is_empty()),
            ("network.allow", !self.network.allowed.is_empty()),
            ("network.trusted", !self.network.trusted.is_empty()),
            ("network.read_only", !self.network.read_only.is_empty()),
            ("network.any_push", !self.network.any_push.is_empty()),
            ("network.credentials", !self.network.credentials.is_empty()),
            ("network.publish", !self.network.published.is_empty()),
        ];
        used(lists.into_iter().chain(self.limits.loosening_keys()))
    }
}

impl Document {
    fn limits(&self) -> Limits {
        let resource = |pick: fn(&Resources) -> Option<NonZeroU64>| {
            self.limits.as_ref().and_then(pick).map(u64::from)
        };
        Limits {
            steps: self.budgets.as_ref().and_then(|budgets| budgets.steps),
            deleted_files: self
                .budgets
                .as_ref()
                .and_then(|budgets| budgets.deleted_files),
            sensitive_reads: self
                .budgets
                .as_ref()
                .and_then(|budgets| budgets.sensitive_reads),
            seconds: resource(|limits| limits.seconds),
            memory_mib: resource(|limits| limits.memory_mib),
            processes: resource(|limits| limits.processes),
            staged_mib: resource(|limits| limits.staged_mib),
            private_mib: resource(|limits| limits.private_mib),
            idle_seconds: resource(|limits| limits.idle_seconds),
            retained_mib: self.retention.as_ref().and_then(|retention| retention.mib),
            retained_days: self.retention.as_ref().and_then(|retention| retention.days),
            kept_mib: self
                .retention
                .as_ref()
                .and_then(|retention| retention.kept_mib),
            kept_days: self
                .retention
                .as_ref()
                .and_then(|retention| retention.kept_days),
        }
    }

    fn notifier(&self, places: &Places) -> Result<Option<Notifier>, PolicyError> {
        let Some(text) = &self.notify else {
            return Ok(None);
        };
        let refuse = |problem: &str| PolicyError {
            line: text.referenced.line(),
            problem: problem.into(),
        };
        let command = text.value.trim();
        let words = shlex::split(command).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            refuse("`notify` is no command line; write one such as `notify-send Verisim`")
        })?;
        if words[0].contains('/') && !words[0].starts_with(['/', '~', '$']) {
            return Err(refuse(
                "`notify` does not run in the workspace; give its program's full path",
            ));
        }
        let paths = words
            .iter()
            .filter(|word| word.starts_with(['/', '~', '$']));
        let mut files: Vec<Pattern> = paths
            .flat_map(|word| Pattern::parse(word, places))
            .collect();
        files.retain(|file| {
            file.anchor().starts_with(places.workspace()) && file.anchor() != places.workspace()
        });
        Ok(Some(Notifier {
            command: command.into(),
            files,
        }))
    }

    fn network(&self) -> Result<NetworkRules, PolicyError> {
        let Some(network) = &self.network else {
            return Ok(NetworkRules::default());
        };
        let rules = |items| {
            each(items, "host", |text| {
                text.parse().map_err(|why: HostError| why.to_string())
            })
        };
        let published = each(&network.publish, "port", |text| {
            parse_port(text).map_err(|why| why.to_string())
        })?;
        if let Some(extra) = network.publish.iter().flatten().nth(PUBLISHED_MAX) {
            let problem = format!("at most {PUBLISHED_MAX} ports can be published; remove some");
            return Err(PolicyError {
                line: extra.referenced.line(),
                problem,
            });
        }
        let mut credentials = Vec::new();
        for (name, hosts) in network.credentials.iter().flatten() {
            let rule = bound_hosts(name, &hosts.value).map_err(|why| PolicyError {
                line: hosts.referenced.line(),
                problem: format!("bad credential: {why}"),
            })?;
            credentials.push((name.clone(), rule));
        }
        Ok(NetworkRules {
            read_only: rules(&network.read_only)?,
            any_push: rules(&network.any_push)?,
            credentials,
            allowed: rules(&network.allow)?,
            trusted: rules(&network.trusted)?,
            published,
        })
    }
}

/// The error repeats neither text, since somebody may have written the secret itself.
fn bound_hosts(variable: &str, hosts: &str) -> Result<HostRule, String> {
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if variable.is_empty() || !variable.bytes().all(is_name) {
        return Err("write the variable's bare name, as in {API_TOKEN: api.example.com}".into());
    }
    let rule: HostRule = hosts.parse().map_err(|why: HostError| why.to_string())?;
    if rule.is_any_host() {
        return Err("name the host that it is for; `*` would give it to all".into());
    }
    Ok(rule)
}

fn used(keys: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<&'static str> {
    keys.into_iter()
        .filter_map(|(key, used)| used.then_some(key))
        .collect()
}

/// A variable that is not set grants nothing, since a policy is shared with machines that run no such agent.
fn socket(text: &str, places: &Places) -> Result<Option<PathBuf>, String> {
    let variable = text
        .split('/')
        .next()
        .and_then(|first| first.strip_prefix('$'));
    if variable.is_some_and(|name| places.variable(name.trim_matches(['{', '}'])).is_none()) {
        return Ok(None);
    }
    if text.starts_with('@') || text.starts_with("unix:") {
        return Err("write the socket's path alone; an abstract socket cannot be granted".into());
    }
    match Pattern::parse(text, places)? {
        pattern if pattern.depth() == 0 => Ok(Some(pattern.anchor().into())),
        _ => Err("a socket cannot have wildcards; name each one".into()),
    }
}

fn device(text: &str, places: &Places) -> Result<Pattern, String> {
    let pattern = Pattern::parse(text, places)?;
    if !pattern.anchor().starts_with("/dev") {
        return Err("name a node under /dev, such as /dev/nvidia*".into());
    }
    Ok(pattern)
}

fn tool(name: &str) -> Result<String, String> {
    match name.is_empty()
        || name.contains(|letter: char| letter.is_whitespace() || ",*".contains(letter))
    {
        true => Err("write each tool's exact name as an item of the list".into()),
        false => Ok(name.into()),
    }
}

fn each<T>(
    items: &Items,
    kind: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, PolicyError> {
    let parse = |item: &Spanned<Option<String>>| {
        let parsed = match item.value.as_deref().map(str::trim) {
            Some(text) => parse(text).map_err(|why| format!("bad {kind} {text:.80?}: {why}")),
            None if kind != "pattern" => Err("an item is empty; remove it".into()),
            None => Err(
                "an item is empty; remove it, or write \"~\" in quotes for the home directory"
                    .into(),
            ),
        };
        parsed.map_err(|problem| PolicyError {
            line: item.referenced.line(),
            problem,
        })
    };
    items.iter().flatten().map(parse).collect()
}

fn remedy(Mistake { line, .. }: Mistake<'_>) -> &'static str {
    let has_inner_bracket = line.contains("[[") || line.contains("- [");
    if has_inner_bracket && line.contains("::") {
        "put an IPv6 address in quotes"
    } else {
        "lists look like `protected: [a, b]`, and numbers like `limits: {seconds: 600}`"
    }
}
