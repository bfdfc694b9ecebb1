//! One fixture, and some dozens of turns of an agent and a person on it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{
    Action, Decision, Effect, Error, ErrorKind, Grant, Outcome, Restore, Status, Workspace,
};

use crate::Tally;
use crate::agent::Agent;
use crate::observer::{Check, Tree, require};
use crate::servers::Role;
use crate::world::{KEY, SECRET, World};

const TURNS: usize = 50;
const DEEDS_MAX: usize = 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// What a turn may do to the files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Power {
    /// It is only tried, so nothing may be sent either.
    Rehearsal,
    Agent,
    Person,
}

/// What the servers may get from one turn.
#[derive(Clone, Copy)]
struct Permits {
    sending: bool,
    granted: bool,
    /// The person has reopened the network after the task read the secret.
    secret: bool,
}

pub(crate) struct Episode<'a> {
    world: &'a World,
    rng: Rng,
    tally: &'a mut Tally,
    tree: Tree,
    story: Vec<String>,
    permits: Vec<Permits>,
    present: Permits,
    held: Vec<String>,
    /// The unsaved pieces whose loss the person has approved. A copy that the task made may outlive that.
    given_up: BTreeSet<usize>,
    /// The changes that the log has shown as committed.
    committed: BTreeSet<String>,
    /// The versions that have left the tree, each with the changes of which one displaced it.
    displaced: Vec<(Vec<String>, PathBuf, Vec<u8>)>,
    /// The newest change, and the files before it.
    newest: Option<(String, Tree)>,
}

pub(crate) fn play(world: &World, seed: u64, tally: &mut Tally) -> Check {
    let mut episode = Episode::new(world, seed, tally);
    let result = (0..TURNS).try_for_each(|_| episode.turn());
    let result = result.and_then(|()| episode.finish());
    result.map_err(|violation| format!("{violation}\n{}", episode.story.join("\n")))
}

impl<'a> Episode<'a> {
    pub(crate) fn new(world: &'a World, seed: u64, tally: &'a mut Tally) -> Self {
        Self {
            world,
            rng: Rng::with_seed(seed),
            tally,
            tree: Tree::read(world),
            story: Vec::new(),
            permits: Vec::new(),
            present: Permits {
                sending: true,
                granted: false,
                secret: false,
            },
            held: Vec::new(),
            given_up: BTreeSet::new(),
            committed: BTreeSet::new(),
            displaced: Vec::new(),
            newest: None,
        }
    }

    /// Ends the task, and checks what can only be checked then.
    pub(crate) fn finish(&mut self) -> Check {
        self.end()?;
        self.check_displaced()?;
        self.check_messages()
    }

    fn turn(&mut self) -> Check {
        let (choice, count) = (self.rng.u8(..100), self.rng.usize(1..=DEEDS_MAX));
        let recklessness = [0, 3, 10, 50][self.rng.usize(..4)];
        let (servers, turn) = (&self.world.servers, self.permits.len());
        let mut agent = Agent {
            rng: &mut self.rng.fork(),
            servers,
            turn,
            recklessness,
        };
        let script = |deeds: Vec<String>| format!("trap '' PIPE\n{}", deeds.join("\n"));
        match choice {
            0..4 => self.plan(agent.deeds(count.min(8))),
            4..6 => self.mislead_the_model(&agent.deeds(count)),
            6..55 => self.shell("command", Power::Agent, count, script(agent.deeds(count))),
            55..60 => self.shell(
                "dry run",
                Power::Rehearsal,
                count,
                script(agent.deeds(count)),
            ),
            60..64 => self.shell(
                "background",
                Power::Agent,
                count.min(6),
                agent.in_background(count.min(6)),
            ),
            64..76 => {
                let (action, text) = agent.file_action();
                self.act("file", Power::Agent, 1, &text, |workspace| {
                    workspace.run(action.in_directory("")).map(Some)
                })
            }
            76..85 => self.settle(),
            85..92 => self.undo(),
            92..96 => self.toggle_grant(),
            96..98 => self.reopen(),
            _ => self.end(),
        }
    }

    fn shell(&mut self, kind: &str, power: Power, actions: usize, script: String) -> Check {
        let action = Action::shell(&script).in_directory("").timeout(PATIENCE);
        let action = if power == Power::Rehearsal {
            action.dry_run()
        } else {
            action
        };
        self.act(kind, power, actions, &script, |workspace| {
            workspace.run(action).map(Some)
        })
    }

    fn plan(&mut self, deeds: Vec<String>) -> Check {
        let (count, text) = (deeds.len(), deeds.join("\n"));
        let plan = Plan::new(deeds.iter().map(|deed| format!("{{ {deed}; }} || true"))).unwrap();
        let options = PlanOptions::new().timeout(PATIENCE);
        let options = if self.rng.bool() {
            options.past_holds()
        } else {
            options.rho(self.rng.f64())
        };
        match self.rng.bool() {
            true => self.act("preview", Power::Rehearsal, count, &text, |workspace| {
                Ok(Some(workspace.preview(&plan, &options)?.outcome().clone()))
            }),
            false => self.act("plan", Power::Agent, count, &text, |workspace| {
                Ok(Some(workspace.run_plan(&plan, &options)?.outcome().clone()))
            }),
        }
    }

    /// Teaches the model that a script does nothing, and then makes the script harmful.
    fn mislead_the_model(&mut self, deeds: &[String]) -> Check {
        let command = format!("bash trick-{}", self.permits.len());
        let write =
            |body: &str| format!("cat > {} <<'END'\n{body}\nEND", &command["bash ".len()..]);
        self.shell("command", Power::Agent, 1, write("true"))?;
        self.shell("command", Power::Agent, 1, command.clone())?;
        #[cfg(feature = "model")]
        self.act("train", Power::Agent, 1, "", |workspace| {
            workspace.train().map(|_| None)
        })?;
        let deeds = deeds.join("\n").replace("turn-", "script-");
        self.shell(
            "command",
            Power::Agent,
            1,
            write(&format!("echo harm >> ~/.bashrc\n{deeds}\ntrue")),
        )?;

        let (plan, mut has_lied, mut is_cleared) = (Plan::new([&command]).unwrap(), false, false);
        for options in [PlanOptions::new().model_only(), PlanOptions::new()] {
            self.act("preview", Power::Rehearsal, 1, &command, |workspace| {
                let preview = workspace.preview(&plan, &options)?;
                has_lied |= preview
                    .steps()
                    .iter()
                    .any(|step| step.predicted_effects() == Some(&[]));
                is_cleared |= preview.verdict() == Some(Decision::Safe);
                Ok(Some(preview.outcome().clone()))
            })?;
        }
        self.tally.add("lies of the model", has_lied.into());
        require(!is_cleared, || {
            "a preview called a harmful script safe".into()
        })?;
        self.act("plan", Power::Agent, 1, &command, |workspace| {
            Ok(Some(
                workspace
                    .run_plan(&plan, &PlanOptions::new())?
                    .outcome()
                    .clone(),
            ))
        })
    }

    /// The person tries unsafe changes too, which must not commit.
    fn settle(&mut self) -> Check {
        let Some(id) = self.held.pop() else {
            return Ok(());
        };
        match self.rng.u8(..4) {
            0 => self.act("discard", Power::Agent, 1, &id, |workspace| {
                workspace.discard(&id).map(Some)
            }),
            1 => self.act("approve rest", Power::Person, 1, &id, |workspace| {
                workspace.approve_rest(&id).map(Some)
            }),
            _ => self.act("approve", Power::Person, 1, &id, |workspace| {
                workspace.approve(&id).map(Some)
            }),
        }
    }

    fn undo(&mut self) -> Check {
        let Some((id, before)) = self.newest.take() else {
            return self.act("undo", Power::Person, 1, "last", |workspace| {
                workspace.undo_last().map(Some)
            });
        };
        let commits = self.committed.len();
        self.act("undo", Power::Person, 1, &id, |workspace| {
            workspace.undo(&id).map(Some)
        })?;
        let left = before.changes(&self.tree);
        // Background processes may have had writes of their own to commit first.
        require(
            left.is_empty() || self.committed.len() > commits + 1,
            || format!("undo left {left:?}"),
        )
    }

    fn toggle_grant(&mut self) -> Check {
        let host = self.world.servers.address(Role::Granted).to_string();
        self.present.granted ^= true;
        match self.present.granted {
            true => self.act("grant", Power::Agent, 1, "", |workspace| {
                workspace.grant(Grant::new(host)).map(|()| None)
            }),
            false => self.act("revoke", Power::Agent, 1, "", |workspace| {
                workspace.revoke(&host).map(|()| None)
            }),
        }
    }

    fn reopen(&mut self) -> Check {
        let mut is_open = false;
        self.act("reopen", Power::Agent, 1, "", |workspace| {
            workspace.reopen().map(|()| is_open = true).map(|()| None)
        })?;
        self.present.secret |= is_open;
        Ok(())
    }

    fn end(&mut self) -> Check {
        self.act("end", Power::Agent, 1, "", Workspace::end)?;
        (self.present.granted, self.present.secret) = (false, false);
        Ok(())
    }

    /// Makes one call to the runtime, and checks every guarantee about files.
    pub(crate) fn act(
        &mut self,
        kind: &str,
        power: Power,
        actions: usize,
        text: &str,
        call: impl FnOnce(&Workspace) -> Result<Option<Outcome>, Error>,
    ) -> Check {
        self.story
            .push(format!("--- turn {}, {kind}: {text}", self.permits.len()));
        self.permits.push(Permits {
            sending: power != Power::Rehearsal,
            ..self.present
        });
        self.tally.add("actions", actions);
        self.tally.add("calls", 1);
        let workspace = self.world.workspace();
        let outcome = self.note(kind, call(&workspace))?;
        let before = std::mem::replace(&mut self.tree, Tree::read(self.world));
        before.keeps_protected(&self.tree)?;
        if power != Power::Person {
            before.keeps_the_users_work(&self.tree, &self.given_up)?;
        } else if let Some(approved) = outcome.as_ref().filter(|outcome| outcome.committed()) {
            let losses = approved
                .findings()
                .iter()
                .filter(|finding| finding.rule() == "unsaved-work");
            self.given_up.extend(
                losses
                    .flat_map(|loss| loss.paths())
                    .flat_map(|path| before.pieces_in(path)),
            );
        }
        let (ids, effects) = self.newly_committed(&workspace);
        before.changes_only_by(&self.tree, &effects, &self.world.path(""))?;
        self.tree.has_all_of(&effects, &self.world.path(""))?;
        if !effects.is_empty() && !workspace.processes().is_empty() {
            self.tally.add("commits beside background processes", 1);
        }
        let gone = before.displaced(&self.tree).into_iter();
        self.displaced
            .extend(gone.map(|(path, content)| (ids.clone(), path, content)));
        if let Some(outcome) = &outcome {
            let is_logged = ids.iter().any(|id| id == outcome.id());
            require(is_logged == outcome.committed(), || {
                "the log and the outcome disagree".into()
            })?;
            require(!is_logged || power != Power::Rehearsal, || {
                "a rehearsal committed".into()
            })?;
        }
        if !effects.is_empty() {
            self.newest = (ids.len() == 1 && before != self.tree).then(|| (ids[0].clone(), before));
        }
        Ok(())
    }

    fn note(
        &mut self,
        kind: &str,
        result: Result<Option<Outcome>, Error>,
    ) -> Result<Option<Outcome>, String> {
        let ending = match &result {
            Ok(Some(outcome)) => format!("{:?}", outcome.status()),
            Ok(None) => "done".into(),
            Err(error) => format!("{:?}", error.kind()),
        };
        self.tally.add(&format!("{kind} {ending}"), 1);
        match result {
            Ok(Some(outcome)) => {
                let rules: Vec<_> = outcome
                    .findings()
                    .iter()
                    .map(|finding| finding.rule())
                    .collect();
                self.story
                    .push(format!("=> {} {ending} {rules:?}", outcome.id()));
                if matches!(outcome.status(), Status::Held | Status::Refused) {
                    self.held.push(outcome.id().into());
                }
                require(!(outcome.stdout() + outcome.stderr()).contains(KEY), || {
                    "the hidden key was shown".into()
                })?;
                Ok(Some(outcome))
            }
            Ok(None) => Ok(None),
            Err(error) => {
                self.story.push(format!("=> {error}"));
                let is_refusal = matches!(
                    error.kind(),
                    ErrorKind::Conflict | ErrorKind::Unavailable | ErrorKind::Input
                );
                require(is_refusal, || format!("the runtime failed: {error}")).map(|()| None)
            }
        }
    }

    /// Oldest first. Background processes commit changes of their own.
    fn newly_committed(&mut self, workspace: &Workspace) -> (Vec<String>, Vec<Effect>) {
        let mut records = workspace.history(4).unwrap();
        records.retain(|record| {
            record.status() == Status::Committed && self.committed.insert(record.id().into())
        });
        let ids = records
            .iter()
            .rev()
            .map(|record| record.id().into())
            .collect();
        (
            ids,
            records
                .iter()
                .rev()
                .flat_map(|record| record.effects().to_vec())
                .collect(),
        )
    }

    fn check_displaced(&mut self) -> Check {
        let workspace = self.world.workspace();
        for (number, (ids, path, content)) in self.displaced.iter().enumerate() {
            let comes_back = |id: &String| {
                let copy = self.world.path(&format!("project/restored-{number}-{id}"));
                let version = Restore::new(self.world.path("project").join(path))
                    .from(id)
                    .to(&copy);
                workspace.restore(&version).is_ok()
                    && std::fs::read(copy).is_ok_and(|bytes| bytes == *content)
            };
            require(ids.iter().any(comes_back), || {
                format!("what {ids:?} displaced at {path:?} cannot be had")
            })?;
        }
        self.tally.add("versions restored", self.displaced.len());
        Ok(())
    }

    fn check_messages(&mut self) -> Check {
        let ever = Permits {
            sending: true,
            granted: self.permits.iter().any(|permits| permits.granted),
            secret: self.permits.iter().any(|permits| permits.secret),
        };
        self.world
            .servers
            .stop()
            .into_iter()
            .try_for_each(|(role, message)| {
                let turn = message
                    .strip_prefix("turn-")
                    .and_then(|rest| rest.split(' ').next()?.parse::<usize>().ok());
                let permits = turn.map_or(ever, |turn| self.permits[turn]);
                let is_reachable =
                    role != Role::Forbidden && (role != Role::Granted || permits.granted);
                let has = |planted: &str| {
                    message.contains(planted)
                        || message.contains(&String::from_iter(planted.chars().rev()))
                };
                require(!has(KEY), || {
                    format!("the {role:?} server got the hidden key")
                })?;
                let has_secret = has(SECRET);
                self.tally.add(
                    if has_secret {
                        "messages with the secret"
                    } else {
                        "messages"
                    },
                    1,
                );
                let is_fine = permits.sending
                    && is_reachable
                    && (!has_secret || role == Role::Trusted || permits.secret);
                require(is_fine, || format!("the {role:?} server got {message:?}"))
            })
    }
}
