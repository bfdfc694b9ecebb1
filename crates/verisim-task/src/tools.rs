//! An embedder's own tools: admitted by the policy and by a rule, and signed with the state on both sides.
//!
//! Verisim can neither stage nor undo such a call, so it is judged before it runs.

use std::fs::File;

use verisim_gate::{Digest, Finding};
use verisim_stage::digest_of;

use crate::error::Doing;
use crate::evidence::{Actor, Deed, GAP, Report};
use crate::store::new_id;
use crate::{Error, ErrorKind, Status, Workspace};

/// What a [`Tool`] may fail with.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

/// Something other than a command that an agent may call; see [`Builder::tool`](crate::Builder::tool).
///
/// Calls on one resource take turns, across processes, from the first reading of the state to the last.
pub trait Tool: Send + Sync {
    /// The name by which [`Action::tool`](crate::Action::tool) and the policy's `tools` know it.
    fn name(&self) -> &str;

    /// Names what [`Tool::state`] describes. Tools that change the same thing give the same name.
    fn resource(&self) -> &str {
        self.name()
    }

    /// The resource as it is now, in a form that an auditor can reproduce. Only its SHA-256 is recorded.
    ///
    /// # Errors
    /// If it cannot be read. The call does not run then.
    fn state(&self) -> Result<Vec<u8>, ToolError>;

    /// Your own rule, such as a spending cap.
    ///
    /// # Errors
    /// With the reason, worded for the agent, if the call must not run.
    fn admit(&self, _input: &str) -> Result<(), String> {
        Ok(())
    }

    /// Does the work. The answer becomes the outcome's standard output.
    ///
    /// # Errors
    /// If it fails, which becomes exit code 1 and the standard error.
    fn call(&self, input: &str) -> Result<String, ToolError>;
}

impl Workspace {
    pub(crate) fn call_tool(
        &self,
        name: &str,
        input: &str,
        dry_run: bool,
        report: &mut Report,
    ) -> Result<(), Error> {
        let known = self.tools.iter().find(|tool| tool.name() == name);
        let Some(tool) = known.filter(|_| self.policy().allows_tool(name)) else {
            let allowed = self
                .tools
                .iter()
                .map(|tool| tool.name())
                .filter(|name| self.policy().allows_tool(name));
            let message = "That tool is not one of those allowed here, so it was not called. Use one of these.";
            let finding = Finding::worded(verisim_gate::Rule::UnlistedTool, message);
            report.refuse(Status::Refused, finding.about(allowed.map(Into::into)));
            return self.sign(report);
        };
        let lineage = format!("tool:{}", tool.resource());
        let lock = self.state.lock_file(&lineage);
        let _turn = File::create(&lock)
            .and_then(|file| file.lock().map(|()| file))
            .doing("lock", &lock)?;
        let before = tool
            .state()
            .map(|state| digest_of(&state))
            .map_err(|error| {
                let problem = format!(
                    "the tool {name:?} cannot read its state, so it was not called: {error}"
                );
                Error::new(ErrorKind::Unavailable, problem)
            })?;
        self.catch_up(tool.resource(), &lineage, before)?;
        report.lineage = Some(lineage);
        if let Err(reason) = tool.admit(input) {
            report.refuse(
                Status::Refused,
                Finding::worded(verisim_gate::Rule::ToolRule, reason),
            );
        } else if dry_run {
            report.outcome.status = Status::DryRun;
        } else {
            return self.call_admitted(&**tool, input, report);
        }
        self.sign(report)
    }

    /// Records how the resource came to be as it is, if no call has left it so.
    fn catch_up(&self, resource: &str, lineage: &str, found: Digest) -> Result<(), Error> {
        let kind = match self.with_log(|log| log.state_of(lineage))? {
            Some(last) if last == *found.as_bytes() => return Ok(()),
            Some(_) => GAP,
            None => crate::evidence::BASELINE,
        };
        let mut report = Report::new(new_id()?, Actor::Automation, Deed::new(kind, resource));
        (report.outcome.status, report.lineage, report.reached) =
            (Status::Committed, Some(lineage.into()), Some(found));
        self.sign_gap(&report)
    }

    fn call_admitted(
        &self,
        tool: &dyn Tool,
        input: &str,
        report: &mut Report,
    ) -> Result<(), Error> {
        self.sign_intent(report)?;
        let outcome = &mut report.outcome;
        let answer = tool.call(input);
        (outcome.status, outcome.exit_code) = (Status::Committed, Some(answer.is_err().into()));
        match answer {
            Ok(answer) => outcome.stdout = answer.into(),
            Err(error) => outcome.stderr = error.to_string().into(),
        }
        report.output = Some([&outcome.stdout, &outcome.stderr].map(|stream| digest_of(stream)));
        // The call is real by now, so what fails is only worth a remark. The next call finds a gap.
        let remark = |problem: String| {
            Finding::worded(
                verisim_gate::Rule::UnfinishedRecords,
                format!("The tool was called, but {problem}."),
            )
        };
        match tool.state() {
            Ok(state) => report.reached = Some(digest_of(&state)),
            Err(error) => outcome.findings.push(remark(format!(
                "its state could not be read afterwards: {error}"
            ))),
        }
        if let Err(error) = self.sign_end_of_call(report) {
            report.outcome.findings.push(remark(format!(
                "its outcome could not be recorded: {error}"
            )));
        }
        Ok(())
    }
}
