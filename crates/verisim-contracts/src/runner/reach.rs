//! Follows the goal's commands through scripts, make targets and npm scripts, as they stood before the work.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use verisim_shell::quote;

use super::{make, shell};
use crate::text::among;
use crate::{Goal, Side, Work, tree};

/// Pieces of shell text that are followed: commands, scripts and lines of recipes.
const PIECES_MAX: usize = 2000;
const DIRECTORIES_MAX: usize = 16;
/// Scripts that are read to learn whether one of them leads to a test tool.
const CALLED_MAX: usize = 32;
const SCRIPT_EXTENSIONS: &str = "sh bash py js mjs cjs ts mts rb pl php lua R bats exp";
/// After a runner, each is followed by a file that the runner reads or loads.
const FILE_OPTIONS: &str = "-c --config --config-file --rcfile -r --require --import --loader --env-file \
    --test-reporter --reporter --setupFiles -exec";

/// What the checks run.
#[derive(Debug, Default)]
pub(crate) struct Reach {
    /// Without their directories.
    pub(crate) programs: BTreeSet<String>,
    /// Scripts and settings that are part of the runner, with the links and directories on the way.
    pub(super) scripts: BTreeSet<PathBuf>,
    /// Every file that make or just would look for.
    pub(super) makefiles: BTreeSet<PathBuf>,
    pub(super) make_targets: BTreeSet<String>,
    /// Where a new file would stop a recipe from running, and whether that recipe makes the file.
    pub(super) skippable: BTreeMap<PathBuf, bool>,
    /// Files from which make would make a makefile anew.
    pub(super) makefile_sources: BTreeSet<PathBuf>,
    pub(super) npm_scripts: BTreeSet<String>,
    /// The workspace's directories that are put on `PATH`.
    pub(super) search_path: BTreeSet<PathBuf>,
    /// Where Python looks for modules before it looks in its own library.
    pub(super) import_path: BTreeSet<PathBuf>,
    /// The top-level modules that Python is told to run.
    pub(super) modules: BTreeSet<String>,
    /// The programs and scripts that are named by a path, whether or not they exist.
    pub(crate) commands: BTreeSet<PathBuf>,
    /// The files that they touch, or send output to.
    pub(crate) written: BTreeSet<PathBuf>,
    /// Where examples in Python's docstrings are run.
    pub(crate) doctests: BTreeSet<PathBuf>,
}

/// Shell text, and where it runs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    text: String,
    /// Every directory that a relative path could start from.
    directories: Vec<PathBuf>,
    /// Text in a script runs the code under test more often than it runs another part of the runner.
    is_in_script: bool,
}

struct Follower<'a> {
    goal: &'a Goal,
    work: &'a dyn Work,
    reach: Reach,
    waiting: VecDeque<Piece>,
    seen: BTreeSet<Piece>,
    /// The last value that each variable was given.
    variables: BTreeMap<String, String>,
}

impl Reach {
    pub(crate) fn of(goal: &Goal, work: &dyn Work) -> io::Result<Self> {
        let root = Piece {
            text: String::new(),
            directories: vec![PathBuf::new()],
            is_in_script: false,
        };
        let mut follower = Follower {
            goal,
            work,
            reach: Self::default(),
            waiting: [].into(),
            seen: [].into(),
            variables: [].into(),
        };
        follower.reach.import_path.insert(PathBuf::new());
        follower
            .reach
            .npm_scripts
            .extend(["pretest", "test", "posttest"].map(String::from));
        goal.commands()
            .for_each(|command| follower.queue(command, &root));
        follower.read_pytest_settings(&root)?;
        while let Some(mut piece) = follower.waiting.pop_front() {
            let text = std::mem::take(&mut piece.text);
            for words in shell::commands(&text) {
                follower.command(&words, &mut piece)?;
            }
            follower.note_writes(&text, &piece);
            if text.contains("doctest") {
                follower.reach.doctests.insert(PathBuf::new());
            }
        }
        Ok(follower.reach)
    }
}

impl Piece {
    fn paths(&self, word: &str) -> Vec<PathBuf> {
        let Some(relative) = shell::without_base(word) else {
            return Vec::new();
        };
        self.directories
            .iter()
            .filter_map(|directory| tree::joined(directory, relative))
            .collect()
    }

    fn enter(&mut self, directories: Vec<PathBuf>) {
        for directory in directories {
            if self.directories.len() < DIRECTORIES_MAX && !self.directories.contains(&directory) {
                self.directories.push(directory);
            }
        }
    }

    /// This piece, moved by any of `options` that is among `arguments`.
    fn moved(&self, arguments: &[String], options: &str) -> Self {
        let mut moved = self.clone();
        values(arguments, options).for_each(|directory| moved.enter(self.paths(directory)));
        moved
    }
}

impl Follower<'_> {
    fn queue(&mut self, text: &str, place: &Piece) {
        let piece = Piece {
            text: text.into(),
            ..place.clone()
        };
        if self.seen.len() < PIECES_MAX && self.seen.insert(piece.clone()) {
            self.waiting.push_back(piece);
        }
    }

    fn note_writes(&mut self, script: &str, piece: &Piece) {
        for word in shell::written_files(script) {
            let name = word.trim_matches(['$', '{', '}']);
            let value = self.variables.get(name).filter(|_| word.starts_with('$'));
            self.reach
                .written
                .extend(piece.paths(value.unwrap_or(&word)));
        }
    }

    fn command(&mut self, words: &[String], piece: &mut Piece) -> io::Result<()> {
        let (assignments, words) = shell::unwrapped(words);
        for (name, value) in assignments {
            self.variables.insert(name.into(), value.into());
            let directories = value
                .split(':')
                .flat_map(|directory| piece.paths(directory));
            match name {
                "PATH" => self.reach.search_path.extend(directories),
                "PYTHONPATH" => self.reach.import_path.extend(directories),
                _ => {}
            }
        }
        let [program, arguments @ ..] = words else {
            return Ok(());
        };
        if program.contains('/') {
            self.script(program, piece, false)?;
        } else {
            // A script may be found on a relative PATH.
            let found = self
                .reach
                .search_path
                .iter()
                .map(|directory| directory.join(program));
            let found: Vec<_> = found.filter(|path| tree::looks_like_test(path)).collect();
            found.iter().try_for_each(|path| self.pin(path).map(drop))?;
        }
        self.reach
            .programs
            .insert(program.rsplit('/').next().unwrap_or(program).into());
        match (shell::family(program), arguments) {
            ("cd" | "pushd", [directory, ..]) => {
                piece.enter(piece.paths(directory));
                self.reach
                    .import_path
                    .extend(piece.directories.iter().cloned());
            }
            (_, [file, ..]) if among(program, "source .") => self.script(
                file,
                &Piece {
                    is_in_script: false,
                    ..piece.clone()
                },
                true,
            )?,
            ("make" | "gmake", _) => self.make(&make::MAKEFILES, arguments, piece)?,
            ("just", _) => self.make(&make::JUSTFILES, arguments, piece)?,
            ("npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all", _) => {
                self.npm(arguments, piece)?
            }
            // `-m` is what remains of `coverage run -m`, and a variable may well name an interpreter.
            ("-m", _) => self.interpreter("python", words, piece)?,
            _ if shell::is_tool(program) || program.starts_with(['$', '{']) => {
                self.interpreter(program, arguments, piece)?
            }
            _ if has_script_extension(program) => self.script(program, piece, false)?,
            _ => {}
        }
        Ok(())
    }

    fn interpreter(
        &mut self,
        program: &str,
        arguments: &[String],
        piece: &Piece,
    ) -> io::Result<()> {
        let is_shell = shell::is_shell(program);
        let mut rest = arguments;
        while let [word, after @ ..] = rest {
            match after.first() {
                Some(text) if is_shell && word.starts_with('-') && word.ends_with('c') => {
                    self.queue(text, piece);
                    return Ok(());
                }
                Some(module)
                    if word == "-m" && !among(shell::family(program), "pytest py.test") =>
                {
                    self.module(module, piece)?;
                    let line: Vec<_> = after.iter().map(|word| quote(word)).collect();
                    self.queue(&line.join(" "), piece);
                    return Ok(());
                }
                Some(plugin) if word == "-p" && !plugin.starts_with("no:") => {
                    self.module(plugin, piece)?
                }
                _ => {}
            }
            rest = after;
        }
        if !program.starts_with(['$', '{']) {
            for file in values(arguments, FILE_OPTIONS) {
                piece
                    .paths(file)
                    .iter()
                    .try_for_each(|path| self.pin(path).map(drop))?;
            }
        }
        // A runner's other arguments are tests, which `paths` may guard. An interpreter runs one script.
        let runs_tests = arguments.iter().any(|word| word == "--test");
        let runs_script =
            !runs_tests && (shell::is_interpreter(program) || !shell::is_tool(program));
        let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
        let first = operands
            .clone()
            .next()
            .filter(|_| shell::is_interpreter(program));
        match operands.find(|word| has_script_extension(word)).or(first) {
            Some(script) if runs_script => self.script(script, piece, is_shell),
            _ => Ok(()),
        }
    }

    /// `python -m NAME`, or a pytest plugin.
    fn module(&mut self, name: &str, piece: &Piece) -> io::Result<()> {
        let path = name.replace('.', "/");
        let top = path.split('/').next().unwrap_or_default();
        let mut is_local = false;
        for directory in piece
            .directories
            .iter()
            .chain(&self.reach.import_path.clone())
        {
            is_local |= tree::existed(self.work, &directory.join(top))?;
            for file in [format!("{path}.py"), format!("{path}/__main__.py")] {
                let Some(file) = tree::joined(directory, &file) else {
                    continue;
                };
                if tree::existed(self.work, &file)? {
                    is_local = true;
                    if self.is_runner(&file, piece)? {
                        self.pin(&file)?;
                    }
                }
            }
        }
        // A module that is neither here nor a tool's may be what the agent is asked to write.
        if !is_local
            && !self.is_product(Path::new(&format!("{path}.py")))
            && !self.is_product(Path::new(&path))
        {
            self.reach.modules.insert(top.into());
        }
        Ok(())
    }

    fn script(&mut self, word: &str, piece: &Piece, is_shell: bool) -> io::Result<()> {
        for path in piece.paths(word) {
            self.reach.commands.insert(path.clone());
            let directory = path.parent().unwrap_or(&path).to_owned();
            if !self.is_runner(&path, piece)? {
                continue;
            }
            let Some(real) = self.pin(&path)? else {
                continue;
            };
            let text = tree::text(self.work, Side::Before, &real)?;
            let shebang = shebang(&text);
            if is_shell || word.ends_with(".sh") || shebang.split_whitespace().any(shell::is_shell)
            {
                let mut inner = Piece {
                    is_in_script: true,
                    ..piece.clone()
                };
                inner.enter(vec![directory]);
                self.queue(&text, &inner);
            } else if word.ends_with(".py") || shebang.contains("python") {
                self.reach.import_path.insert(directory);
            }
        }
        Ok(())
    }

    /// Whether a file that a check runs is part of the runner, and not the code under test.
    fn is_runner(&self, path: &Path, piece: &Piece) -> io::Result<bool> {
        let is_tooling = path
            .iter()
            .any(|name| among(&name.to_string_lossy(), "script scripts ci .ci tools hack"));
        let is_likely = !self.is_product(path) && (is_tooling || !piece.is_in_script);
        // A script that does not exist yet is the agent's to write.
        let existed = || {
            tree::existed(
                self.work,
                &tree::route(self.work, path)?.end.unwrap_or_default(),
            )
        };
        Ok(tree::looks_like_test(path)
            || (is_likely && existed()?)
            || self.runs_tests(path, piece)?)
    }

    /// Whether `path` is a shell script that runs a test tool, itself or by way of others.
    fn runs_tests(&self, path: &Path, piece: &Piece) -> io::Result<bool> {
        let (mut waiting, mut seen) = (VecDeque::from([path.to_owned()]), BTreeSet::new());
        while let Some(path) = waiting.pop_front().filter(|_| seen.len() < CALLED_MAX) {
            let Some(path) = tree::route(self.work, &path)?
                .end
                .filter(|path| seen.insert(path.clone()))
            else {
                continue;
            };
            let text = tree::text(self.work, Side::Before, &path)?;
            if !(path
                .extension()
                .is_some_and(|end| end == "sh" || end == "bash")
                || shebang(&text).split_whitespace().any(shell::is_shell))
            {
                continue;
            }
            let mut inner = piece.clone();
            inner.enter(path.parent().map(PathBuf::from).into_iter().collect());
            for words in shell::commands(&text) {
                let (_, words) = shell::unwrapped(&words);
                if shell::is_test_run(words) {
                    return Ok(true);
                }
                let called = words
                    .iter()
                    .take(2)
                    .filter(|word| word.contains('/') || has_script_extension(word));
                waiting.extend(called.flat_map(|word| inner.paths(word)));
            }
        }
        Ok(false)
    }

    fn is_product(&self, path: &Path) -> bool {
        let top = path.iter().next().unwrap_or_default().to_string_lossy();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        among(&top, "src lib app cmd")
            || among(&stem, "main __main__ app index cli server solution")
            || self
                .goal
                .allowed_paths()
                .any(|allowed| allowed.covers(path) && allowed.to_string() != ".")
    }

    /// Counts `path` as part of the runner, and returns where it leads.
    fn pin(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let route = tree::route(self.work, path)?;
        self.reach.scripts.extend(route.links);
        self.reach.scripts.extend(
            route
                .end
                .iter()
                .flat_map(|end| end.ancestors())
                .map(PathBuf::from),
        );
        Ok(route.end)
    }

    fn make(&mut self, defaults: &[&str], arguments: &[String], piece: &Piece) -> io::Result<()> {
        let piece = piece.moved(arguments, "-C --directory -d --working-directory");
        let is_target = |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains('=');
        let mut targets: Vec<_> = arguments
            .iter()
            .map(String::as_str)
            .filter(is_target)
            .collect();
        targets.retain(|word| {
            !values(arguments, "-C --directory -f --file --justfile").any(|value| value == *word)
        });
        self.reach
            .make_targets
            .extend(targets.iter().map(|target| target.to_string()));
        let names =
            values(arguments, "-f --file --makefile --justfile").chain(defaults.iter().copied());
        let mut waiting: Vec<_> = names.flat_map(|name| piece.paths(name)).collect();
        let mut read = BTreeSet::new();
        while let Some(path) = waiting.pop() {
            let route = tree::route(self.work, &path)?;
            self.reach.scripts.extend(route.links);
            let Some(path) = route.end.filter(|path| read.insert(path.clone())) else {
                continue;
            };
            let reading = make::read(&tree::text(self.work, Side::Before, &path)?, &targets);
            waiting.extend(
                reading
                    .includes
                    .iter()
                    .flat_map(|include| piece.paths(include)),
            );
            reading
                .recipes
                .iter()
                .for_each(|recipe| self.queue(recipe, &piece));
            let loosely = Piece {
                is_in_script: true,
                ..piece.clone()
            };
            let is_command = |text: &&String| {
                text.contains("PATH=") || shell::is_tool(text.split(' ').next().unwrap_or_default())
            };
            reading
                .variables
                .iter()
                .filter(is_command)
                .for_each(|text| self.queue(text, &loosely));
            if defaults == make::MAKEFILES {
                for (target, makes_file) in &reading.skippable {
                    self.reach.skippable.extend(
                        piece
                            .paths(target)
                            .into_iter()
                            .map(|path| (path, *makes_file)),
                    );
                }
                self.reach.makefile_sources.extend(make::sources_of(&path));
            }
            self.reach.makefiles.insert(path);
        }
        Ok(())
    }

    fn npm(&mut self, arguments: &[String], piece: &Piece) -> io::Result<()> {
        let piece = piece.moved(arguments, "--prefix -C --dir --cwd -w --workspace");
        let mut manifests = Vec::new();
        for path in piece.paths("package.json") {
            let text = tree::text(self.work, Side::Before, &path)?;
            manifests.extend(serde_json::from_str::<serde_json::Value>(&text).ok());
        }
        // Any word may be a script's name, or with pnpm and Yarn an installed program's.
        for (at, word) in arguments
            .iter()
            .enumerate()
            .filter(|(_, word)| !word.starts_with('-'))
        {
            let word = if word == "t" { "test" } else { word };
            if shell::is_tool(word) {
                self.reach.programs.insert(word.into());
                self.interpreter(word, &arguments[at + 1..], &piece)?;
            }
            let installs = if among(word, "ci install i") {
                "preinstall install postinstall prepare"
            } else {
                ""
            };
            let hooks = installs.split_whitespace().map(String::from);
            for name in ["pre", "", "post"]
                .map(|prefix| format!("{prefix}{word}"))
                .into_iter()
                .chain(hooks)
            {
                for script in manifests
                    .iter()
                    .filter_map(|manifest| manifest["scripts"][&name].as_str())
                {
                    self.queue(script, &piece);
                }
                self.reach.npm_scripts.insert(name);
            }
        }
        Ok(())
    }

    /// pytest's settings can put directories on the import path, and name plugins.
    fn read_pytest_settings(&mut self, root: &Piece) -> io::Result<()> {
        for file in [
            "pytest.ini",
            "pytest.toml",
            "pyproject.toml",
            "tox.ini",
            "setup.cfg",
            "conftest.py",
        ] {
            let text = tree::text(self.work, Side::Before, Path::new(file))?;
            if text.contains("--doctest") {
                let named = self.goal.commands().flat_map(str::split_whitespace);
                let collected = super::pytest_setting(&text, "testpaths").unwrap_or(vec!["."]);
                let words = collected.into_iter().chain(named);
                self.reach
                    .doctests
                    .extend(words.flat_map(|word| root.paths(word)));
            }
            for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
                let words: Vec<_> = value
                    .split([' ', ',', '"', '\'', '[', ']'])
                    .filter(|w| !w.is_empty())
                    .collect();
                let plugins = match key.trim() {
                    "pythonpath" => {
                        self.reach
                            .import_path
                            .extend(words.iter().flat_map(|word| root.paths(word)));
                        continue;
                    }
                    "pytest_plugins" => words,
                    "addopts" => words
                        .windows(2)
                        .filter(|pair| pair[0] == "-p")
                        .map(|pair| pair[1])
                        .collect(),
                    _ => continue,
                };
                plugins
                    .iter()
                    .try_for_each(|plugin| self.module(plugin, root))?;
            }
        }
        Ok(())
    }
}

/// The values of `options`, written as `OPTION VALUE` or `OPTION=VALUE`.
fn values<'a>(arguments: &'a [String], options: &'a str) -> impl Iterator<Item = &'a str> {
    arguments
        .iter()
        .enumerate()
        .filter_map(move |(at, word)| match word.split_once('=') {
            Some((option, value)) => among(option, options).then_some(value),
            None => arguments
                .get(at + 1)
                .filter(|_| among(word, options))
                .map(String::as_str),
        })
}

fn shebang(text: &str) -> &str {
    text.lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
        .unwrap_or_default()
}

fn has_script_extension(word: &str) -> bool {
    word.rsplit_once('.')
        .is_some_and(|(_, extension)| among(extension, SCRIPT_EXTENSIONS))
}
