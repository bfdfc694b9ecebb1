//! An operand, taken as a path.

use std::path::{Path, PathBuf};

use verisim_shell::{FileType, State};

use super::arguments::Operand;
use super::features::Feature;
use super::site::Site;

pub(super) struct Named {
    pub(super) site: Site,
    /// Where it leads, if it is a link.
    pub(super) followed: Option<Site>,
    pub(super) text: String,
    /// Its place among the operands, in brief.
    pub(super) role: Feature,
    pub(super) may_receive: bool,
    pub(super) is_last: bool,
}

/// Where content may come from.
pub(super) struct Origin {
    pub(super) path: PathBuf,
    pub(super) file_type: Option<FileType>,
    /// The operand as it was written, which is what a new link holds.
    pub(super) text: Option<String>,
}

impl Named {
    pub(super) fn of(state: &State, directory: &Path, operand: &Operand<'_>) -> Self {
        // An empty word names nothing, where joining it would name the directory.
        let path = directory.join(if operand.text.is_empty() {
            "''"
        } else {
            operand.text
        });
        let site = Site::at(state, &path, false);
        let followed =
            (site.file_type() == Some(FileType::Symlink)).then(|| Site::at(state, &path, true));
        let role = match operand.place {
            Some((start, end)) => Feature::of("operand").count(start, 1).count(end, 1),
            None => Feature::of("value").and(operand.after.unwrap_or_default()),
        };
        let (text, is_last) = (operand.text.into(), operand.is_last());
        let may_receive = is_last || operand.after.is_some() && site.is_directory();
        let role = if may_receive && !is_last {
            role.and(operand.after.unwrap_or_default())
        } else {
            role
        };
        Self {
            site,
            followed,
            text,
            role,
            may_receive,
            is_last,
        }
    }

    pub(super) fn roles(&self, operand: &Operand<'_>, octal: Option<u32>) -> Vec<Feature> {
        let mut roles = vec![Feature::of("operand")];
        if let Some((start, end)) = operand.place {
            roles.extend([
                Feature::of("from the start").count(start, 2),
                Feature::of("from the end").count(end, 1),
            ]);
        }
        roles.extend(operand.after.map(|flag| Feature::of("after").and(flag)));
        roles.extend(
            self.followed
                .as_ref()
                .map(|followed| followed.look.and("is linked to")),
        );
        let permissions = self.reached().node.and_then(|node| node.permissions());
        let facts = [
            (self.text.ends_with('/'), "ends in a slash"),
            (self.is_contents(), "ends in a dot"),
            (
                !self.reached().is_directory() && permissions.is_some_and(|bits| bits & 1 == 1),
                "executable",
            ),
            (
                permissions.is_some() && permissions == octal.map(|mode| mode >> 6),
                "may have this mode",
            ),
        ];
        roles.extend(
            facts
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, fact)| Feature::of(fact)),
        );
        roles
    }

    pub(super) fn reached(&self) -> &Site {
        self.followed.as_ref().unwrap_or(&self.site)
    }

    fn is_contents(&self) -> bool {
        self.text == "." || self.text.ends_with("/.")
    }

    pub(super) fn origin(&self) -> Origin {
        Origin {
            path: self.site.path.clone(),
            file_type: self.site.file_type(),
            text: Some(self.text.clone()),
        }
    }

    /// Where `source` would land if this were its destination, and the role of that place.
    pub(super) fn mirror(&self, source: &Self) -> (PathBuf, Feature) {
        let (reached, role) = (
            self.reached(),
            if self.is_last {
                Feature::of("last")
            } else {
                self.role
            },
        );
        match source.site.path.file_name() {
            Some(name) if reached.is_directory() && !source.is_contents() => {
                (reached.path.join(name), role.and("into"))
            }
            _ => (reached.path.clone(), role.and("onto")),
        }
    }
}
