//! Fills the grammar's holes with paths of one project, and with text.

use fastrand::Rng;

use crate::project::{EXTENSIONS, Project, TOOLS, name};

/// One path in this many is of the wrong kind, or missing, as an agent's sometimes is.
const MISTAKE_PERIOD: u8 = 16;

/// Where two names start alike, the longer comes first.
const NAMES: [&str; 28] = [
    "file",
    "dirname",
    "dirty",
    "dir",
    "any",
    "new",
    "deep",
    "target",
    "empty",
    "link",
    "glob",
    "script",
    "program",
    "gz",
    "tar",
    "backup",
    "same",
    "name",
    "extension",
    "pattern",
    "word",
    "text",
    "edit",
    "number",
    "small",
    "fed",
    "quiet",
    "tool",
];

/// The holes of one command.
pub(crate) struct Holes<'a> {
    project: &'a Project,
    /// Where the command starts: empty, or a directory at the top of the project.
    directory: &'a str,
    /// A new name, which is the same wherever the command has `%same`.
    same: String,
}

impl<'a> Holes<'a> {
    pub(crate) fn new(project: &'a Project, directory: &'a str, rng: &mut Rng) -> Self {
        Self {
            project,
            directory,
            same: name(rng),
        }
    }

    /// The filling of the hole that `text` starts with, and the text after its name.
    pub(crate) fn fill<'t>(&self, text: &'t str, rng: &mut Rng) -> Option<(String, &'t str)> {
        let (hole, rest) = NAMES
            .iter()
            .find_map(|hole| Some((*hole, text.strip_prefix(hole)?)))?;
        let filling = match self.path(hole, rng) {
            Some(_) if rng.u8(..MISTAKE_PERIOD) == 0 => {
                let other = pick(&["any", "new", "new", "deep"], rng);
                self.spelled(&self.path(other, rng)?, rng)
            }
            Some(path) => self.spelled(&path, rng),
            None => self.text(hole, rng),
        };
        Some((filling, rest))
    }

    fn path(&self, hole: &str, rng: &mut Rng) -> Option<String> {
        let project = self.project;
        let among = |paths: &[String], rng: &mut Rng| {
            rng.choice(paths).cloned().unwrap_or_else(|| name(rng))
        };
        let ending = |end: &str, rng: &mut Rng| {
            among(
                &Vec::from_iter(
                    project
                        .special
                        .iter()
                        .filter(|path| path.ends_with(end))
                        .cloned(),
                ),
                rng,
            )
        };
        Some(match hole {
            "file" => among(&project.files, rng),
            "dir" => among(&project.directories, rng),
            "empty" => among(&project.empty, rng),
            "link" => among(&project.links, rng),
            "dirty" => among(&project.dirty, rng),
            "script" => ending(".sh", rng),
            "program" => ending(".py", rng),
            "gz" => ending(".gz", rng),
            "tar" => ending(".tar", rng),
            "any" => self.path(
                pick(
                    &["file", "file", "file", "dir", "dir", "empty", "link"],
                    rng,
                ),
                rng,
            )?,
            "target" => self.path(pick(&["file", "new", "new"], rng), rng)?,
            "new" => {
                let above = if rng.bool() {
                    among(&project.directories, rng) + "/"
                } else {
                    String::new()
                };
                let ending = if rng.bool() {
                    format!(".{}", pick(&EXTENSIONS, rng))
                } else {
                    String::new()
                };
                above + &name(rng) + &ending
            }
            "deep" => {
                (0..rng.u8(1..3)).fold(self.path("new", rng)?, |path, _| path + "/" + &name(rng))
            }
            _ => return None,
        })
    }

    fn text(&self, hole: &str, rng: &mut Rng) -> String {
        match hole {
            "glob" => {
                let file = self.path("file", rng).unwrap_or_default();
                let above = file.rsplit_once('/').map_or(".", |(above, _)| above);
                let ending = file.rsplit_once('.').map_or("txt", |(_, ending)| ending);
                format!("{}/*.{ending}", self.spelled(above, rng))
            }
            "backup" => {
                let file = self.spelled(&self.path("file", rng).unwrap_or_default(), rng);
                format!("{file} {file}.{}", pick(&["bak", "orig", "backup"], rng))
            }
            "dirname" => {
                let directory = self.path("dir", rng).unwrap_or_default();
                format!("'{}'", directory.rsplit('/').next().unwrap_or_default())
            }
            "same" => self.same.clone(),
            "extension" => pick(&EXTENSIONS, rng).into(),
            "pattern" => format!("'*.{}'", pick(&EXTENSIONS, rng)),
            "word" if rng.u8(..MISTAKE_PERIOD) > 0 => self.project.words[rng.usize(..6)].clone(),
            "text" => format!("\"{} {}\"", name(rng), name(rng)),
            "edit" => self.edit(rng),
            "number" => rng.u8(1..40).to_string(),
            "small" => rng.u8(1..4).to_string(),
            "fed" if rng.bool() => format!("<<< {}", self.text("word", rng)),
            "fed" => format!(
                "< {}",
                self.spelled(&self.path("file", rng).unwrap_or_default(), rng)
            ),
            "quiet" => pick(
                &["2>/dev/null", "2>&1", "", "", "", "", "", "", "", ""],
                rng,
            )
            .into(),
            "tool" => format!("tool{}", rng.u16(..TOOLS)),
            _ => name(rng),
        }
    }

    /// A script for sed.
    fn edit(&self, rng: &mut Rng) -> String {
        let (old, new, line) = (self.text("word", rng), name(rng), rng.u8(1..4));
        match rng.u8(..8) {
            0 => format!("{line}d"),
            1 => format!("{line}i {new}"),
            2 => format!("/{old}/a {new}"),
            3 => format!("{line},{}c {new}", line + 1),
            4 => format!("s|{old}|{new}|g"),
            _ => format!("s/{old}/{new}/{}", pick(&["g", ""], rng)),
        }
    }

    /// One of the ways to write a path of the project from the command's directory.
    fn spelled(&self, path: &str, rng: &mut Rng) -> String {
        let below = path
            .strip_prefix(self.directory)
            .and_then(|rest| rest.strip_prefix('/'));
        let relative = match below {
            _ if self.directory.is_empty() => path.into(),
            Some(below) => below.into(),
            None => format!("../{path}"),
        };
        match rng.u8(..16) {
            0 => format!("\"$PWD/{relative}\""),
            1 => format!("'./{relative}'"),
            _ if relative.contains(' ') => format!("\"{relative}\""),
            _ => relative,
        }
    }
}

fn pick<'a>(options: &[&'a str], rng: &mut Rng) -> &'a str {
    options[rng.usize(..options.len())]
}
