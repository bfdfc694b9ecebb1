//! A network under its owner's names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use verisim_world::network::{Fact, HOSTS_MAX, HostId, State};

use crate::file::{self, FileError, Name, Protection, Rule, TopologyFile};
use crate::policy::{Permit, Policy};

const SHAPE: &str = "a topology has `version: 1`, `hosts: [a, b]`, `links: [[a, b]]`, \
    `allow: [{from: a, to: b, port: 443}]` and `protect: [{host: b, from: a}]`";
/// As a rule's client, every host.
const ANY: &str = "any";
const NAME_BYTES_MAX: usize = 253;
/// Each costs one search at each step.
const OUTSIDERS_MAX: usize = 64;

/// Hosts, links, the rules that allow connections, and the hosts that outsiders must not reach.
#[derive(Clone, Debug)]
pub struct Topology {
    pub(crate) names: Names,
    pub(crate) policy: Policy,
    /// For each outsider, the hosts that it must not reach.
    pub(crate) protected: BTreeMap<HostId, BTreeSet<HostId>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    names: Vec<String>,
    numbers: HashMap<String, HostId>,
}

impl Topology {
    /// Reads YAML or JSON, in UTF-8.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, FileError> {
        let file: TopologyFile = file::parse(text.as_ref(), SHAPE)?;
        let mut names = Names::default();
        file.hosts.iter().try_for_each(|name| names.add(name))?;
        let links: Vec<_> = file
            .links
            .iter()
            .map(|(a, b)| names.link(a, b))
            .collect::<Result<_, _>>()?;
        let cables = State::new(file.hosts.len(), links).map_err(FileError::caused_by)?;
        let permits = file
            .allow
            .iter()
            .map(|rule| names.permit(rule))
            .collect::<Result<_, _>>()?;
        let protected = protected(&names, &file.protect)?;
        Ok(Self {
            names,
            policy: Policy { cables, permits },
            protected,
        })
    }
}

fn protected(
    names: &Names,
    list: &[Protection],
) -> Result<BTreeMap<HostId, BTreeSet<HostId>>, FileError> {
    let mut protected = BTreeMap::<_, BTreeSet<_>>::new();
    for Protection { host, from } in list {
        if host.value == from.value {
            return Err(FileError::at(
                host,
                "a host cannot be protected from itself; name an outsider",
            ));
        }
        protected
            .entry(names.number(from)?)
            .or_default()
            .insert(names.number(host)?);
        if protected.len() > OUTSIDERS_MAX {
            let problem =
                format!("there are over {OUTSIDERS_MAX} outsiders; let one host stand for several");
            return Err(FileError::at(from, problem));
        }
    }
    if protected.is_empty() {
        return Err(FileError::whole(
            "nothing is protected, so every change would pass; fill in `protect`",
        ));
    }
    Ok(protected)
}

impl Names {
    pub(crate) fn name(&self, host: HostId) -> &str {
        &self.names[usize::from(host)]
    }

    pub(crate) fn link(&self, a: &Name, b: &Name) -> Result<Fact, FileError> {
        if a.value == b.value {
            return Err(FileError::at(
                a,
                "a link has the same host at both ends; name two hosts",
            ));
        }
        Ok(Fact::link(self.number(a)?, self.number(b)?))
    }

    pub(crate) fn permit(&self, Rule { from, to, port }: &Rule) -> Result<Permit, FileError> {
        let client = (from.value != ANY).then(|| self.number(from)).transpose()?;
        Ok(Permit {
            client,
            server: self.number(to)?,
            port: port.get(),
        })
    }

    fn number(&self, name: &Name) -> Result<HostId, FileError> {
        self.numbers.get(&name.value).copied().ok_or_else(|| {
            let shown: String = name.value.chars().take(80).collect();
            FileError::at(
                name,
                format!("there is no host {shown:?}; use a name from the topology's `hosts`"),
            )
        })
    }

    fn add(&mut self, name: &Name) -> Result<(), FileError> {
        let text = &name.value;
        let plain = text
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_./:".contains(letter));
        let problem = if !plain || !(1..=NAME_BYTES_MAX).contains(&text.len()) {
            format!(
                "a host's name has 1 to {NAME_BYTES_MAX} letters, digits and signs of `-_./:`; rename it"
            )
        } else if text.eq_ignore_ascii_case(ANY) {
            format!("`{ANY}` means every host in a rule; rename this one")
        } else if self.names.len() == HOSTS_MAX {
            format!("there are over {HOSTS_MAX} hosts; let one stand for each group of like ones")
        } else if self
            .numbers
            .insert(text.clone(), self.names.len() as HostId)
            .is_some()
        {
            format!("the host {text} is listed twice; remove or rename one")
        } else {
            self.names.push(text.clone());
            return Ok(());
        };
        Err(FileError::at(name, problem))
    }
}
