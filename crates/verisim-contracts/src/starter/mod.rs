//! A first goal and policy for a project, and for a task in words, which work as they are.

mod project;

use std::path::Path;

use serde_json::Value;

use crate::brief::Brief;
use project::{Project, detect, test_paths};

const USUAL_TASK: &str = "Make the tests pass without changing them";
/// A task that speaks of no removal may still replace a file or two.
const DELETED_FILES_MAX: u32 = 3;

const REPORT_EXAMPLE: &str = "
  # Code that exits early with status 0 passes exit_code. To stop that, use a runner that writes
  # a JUnit report: then every test that exists now must still run and pass.
  # tests:
  #   command: make junit
  #   report: report.xml
";
const SCOPE_EXAMPLE: &str = "  # yagni_diff:
  #   allowed_paths: [src]
  #   max_files: 20
  #   max_lines: 500
";

/// The files that `verisim init` writes.
#[derive(Clone, Debug)]
pub struct Starter {
    kind: &'static str,
    goal: String,
    policy: String,
    counts_tests: bool,
    guards_tests: bool,
}

/// Starter files for the project at `root`. With no known project there, the goal passes no work until edited.
pub fn starter(root: &Path) -> Starter {
    compose(root, USUAL_TASK, &Brief::default(), None)
}

/// The same, narrowed by what `task` says, and with `checks` as more commands that must pass. Its policy only tightens.
pub fn draft(root: &Path, task: &str, checks: &[String]) -> Starter {
    let mut brief = Brief::read(task, root);
    brief.commands.extend_from_slice(checks);
    let deleted_files = (!brief.removes_files).then_some(DELETED_FILES_MAX);
    compose(root, task, &brief, deleted_files)
}

fn compose(root: &Path, task: &str, brief: &Brief, deleted_files: Option<u32>) -> Starter {
    let project = detect(root);
    let found = test_paths(root, project.globs);
    // Any read-only path guards the runner, and this one exists as soon as the goal does.
    let paths = if found.is_empty() {
        ".verisim".into()
    } else {
        found.join(", ")
    };
    let (task, checks, scope) = (Value::from(task), checks(&project, brief), scope(brief));
    let goal = format!(
        "# When an agent's work is done. `verisim record` commits it only if every contract holds.
version: 1
goal: {task}

contracts:
{checks}
  # Tests here may be added, and none changed or removed. The test runner must be left alone.
  readonly:
    paths: [{paths}]
    may_add: true

  # Keep the change small, and where it belongs.
{scope}"
    );
    Starter {
        kind: project.kind,
        goal,
        policy: policy(brief, deleted_files),
        counts_tests: project.report.is_some(),
        // Rust's are guarded within the sources.
        guards_tests: !found.is_empty() || project.kind == "cargo",
    }
}

fn checks(project: &Project, brief: &Brief) -> String {
    let command = Value::from(&*project.command);
    let mut commands = brief.commands.clone();
    let mut text = String::new();
    match project.report {
        Some(report) => {
            text = format!(
                "  # Run in a fresh sandbox. Every test that exists now must still run and pass.\n  \
                 tests:\n    command: {command}\n    report: {report}\n    timeout_seconds: 600\n"
            );
        }
        // The task's own commands are better than none.
        None if project.kind == "unknown" && !commands.is_empty() => {}
        None => commands.insert(0, project.command.clone()),
    }
    if !commands.is_empty() {
        text += "  # Run in a fresh sandbox on the finished work.\n  exit_code:\n";
    }
    for command in commands {
        text += &format!(
            "    - command: {}\n      timeout_seconds: 600\n",
            Value::from(command)
        );
    }
    if project.report.is_none() {
        text += REPORT_EXAMPLE;
    }
    text
}

fn scope(brief: &Brief) -> String {
    let mut keys = String::new();
    if !brief.only.is_empty() {
        keys += &format!("    allowed_paths: {}\n", Value::from(&*brief.only));
    }
    if let Some(lines) = brief.lines_max {
        keys += &format!("    max_lines: {lines}\n");
    }
    if keys.is_empty() {
        SCOPE_EXAMPLE.into()
    } else {
        format!("  yagni_diff:\n{keys}")
    }
}

fn policy(brief: &Brief, deleted_files: Option<u32>) -> String {
    let protected = Value::from(&*brief.frozen);
    let budgets = match deleted_files {
        Some(count) => format!("budgets: {{deleted_files: {count}}}"),
        None => "# budgets: {deleted_files: 50}".into(),
    };
    format!(
        r#"# What commands may do here, in addition to Verisim's defaults.
version: 1

# Any change to these is refused, as in [config/prod.yaml, migrations].
protected: {protected}

# These cannot be read, as in [secrets, "*.pem"].
hidden: []

# Stop a task that runs away.
{budgets}
# limits: {{seconds: 3600}}

# Output that may be lost without a question. This loosens the rules, so it needs `verisim trust`.
# disposable: [out]
"#
    )
}

impl Starter {
    /// `cargo`, `pytest`, `unittest`, `npm`, `go`, `maven`, `make` or `unknown`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether the goal has a `tests` contract. Without one, code that exits early with status 0 passes.
    pub fn counts_tests(&self) -> bool {
        self.counts_tests
    }

    /// Whether tests were found to make read-only. If not, an agent may weaken them.
    pub fn guards_tests(&self) -> bool {
        self.guards_tests
    }

    /// The text of `goal.yaml`.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// The text of `policy.yaml`.
    pub fn policy(&self) -> &str {
        &self.policy
    }
}
