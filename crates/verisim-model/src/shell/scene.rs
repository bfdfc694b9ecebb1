//! The paths that one simple command might touch, each with the roles that it has in the command.
//!
//! Every program gets the same kinds of candidate. Which of them it changes, and how, is learned.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use verisim_shell::{Command, Join, Redirection, RedirectionKind, State, Tree};

use super::arguments::{Arguments, Operand};
use super::description::{Description, subcommand};
use super::features::Feature;
use super::named::{Named, Origin};
use super::patterns::{Patterns, Places};
use super::site::{ANCESTORS_MAX, Site};

/// A scene stops growing here, and its prediction is then wholly uncertain.
const CANDIDATES_MAX: usize = 100_000;
const DESTINATIONS_MAX: usize = 3;
const PATTERNS_MAX: usize = 8;

pub(super) struct Scene {
    pub(super) program: Feature,
    pub(super) description: Description,
    pub(super) places: Places,
    pub(super) candidates: BTreeMap<PathBuf, Candidate>,
    /// Whether an operand has a subtree that is not among the candidates.
    pub(super) is_shallow: bool,
    /// Whether a subtree was too large, or could not be read.
    pub(super) is_cut: bool,
    named: Vec<Named>,
}

pub(super) struct Candidate {
    pub(super) site: Site,
    pub(super) roles: Vec<Feature>,
    /// Where its content would come from, if it were copied, moved or linked.
    pub(super) origin: Option<Origin>,
    pub(super) is_in_subtree: bool,
    pub(super) is_redirected: bool,
}

/// Whether a redirection names a file.
pub(super) fn opens(redirection: &Redirection) -> bool {
    !matches!(
        redirection.kind(),
        RedirectionKind::Duplicate | RedirectionKind::Text
    )
}

impl Scene {
    /// The candidates that can be found without walking a subtree.
    pub(super) fn of(state: &State, command: &Command, patterns: &Patterns) -> Self {
        let (arguments, directory) = (Arguments::of(command), command.directory());
        let named: Vec<_> = arguments
            .operands
            .iter()
            .map(|each| Named::of(state, directory, each))
            .collect();
        let exists: Vec<_> = named
            .iter()
            .map(|named| named.site.node.is_some())
            .collect();
        let mut scene = Self {
            program: Feature::of(arguments.program),
            description: Description::of(&arguments, &exists),
            places: places(state, directory, &arguments, &named),
            candidates: BTreeMap::new(),
            is_shallow: named.iter().any(|named| named.site.is_directory()),
            is_cut: false,
            named: Vec::new(),
        };
        scene.describe_operands(command, &named);
        scene.add_operands(state, &arguments, &named);
        scene.add_redirections(state, command);
        scene.add_joins(state, &named);
        for (path, pattern, operand) in patterns.paths(&scene.places) {
            let filler =
                operand.map(|index| pattern.with(named[index].role).with(named[index].site.look));
            scene.add(
                Site::at(state, &path, false),
                [pattern].into_iter().chain(filler),
            );
        }
        Self { named, ..scene }
    }

    /// Adds all that lies below the operands, and where each entry would land in a destination.
    pub(super) fn deepen(&mut self, state: &State, command: &Command) {
        let (arguments, named) = (Arguments::of(command), std::mem::take(&mut self.named));
        let is_pattern = |operand: &&Operand<'_>| operand.after.is_some_and(|flag| flag.len() > 1);
        let patterns: Vec<_> = arguments
            .operands
            .iter()
            .filter(is_pattern)
            .take(PATTERNS_MAX)
            .collect();
        let destinations = destinations(&named);
        self.is_shallow = false;
        for (index, source) in named
            .iter()
            .enumerate()
            .filter(|(_, source)| source.site.is_directory())
        {
            let entries = state.descendants(&source.site.path);
            self.is_cut |= entries.is_err();
            let others = destinations.iter().filter(|(other, _)| *other != index);
            let mirrors: Vec<_> = others
                .map(|(_, destination)| destination.mirror(source))
                .collect();
            for (path, node) in entries.unwrap_or_default() {
                if self.candidates.len() >= CANDIDATES_MAX {
                    self.is_cut = true;
                    return;
                }
                self.add_entry(
                    state,
                    source,
                    Site::inside(path, Some(node)),
                    &patterns,
                    &mirrors,
                );
            }
        }
    }

    fn describe_operands(&mut self, command: &Command, named: &[Named]) {
        let (program, description) = (self.program, &mut self.description);
        description.add(program.and("operands").count(named.len(), 3));
        for (end, named) in [
            ("starts", named.first()),
            ("ends", named.iter().rfind(|named| named.is_last)),
        ] {
            let Some(named) = named else { continue };
            description.add(Feature::of(end).with(named.reached().look));
            description.add(program.and(end).with(named.reached().look));
        }
        if command.join() == Join::Pipe
            || command
                .redirections()
                .iter()
                .any(|each| each.descriptor() == 0)
        {
            description.add(Feature::of("has input"));
        }
        if self.places.repository.is_none() {
            description.add(program.and("outside a repository"));
        }
    }

    fn add_operands(&mut self, state: &State, arguments: &Arguments<'_>, named: &[Named]) {
        let octal = arguments
            .operands
            .first()
            .and_then(|mode| u32::from_str_radix(mode.text, 8).ok());
        let last = named.iter().rfind(|named| named.is_last);
        for (index, (operand, this)) in arguments.operands.iter().zip(named).enumerate() {
            let mut roles = this.roles(operand, octal);
            if !this.is_last
                && last.is_some_and(|last| last.reached().path.starts_with(&this.site.path))
            {
                roles.push(Feature::of("holds the last operand"));
            }
            if let Some(followed) = &this.followed {
                self.add(followed.clone(), [this.role.and("through a link")]);
            }
            if let Some(suffix) = arguments.suffix.filter(|_| this.site.node.is_some()) {
                let mut path = this.site.path.clone().into_os_string();
                path.push(suffix);
                self.add(
                    Site::at(state, path.as_ref(), false),
                    [this.site.look.and("with the suffix")],
                );
            }
            for above in this
                .site
                .path
                .ancestors()
                .skip(1)
                .take(ANCESTORS_MAX)
                .take_while(|_| this.site.node.is_none())
            {
                let Ok(None) = state.lstat(above) else { break };
                self.add(
                    Site::at(state, above, false),
                    [Feature::of("above"), this.role.and("above")],
                );
            }
            let candidate = self.add(this.site.clone(), roles);
            if this.is_last && index > 0 {
                candidate.origin = Some(named[index - 1].origin());
                candidate
                    .roles
                    .push(named[index - 1].site.look.and("precedes"));
            }
        }
    }

    fn add_redirections(&mut self, state: &State, command: &Command) {
        for redirection in command
            .redirections()
            .iter()
            .filter(|each| opens(each) && each.target().is_known())
        {
            let site = Site::at(
                state,
                &command.directory().join(redirection.target().text()),
                true,
            );
            let stream = if redirection.descriptor() == 2 {
                "errors"
            } else {
                "data"
            };
            let role = Feature::of(match redirection.kind() {
                RedirectionKind::Read => "<",
                RedirectionKind::Write => ">",
                _ => ">>",
            });
            // A device takes any output, and `/dev/stdout` would lead to this process's own.
            if !redirection.target().text().starts_with("/dev/") {
                self.add(site, [role, role.and(stream)]).is_redirected = true;
            }
        }
    }

    /// Adds each operand's name inside each directory that might receive it.
    fn add_joins(&mut self, state: &State, named: &[Named]) {
        for (place, destination) in destinations(named)
            .into_iter()
            .filter(|(_, each)| each.reached().is_directory())
        {
            for (_, source) in named
                .iter()
                .enumerate()
                .filter(|(index, each)| *index != place && each.site.node.is_some())
            {
                let (path, role) = destination.mirror(source);
                let roles = [role, role.with(source.site.look), role.with(source.role)];
                let candidate = self.add(Site::at(state, &path, false), roles);
                candidate.origin.get_or_insert_with(|| source.origin());
            }
        }
    }

    fn add_entry(
        &mut self,
        state: &State,
        top: &Named,
        entry: Site,
        patterns: &[&Operand<'_>],
        mirrors: &[(PathBuf, Feature)],
    ) {
        let Ok(rest) = entry.path.strip_prefix(&top.site.path) else {
            return;
        };
        for (mirror, role) in mirrors {
            let (path, role) = (mirror.join(rest), role.and("below"));
            let node = state.lstat(&path).ok().flatten();
            let origin = Origin {
                path: entry.path.clone(),
                file_type: entry.file_type(),
                text: None,
            };
            let candidate =
                self.add_in_subtree(Site::inside(path, node), [role, role.with(entry.look)]);
            candidate.origin.get_or_insert(origin);
        }
        let mut roles = vec![Feature::of("below"), top.role.and("below")];
        for pattern in patterns {
            let names = rest.iter().rev().chain(top.site.path.file_name());
            let matched = names
                .enumerate()
                .find(|(_, name)| pattern.matches(name.as_encoded_bytes()));
            roles.extend(matched.map(|(up, _)| Feature::of("matches").count(up, 1)));
            roles.extend(
                matched
                    .zip(pattern.after)
                    .map(|((up, _), flag)| Feature::of(flag).count(up, 1)),
            );
        }
        self.add_in_subtree(entry, roles);
    }

    fn add_in_subtree(
        &mut self,
        site: Site,
        roles: impl IntoIterator<Item = Feature>,
    ) -> &mut Candidate {
        let is_new = !self.candidates.contains_key(&site.path);
        let candidate = self.add(site, roles);
        candidate.is_in_subtree |= is_new;
        candidate
    }

    fn add(&mut self, site: Site, roles: impl IntoIterator<Item = Feature>) -> &mut Candidate {
        let candidate = self
            .candidates
            .entry(site.path.clone())
            .or_insert_with(|| Candidate {
                site,
                roles: Vec::new(),
                origin: None,
                is_in_subtree: false,
                is_redirected: false,
            });
        candidate.roles.extend(roles);
        candidate
    }
}

fn destinations(named: &[Named]) -> Vec<(usize, &Named)> {
    named
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, named)| named.may_receive)
        .take(DESTINATIONS_MAX)
        .collect()
}

fn places(state: &State, directory: &Path, arguments: &Arguments<'_>, named: &[Named]) -> Places {
    let program = Feature::of(arguments.program);
    let first = arguments
        .operands
        .first()
        .filter(|first| first.may_be_keyword());
    let is_repository = |above: &&Path| matches!(state.lstat(&above.join(".git")), Ok(Some(_)));
    Places {
        keys: [program]
            .into_iter()
            .chain(first.map(|first| subcommand(program, first.text)))
            .collect(),
        directory: directory.into(),
        repository: directory.ancestors().find(is_repository).map(Into::into),
        operands: named.iter().map(|named| named.site.path.clone()).collect(),
    }
}
