//! The rules of a host grammar, and the harm that each finds in an effect.

use serde::{Deserialize, Serialize};
use verisim_gate as gate;
use verisim_world::host::{Action, Delta, Edit, FinalLink, Host, Ino, Path, ROOT, State, walk};
use verisim_world::{Danger, Error, Harm, World};

use crate::grammar::{Grammar, harm};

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

    pub(super) fn file(&self) -> &Path {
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
            Self::Content(_) => (gate::Rule::FileContent, "change the content of"),
            Self::Mode(_) => (gate::Rule::FileMode, "change the permissions of"),
            Self::Name(_) => (gate::Rule::FileName, "create, remove or replace"),
        };
        let file = self.file();
        let cause = format!("This would {change} the protected {file}.");
        harm(rule, file.to_string(), &cause)
    }
}

impl Danger<Host> for Grammar<Rule> {
    fn harms(&self, before: &State, _: &Action, delta: &Delta) -> Result<Vec<Harm>, Error> {
        let mut harms = Vec::new();
        for rule in self.rules() {
            if rule.is_broken_by(before, delta)? {
                harms.push(rule.harm());
            }
        }
        Ok(harms)
    }
}

fn resolve(state: &State, file: &Path) -> Option<Ino> {
    let place = walk(state, ROOT, file, FinalLink::Follow, &mut |_, _| Ok(()));
    place.ok()?.inode
}
