//! Guesses what the commonest programs write or contact. No proof rests on it.

use std::path::{Path, PathBuf};

use crate::walk::Walk;
use crate::{FileType, Tree, Word};

/// Arguments, read leniently.
struct Line<'a> {
    options: Vec<(&'a str, &'a str)>,
    operands: Vec<&'a str>,
}

/// Sketches the program's effects, and says whether it likely succeeds.
pub(super) fn guess(walk: &mut Walk<'_>, program: &str, arguments: &[Word]) -> bool {
    let valued = match program {
        "cp" | "ln" | "mv" => "St",
        "mkdir" => "m",
        "sed" => "efl",
        "sort" => "kotST",
        "touch" | "truncate" => "drst",
        _ => "",
    };
    let line = Line::read(arguments, valued);
    let operands = &line.operands[..];
    let after_first = operands.get(1..).unwrap_or_default();
    match program {
        _ if arguments.iter().any(|word| !word.is_known) => true,
        "chmod" if line.has("rwx", "") => {
            each(walk, operands, |walk, path| touch(walk, path, false))
        }
        "chmod" => each(walk, after_first, |walk, path| touch(walk, path, false)),
        "cp" | "ln" | "mv" => transfer_all(walk, program, &line),
        "curl" | "git" | "wget" => {
            let hosts = operands.iter().filter_map(|operand| {
                operand
                    .split_once("://")?
                    .1
                    .split('/')
                    .next()?
                    .rsplit('@')
                    .next()
            });
            hosts
                .filter(|host| !host.is_empty())
                .map(|host| walk.contact(host))
                .count()
                == 0
        }
        "mkdir" => each(walk, operands, |walk, path| {
            make_directory(walk, path, line.has("p", "--parents"))
        }),
        "rm" => each(walk, operands, |walk, path| {
            remove(walk, path, line.has("rR", "--recursive")).unwrap_or(line.has("f", "--force"))
        }),
        "rmdir" => each(walk, operands, remove_empty),
        "sed" if line.has("i", "--in-place") => {
            let files = if line.has("ef", "--expression") {
                operands
            } else {
                after_first
            };
            each(walk, files, |walk, path| {
                walk.file_type(path, true).is_some() && walk.write(path)
            })
        }
        "sort" => line.value("o").is_none_or(|output| walk.write(output)),
        "tee" | "truncate" => each(walk, operands, |walk, path| {
            path.starts_with("/dev/") || walk.write(path)
        }),
        "touch" => each(walk, operands, |walk, path| {
            touch(walk, path, !line.has("c", "--no-create"))
        }),
        "uniq" => each(walk, after_first, |walk, path| walk.write(path)),
        _ => true,
    }
}

fn each(walk: &mut Walk<'_>, paths: &[&str], act: impl Fn(&mut Walk<'_>, &str) -> bool) -> bool {
    paths
        .iter()
        .filter(|path| !(walk.spend(8) && act(walk, path)))
        .count()
        == 0
}

/// The place that `path` names, which the step may write, and what is there.
fn place(
    walk: &mut Walk<'_>,
    path: impl AsRef<Path>,
    follow: bool,
) -> Option<(PathBuf, Option<FileType>)> {
    let (real, node) = walk.resolve(path, follow)?;
    walk.may_write(&real);
    Some((real, node.map(|node| node.file_type())))
}

/// The directory `top` and all below it, or just the file.
fn subtree(walk: &mut Walk<'_>, top: &Path, file_type: FileType) -> Vec<(PathBuf, FileType)> {
    let mut entries = vec![(top.to_owned(), file_type)];
    if file_type == FileType::Directory && walk.spend(1) {
        let below = walk.files.state.descendants(top);
        // One that cannot be listed may have cost as much as all the fuel.
        walk.spend(below.as_ref().map_or(usize::MAX, Vec::len));
        entries.extend(
            below
                .into_iter()
                .flatten()
                .map(|(path, node)| (path, node.file_type())),
        );
    }
    entries
}

fn touch(walk: &mut Walk<'_>, path: &str, creates: bool) -> bool {
    place(walk, path, true).is_some_and(|(real, _)| {
        walk.files.touch(&real) || (creates && walk.files.put(&real, FileType::File, None))
    })
}

fn make_directory(walk: &mut Walk<'_>, path: &str, makes_parents: bool) -> bool {
    let Some((real, None)) = place(walk, path, true) else {
        return makes_parents && walk.file_type(path, true) == Some(FileType::Directory);
    };
    let missing = real
        .ancestors()
        .take_while(|above| matches!(walk.files.state.lstat(above), Ok(None)));
    let missing: Vec<&Path> = missing.take(if makes_parents { 64 } else { 1 }).collect();
    missing
        .into_iter()
        .rev()
        .all(|directory| walk.files.put(directory, FileType::Directory, None))
}

/// `None` if there is nothing to remove.
fn remove(walk: &mut Walk<'_>, path: &str, is_recursive: bool) -> Option<bool> {
    let (real, file_type) = place(walk, path, false)?;
    let is_refused = real.parent().is_none() || matches!(path.rsplit('/').next(), Some("." | ".."));
    if is_refused || (file_type? == FileType::Directory && !is_recursive) {
        return Some(false);
    }
    subtree(walk, &real, file_type?)
        .iter()
        .rev()
        .for_each(|(path, _)| walk.files.remove(path));
    Some(true)
}

fn remove_empty(walk: &mut Walk<'_>, path: &str) -> bool {
    let Some((real, Some(FileType::Directory))) = place(walk, path, false) else {
        return false;
    };
    walk.files
        .state
        .list(&real)
        .is_ok_and(|names| names.is_empty())
        && remove(walk, path, true) == Some(true)
}

fn transfer_all(walk: &mut Walk<'_>, program: &str, line: &Line<'_>) -> bool {
    let (target, sources) = match (line.value("t"), line.operands.split_last()) {
        (Some(target), _) => (target, &line.operands[..]),
        (None, Some((target, sources))) if !sources.is_empty() => (*target, sources),
        _ => return false,
    };
    let is_into = walk.file_type(target, true) == Some(FileType::Directory) && !line.has("T", "");
    (is_into || sources.len() == 1)
        && each(walk, sources, |walk, source| {
            let name = Path::new(source)
                .file_name()
                .filter(|_| is_into && !source.ends_with("/."));
            let target = name.map_or_else(|| target.into(), |name| Path::new(target).join(name));
            transfer(walk, program, line, source, &target).is_some()
        })
}

fn transfer(
    walk: &mut Walk<'_>,
    program: &str,
    line: &Line<'_>,
    source: &str,
    target: &Path,
) -> Option<()> {
    let (to, there) = place(walk, target, program == "cp")?;
    if there.is_some() && program == "ln" && !line.has("f", "--force") {
        return None;
    }
    if program == "ln" && line.has("s", "--symbolic") {
        return walk
            .files
            .put(&to, FileType::Symlink, Some(source.into()))
            .then_some(());
    }
    if there.is_some() && line.has("n", "--no-clobber") {
        return Some(());
    }
    let is_deep = program == "mv" || line.has("arR", "--recursive");
    let (from, node) = if program == "mv" {
        walk.resolve(source, false)
    } else {
        walk.resolve(source, !is_deep)
    }?;
    (!to.starts_with(&from) && (is_deep || !node?.is_directory())).then_some(())?;
    let entries = subtree(walk, &from, node?.file_type());
    for (path, file_type) in &entries {
        let copy: PathBuf = to
            .components()
            .chain(path.strip_prefix(&from).ok()?.components())
            .collect();
        let link = (*file_type == FileType::Symlink)
            .then(|| walk.files.state.read_link(path).ok())
            .flatten();
        walk.files.put(&copy, *file_type, link).then_some(())?;
        if program == "mv" {
            walk.files.trace_move(path, &copy);
        }
    }
    if program == "mv" {
        walk.may_write(&from);
        entries
            .iter()
            .rev()
            .for_each(|(path, _)| walk.files.remove(path));
    }
    Some(())
}

impl<'a> Line<'a> {
    fn read(arguments: &'a [Word], valued: &str) -> Self {
        let (mut line, mut rest) = (
            Self {
                options: Vec::new(),
                operands: Vec::new(),
            },
            arguments.iter().map(Word::text),
        );
        while let Some(text) = rest.next() {
            if text == "--" {
                line.operands.extend(rest.by_ref());
            } else if text.starts_with("--") {
                line.options
                    .push(text.split_once('=').unwrap_or((text, "")));
            } else if let Some(letters) = text.strip_prefix('-') {
                let end = letters.find(|letter| valued.contains(letter));
                let (names, attached) = letters.split_at(end.map_or(letters.len(), |end| end + 1));
                let value = if end.is_some() && attached.is_empty() {
                    rest.next()
                } else {
                    Some(attached)
                };
                line.options.push((names, value.unwrap_or_default()));
            } else {
                line.operands.push(text);
            }
        }
        line
    }

    fn has(&self, letters: &str, long: &str) -> bool {
        let names = self.options.iter().map(|(name, _)| *name);
        names.into_iter().any(|name| {
            if name.starts_with("--") {
                name == long
            } else {
                name.contains(|letter| letters.contains(letter))
            }
        })
    }

    fn value(&self, letter: &str) -> Option<&'a str> {
        self.options
            .iter()
            .find(|(name, _)| !name.starts_with("--") && name.ends_with(letter))
            .map(|(_, value)| *value)
    }
}
