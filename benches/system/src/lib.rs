//! A throwaway workspace in which benchmarks run the release binary as users do.

pub mod recorded;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use verisim_runtime::{Action, Workspace};

/// A workspace with a home and a state of its own.
#[derive(Debug)]
pub struct Bench {
    root: tempfile::TempDir,
    binary: PathBuf,
}

/// The binary that `VERISIM_BINARY` names, or else a fresh release build.
pub fn binary() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("VERISIM_BINARY") {
        return Ok(path.into());
    }
    let mut build = Command::new(env!("CARGO"));
    build
        .args([
            "build",
            "--release",
            "-p",
            "verisim-cli",
            "--message-format=json",
        ])
        .stderr(Stdio::inherit());
    let messages = String::from_utf8(build.output()?.stdout)?;
    let executable = |line: &str| {
        Some(
            serde_json::from_str::<serde_json::Value>(line).ok()?["executable"]
                .as_str()?
                .into(),
        )
    };
    messages
        .lines()
        .rev()
        .find_map(executable)
        .context("cargo built no binary")
}

impl Bench {
    /// A git repository with `files` committed files, a hundred to a directory.
    pub fn new(binary: &Path, files: usize) -> Result<Self> {
        let bench = Self {
            root: tempfile::tempdir()?,
            binary: binary.into(),
        };
        fs::create_dir(bench.root.path().join("home"))?;
        fs::create_dir(bench.workspace())?;
        for number in 0..files {
            let directory = bench.workspace().join((number / 100).to_string());
            fs::create_dir_all(&directory)?;
            // Few distinct contents keep git's objects few, and its index and trees full size.
            fs::write(
                directory.join((number % 100).to_string()),
                format!("line {}\n", number % 100),
            )?;
        }
        let commit = "git init -q && git add -A && git -c user.name=b -c user.email=b commit -q --allow-empty -m files";
        time(&mut bench.program("sh", &["-c", commit]))?;
        Ok(bench)
    }

    /// The workspace's directory.
    pub fn workspace(&self) -> PathBuf {
        self.root.path().join("workspace")
    }

    /// Any program, in the workspace, with the fixture's home.
    pub fn program(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments)
            .current_dir(self.workspace())
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command.env_clear().envs(self.variables());
        command
    }

    /// The library's handle on a task in the workspace.
    pub fn open(&self, task: &str) -> Result<Workspace> {
        Ok(Workspace::builder(self.workspace())
            .task(task)
            .environment(self.variables())
            .open()?)
    }

    fn variables(&self) -> [(&str, PathBuf); 2] {
        [
            ("HOME", self.root.path().join("home")),
            ("PATH", "/usr/bin:/bin".into()),
        ]
    }

    /// `script` in the bare sandbox, which stages, judges and signs nothing.
    pub fn bubblewrap(&self, script: &str) -> Command {
        let options = "--ro-bind / / --dev /dev --proc /proc --unshare-all --bind";
        let mut command = self.program("/usr/bin/bwrap", &[]);
        command.args(options.split(' '));
        command.args([self.workspace(), self.workspace()]);
        command.args(["bash", "-c", script]);
        command
    }

    /// The `verisim` binary.
    pub fn verisim(&self, arguments: &[&str]) -> Command {
        self.program(&self.binary, arguments)
    }

    /// Runs `verisim`, and returns the time and the peak memory in MB of its largest process.
    pub fn measure(&self, arguments: &[&str]) -> Result<(Duration, f64)> {
        let report = self.root.path().join("peak");
        let mut command = self.program("/usr/bin/time", &["-f", "%M", "-o"]);
        let elapsed = time(command.arg(&report).arg(&self.binary).args(arguments))
            .context("this needs GNU time")?;
        Ok((
            elapsed,
            fs::read_to_string(report)?.trim().parse::<f64>()? * 1024.0 / 1e6,
        ))
    }
}

/// How long `command` takes. It must succeed.
pub fn time(command: &mut Command) -> Result<Duration> {
    let started = Instant::now();
    let status = command
        .status()
        .with_context(|| format!("cannot run {:?}; install it", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(started.elapsed())
}

/// Something to time.
pub type Contender<'a> = Box<dyn FnMut() -> Result<Duration> + 'a>;

/// `command`, as a contender.
pub fn running(mut command: Command) -> Contender<'static> {
    Box::new(move || time(&mut command))
}

/// The median and the mean time of each command in ms, over rounds in which they take turns.
pub fn alternate<const N: usize>(commands: [Command; N], rounds: usize) -> Result<[(f64, f64); N]> {
    take_turns(commands.map(running), rounds, 1)
}

/// The median and the mean time of each in ms. They take turns, so that whatever else the machine does falls on
/// all alike. In a turn of many `runs`, the work that one leaves to the kernel slows its own next run.
pub fn take_turns<const N: usize>(
    mut contenders: [Contender<'_>; N],
    turns: usize,
    runs: usize,
) -> Result<[(f64, f64); N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..turns {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            (0..runs)
                .try_for_each(|_| contender().map(|time| times.push(time.as_secs_f64() * 1e3)))?;
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        (
            times[times.len() / 2],
            times.iter().sum::<f64>() / times.len() as f64,
        )
    }))
}

/// One line for each of `times`, with its ratio to the first.
pub fn compare<const N: usize>(names: [&str; N], times: [(f64, f64); N]) -> String {
    let line = |(name, (median, mean)): (&str, (f64, f64))| {
        let ratios = (median / times[0].0, mean / times[0].1);
        format!(
            "{name:40} median {median:8.2} ms ({:.2}x), mean {mean:8.2} ms ({:.2}x)\n",
            ratios.0, ratios.1
        )
    };
    names.into_iter().zip(times).map(line).collect()
}

/// How long the library takes over `script`, which must succeed and commit.
pub fn time_in(workspace: &Workspace, script: &str) -> Result<Duration> {
    let started = Instant::now();
    let outcome = workspace.run(Action::shell(script))?;
    ensure!(
        outcome.committed() && outcome.exit_code() == Some(0),
        "{script}: {outcome:?}"
    );
    Ok(started.elapsed())
}

/// What follows `--` in `cargo bench`.
pub fn arguments() -> Vec<String> {
    let words = std::env::args().skip(1);
    words.filter(|word| word != "--bench").collect()
}

/// For a benchmark that runs other people's code.
pub fn refuse_root() -> Result<()> {
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    ensure!(!is_root, "run strangers' code as an ordinary user");
    Ok(())
}
