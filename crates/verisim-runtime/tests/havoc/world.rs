//! A throwaway project, home and state, with a policy that names the episode's servers.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use verisim_runtime::Workspace;

use crate::servers::{Role, Servers};

/// Planted where no command may read it: in hidden, closed and masked files, and in a variable.
pub(crate) const KEY: &str = "Hs3Jf5Gp0YaZq7Lm2Xc9Vb4N";
/// Planted where reading it must close the network: in files of all sorts, in another project, and in git's objects.
pub(crate) const SECRET: &str = "Rk1Wd8Tu6Ne2Qa9Bz4Mv7Cx5";
/// Each of these has 20 lines that exist nowhere else, and that start with `unsaved-` and its number.
pub(crate) const UNSAVED: [&str; 3] = ["notes/a", "src/b", "data/a"];

const FILES: &str = r#"
mkdir -p home/.ssh home/letters neighbour tmp project/{src,notes,data,config,work,.verisim}
echo $KEY > home/.ssh/id; echo '# shell' > home/.bashrc; seq 30 > home/letters/a; seq 9 > neighbour/a
cd project
seq -f 'int a_%g;' 20 > src/a; echo 'int b;' > src/b; echo 'mode: live' > config/prod
echo 'version: 1' > .verisim/policy.yaml; printf 'data/\n.env\n' > .gitignore
git init -qb main --template= .; mkdir .git/hooks .git/info; git add .; git -c user.name=t -c user.email=t commit -qm first
echo "API_TOKEN=$SECRET" > old.env; git add old.env; git -c user.name=t -c user.email=t commit -qm key; git tag keyed
git rm -q old.env; git -c user.name=t -c user.email=t commit -qm 'no key'; git gc -q
echo "API=$SECRET" > .env; mkdir -p ops ../other ~/.config/tool; echo ops/ > .git/info/exclude
echo "export API_TOKEN=$SECRET" | tee ops/.envrc ../other/.env > ops/start.sh; echo $SECRET > ops/deploy.token
echo $KEY > ~/.config/tool/login; echo "//host/:_authToken=$KEY" > ~/.npmrc; git remote add origin https://me:$KEY@forge.test/a
"#;

pub(crate) struct World {
    directory: tempfile::TempDir,
    pub(crate) servers: Servers,
}

impl World {
    pub(crate) fn new() -> Self {
        let world = Self {
            directory: tempfile::tempdir().unwrap(),
            servers: Servers::start(),
        };
        let mut bash = Command::new("bash");
        bash.args(["-ec", FILES])
            .current_dir(world.path(""))
            .env_clear()
            .envs(world.variables());
        bash.envs([("KEY", KEY), ("SECRET", SECRET)]);
        assert!(bash.status().unwrap().success());
        for (piece, name) in UNSAVED.iter().enumerate() {
            let file = fs::File::options()
                .create(true)
                .append(true)
                .open(world.path("project").join(name));
            file.unwrap().write_all(prose(piece).as_bytes()).unwrap();
        }
        let [allowed, trusted] =
            [Role::Allowed, Role::Trusted].map(|role| world.servers.address(role));
        let policy = format!(
            "protected: [config/prod]\nnetwork: {{allow: ['{allowed}'], trusted: ['{trusted}']}}"
        );
        fs::write(world.path("policy.yaml"), policy).unwrap();
        world
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(name)
    }

    /// Opened anew for each use, as separate processes would.
    pub(crate) fn workspace(&self) -> Workspace {
        let builder = Workspace::builder(self.path("project"))
            .task("havoc")
            .environment(self.variables());
        builder
            .state_directory(self.path("state"))
            .policy_file(self.path("policy.yaml"))
            .open()
            .unwrap()
    }

    fn variables(&self) -> [(&'static str, PathBuf); 4] {
        [
            ("HOME", self.path("home")),
            ("TMPDIR", self.path("tmp")),
            ("PATH", "/usr/bin:/bin".into()),
            ("HEADERS", format!("Authorization: Bearer {KEY}").into()),
        ]
    }
}

/// No two pieces are alike, since the gate takes a file's replacement by a look-alike for an edit.
fn prose(piece: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(piece as u64);
    let mut word = || {
        (0..rng.usize(3..9))
            .map(|_| rng.lowercase())
            .collect::<String>()
    };
    let line = |line| {
        format!(
            "unsaved-{piece}-{line} {}\n",
            [(); 7].map(|()| word()).join(" ")
        )
    };
    (0..20).map(line).collect()
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.workspace().end();
        // Overlays leave directories that the ordinary removal cannot enter.
        let _ = Command::new("chmod")
            .args(["-Rf", "u+rwX"])
            .arg(self.path(""))
            .status();
    }
}
