//! `verisim preview`, `run`, `do` and `train`.

mod args;
mod planner;
mod show;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use verisim_runtime::Workspace;
use verisim_runtime::plan::{Plan, PlanOptions, PlanOutcome, Request};

pub(crate) use self::args::Command;
use self::args::{Do, Limits};
use crate::commands::Result;
use crate::outcome;
use crate::terminal::{PLAIN, STRONG, Screen, plural, print_json};

/// Returns the exit status.
pub(crate) fn run(workspace: &Workspace, command: &Command, json: bool) -> Result<u8> {
    match command {
        Command::Preview(preview) => {
            let plan = read(&preview.run.plan)?;
            let options = options(&preview.run.limits, false)?.rho(preview.rho);
            let options = if preview.model_only {
                options.model_only()
            } else {
                options
            };
            Ok(tell(
                &workspace.preview(&plan, &options)?,
                json,
                show::preview,
            ))
        }
        Command::Run(run) => {
            let plan = read(&run.plan)?;
            Ok(tell(
                &workspace.run_plan(&plan, &options(&run.limits, !json)?)?,
                json,
                show::run,
            ))
        }
        Command::Do(arguments) => pursue(workspace, arguments, json),
        Command::Train => train(workspace, json),
    }
}

fn train(workspace: &Workspace, json: bool) -> Result<u8> {
    let training = workspace.train()?;
    let (commands, runs) = (
        plural(training.commands(), "command"),
        plural(training.runs(), "run"),
    );
    let summary = match training.runs() {
        0 => "Nothing has run in this workspace yet, so there was nothing to learn.".into(),
        _ => format!(
            "Learned {commands} from {runs}. Previews in this workspace use them from now on."
        ),
    };
    match json {
        true => print_json(&training),
        false => Screen::output().line(PLAIN, summary),
    }
    Ok(0)
}

fn read(path: &Path) -> Result<Plan> {
    if path != Path::new("-") {
        return Ok(Plan::read(path)?);
    }
    let text = io::read_to_string(io::stdin().take(Plan::BYTES_MAX as u64 + 1));
    Ok(Plan::parse(&text.map_err(|error| {
        format!("cannot read the plan: {error}; give it as UTF-8 text")
    })?)?)
}

fn options(limits: &Limits, is_watched: bool) -> Result<PlanOptions> {
    let options = limits.timeout.into_iter().fold(
        PlanOptions::new().signals(&verisim_runtime::Signals::of_process()?),
        PlanOptions::timeout,
    );
    let options = if limits.past_holds {
        options.past_holds()
    } else {
        options
    };
    Ok(if is_watched {
        options.inherit_output().on_step(show::announce)
    } else {
        options
    })
}

fn tell(outcome: &PlanOutcome, json: bool, show: fn(&PlanOutcome)) -> u8 {
    if json {
        print_json(outcome)
    } else {
        show(outcome)
    }
    exit_status(outcome)
}

fn exit_status(plan: &PlanOutcome) -> u8 {
    let own = plan.outcome().exit_code().map_or(0, |code| code as u8);
    plan.verdict()
        .map_or(own, |_| outcome::exit_status(plan.outcome()))
}

fn tell_replanning(stopped: &PlanOutcome) {
    let (mut screen, step) = (Screen::errors(), stopped.steps().len());
    let summary =
        format!("stopped at step {step}, so nothing was changed; asking for another plan");
    screen.put(STRONG, "verisim: ").line(PLAIN, summary);
    outcome::findings(&mut screen, stopped.outcome().findings(), "  ");
}

fn pursue(workspace: &Workspace, arguments: &Do, json: bool) -> Result<u8> {
    let mut planner = planner::choose(arguments)?;
    let options = options(&arguments.limits, !json && !arguments.dry_run)?
        .attempts(arguments.attempts.into());
    let options = if arguments.dry_run {
        options.dry_run()
    } else {
        options
    };
    let options = if json {
        options
    } else {
        options.on_replan(tell_replanning)
    };
    // While the planner thinks there is no step to pass a signal to, and nothing to clean up.
    let is_waiting = Arc::new(AtomicBool::new(false));
    for signal in crate::STOP_SIGNALS {
        signal_hook::flag::register_conditional_default(signal, is_waiting.clone())?;
    }
    let mut ask = |request: &Request| {
        is_waiting.store(true, Ordering::SeqCst);
        let plan = planner.plan(request);
        is_waiting.store(false, Ordering::SeqCst);
        plan
    };
    let mut attempts = workspace.pursue(&arguments.words.join(" "), &mut ask, &options)?;
    let last = attempts
        .pop()
        .ok_or("no plan was tried; allow at least one attempt")?;
    if !json {
        return Ok(tell(
            &last,
            false,
            if arguments.dry_run {
                show::preview
            } else {
                show::run
            },
        ));
    }
    let mut object = serde_json::to_value(&last)?;
    object["earlier_attempts"] = serde_json::to_value(attempts)?;
    print_json(&object);
    Ok(exit_status(&last))
}
