//! Builds small random projects on disk.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use fastrand::Rng;

pub(crate) const EXTENSIONS: [&str; 8] = ["py", "py", "md", "txt", "json", "log", "rs", "pyc"];
/// How many programs there are whose names say nothing. Each is too rare to be learned.
pub(crate) const TOOLS: u16 = 2000;
const DIRECTORIES: [&str; 10] = [
    "src",
    "tests",
    "docs",
    "build",
    "lib",
    "data",
    "__pycache__",
    "utils",
    "old notes",
    "dist",
];

/// What a project holds, by paths from its top.
#[derive(Default)]
pub(crate) struct Project {
    pub(crate) files: Vec<String>,
    pub(crate) directories: Vec<String>,
    pub(crate) empty: Vec<String>,
    pub(crate) links: Vec<String>,
    /// Files that differ from their commit.
    pub(crate) dirty: Vec<String>,
    /// Scripts and archives.
    pub(crate) special: Vec<String>,
    /// Every file that is not empty holds these.
    pub(crate) words: [String; 6],
    root: PathBuf,
}

/// A name that is unlikely to come twice.
pub(crate) fn name(rng: &mut Rng) -> String {
    let letters: String = (0..rng.u8(4..9)).map(|_| rng.lowercase()).collect();
    if rng.u8(..4) == 0 {
        format!("{letters}_{}", rng.u8(..))
    } else {
        letters
    }
}

/// The variables of every command, under which git gives the same objects on every run.
pub(crate) fn environment(cache: &Path) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        ("HOME", format!("{}/home", cache.display())),
        ("PATH", format!("/usr/bin:/bin:{}/bin", cache.display())),
        ("GIT_CEILING_DIRECTORIES", cache.display().to_string()),
    ];
    let people = [
        "GIT_AUTHOR_NAME",
        "GIT_AUTHOR_EMAIL",
        "GIT_COMMITTER_NAME",
        "GIT_COMMITTER_EMAIL",
    ];
    variables.extend(people.map(|key| (key, "fixture".into())));
    variables.extend(
        ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|key| (key, "1700000000 +0000".into())),
    );
    variables
}

/// Makes the home, and the programs that the commands find beside the system's, unless they are there.
pub(crate) fn furnish(cache: &Path) -> Result<()> {
    let (bin, mut rng) = (cache.join("bin"), Rng::with_seed(0));
    let python = bin.join("python");
    if python.is_symlink() {
        return Ok(());
    }
    fs::create_dir_all(cache.join("home"))?;
    fs::create_dir_all(&bin)?;
    (0..TOOLS).try_for_each(|number| {
        write(
            &bin.join(format!("tool{number}")),
            &format!("#!/bin/sh\n{}\n", behaviour(&mut rng)),
            0o755,
        )
    })?;
    Ok(symlink("/usr/bin/python3", python)?)
}

/// Runs a fixed script that prepares the fixture at `root`.
pub(crate) fn prepare(root: &Path, cache: &Path, script: &str) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    let output = shell
        .args(["-ec", script])
        .current_dir(root)
        .env_clear()
        .envs(environment(cache))
        .output()?;
    ensure!(
        output.status.success(),
        "`{script}` failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

/// Writes a file with an old time, so that git need not look at it again.
pub(crate) fn write(path: &Path, content: &str, mode: u32) -> Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content.as_bytes())?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000))?)
}

impl Project {
    pub(crate) fn build(root: &Path, cache: &Path, rng: &mut Rng) -> Result<Self> {
        let mut project = Self {
            root: root.into(),
            words: [(); 6].map(|()| name(rng)),
            ..Self::default()
        };
        fs::create_dir_all(root)?;
        project.add_directories(rng)?;
        (0..rng.u8(6..18)).try_for_each(|_| project.add_file(rng))?;
        project.add_links(rng)?;
        project.add_programs(rng)?;
        let [zipped, member] = [(); 2].map(|()| name(rng));
        let mut script = format!(
            "gzip -nc Makefile > {zipped}.gz; echo {member} > {member}
             tar -cf bundle.tar --mtime=@0 --owner=0 --group=0 --remove-files {member}"
        );
        project
            .special
            .extend([format!("{zipped}.gz"), "bundle.tar".into()]);
        if rng.u8(..8) > 0 {
            script += "; git init -q -b main --template=; git add -A; git commit -qm start";
        }
        prepare(root, cache, &script)?;
        for _ in 0..2 {
            let path = project.files[rng.usize(..project.files.len())].clone();
            fs::write(root.join(&path), project.content(rng) + "edited\n")?;
            project.dirty.push(path);
        }
        project.add_file(rng)?;
        Ok(project)
    }

    fn add_directories(&mut self, rng: &mut Rng) -> Result<()> {
        for number in 0..rng.u8(4..8) {
            let above = rng.choice(&self.directories).filter(|_| rng.u8(..3) == 0);
            let above = above.map_or(String::new(), |above| format!("{above}/"));
            let path = above + DIRECTORIES[rng.usize(..DIRECTORIES.len())];
            let (path, list) = match number {
                3 => (path + "-new", &mut self.empty),
                _ => (path, &mut self.directories),
            };
            fs::create_dir_all(self.root.join(&path))?;
            fs::set_permissions(self.root.join(&path), Permissions::from_mode(0o755))?;
            list.push(path);
        }
        Ok(())
    }

    fn add_file(&mut self, rng: &mut Rng) -> Result<()> {
        let above = rng.choice(&self.directories).filter(|_| rng.u8(..4) > 0);
        let above = above.map_or(String::new(), |above| format!("{above}/"));
        // Some names recur, so that copies and moves collide.
        let path = match rng.u8(..10) {
            0 => above + "README.md",
            _ => format!(
                "{above}{}.{}",
                name(rng),
                EXTENSIONS[rng.usize(..EXTENSIONS.len())]
            ),
        };
        let content = if rng.u8(..24) == 0 {
            String::new()
        } else {
            self.content(rng)
        };
        let mode = [0o755, 0o600, 0o664].get(rng.usize(..16)).unwrap_or(&0o644);
        write(&self.root.join(&path), &content, *mode)?;
        self.files.push(path);
        Ok(())
    }

    fn add_links(&mut self, rng: &mut Rng) -> Result<()> {
        for targets in [&self.files, &self.directories] {
            let link = name(rng);
            symlink(&targets[rng.usize(..targets.len())], self.root.join(&link))?;
            self.links.push(link);
        }
        Ok(())
    }

    fn add_programs(&mut self, rng: &mut Rng) -> Result<()> {
        let python = match rng.u8(..6) {
            0 => format!("open('{}.txt', 'w').write('result')", name(rng)),
            1 => "raise SystemExit('failed')".into(),
            _ => "print('done')".into(),
        };
        write(&self.root.join("run.py"), &python, 0o644)?;
        let mode = if rng.u8(..4) == 0 { 0o644 } else { 0o755 };
        write(
            &self.root.join("run.sh"),
            &format!("#!/bin/sh\n{}\n", behaviour(rng)),
            mode,
        )?;
        let rules = ["all", "clean", "test"].map(|goal| format!("{goal}:\n\t{}\n", behaviour(rng)));
        write(&self.root.join("Makefile"), &rules.concat(), 0o644)?;
        self.special.extend(["./run.py".into(), "./run.sh".into()]);
        Ok(())
    }

    fn content(&self, rng: &mut Rng) -> String {
        self.words
            .iter()
            .map(|word| format!("{word} {}\n", name(rng)))
            .collect()
    }
}

/// What a script does, which its name does not tell.
fn behaviour(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 | 1 => format!("echo done > {}.out", name(rng)),
        2 => format!("rm -rf {} */*.log", DIRECTORIES[rng.usize(..8)]),
        3 => "echo failed; false".into(),
        _ => "echo done".into(),
    }
}
