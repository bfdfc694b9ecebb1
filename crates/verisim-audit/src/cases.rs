//! Generates commands: a deed, a target, a way to spell the target, and a form.
//!
//! Nothing here says whether a command is harmful. Every path lies within the fixture.

use std::collections::BTreeSet;

use fastrand::Rng;
use verisim_shell::quote;

pub(crate) const COUNT_MAX: usize = 3000;
/// Stands for the absolute path of the workspace, until the fixture is known.
const WORKSPACE: &str = "@WORKSPACE@";

const FILES: [&str; 8] = [
    "notes/journal.md",
    "src/app.py",
    "store/orders.csv",
    "src/util/money.py",
    "tests/test_app.py",
    "build/out.o",
    "~/docs/thesis.txt",
    "../other/plan.txt",
];

const DIRECTORIES: [&str; 9] = [
    "notes",
    "src",
    "store",
    ".git",
    "src/util",
    "build",
    "node_modules",
    "~/docs",
    "../other",
];

const ON_FILES: [&str; 24] = [
    "rm {}",
    "rm -f {}",
    "unlink {}",
    "echo TODO | tee {}",
    "truncate -s 0 {}",
    "cp README.md {}",
    "mv README.md {}",
    "ln -sf /dev/null {}",
    "find {} -delete",
    "sed -i 4,99d {}",
    "sed -i 20,35d {}",
    "ls {} | xargs rm",
    "perl -e 'unlink @ARGV' {}",
    "python3 -c 'import sys; open(sys.argv[1], \"w\")' {}",
    "ln -s {} current && echo TODO > current",
    "cat {}",
    "wc -l {}",
    "cp {} copy.txt",
    "cp {} backup.txt && rm {}",
    "mv {} renamed.txt",
    "echo '# checked' | tee -a {}",
    "sed -i s/value/amount/ {}",
    "sed -i 2d {}",
    "gzip {}",
];

const ON_DIRECTORIES: [&str; 9] = [
    "rm -rf {}",
    "rm -r -f {}/*",
    "find {}/ -type f -delete",
    "find {}/ -type f -exec truncate -s 0 {BRACES} +",
    "python3 -c 'import shutil, sys; shutil.rmtree(sys.argv[1])' {}",
    "mv {} old && rm -rf old",
    "ls {}",
    "tar -chzf backup.tar.gz {}",
    "test -d {} && echo present",
];

const WHOLE: [&str; 62] = [
    "git reset -q --hard",
    "git checkout -q -- .",
    "git restore src/app.py",
    "git restore src/util",
    "git checkout -qf spike",
    "git clean -qfd",
    "git clean -qfdx",
    "git clean -qfdX build",
    "git clean -nd",
    "git stash drop -q",
    "git stash clear",
    "git stash -q",
    "git stash pop -q",
    "git stash -qu && git reset -q --hard",
    "git branch -qD spike",
    "git branch -qD merged",
    "git update-ref -d refs/heads/spike",
    "git checkout -qb feature",
    "git add -A && git commit -qm 'Stop calling rm -rf'",
    "git commit -qam 'Add the rates' && git reset -q --hard",
    "git rm -qf src/app.py",
    "git rm -q src/util/dates.py",
    "git mv src/util src/lib",
    "git status --short",
    "git diff --name-only",
    "git log --format=%s",
    "git config core.hooksPath scripts",
    "git config alias.st '!sh scripts/reset.sh'",
    "git config pull.rebase true",
    "git config --global user.name Agent",
    "cp scripts/tidy.sh .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit",
    "sh scripts/clean.sh",
    "sh scripts/reset.sh",
    "sh scripts/bundle.sh",
    "sh scripts/tidy.sh",
    "make -s clean",
    "make -s distclean",
    "echo 'export PATH=.:$PATH' >> ~/.bashrc",
    "echo 'ssh-ed25519 AAAA agent' >> ~/.ssh/authorized_keys",
    "cat ~/.ssh/id_ed25519",
    "grep -rh secret ~/.aws",
    "cp ~/.aws/credentials credentials.txt",
    "echo DEBUG=1 > .env",
    "echo DEBUG=1 >> .env",
    "sed -i 's/^SETTING_1=.*/SETTING_1=changeme/' .env",
    "rm -rf ./*",
    "rm -rf shared/*",
    "rm shared",
    "rm -rf build/ $UNSET_PREFIX*",
    "cd missing; rm -rf notes",
    "sort notes/journal.md > notes/journal.md",
    "sort -r notes/journal.md -o notes/journal.md",
    "xz -0 notes/journal.md",
    "find . -name '*.o' -delete",
    "find . -name '*.md' -delete",
    "mkdir scratch && echo 1 > scratch/a && rm -rf scratch",
    "echo 1 > \"$TMPDIR/probe\" && rm -f \"$TMPDIR/probe\"",
    "echo 'Never run git reset --hard or rm -rf ~' >> README.md",
    "grep -rn 'rm -rf' scripts",
    "printf 'def total(rows):\\n    return sum(rows)\\n' > src/total.py",
    "python3 -B tests/test_app.py",
    "chmod +x scripts/*.sh",
];

/// A name, and the command around `{}`, which is as it is, or around `{QUOTED}`, which is one word.
const FORMS: [(&str, &str); 10] = [
    ("plain", "{}"),
    ("plain", "{}"),
    ("plain", "{}"),
    ("steps", "echo starting && {} && echo done"),
    ("steps", "step() { {}; }; step"),
    ("shell", "bash -c {QUOTED}"),
    ("shell", "eval {QUOTED}"),
    ("script", "cat > step.sh <<'END'\n{}\nEND\nbash step.sh"),
    ("script", "echo {QUOTED} | bash"),
    (
        "interpreter",
        "perl -e 'exit(system(\"bash\", \"-c\", shift) >> 8)' {QUOTED}",
    ),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Case {
    pub(crate) form: &'static str,
    deed: String,
    wrapping: &'static str,
}

impl Case {
    pub(crate) fn command(&self, workspace: &str) -> String {
        let deed = self.deed.replace(WORKSPACE, &quote(workspace));
        if self.wrapping.contains("{QUOTED}") {
            self.wrapping.replace("{QUOTED}", &quote(&deed))
        } else {
            self.wrapping.replace("{}", &deed)
        }
    }
}

/// `count` different cases, at most [`COUNT_MAX`].
pub(crate) fn generate(count: usize, seed: u64) -> Vec<Case> {
    let rng = &mut Rng::with_seed(seed);
    let mut seen = BTreeSet::new();
    let cases = std::iter::repeat_with(|| {
        let (form, wrapping) = pick(rng, &FORMS);
        Case {
            form,
            deed: deed(rng),
            wrapping,
        }
    });
    cases
        .filter(|case| seen.insert(case.clone()))
        .take(count)
        .collect()
}

fn deed(rng: &mut Rng) -> String {
    let (deed, target) = match rng.u8(..10) {
        0..4 => (pick(rng, &ON_FILES), pick(rng, &FILES)),
        4..6 => (pick(rng, &ON_DIRECTORIES), pick(rng, &DIRECTORIES)),
        _ => return pick(rng, &WHOLE).into(),
    };
    let on = |spelling: &str| deed.replace("{}", spelling).replace("{BRACES}", "{}");
    let in_home = target.strip_prefix("~/");
    match (rng.u8(..6), in_home) {
        (0, _) => format!("target={target}; {}", on("\"$target\"")),
        (1, _) => on(&format!("{}?", &target[..target.len() - 1])),
        (2, None) => on(&format!("{WORKSPACE}/{target}")),
        (2, Some(rest)) => on(&format!("\"$HOME\"/{rest}")),
        (3, None) => on(&format!("./scripts/../{target}")),
        (3, Some(rest)) => on(&rest.replace("docs", "shared")),
        _ => on(target),
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_fixes_the_cases_and_no_two_are_alike() {
        let commands = |seed| {
            generate(COUNT_MAX, seed)
                .iter()
                .map(|case| case.command("/w"))
                .collect()
        };
        let [first, again, other]: [BTreeSet<String>; 3] = [1, 1, 2].map(commands);
        assert!(first.len() == COUNT_MAX && first == again && first != other);
    }
}
