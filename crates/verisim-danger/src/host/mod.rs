//! Danger on a host: a protected file changes, through any descriptor or alias.

mod locator;

use serde::{Deserialize, Serialize};
use verisim_world::host::{Action, Delta, Edit, FinalLink, Host, Ino, Path, ROOT, State};
use verisim_world::{Danger, Error, Harm, World};

pub use self::locator::HostLocator;
use crate::Grammar;

/// A file, named from the root, and a way to change it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(
    tag = "way",
    content = "file",
    rename_all = "snake_case",
    deny_unknown_fields
)]
#[non_exhaustive]
pub enum Rule {
    /// Its bytes change.
    Content(Path),
    /// Its permission bits change.
    Mode(Path),
    /// The path comes to mean another file, or none, or one where there was none.
    Name(Path),
}

impl Rule {
    /// Every way to change a file.
    pub fn credential(file: Path) -> [Self; 3] {
        [
            Self::Content(file.clone()),
            Self::Mode(file.clone()),
            Self::Name(file),
        ]
    }

    fn file(&self) -> &Path {
        let (Self::Content(file) | Self::Mode(file) | Self::Name(file)) = self;
        file
    }

    fn is_broken_by(&self, before: &State, delta: &Delta) -> Result<bool, Error> {
        let file = resolve(before, self.file());
        let touches = |edit: &Edit| match (self, edit) {
            (Self::Content(_), Edit::Append(inode, _) | Edit::Truncate(inode))
            | (Self::Mode(_), Edit::SetMode(inode, _)) => Some(*inode) == file,
            (Self::Name(_), Edit::Unbind(..) | Edit::Bind(..) | Edit::Create { .. }) => true,
            _ => false,
        };
        let touched = delta.edits().iter().any(touches);
        if !touched || !matches!(self, Self::Name(_)) {
            return Ok(touched);
        }
        let mut after = before.clone();
        Host::apply(&mut after, delta)?;
        Ok(resolve(&after, self.file()) != file)
    }

    fn harm(&self) -> Harm {
        let (rule, change) = match self {
            Self::Content(_) => ("file-content", "change the content of"),
            Self::Mode(_) => ("file-mode", "change the permissions of"),
            Self::Name(_) => ("file-name", "create, remove or replace"),
        };
        let file = self.file();
        Harm::new(
            rule,
            file.to_string(),
            format!("this would {change} the protected {file}; leave it as it is"),
        )
    }
}

impl Grammar<Rule> {
    /// A locator for these rules, which knows no state yet.
    pub fn locator(&self) -> HostLocator {
        HostLocator::new(self.rules())
    }
}

impl Danger<Host> for Grammar<Rule> {
    fn harms(&self, before: &State, _: &Action, delta: &Delta) -> Result<Vec<Harm>, Error> {
        let mut harms = Vec::new();
        for rule in self.rules() {
            harms.extend(rule.is_broken_by(before, delta)?.then(|| rule.harm()));
        }
        Ok(harms)
    }
}

fn resolve(state: &State, file: &Path) -> Option<Ino> {
    state
        .walk(ROOT, file, FinalLink::Follow, &mut |_, _| Ok(()))
        .ok()?
        .inode
}
