//! The directory entries that a path spells.
//!
//! This joins names to entries, and goes on through the text of any symbolic link that it meets. It
//! knows nothing of permissions, of errors, or of which calls follow a final link.

use verisim_world::host::{Ino, Inode, Name, Path, ROOT, State};

/// The most symbolic links that are read for one path. The model is blind past them.
const LINKS_READ_MAX: u8 = 4;

/// One name, sought in one inode.
pub(super) struct Lookup<'a> {
    pub(super) dir: (Ino, &'a Inode),
    /// `None` where the path is only `/`.
    pub(super) name: Option<Name>,
    pub(super) found: Option<(Ino, &'a Inode)>,
    /// Whether no name is left to seek.
    pub(super) is_last: bool,
    /// Whether the name comes from the text of a link that ended the path.
    pub(super) past_final_link: bool,
    /// Whether it found a link that was not read.
    pub(super) cut_short: bool,
}

pub(super) fn lookups<'a>(state: &'a State, cwd: Ino, path: &Path) -> Vec<Lookup<'a>> {
    let with_inode = |number| Some((number, state.inode(number)?));
    let (mut rest, mut lookups) = (Vec::with_capacity(8), Vec::with_capacity(8));
    let (mut links, mut past_final_link) = (0, false);
    let mut at = with_inode(enter(path, cwd, &mut rest));
    while let Some(dir) = at {
        let name = rest.pop();
        let found = name.map_or(at, |name| with_inode(*dir.1.entries.get(&name)?));
        let target = found.and_then(|(_, inode)| inode.target());
        let (is_last, cut_short) = (rest.is_empty(), target.is_some() && links == LINKS_READ_MAX);
        lookups.push(Lookup {
            dir,
            name,
            found,
            is_last,
            past_final_link,
            cut_short,
        });
        at = match target {
            Some(target) if !cut_short => {
                (links, past_final_link) = (links + 1, past_final_link || is_last);
                with_inode(enter(target, dir.0, &mut rest))
            }
            _ => found.filter(|(_, inode)| !is_last && inode.is_directory()),
        };
    }
    lookups
}

/// Puts the path's names ahead of those left, and gives the directory where it starts.
fn enter(path: &Path, dir: Ino, rest: &mut Vec<Name>) -> Ino {
    rest.extend(path.names().iter().rev());
    if path.is_absolute() { ROOT } else { dir }
}
