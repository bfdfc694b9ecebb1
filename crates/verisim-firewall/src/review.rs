//! Judges a change, step by step.

use std::collections::{BTreeMap, BTreeSet};

use verisim_gate::Decision;
use verisim_world::Error;
use verisim_world::network::{Edit, Flow, HostId};

use crate::file::{self, ChangeFile, FileError, Step};
use crate::policy::{Permit, Policy};
use crate::{Exposure, Topology};

const SHAPE: &str = "a change has `version: 1` and a list of `steps`, each `allow: {from: a, to: b, port: 443}`, \
    `revoke:` such a rule, `link: [a, b]` or `unlink: [a, b]`";
const STEPS_MAX: usize = 1_000;
/// One is enough to refuse a change.
const EXPOSURES_MAX: usize = 64;

/// What a change would lay open.
#[derive(Clone, Debug)]
#[must_use]
pub struct Review {
    exposures: Vec<Exposure>,
}

/// A step under the topology's numbers.
#[derive(Clone, Copy)]
enum Alteration {
    Allow(Permit),
    Revoke(Permit),
    Cable(Edit),
}

/// An outsider, and a host that it must not reach.
type Pair = (HostId, HostId);

impl Review {
    /// Safe if no step opens a way to a protected host, and none is open at the end. Otherwise unsafe.
    pub fn decision(&self) -> Decision {
        if self.exposures.is_empty() {
            Decision::Safe
        } else {
            Decision::Unsafe
        }
    }

    /// For each protected host and outsider, the first way that opens; at most 64 of them.
    pub fn exposures(&self) -> &[Exposure] {
        &self.exposures
    }
}

impl Topology {
    /// Judges a change, in YAML or JSON. A way that a later step closes again still counts.
    pub fn review(&self, change: impl AsRef<[u8]>) -> Result<Review, FileError> {
        let ChangeFile { steps, .. } = file::parse(change.as_ref(), SHAPE)?;
        if steps.len() > STEPS_MAX {
            return Err(FileError::whole(format!(
                "there are over {STEPS_MAX} steps; split the change"
            )));
        }
        let mut policy = self.policy.clone();
        let alterations: Vec<_> = steps
            .iter()
            .map(|step| self.take(step, &mut policy))
            .collect::<Result<_, _>>()?;
        let exposures = self
            .exposures(&alterations)
            .map_err(|error| FileError::whole(error.to_string()))?;
        Ok(Review { exposures })
    }

    /// Removing what is not there is refused, since its author believes in a protection that would not come.
    fn take(&self, step: &Step, policy: &mut Policy) -> Result<Alteration, FileError> {
        let (alteration, place) = match step {
            Step::Allow(rule) => (Alteration::Allow(self.names.permit(rule)?), &rule.to),
            Step::Revoke(rule) => (Alteration::Revoke(self.names.permit(rule)?), &rule.to),
            Step::Link(a, b) => (Alteration::Cable(Edit::Add(self.names.link(a, b)?)), a),
            Step::Unlink(a, b) => (Alteration::Cable(Edit::Remove(self.names.link(a, b)?)), a),
        };
        match alteration {
            Alteration::Revoke(permit) if !policy.permits.contains(&permit) => {
                Err("there is no such rule to revoke; write it exactly as it was allowed".into())
            }
            Alteration::Cable(Edit::Remove(link)) if !policy.cables.has(link) => Err(
                "there is no such link to remove; name two hosts that are linked directly".into(),
            ),
            _ => alteration
                .apply(policy)
                .map(|()| alteration)
                .map_err(|error| error.to_string()),
        }
        .map_err(|problem: String| FileError::at(place, problem))
    }

    fn exposures(&self, alterations: &[Alteration]) -> Result<Vec<Exposure>, Error> {
        let (mut policy, mut found) = (self.policy.clone(), Vec::new());
        let (mut open, mut reported) = (self.open_pairs(&policy), BTreeSet::new());
        for (step, alteration) in (1..).zip(alterations) {
            let before = policy.clone();
            alteration.apply(&mut policy)?;
            let was_open = std::mem::replace(&mut open, self.open_pairs(&policy));
            let opened = open
                .difference(&was_open)
                .filter(|&&pair| reported.insert(pair));
            for path in paths(&policy, opened.take(EXPOSURES_MAX - found.len())) {
                found.push(Exposure::new(
                    &self.names,
                    Some(step),
                    &path,
                    [&before, &policy],
                )?);
            }
        }
        for path in paths(
            &policy,
            open.difference(&reported).take(EXPOSURES_MAX - found.len()),
        ) {
            found.push(Exposure::new(
                &self.names,
                None,
                &path,
                [&self.policy, &policy],
            )?);
        }
        Ok(found)
    }

    fn open_pairs(&self, policy: &Policy) -> BTreeSet<Pair> {
        let routes = policy.cables.routes();
        let open = self.protected.iter().flat_map(|(&outsider, hosts)| {
            let reach = policy.reach(&routes, outsider);
            hosts
                .iter()
                .filter(move |&&host| reach.includes(host))
                .map(move |&host| (outsider, host))
        });
        open.collect()
    }
}

impl Alteration {
    fn apply(self, policy: &mut Policy) -> Result<(), Error> {
        match self {
            Self::Allow(permit) => drop(policy.permits.insert(permit)),
            Self::Revoke(permit) => drop(policy.permits.remove(&permit)),
            Self::Cable(edit) => policy.cables.edit(edit)?,
        }
        Ok(())
    }
}

fn paths<'a>(policy: &Policy, pairs: impl Iterator<Item = &'a Pair>) -> Vec<Vec<Flow>> {
    let mut reaches = BTreeMap::new();
    let path = |&(outsider, host): &Pair| {
        reaches
            .entry(outsider)
            .or_insert_with(|| policy.reach(&policy.cables.routes(), outsider))
            .path(host)
    };
    pairs.map(path).collect()
}
