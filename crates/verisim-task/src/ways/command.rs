//! A command or a file action: it runs once on a stage, and what it wrote there is the change.

use verisim_exec::{Job, Scope, TaskStage, Work};

use super::{approval, background, staging, tool};
use crate::action::{Action, What};
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::log::{Summary, observe};
use crate::notice;
use crate::outcome::Outcome;
use crate::path::{self, Product, Request};

pub(crate) fn run(context: &Context, action: Action) -> Result<Outcome, Error> {
    let Action {
        what, mut options, ..
    } = action;
    let work = match what {
        What::Staged(work) => work,
        What::Tool { .. } if options.keep => {
            return Err(Error::new(
                ErrorKind::Input,
                "a tool's call cannot be kept; try it with `dry_run`",
            ));
        }
        What::Tool { name, input } => return tool::call(context, &name, &input, &options),
    };
    if options.keep && options.dry_run {
        return Err(Error::new(
            ErrorKind::Input,
            "a dry run keeps nothing; ask for one of the two",
        ));
    }
    options.branch_signals();
    options.records_shell = context.task_name().is_some();
    let job = Job { work, options };

    // The stage holds the change's files until that is settled.
    let mut used_stage = None;
    let mut shell = None;
    let request = Request::step(Summary::of_work(&job.work))?;
    let followed = path::follow(context, request, |admitted| {
        let mut task = admitted.task.clone();
        if !job.options.carries {
            task = task.without_shell();
        }
        let stage = used_stage.insert(TaskStage::open(
            background::of(context),
            &task,
            &job,
            Scope::Job,
        )?);
        let mut trace = staging::begin_trace(stage);
        trace.script = script_of(&job.work);
        trace.findings.extend(notice::take_news(context, &task.id));
        let mut ran = observe(
            context,
            &admitted.heading,
            &mut stage.stage,
            &task,
            &job,
            &mut trace,
        )?;
        stage.finish(&mut ran)?;
        shell = ran.shell.take();
        match ran.cut_short {
            Some(reason) => Ok(Product::refused(reason, trace)),
            None => Ok(staging::seal(stage, &job.options, trace)?.separable()),
        }
    });
    let mut outcome = match followed {
        Ok(outcome) => outcome,
        Err(error) => {
            // Older processes are not to stay paused.
            if let Some(stage) = used_stage {
                stage.leave(false, None);
            }
            return Err(error);
        }
    };

    if let Some(stage) = used_stage {
        staging::leave(stage, shell, &mut outcome);
    }
    approval::offer(context, outcome)
}

fn script_of(work: &Work) -> Option<String> {
    match work {
        Work::Shell(script) => Some(script.to_string_lossy().into()),
        Work::Program(arguments) => {
            let words = arguments
                .iter()
                .map(|word| verisim_shell::quote(&word.to_string_lossy()));
            Some(words.collect::<Vec<_>>().join(" "))
        }
        _ => None,
    }
}
