//! Turns the grammar's tree into ours, and puts the words back.

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoFileRedirectKind, IoRedirect,
};

use super::{Form, List, Piece, Pipeline, RawWord, Redirect, Stage};
use crate::{Join, RedirectionKind};

pub(super) struct Lowering {
    words: Vec<RawWord>,
}

impl Lowering {
    pub(super) fn new(words: Vec<RawWord>) -> Self {
        Self { words }
    }

    /// What the grammar sees in place of a word.
    pub(super) fn stand_in(index: usize) -> String {
        format!("#{index}")
    }

    pub(super) fn program(&mut self, program: &ast::Program) -> List {
        program
            .complete_commands
            .iter()
            .flat_map(|list| self.list(list))
            .collect()
    }

    fn list(&mut self, list: &ast::CompoundList) -> List {
        let mut pipelines = List::new();
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let is_background = matches!(separator, ast::SeparatorOperator::Async);
            let later = chain.additional.iter().map(|next| match next {
                ast::AndOr::And(pipeline) => (Join::And, pipeline),
                ast::AndOr::Or(pipeline) => (Join::Or, pipeline),
            });
            for (join, pipeline) in [(Join::Sequence, &chain.first)].into_iter().chain(later) {
                let stages = pipeline
                    .seq
                    .iter()
                    .map(|command| self.stage(command))
                    .collect();
                pipelines.push(Pipeline {
                    join,
                    is_negated: pipeline.bang,
                    is_background,
                    stages,
                });
            }
        }
        pipelines
    }

    fn stage(&mut self, command: &ast::Command) -> Stage {
        let (form, listed) = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirects) => (self.compound(compound), redirects),
            ast::Command::Function(_) => (Form::Opaque("a function", Vec::new()), &None),
            ast::Command::ExtendedTest(_, redirects) => {
                (Form::Opaque("`[[`", Vec::new()), redirects)
            }
        };
        let mut redirects = Vec::new();
        listed
            .iter()
            .flat_map(|listed| &listed.0)
            .for_each(|redirect| self.redirect(redirect, &mut redirects));
        Stage { form, redirects }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Stage {
        let mut words: Vec<_> = simple
            .word_or_name
            .iter()
            .map(|name| self.word(&name.value))
            .collect();
        let mut redirects = Vec::new();
        let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
        for item in prefix.chain(simple.suffix.iter().flat_map(|suffix| &suffix.0)) {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut redirects),
                Item::Word(word) => words.push(self.word(&word.value)),
                Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => words.push(misplaced()),
            }
        }
        Stage {
            form: Form::Simple(words),
            redirects,
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Form {
        match compound {
            CompoundCommand::BraceGroup(group) => Form::Group(self.list(&group.list)),
            CompoundCommand::Subshell(subshell) => Form::Subshell(self.list(&subshell.list)),
            CompoundCommand::ForClause(each) => Form::For {
                name: self.word(&each.variable_name).source,
                values: each
                    .values
                    .iter()
                    .flatten()
                    .map(|value| self.word(&value.value))
                    .collect(),
                body: self.list(&each.body.list),
            },
            CompoundCommand::IfClause(choice) => {
                let elses = choice.elses.iter().flatten();
                let otherwise = elses
                    .map(|other| {
                        (
                            other.condition.as_ref().map(|list| self.list(list)),
                            self.list(&other.body),
                        )
                    })
                    .collect();
                Form::If {
                    condition: self.list(&choice.condition),
                    then: self.list(&choice.then),
                    otherwise,
                }
            }
            CompoundCommand::WhileClause(repeat) | CompoundCommand::UntilClause(repeat) => {
                Form::Opaque(
                    "a loop that may not end",
                    vec![self.list(&repeat.0), self.list(&repeat.1.list)],
                )
            }
            CompoundCommand::CaseClause(case) => {
                let bodies = case.cases.iter().filter_map(|item| item.cmd.as_ref());
                Form::Opaque("`case`", bodies.map(|body| self.list(body)).collect())
            }
            CompoundCommand::ArithmeticForClause(each) => {
                Form::Opaque("arithmetic", vec![self.list(&each.body.list)])
            }
            CompoundCommand::Arithmetic(_) => Form::Opaque("arithmetic", Vec::new()),
            CompoundCommand::Coprocess(_) => Form::Opaque("`coproc`", Vec::new()),
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, redirects: &mut Vec<Redirect>) {
        let mut push = |descriptor: Option<i32>, default, kind, target| {
            redirects.push(Redirect {
                descriptor: descriptor.map_or(default, i32::unsigned_abs),
                kind,
                target,
            });
        };
        match redirect {
            IoRedirect::File(descriptor, kind, target) => {
                let (default, kind) = match kind {
                    IoFileRedirectKind::Read => (0, RedirectionKind::Read),
                    IoFileRedirectKind::ReadAndWrite => (0, RedirectionKind::ReadWrite),
                    IoFileRedirectKind::DuplicateInput => (0, RedirectionKind::Duplicate),
                    IoFileRedirectKind::Write | IoFileRedirectKind::Clobber => {
                        (1, RedirectionKind::Write)
                    }
                    IoFileRedirectKind::Append => (1, RedirectionKind::Append),
                    IoFileRedirectKind::DuplicateOutput => (1, RedirectionKind::Duplicate),
                };
                push(*descriptor, default, kind, self.target(target));
            }
            IoRedirect::HereString(descriptor, text) => push(
                *descriptor,
                0,
                RedirectionKind::Text,
                self.word(&text.value),
            ),
            IoRedirect::HereDocument(descriptor, _) => {
                push(*descriptor, 0, RedirectionKind::Text, misplaced())
            }
            IoRedirect::OutputAndError(file, appends) => {
                let kind = if *appends {
                    RedirectionKind::Append
                } else {
                    RedirectionKind::Write
                };
                push(None, 1, kind, self.word(&file.value));
                push(None, 2, RedirectionKind::Duplicate, number(1));
            }
        }
    }

    fn target(&mut self, target: &ast::IoFileRedirectTarget) -> RawWord {
        use ast::IoFileRedirectTarget as Target;
        match target {
            Target::Filename(word) | Target::Duplicate(word) => self.word(&word.value),
            Target::Fd(descriptor) => number(*descriptor),
            Target::ProcessSubstitution(..) => misplaced(),
        }
    }

    fn word(&mut self, stand_in: &str) -> RawWord {
        let index = stand_in
            .strip_prefix('#')
            .and_then(|index| index.parse::<usize>().ok());
        index
            .and_then(|index| self.words.get_mut(index))
            .map_or_else(misplaced, std::mem::take)
    }
}

fn number(number: i32) -> RawWord {
    RawWord::of(number.to_string(), Piece::Bare(number.to_string()))
}

/// What the grammar took for a word, though it was not given as one.
fn misplaced() -> RawWord {
    let piece = Piece::Opaque("a misplaced keyword or number", List::new());
    RawWord::of(String::new(), piece)
}
