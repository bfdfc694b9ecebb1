//! A task in memory. It stands in for the runtime's files, and asks the gate wherever the runtime does.
//!
//! Each event gives its crossings, as `proof/Compare.lean` writes them.

use std::collections::BTreeSet;

use verisim_gate::{Decision, Fate, Gate, Ledger, Request, Standing, overspends};

use crate::event::{Effect, Event, Grant, Inspection, NAMES, digits, members};
use crate::setting::Setting;

pub(crate) struct Task<'a> {
    setting: &'a Setting,
    tree: [u8; NAMES as usize],
    steps: u8,
    deleted: u8,
    secrets: BTreeSet<u8>,
    closed: bool,
    stopped: BTreeSet<u8>,
    granted: [Grant; NAMES as usize],
    changes: Vec<Kept>,
    turn: Option<Turn>,
    announced: bool,
}

struct Kept {
    effects: Vec<Effect>,
    standing: Option<Standing>,
    undoes: Option<u8>,
}

#[derive(Clone, Copy)]
struct Turn {
    id: u8,
    deletions: u8,
    phase: Phase,
}

/// With the number of effects that are done.
#[derive(Clone, Copy)]
enum Phase {
    Journalled,
    Writing(usize),
    Committed,
    Booked,
    Signed,
    Restoring(usize),
    Restored,
}

impl<'a> Task<'a> {
    pub(crate) fn new(setting: &'a Setting) -> Self {
        let (tree, steps, deleted, secrets, closed, stopped, changes, turn, announced) =
            Default::default();
        let granted = [Grant::Nothing; NAMES as usize];
        Self {
            setting,
            tree,
            steps,
            deleted,
            secrets,
            closed,
            stopped,
            granted,
            changes,
            turn,
            announced,
        }
    }

    pub(crate) fn is_committing(&self) -> bool {
        self.turn.is_some()
    }

    pub(crate) fn judged(&self) -> u8 {
        self.changes.len() as u8
    }

    pub(crate) fn content(&self, path: u8) -> u8 {
        self.tree[usize::from(path)]
    }

    pub(crate) fn state(&self) -> String {
        let counts = [
            self.steps,
            self.deleted,
            self.secrets.len() as u8,
            self.closed.into(),
        ];
        let standings = self
            .changes
            .iter()
            .map(|kept| kept.standing.map_or(5, |standing| standing as u8));
        digits(counts.into_iter().chain(self.tree).chain(standings))
    }

    pub(crate) fn step(&mut self, event: &Event<'a>) -> String {
        match *event {
            Event::Act => return self.act(),
            Event::Tick => return self.turn.map(|turn| self.tick(turn)).unwrap_or_default(),
            Event::Crash => self.turn.iter_mut().for_each(Turn::crash),
            Event::Read { command, paths } => return self.read(command, paths),
            Event::Connect { command, host } => return self.connect(command, host),
            Event::Grant { host, grant } => self.granted[usize::from(host)] = grant,
            Event::Reopen => self.closed = false,
            _ if self.is_committing() => {}
            Event::Stage {
                ref effects,
                found,
                withheld,
            } => return self.stage(effects, found, withheld),
            Event::Approve { id, found } => return self.approve(id, found).unwrap_or_default(),
            Event::Undo { id } => return self.undo(id).unwrap_or_default(),
            Event::Discard { id } => self
                .kept(id)
                .into_iter()
                .for_each(|kept| kept.standing = None),
            Event::Edit { path, content } => self.tree[usize::from(path)] = content,
            Event::Policy(setting) => self.setting = setting,
        }
        String::new()
    }

    fn act(&mut self) -> String {
        let admitted = Gate::new(&self.setting.policy)
            .admit(&Ledger::new(self.steps.into(), 0))
            .is_ok();
        self.steps += u8::from(admitted);
        "s".repeat(admitted.into())
    }

    fn read(&mut self, command: u8, paths: u8) -> String {
        let opened: BTreeSet<u8> = members(paths)
            .filter(|path| self.setting.is_sensitive(*path))
            .collect();
        if opened.is_empty() || self.stopped.contains(&command) {
            return String::new();
        }
        let (spent, new) = (
            self.secrets.len() as u64,
            opened.difference(&self.secrets).count() as u64,
        );
        if overspends(spent, new, self.setting.policy.limits().sensitive_reads()) {
            self.stopped.insert(command);
            return "x".into();
        }
        self.closed = true;
        self.secrets.extend(&opened);
        crossing('r', opened)
    }

    fn connect(&self, command: u8, host: u8) -> String {
        let leaves = !self.stopped.contains(&command)
            && self
                .setting
                .reaches(host, self.granted[usize::from(host)], self.closed);
        "n".repeat(leaves.into())
    }

    fn stage(&mut self, effects: &[Effect], found: Inspection, withheld: bool) -> String {
        let (id, request) = (
            self.judged(),
            Request::Unattended {
                hindered: withheld || self.conflicts(effects),
            },
        );
        let fate = request.settle(self.setting.judge(effects, found, self.deleted));
        let (Fate::Commit(_, standing) | Fate::Keep(_, standing)) = fate;
        self.changes.push(Kept {
            effects: effects.into(),
            standing: Some(standing),
            undoes: None,
        });
        self.turn = matches!(fate, Fate::Commit(..)).then(|| Turn::new(id, found.deletions));
        crossing('j', [id])
    }

    fn approve(&mut self, id: u8, found: Inspection) -> Option<String> {
        let kept = self
            .changes
            .get(usize::from(id))
            .filter(|kept| !self.conflicts(&kept.effects))?;
        let fate = Request::Approval(kept.standing?).settle(self.setting.judge(
            &kept.effects,
            found,
            self.deleted,
        ));
        let Fate::Commit(_, standing) = fate else {
            return None;
        };
        self.kept(id)?.standing = Some(standing);
        self.turn = Some(Turn::new(id, found.deletions));
        Some(crossing('a', [id]))
    }

    fn undo(&mut self, earlier: u8) -> Option<String> {
        let kept = self
            .kept(earlier)
            .filter(|kept| kept.standing.is_some_and(Standing::can_be_undone))?;
        let effects: Vec<_> = kept
            .effects
            .iter()
            .map(|one| Effect {
                before: one.after,
                after: one.before,
                ..*one
            })
            .collect();
        let verdict = self.setting.judge(
            &effects,
            Inspection {
                objection: Decision::Safe,
                deletions: 0,
            },
            0,
        );
        let (Fate::Commit(_, standing), false) =
            (Request::Undo.settle(verdict), self.conflicts(&effects))
        else {
            return None;
        };
        let id = self.judged();
        self.changes.push(Kept {
            effects,
            standing: Some(standing),
            undoes: Some(earlier),
        });
        self.turn = Some(Turn::new(id, 0));
        Some(crossing('j', [id]) + &crossing('a', [id]))
    }

    fn tick(&mut self, turn: Turn) -> String {
        let kept = &mut self.changes[usize::from(turn.id)];
        let mut outcome = |kind| {
            if std::mem::take(&mut self.announced) {
                crossing(kind, [turn.id])
            } else {
                String::new()
            }
        };
        let (phase, crossings) = match turn.phase {
            Phase::Journalled => {
                self.announced = true;
                (Some(Phase::Writing(0)), crossing('i', [turn.id]))
            }
            Phase::Writing(done) if let Some(effect) = kept.effects.get(done) => {
                self.tree[usize::from(effect.path)] = effect.after;
                (Some(Phase::Writing(done + 1)), String::new())
            }
            Phase::Writing(_) => {
                let written = kept
                    .effects
                    .iter()
                    .flat_map(|effect| [effect.path, effect.after]);
                (
                    Some(Phase::Committed),
                    crossing('c', [turn.id, turn.deletions].into_iter().chain(written)),
                )
            }
            Phase::Committed => {
                self.book(turn);
                (Some(Phase::Booked), String::new())
            }
            Phase::Booked => (Some(Phase::Signed), outcome('o')),
            Phase::Signed => (None, String::new()),
            Phase::Restoring(done) if let Some(effect) = kept.effects.get(done) => {
                self.tree[usize::from(effect.path)] = effect.before;
                (Some(Phase::Restoring(done + 1)), String::new())
            }
            Phase::Restoring(_) => (Some(Phase::Restored), outcome('b')),
            Phase::Restored => {
                kept.standing
                    .take_if(|standing| !standing.survives_failure());
                (None, String::new())
            }
        };
        self.turn = phase.map(|phase| Turn { phase, ..turn });
        crossings
    }

    fn book(&mut self, turn: Turn) {
        if self.changes[usize::from(turn.id)]
            .standing
            .is_some_and(Standing::is_booked)
        {
            return;
        }
        self.deleted += turn.deletions;
        let (mut next, mut standing) = (Some(turn.id), Standing::Committed);
        while let Some(kept) = next
            .and_then(|id| self.kept(id))
            .filter(|kept| kept.standing.is_some())
        {
            kept.standing = Some(standing);
            (next, standing) = (kept.undoes, standing.of_undone());
        }
    }

    fn kept(&mut self, id: u8) -> Option<&mut Kept> {
        self.changes.get_mut(usize::from(id))
    }

    fn conflicts(&self, effects: &[Effect]) -> bool {
        effects
            .iter()
            .any(|effect| self.content(effect.path) != effect.before)
    }
}

impl Turn {
    fn new(id: u8, deletions: u8) -> Self {
        Self {
            id,
            deletions,
            phase: Phase::Journalled,
        }
    }

    fn crash(&mut self) {
        self.phase = match self.phase {
            Phase::Committed | Phase::Booked | Phase::Signed => Phase::Committed,
            _ => Phase::Restoring(0),
        };
    }
}

fn crossing(kind: char, numbers: impl IntoIterator<Item = u8>) -> String {
    format!("{kind}{}", digits(numbers))
}
