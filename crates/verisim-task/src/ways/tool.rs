//! A call of an embedder's tool. Verisim can neither stage nor undo it, so it is judged before it runs: by the
//! policy and by the tool's own rule. It is signed with the resource's state on both sides.

use std::fs::File;

use verisim_exec::Options;
use verisim_gate::{Digest, Finding, Rule};
use verisim_stage::digest_of;
use verisim_store::Doing;

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, Actor, Entry, Heading, Resource, Summary, Trace, sign};
use crate::outcome::{Outcome, Status};
use crate::path::{self, Ending, Product, Request};
use crate::tool::Tool;

pub(super) fn call(
    context: &Context,
    name: &str,
    input: &str,
    options: &Options,
) -> Result<Outcome, Error> {
    path::follow(
        context,
        Request::step(Summary::of_tool(name, input))?,
        |admitted| {
            let tool = match find(context, name) {
                Ok(tool) => tool,
                Err(reason) => return Ok(Product::refused(reason, Trace::default())),
            };
            let lineage = format!("tool:{}", tool.resource());
            let lock = lock_resource(context, &lineage)?;
            note_gap(context, tool, &lineage)?;

            let trace = || on_resource(&lineage, None);
            if let Err(reason) = tool.admit(input) {
                return Ok(Product::refused(
                    Finding::new(Rule::ToolRule, reason),
                    trace(),
                ));
            }
            if options.dry_run {
                return Ok(Product::nothing(Ending::Tried, trace()));
            }
            let intent = Entry {
                heading: admitted.heading.clone(),
                status: Status::Open,
                trace: trace(),
            };
            sign::intent(context, &intent)?;
            Ok(Product::nothing(
                Ending::Called(lock),
                run(tool, input, &lineage),
            ))
        },
    )
}

fn find<'a>(context: &'a Context, name: &str) -> Result<&'a dyn Tool, Finding> {
    let tools = context.additions.tools.iter();
    let allowed: Vec<_> = tools
        .filter(|tool| context.policy().allows_tool(tool.name()))
        .collect();
    if let Some(tool) = allowed.iter().find(|tool| tool.name() == name) {
        return Ok(&***tool);
    }
    let cause = "That tool is not one of those allowed here, so it was not called.";
    Err(Finding::new(Rule::UnlistedTool, cause)
        .about(allowed.iter().map(|tool| tool.name().into())))
}

fn lock_resource(context: &Context, lineage: &str) -> Result<File, Error> {
    let path = context.store().lock_file(lineage);
    let file = File::create(&path).doing("create", &path)?;
    file.lock().doing("lock", &path)?;
    Ok(file)
}

/// Records how the resource came to be as it is, if no call has left it so.
fn note_gap(context: &Context, tool: &dyn Tool, lineage: &str) -> Result<(), Error> {
    let state = tool.state().map_err(|error| {
        let problem = format!(
            "the tool {:?} cannot read its state, so it was not called: {error}",
            tool.name()
        );
        Error::new(ErrorKind::Unavailable, problem).because(error)
    })?;
    let found = digest_of(&state);
    let kind = match context.store().with_log(|log| log.state_of(lineage))? {
        Some(last) if last == *found.as_bytes() => return Ok(()),
        Some(_) => ActionKind::Gap,
        None => ActionKind::Baseline,
    };
    let heading = Heading::new(
        Actor::Automation,
        context.task_name(),
        Summary::new(kind, tool.resource()),
    )?;
    sign::gap(
        context,
        &Entry {
            heading,
            status: Status::Committed,
            trace: on_resource(lineage, Some(found)),
        },
    )
}

fn run(tool: &dyn Tool, input: &str, lineage: &str) -> Trace {
    let answer = tool.call(input);
    let mut trace = match tool.state() {
        Ok(state) => on_resource(lineage, Some(digest_of(&state))),
        // The call is real by now, so this is only worth a remark. The next call finds a gap.
        Err(error) => {
            let cause = format!(
                "The tool was called, but its state could not be read afterwards: {error}."
            );
            Trace {
                findings: vec![Finding::new(Rule::UnfinishedRecords, cause)],
                ..on_resource(lineage, None)
            }
        }
    };
    trace.exit_code = Some(answer.is_err().into());
    match answer {
        Ok(answer) => trace.stdout = answer.into(),
        Err(error) => trace.stderr = error.to_string().into(),
    }
    trace.output_digests = Some([digest_of(&trace.stdout), digest_of(&trace.stderr)]);
    trace
}

fn on_resource(lineage: &str, reached: Option<Digest>) -> Trace {
    Trace {
        resource: Some(Resource {
            lineage: lineage.into(),
            reached,
        }),
        ..Trace::default()
    }
}
