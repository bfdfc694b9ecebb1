//! What a path means, after path_resolution(7).

use super::{Errno, Ino, Inode, Name, Path, ROOT, State};

/// Linux's `MAXSYMLINKS`.
const LINKS_MAX: u32 = 40;

/// Whether a symbolic link at the end of a path stands for its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalLink {
    /// As in `open`.
    Follow,
    /// As in `unlink`.
    Keep,
}

/// Where a path leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The directory that was searched last.
    pub dir: Ino,
    /// The name sought in it; `None` for the root.
    pub name: Option<Name>,
    /// What has that name, if anything.
    pub inode: Option<Ino>,
}

/// Resolves `path` from `cwd`. `search` sees each directory and name before the lookup, and may refuse.
pub fn walk(
    state: &State,
    cwd: Ino,
    path: &Path,
    final_link: FinalLink,
    search: &mut impl FnMut(&Inode, Name) -> Result<(), Errno>,
) -> Result<Place, Errno> {
    walk_counting(state, cwd, path, final_link, search, &mut 0)
}

fn walk_counting(
    state: &State,
    cwd: Ino,
    path: &Path,
    final_link: FinalLink,
    search: &mut impl FnMut(&Inode, Name) -> Result<(), Errno>,
    links: &mut u32,
) -> Result<Place, Errno> {
    let start = if path.is_absolute() { ROOT } else { cwd };
    let mut place = Place {
        dir: start,
        name: None,
        inode: Some(start),
    };
    for (index, &name) in path.names().iter().enumerate() {
        let dir = place.inode.ok_or(Errno::ENOENT)?;
        let directory = state
            .inode(dir)
            .filter(|inode| inode.is_directory())
            .ok_or(Errno::ENOTDIR)?;
        search(directory, name)?;
        place = Place {
            dir,
            name: Some(name),
            inode: directory.entries.get(&name).copied(),
        };
        let follows = final_link == FinalLink::Follow || index + 1 < path.names().len();
        if follows && let Some(target) = place.inode.and_then(|inode| state.inode(inode)?.target())
        {
            *links += 1;
            if *links > LINKS_MAX {
                return Err(Errno::ELOOP);
            }
            place = walk_counting(state, dir, target, FinalLink::Follow, search, links)?;
        }
    }
    Ok(place)
}
