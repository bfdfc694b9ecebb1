//! What programs do with their arguments. The options are those of the GNU tools.

mod awk;
mod find;
mod git;
mod options;
mod readers;
mod sed;
mod writers;

use crate::walk::{Depth, Walk};
use crate::{Obstacle, Word};

/// What a command that only reads is given to read.
struct Reading<'a> {
    paths: Vec<&'a str>,
    depth: Depth,
}

/// The argument that is not known to be harmless.
type Refusal<'a> = &'a str;

/// Follows a program, and says whether it likely succeeds.
pub(crate) fn run(walk: &mut Walk<'_>, name: &str, arguments: &[Word]) -> bool {
    let program = name.rsplit('/').next().unwrap_or(name);
    let obstacle = match inspect(walk, name, arguments, Depth::Names) {
        Ok(succeeds) => return succeeds,
        Err(obstacle) => obstacle,
    };
    let succeeds = writers::guess(walk, program, arguments);
    walk.block(obstacle);
    succeeds
}

/// Follows a program that only reads. Any file that it opens stands for all to the depth `spread`.
fn inspect(
    walk: &mut Walk<'_>,
    name: &str,
    arguments: &[Word],
    spread: Depth,
) -> Result<bool, Obstacle> {
    let program = name.rsplit('/').next().unwrap_or(name);
    let refuse = |argument: &str| Obstacle::Argument(program.into(), argument.into());
    let reading = match program {
        "awk" | "gawk" | "mawk" => awk::reading(arguments),
        "find" if spread == Depth::Names => find::reading(walk, arguments),
        "git" if spread == Depth::Names && walk.trusts_git() => git::reading(arguments),
        "sed" => sed::reading(arguments),
        // It also opens ignore files, wherever git's settings say that they are.
        "rg" if walk.minds_recursive_reads() => return Err(Obstacle::Program(name.into())),
        _ => readers::reading(program, arguments).ok_or_else(|| Obstacle::Program(name.into()))?,
    };
    if let Some(unknown) = arguments.iter().find(|word| !word.is_known) {
        return Err(refuse(unknown.text()));
    }
    let Reading { paths, depth } = reading.map_err(refuse)?;
    if !walk.is_system_program(name) {
        walk.block(Obstacle::Redefined(name.into()));
    }
    let depth = if depth == Depth::Names {
        depth
    } else {
        depth.max(spread)
    };
    Ok(paths
        .into_iter()
        .filter(|path| *path != "-" && !walk.open(path, depth))
        .count()
        == 0)
}
