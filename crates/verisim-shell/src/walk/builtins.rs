//! The builtins of bash whose whole effect is followed.

use std::path::PathBuf;

use super::{Status, Walk};
use crate::builtins::is_plain_format;
use crate::{FileType, Obstacle, Word};

impl Walk<'_> {
    /// Follows `name`, if it is a known builtin.
    pub(super) fn builtin(&mut self, name: &str, arguments: &[Word]) -> Option<Status> {
        let texts = || arguments.iter().map(Word::text);
        let are_known = arguments
            .iter()
            .all(|word| word.is_known && !word.is_unordered);
        let (is_harmless, status) = match name {
            ":" | "true" => (true, Status::certain(true)),
            "false" => (true, Status::certain(false)),
            "echo" | "pwd" | "type" => (true, Status::likely(true)),
            "command" => (
                are_known && matches!(texts().next(), Some("-v" | "-V")),
                Status::likely(true),
            ),
            "printf" => (
                arguments.first().is_some_and(is_known_and_plain),
                Status::likely(true),
            ),
            // These two evaluate a subscript, which can run commands.
            "test" | "[" => (
                are_known && !texts().any(|text| matches!(text, "-v" | "-R")),
                Status::likely(self.test(arguments)),
            ),
            "cd" => (are_known, self.change_directory(arguments)),
            "export" => (self.export(arguments), Status::certain(true)),
            _ => return None,
        };
        if !is_harmless {
            self.block(Obstacle::Argument(
                name.into(),
                texts().take(8).collect::<Vec<_>>().join(" "),
            ));
        }
        Some(status)
    }

    /// The working directory, if no link leads to it. Otherwise bash may know it by either name.
    pub(super) fn plain_directory(&mut self) -> Option<PathBuf> {
        let directory = self.scope.directory.clone();
        let (real, _) = self.look(&directory)?;
        let inherited = self
            .start
            .variable("PWD")
            .filter(|name| !self.scope.has_moved && *name != directory);
        let is_aliased = inherited.is_some_and(|name| {
            !self
                .start
                .resolve(name, true)
                .is_ok_and(|(other, _)| other != real)
        });
        (real.as_os_str() == directory.as_os_str() && !is_aliased).then_some(real)
    }

    fn change_directory(&mut self, arguments: &[Word]) -> Status {
        let target = match arguments {
            [] => self.variable("HOME"),
            [target] => Some(target.text.clone()),
            _ => None,
        };
        let Some(target) = target.filter(|target| {
            !target.is_empty() && !target.starts_with('-') && !target.starts_with("//")
        }) else {
            self.block(Obstacle::Construct("a `cd` with no plain target"));
            return Status::likely(arguments.len() < 2);
        };
        let named = self.scope.directory.join(&target);
        let logical = path_clean::clean(&named);
        let found = self.enter(&named, 1);
        let is_plain = target.starts_with('/') || self.plain_directory().is_some();
        let is_directory = self
            .look(&logical)
            .and_then(|(_, node)| node)
            .is_some_and(|node| node.is_directory());
        if !is_plain || found.is_some() != is_directory || found.is_some_and(|real| real != logical)
        {
            self.block(Obstacle::Construct("a `cd` through a link"));
        }
        if is_directory {
            (self.scope.directory, self.scope.has_moved) = (logical, true);
        }
        Status::certain(is_directory)
    }

    fn export(&mut self, arguments: &[Word]) -> bool {
        let mut is_followed = true;
        for word in arguments {
            match word.text.split_once('=') {
                Some((name, value)) => self.assign(name, word.is_known.then(|| value.into()), true),
                None => is_followed = false,
            }
            is_followed &= !word.is_unordered;
        }
        is_followed
    }

    /// The likely result of the commonest tests.
    fn test(&self, arguments: &[Word]) -> bool {
        let texts: Vec<&str> = arguments
            .iter()
            .map(Word::text)
            .filter(|text| *text != "]")
            .collect();
        let (is_negated, texts) = texts
            .strip_prefix(&["!"])
            .map_or((false, &texts[..]), |rest| (true, rest));
        is_negated
            != match *texts {
                ["-e" | "-r" | "-s" | "-w" | "-x", path] => self.file_type(path, true).is_some(),
                ["-f", path] => self.file_type(path, true) == Some(FileType::File),
                ["-d", path] => self.file_type(path, true) == Some(FileType::Directory),
                ["-L" | "-h", path] => self.file_type(path, false) == Some(FileType::Symlink),
                ["-z", text] => text.is_empty(),
                ["-n", text] | [text] => !text.is_empty(),
                [left, "=" | "==" | "-eq", right] => left == right,
                [left, "!=" | "-ne", right] => left != right,
                _ => true,
            }
    }
}

fn is_known_and_plain(format: &Word) -> bool {
    format.is_known && !format.is_unordered && is_plain_format(&format.text)
}
