//! A day's work on a throwaway project, which takes every way that the machine has.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use verisim_task::{Action, FileAccess, Grant, Outcome, Restore, Status, Workspace};

const FILES: &str = "
mkdir -p home tmp project/src project/out; cd project
seq -f 'int a_%g;' 20 > src/a.c; echo out/ > .gitignore
git init -qb main --template= .; mkdir .git/hooks; git add .; git -c user.name=t -c user.email=t commit -qm first
seq -f 'journal entry %g' 40 > journal.md; seq -f 'plan, step %g' 30 > plan.md; seq 99 > out/best.pt
seq -f 'idea %g' 30 > ideas.md; seq -f 'draft %g' 30 > draft.md
";

pub(crate) struct Day {
    directory: tempfile::TempDir,
}

impl Day {
    pub(crate) fn work() -> Self {
        let day = Self {
            directory: tempfile::tempdir().unwrap(),
        };
        let mut bash = Command::new("bash");
        bash.args(["-ec", FILES]).current_dir(day.path(""));
        assert!(
            bash.env_clear()
                .envs(day.variables())
                .status()
                .unwrap()
                .success()
        );

        day.let_versions_go();
        let workspace = day.workspace("version: 1");
        decide_what_waits(&workspace);
        day.get_things_back(&workspace);
        workspace.end().unwrap();
        day
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(name)
    }

    fn let_versions_go(&self) {
        let workspace = self.workspace("retention: {kept_days: 0}");
        commit(&workspace, "echo 'idea 31' >> ideas.md");
        assert_eq!(workspace.status().unwrap().expiring.len(), 1);
        workspace.gc().unwrap();

        let workspace = self.workspace("version: 1");
        commit(&workspace, "echo 'draft 31' >> draft.md");
        commit(&workspace, "mv draft.md text.md");
        assert_eq!(workspace.dismiss_path("text.md").unwrap().versions, 1);
    }

    fn get_things_back(&self, workspace: &Workspace) {
        let loss = commit(workspace, "rm -r out");
        let restored = workspace.restore(&Restore::new("out/best.pt").from(loss.id()));
        assert!(restored.unwrap().committed());

        let touch = commit(workspace, "chmod 600 ideas.md");
        let copy = Restore::new("ideas.md").from(touch.id()).to("ideas.old");
        assert!(workspace.restore(&copy).unwrap().committed());

        let edit = commit(workspace, "sed -i 's/step 2$/step two/' plan.md");
        assert!(workspace.undo(edit.id()).unwrap().committed());
        commit(workspace, "echo scratch > scratch.txt");
        assert!(!workspace.answer("undo", "{}", None).is_error());

        workspace.mark("noon").unwrap();
        commit(
            workspace,
            "echo 'int b;' >> src/a.c; echo scratch > scratch.txt",
        );
        commit(workspace, "mv plan.md src/plan.md; rm scratch.txt");
        commit(workspace, "echo 'plan, step 31' >> src/plan.md");
        assert!(workspace.rewind("noon").unwrap().committed());

        // The user's own edit is a gap, and the version that it makes is theirs.
        let text = fs::read_to_string(self.path("project/plan.md")).unwrap();
        fs::write(self.path("project/plan.md"), format!("{text}by hand\n")).unwrap();
        let edited = format!("{text}by hand\nby a client\n");
        let permit = workspace.permit(FileAccess::write([(
            "plan.md",
            Some(edited.clone().into()),
        )]));
        assert_eq!(permit.unwrap().status(), Status::Permitted);
        fs::write(self.path("project/plan.md"), edited).unwrap();
        workspace.confirm(["plan.md"]).unwrap();
    }

    fn workspace(&self, policy: &str) -> Workspace {
        fs::write(self.path("policy.yaml"), policy).unwrap();
        Workspace::builder(self.path("project"))
            .task("day")
            .environment(self.variables())
            .state_directory(self.path("state"))
            .policy_file(self.path("policy.yaml"))
            .open()
            .unwrap()
    }

    fn variables(&self) -> [(&'static str, PathBuf); 3] {
        [
            ("HOME", self.path("home")),
            ("TMPDIR", self.path("tmp")),
            ("PATH", "/usr/bin:/bin".into()),
        ]
    }
}

impl Drop for Day {
    fn drop(&mut self) {
        // Overlays leave directories that the ordinary removal cannot enter.
        let _ = verisim_stage::remove_tree(&self.path("state"));
    }
}

fn decide_what_waits(workspace: &Workspace) {
    let held = workspace.run(Action::shell("rm journal.md")).unwrap();
    assert_eq!(held.status(), Status::Held);
    assert!(workspace.approve(held.id()).unwrap().committed());

    let unwanted = workspace.run(Action::shell("rm ideas.md")).unwrap();
    workspace.discard(unwanted.id()).unwrap();

    let install = commit(
        workspace,
        "echo 1 > installed; git config core.hooksPath .husky",
    );
    commit(workspace, "git remote add later ../later");
    assert!(
        workspace
            .approve(install.set_aside().unwrap())
            .unwrap()
            .committed()
    );

    workspace.grant(Grant::new("127.0.0.1:9")).unwrap();
}

fn commit(workspace: &Workspace, script: &str) -> Outcome {
    let outcome = workspace.run(Action::shell(script)).unwrap();
    assert!(outcome.committed(), "{script}: {:?}", outcome.findings());
    outcome
}
