//! Judges a change, step by step.

use std::collections::{BTreeMap, BTreeSet};

use verisim_gate::{Decision, Examined, Finding, Verdict};
use verisim_world::Error;
use verisim_world::network::{Edit, Flow, HostId, Routes};

use crate::exposure::Exposure;
use crate::file::{self, ChangeFile, FileError, Name, Step};
use crate::policy::{Permit, Policy};
use crate::topology::Topology;

const SHAPE: &str = "a change has `version: 1` and a list of `steps`, each `allow: {from: a, to: b, port: 443}`, \
    `revoke:` such a rule, `link: [a, b]` or `unlink: [a, b]`";
const STEPS_MAX: usize = 1_000;
/// Each costs a search for its path, and one is enough to refuse a change.
const EXPOSURES_MAX: usize = 64;

/// The gate's verdict on a change, and what the change would lay open.
#[derive(Debug)]
#[must_use]
pub struct Review(Verdict<Exposures>);

/// The effect of a change, as far as it is judged.
#[derive(Debug)]
struct Exposures(Vec<Exposure>);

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
        self.0.decision()
    }

    /// The reasons: one finding for each exposure, about its protected host.
    pub fn findings(&self) -> &[Finding] {
        self.0.findings()
    }

    /// For each protected host and outsider, the first way that opens; at most 64 of them.
    pub fn exposures(&self) -> &[Exposure] {
        &self.0.change().0
    }
}

impl Examined for Exposures {
    fn findings(&self) -> Vec<Finding> {
        self.0.iter().map(Exposure::finding).collect()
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
        let alterations = self.checked(&steps)?;
        let exposures = self.exposures(&alterations).map_err(FileError::caused_by)?;
        Ok(Review(Verdict::on(Exposures(exposures))))
    }

    /// Finds any mistake in the steps before the first search begins.
    fn checked(&self, steps: &[Step]) -> Result<Vec<Alteration>, FileError> {
        let mut policy = self.policy.clone();
        let mut alterations = Vec::new();
        for step in steps {
            let (alteration, place) = self.numbered(step)?;
            if let Some(problem) = alteration.removes_nothing(&policy) {
                return Err(FileError::at(place, problem));
            }
            alteration
                .apply(&mut policy)
                .map_err(FileError::caused_by)?;
            alterations.push(alteration);
        }
        Ok(alterations)
    }

    /// Also gives a name from the step's line, for an error to point at.
    fn numbered<'a>(&self, step: &'a Step) -> Result<(Alteration, &'a Name), FileError> {
        Ok(match step {
            Step::Allow(rule) => (Alteration::Allow(self.names.permit(rule)?), &rule.to),
            Step::Revoke(rule) => (Alteration::Revoke(self.names.permit(rule)?), &rule.to),
            Step::Link(a, b) => (Alteration::Cable(Edit::Add(self.names.link(a, b)?)), a),
            Step::Unlink(a, b) => (Alteration::Cable(Edit::Remove(self.names.link(a, b)?)), a),
        })
    }

    fn exposures(&self, alterations: &[Alteration]) -> Result<Vec<Exposure>, Error> {
        let mut policy = self.policy.clone();
        let mut open = self.open_pairs(&policy);
        let mut reported = BTreeSet::new();
        let mut found = Vec::new();

        for (step, alteration) in (1..).zip(alterations) {
            let before = policy.clone();
            alteration.apply(&mut policy)?;
            let was_open = std::mem::replace(&mut open, self.open_pairs(&policy));
            let opened = &(&open - &was_open) - &reported;
            for path in paths(&policy, opened.iter().take(EXPOSURES_MAX - found.len())) {
                let policies = [&before, &policy];
                found.push(Exposure::new(&self.names, Some(step), &path, policies)?);
            }
            reported.extend(opened);
        }

        let open_throughout = open.difference(&reported);
        for path in paths(&policy, open_throughout.take(EXPOSURES_MAX - found.len())) {
            let policies = [&self.policy, &policy];
            found.push(Exposure::new(&self.names, None, &path, policies)?);
        }
        Ok(found)
    }

    fn open_pairs(&self, policy: &Policy) -> BTreeSet<Pair> {
        let routes = Routes::of(&policy.cables);
        let mut open = Vec::new();
        for (&outsider, hosts) in &self.protected {
            let reach = policy.reach(&routes, outsider);
            let reached = hosts.iter().filter(|&&host| reach.includes(host));
            open.extend(reached.map(|&host| (outsider, host)));
        }
        BTreeSet::from_iter(open)
    }
}

impl Alteration {
    /// Removing what is not there is refused, since its author believes in a protection that would not come.
    fn removes_nothing(self, policy: &Policy) -> Option<&'static str> {
        match self {
            Self::Revoke(permit) if !policy.permits.contains(&permit) => {
                Some("there is no such rule to revoke; write it exactly as it was allowed")
            }
            Self::Cable(Edit::Remove(link)) if !policy.cables.has(link) => {
                Some("there is no such link to remove; name two hosts that are linked directly")
            }
            _ => None,
        }
    }

    fn apply(self, policy: &mut Policy) -> Result<(), Error> {
        match self {
            Self::Allow(permit) => {
                policy.permits.insert(permit);
            }
            Self::Revoke(permit) => {
                policy.permits.remove(&permit);
            }
            Self::Cable(edit) => policy.cables.edit(edit)?,
        }
        Ok(())
    }
}

/// A shortest path for each pair, with one search for each outsider.
fn paths<'a>(policy: &Policy, pairs: impl Iterator<Item = &'a Pair>) -> Vec<Vec<Flow>> {
    let mut reaches = BTreeMap::new();
    let mut paths = Vec::new();
    for &(outsider, host) in pairs {
        let search = || policy.reach(&Routes::of(&policy.cables), outsider);
        let reach = reaches.entry(outsider).or_insert_with(search);
        paths.push(reach.path(host));
    }
    paths
}
