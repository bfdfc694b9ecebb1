//! Narrows a policy to what a task has used.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use verisim_gate::{Access, Disposable, NodeKind, Policy, Target};
use verisim_store::Doing;

use crate::context::Context;
use crate::effect::{Connection, ConnectionDecision, Effect, EffectKind};
use crate::error::{Error, ErrorKind};
use crate::history::{self, Gaps, Query};
use crate::log::{Actor, Record};
use crate::outcome::Status;

const RECORDS_MAX: usize = 100_000;
/// No two runs of a task are alike, so each budget is so many times what was used.
const MARGIN: usize = 2;
const STEPS_MIN: usize = 20;

#[derive(Default)]
struct Used {
    steps: usize,
    deleted_files: usize,
    /// The names at the top of the workspace under which something has changed.
    changed: BTreeSet<String>,
    trusted: BTreeSet<String>,
    allowed: BTreeSet<String>,
    read_only: BTreeSet<String>,
}

pub(crate) fn suggest(context: &Context) -> Result<String, Error> {
    let policy = context.current_policy()?;
    let mut used = Used::default();
    for record in history::list(context, &Query::newest(RECORDS_MAX, Gaps::Own))? {
        if !record.is_gap() && record.actor() != Actor::Person {
            used.steps += 1;
        }
        if !record.is_gap() {
            used.add(&record, context.root(), &policy);
        }
    }
    if used.steps == 0 {
        let problem = "nothing has run here under that task; run one that you trust, and name it with `--task`";
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    let protected = Value::from_iter(used.untouched(context.root(), &policy)?);
    let [trusted, allowed, read_only] =
        [used.trusted, used.allowed, used.read_only].map(Value::from_iter);
    Ok(format!(
        "# What the task has used. Keep the `hidden`, `reveal` and other lines of your own policy.
version: 1

# Nothing here was changed.
protected: {protected}

# Only these hosts were reached.
network:
  trusted: {trusted}
  allow: {allowed}
  read_only: {read_only}

budgets: {{steps: {}, deleted_files: {}}}
",
        (used.steps * MARGIN).max(STEPS_MIN),
        used.deleted_files * MARGIN
    ))
}

impl Used {
    fn add(&mut self, record: &Record, root: &Path, policy: &Policy) {
        for effect in record.effects() {
            if let Some(connection) = effect.connection() {
                self.add_host(effect.path(), connection, policy);
            } else if record.status() == Status::Committed {
                self.add_file(effect, root, policy);
            }
        }
    }

    fn add_file(&mut self, effect: &Effect, root: &Path, policy: &Policy) {
        let tops = effect.paths().filter_map(|path| path.split('/').next());
        self.changed.extend(tops.map(String::from));
        let is_users = policy.disposable(&root.join(effect.path()), false) == Disposable::No
            && !effect.path().starts_with(".git/");
        if effect.kind() == EffectKind::Delete
            && effect.file_type() != NodeKind::Directory
            && is_users
        {
            self.deleted_files += 1;
        }
    }

    /// A host keeps the kind of grant that it has, since the proxy cannot tell reads from writes in a tunnel.
    fn add_host(&mut self, name: &str, connection: &Connection, policy: &Policy) {
        let target = Target::new(connection.host(), connection.port()).ok();
        let Some(target) = target.filter(|_| connection.decision() == ConnectionDecision::Allowed)
        else {
            return;
        };
        let rules = policy.network();
        let hosts = if rules.access(&target, true) == Access::Allowed {
            &mut self.trusted
        } else if rules.is_read_only(&target) {
            &mut self.read_only
        } else {
            &mut self.allowed
        };
        hosts.insert(name.into());
    }

    /// Dot-files and build output are left open, since tools write those unasked. Tests are the goal's to guard.
    fn untouched(&self, root: &Path, policy: &Policy) -> Result<BTreeSet<String>, Error> {
        let mut names = BTreeSet::new();
        for entry in root.read_dir().doing("list", root)?.flatten() {
            let (name, path) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            );
            let is_literal = !name.starts_with(['.', '~', '$', '!'])
                && !name.contains(['*', '?', '[', '{', '\\']);
            if is_literal
                && !name.contains("test")
                && !self.changed.contains(&name)
                && policy.disposable(&path, path.is_dir()) == Disposable::No
            {
                names.insert(name);
            }
        }
        Ok(names)
    }
}
