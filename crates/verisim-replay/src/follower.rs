//! Makes each event into calls of the machine, and compares what comes of them with what the event says.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use verisim_gate::{Decision, Rule};
use verisim_task::{ActionKind, Status};

use crate::Error;
use crate::change::{Change, Terms};
use crate::history::History;
use crate::machine::{Answer, Machine, list};
use crate::signed::{Kind, Signed};
use crate::store::Version;

pub(crate) struct Follower {
    machine: Machine,
    terms: Terms,
    history: History,
    /// The change whose intent has no outcome yet, and its workspace.
    open: Option<(PathBuf, Change)>,
    /// A part is signed just before the intent of the rest, and the machine takes the two as one call. This has the
    /// part's event for each such intent's.
    parts: HashMap<u64, u64>,
    /// The parts whose rest is yet to come, by their event.
    early_parts: HashMap<u64, Change>,
    /// The writes that a client may make, by name.
    permitted: HashMap<usize, Change>,
}

impl Follower {
    pub(crate) fn new(events: &[Signed]) -> Result<Self, Error> {
        Ok(Self {
            machine: Machine::start()?,
            terms: Terms::default(),
            history: History::default(),
            open: None,
            parts: pair_parts(events),
            early_parts: HashMap::new(),
            permitted: HashMap::new(),
        })
    }

    pub(crate) fn follow(&mut self, event: &Signed) -> Result<(), Error> {
        self.history.mention(&event.id);
        match event.kind {
            Kind::Gap => {
                for effect in self.terms.change(event).effects {
                    self.edit(event, effect.path, effect.after)?;
                }
                Ok(())
            }
            Kind::Intent => self.begin(event),
            Kind::Outcome => self.end(event),
            Kind::Action if event.data.effects.is_empty() => self.decide(event),
            Kind::Action => self.stop(event),
        }
    }

    /// What the machine keeps now.
    pub(crate) fn kept(&mut self) -> Result<Vec<Version>, Error> {
        let mut versions = Vec::new();
        for kept in self.machine.kept(None)? {
            versions.push(Version {
                change: self.terms.names.value(kept.change).clone(),
                path: self.terms.paths.value(kept.path).clone(),
                hash: self.terms.hash(kept.content),
            });
        }
        Ok(versions)
    }

    pub(crate) fn commit_count(&self) -> usize {
        self.history.commit_count()
    }

    pub(crate) fn calls(&self) -> BTreeSet<&'static str> {
        self.machine.calls.clone()
    }

    /// The machine must open a commit for the call that an intent stands for.
    fn begin(&mut self, event: &Signed) -> Result<(), Error> {
        if self.open.is_some() {
            return Err(refusal(event, "an earlier intent has no outcome"));
        }
        let mut change = self.terms.change(event);
        if event.data.action.kind == ActionKind::Adopt {
            let Some(permitted) = self.permitted.remove(&change.name) else {
                return Err(refusal(event, "it was never permitted"));
            };
            change.verdict = permitted.verdict;
            change.kept = permitted.kept;
            change.recoverable = permitted.recoverable;
        }
        self.learn_unwatched(event, &change)?;
        let (wish, numbers) = self.wish_of(event, &change)?;
        if self.admit(event, wish, &numbers)? != Answer::Open {
            let problem = "the machine does not commit it: it is held or unsafe, or a path is not as the log last said";
            return Err(refusal(event, problem));
        }
        // The first write of a commit is its intent.
        self.admit(event, "tick", &[])?;
        self.open = Some((self.terms.root(&event.scope), change));
        Ok(())
    }

    fn wish_of(
        &mut self,
        event: &Signed,
        change: &Change,
    ) -> Result<(&'static str, Vec<usize>), Error> {
        let text = &event.data.action.text;
        let (wish, first) = match event.data.action.kind {
            ActionKind::Approve => {
                let mut in_git = Vec::new();
                for effect in &change.effects {
                    if self
                        .terms
                        .paths
                        .value(effect.path)
                        .iter()
                        .any(|name| name == ".git")
                    {
                        in_git.push(effect.path);
                    }
                }
                return Ok(("approve", [change.encode(), list(&in_git)].concat()));
            }
            ActionKind::Undo => ("undo", vec![self.terms.name(text)]),
            ActionKind::Restore => {
                let source = text.rsplit(" from ").next().unwrap_or_default();
                ("restore", vec![self.terms.name(source)])
            }
            ActionKind::Rewind => match self.history.since(&self.terms.root(&event.scope), text) {
                Some(sources) => ("rewind", list(&sources)),
                None => return Err(refusal(event, "it returns to a point that the log lacks")),
            },
            ActionKind::Promote => ("promote", Vec::new()),
            _ => match self
                .parts
                .get(&event.index)
                .and_then(|part| self.early_parts.remove(part))
            {
                Some(part) => ("set-aside", part.encode()),
                None => ("propose", Vec::new()),
            },
        };
        Ok((wish, [first, change.encode()].concat()))
    }

    /// The log starts without a picture of the tree, and has no gaps for what lies outside the workspace. There, the first
    /// news of somebody's edit is what a commit finds. Anywhere else that is a conflict.
    fn learn_unwatched(&mut self, event: &Signed, change: &Change) -> Result<(), Error> {
        let root = self.terms.root(&event.scope);
        for effect in &change.effects {
            let is_unwatched = match self.terms.tree.get(&effect.path) {
                Some(&known) => {
                    known != effect.before
                        && !self.terms.paths.value(effect.path).starts_with(&root)
                }
                None => true,
            };
            if is_unwatched {
                self.edit(event, effect.path, effect.before)?;
            }
        }
        Ok(())
    }

    fn end(&mut self, event: &Signed) -> Result<(), Error> {
        let name = self.terms.name(&event.id);
        let Some((root, change)) = self.open.take_if(|(_, change)| change.name == name) else {
            return Err(refusal(event, "it ends a commit that no intent began"));
        };
        let is_real = event.data.state == Status::Committed;
        if !is_real {
            self.admit(event, "crash", &[])?;
        }
        while self.admit(event, "tick", &[])? == Answer::Open {}

        if !is_real {
            // Recovery that has to leave some path alone holds the change, for a person to look at.
            if event.data.finding(Rule::Spared).is_some() {
                self.admit(event, "withhold", &change.encode())?;
            }
            return Ok(());
        }
        let signed: HashSet<usize> = change.kept.iter().copied().collect();
        for kept in self.machine.kept(Some(name))? {
            if !signed.contains(&kept.path) {
                let path = self.terms.paths.value(kept.path);
                return Err(refusal(
                    event,
                    format!("it does not keep the user's version of {path:?}"),
                ));
            }
        }
        for effect in &change.effects {
            self.terms.tree.insert(effect.path, effect.after);
        }
        self.history.commit(root, &event.id, change);
        Ok(())
    }

    /// A change with effects that has not committed.
    fn stop(&mut self, event: &Signed) -> Result<(), Error> {
        let change = self.terms.change(event);
        match (event.data.action.kind, event.data.state) {
            // Nothing is stored of these, or nothing new.
            (_, Status::DryRun | Status::Checked | Status::Forked | Status::Stopped) => {}
            (ActionKind::Approve, Status::Refused) => {}
            (_, Status::Permitted) | (ActionKind::Found, Status::Committed) => {
                self.admit(event, "permit", &change.encode())?;
                self.permitted.insert(change.name, change);
            }
            (_, Status::Committed) => return Err(refusal(event, "it commits without an intent")),
            _ if self.parts.values().any(|&part| part == event.index) => {
                self.early_parts.insert(event.index, change);
            }
            // A conflict or a contract can stop what the gate has nothing against.
            _ if change.verdict == Decision::Safe => {
                self.admit(event, "withhold", &change.encode())?;
            }
            _ => {
                self.admit(event, "propose", &change.encode())?;
            }
        }
        Ok(())
    }

    /// An event that changes no file.
    fn decide(&mut self, event: &Signed) -> Result<(), Error> {
        let text = &event.data.action.text;
        let root = self.terms.root(&event.scope);
        let mut calls = Vec::new();
        match event.data.action.kind {
            ActionKind::Mark => self.history.mark(root, text),
            ActionKind::Moved => self.terms.note_move(event),
            // Connections are not replayed, so it does not matter which host this is.
            ActionKind::Grant => calls.push(("grant", vec![0, 1])),
            ActionKind::Revoke => calls.push(("grant", vec![0, 0])),
            ActionKind::Reopen => calls.push(("reopen", Vec::new())),
            ActionKind::Dismiss => {
                for (name, paths) in self.history.dismissed(&root, text, &self.terms) {
                    calls.push(("dismiss", [vec![name], list(&paths)].concat()));
                }
            }
            ActionKind::Notice => {
                for id in text.split(' ') {
                    calls.push(("notice", vec![self.terms.name(id)]));
                }
            }
            ActionKind::Expire => return self.expire(event),
            _ if event.data.state == Status::Discarded => {
                calls.push(("discard", vec![self.terms.name(&event.id)]));
            }
            _ => {}
        }
        for (wish, numbers) in calls {
            self.admit(event, wish, &numbers)?;
        }
        Ok(())
    }

    /// The log does not have the policy's age, so any will do. The notice must have been given all the same.
    fn expire(&mut self, event: &Signed) -> Result<(), Error> {
        for id in event.data.action.text.split(' ') {
            let name = self.terms.name(id);
            self.admit(event, "expire", &[name, 0])?;
            if !self.machine.kept(Some(name))?.is_empty() {
                return Err(refusal(
                    event,
                    format!("the versions of {id} expire without notice"),
                ));
            }
        }
        Ok(())
    }

    fn edit(&mut self, event: &Signed, path: usize, content: usize) -> Result<(), Error> {
        self.admit(event, "edit", &[path, content])?;
        self.terms.tree.insert(path, content);
        Ok(())
    }

    /// Makes a call in the name of the event's actor.
    fn admit(
        &mut self,
        event: &Signed,
        wish: &'static str,
        numbers: &[usize],
    ) -> Result<Answer, Error> {
        let actor = event.data.actor.kind;
        match self.machine.call(actor, wish, numbers)? {
            Answer::Refused => Err(refusal(
                event,
                format!("the machine does not admit this `{wish}` by the {actor}"),
            )),
            answer => Ok(answer),
        }
    }
}

/// For each intent that has set a new part aside, the part's event.
fn pair_parts(events: &[Signed]) -> HashMap<u64, u64> {
    let mut pairs = HashMap::new();
    let mut newest_part = None;
    for event in events {
        if event.data.action.kind == ActionKind::SideEffect {
            newest_part = Some(event);
        } else if event.kind == Kind::Intent
            && let Some(part) = newest_part.take()
            && let Some(finding) = event.data.finding(Rule::SetAside)
            && finding.message().contains(&part.id)
        {
            pairs.insert(event.index, part.index);
        }
    }
    pairs
}

fn refusal(event: &Signed, problem: impl Into<String>) -> Error {
    Error::Refused {
        index: event.index,
        change: event.id.clone(),
        problem: problem.into(),
    }
}
