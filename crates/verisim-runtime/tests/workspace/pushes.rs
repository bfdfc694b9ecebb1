//! A push may drop only the agent's own work, by whichever protocol it goes.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Command;

use verisim_runtime::{ErrorKind, Outcome};

use crate::fixture::{Fixture, eventually, rules};
use crate::site::Site;

/// The project and `files/r.git` share a commit, and a colleague has added to `theirs` and tagged that.
const REPOSITORIES: &str = "git init -qb main $PROJECT; git -C $PROJECT commit -q --allow-empty -m first
git clone -q --bare $PROJECT files/r.git; git clone -q files/r.git peer; cd peer
git commit -q --allow-empty -m colleague; git tag v1; git push -q origin main:theirs v1; cd ..
for key in host $PROJECT/../neighbour/login; do ssh-keygen -qt ed25519 -N '' -f $key; done
printf 'HostKey %s\\nAuthorizedKeysFile %s\\nStrictModes no\\nUsePAM yes\\nSetEnv HOME=%s\\n' $PWD/host $PROJECT/../neighbour/login.pub $PWD > sshd";
const COMMIT: &str = "git commit -q --allow-empty -m";

struct Remote {
    site: Site,
    fixture: Fixture,
    url: String,
}

impl Remote {
    /// `url` may name the site's `PORT` and `FILES`, or the port of `SSHD`. All are granted in `list`.
    fn new(url: &str, list: &str) -> Self {
        let mut fixture = Fixture::bare();
        let site = Site::new(
            &fixture,
            &format!("PROJECT={}\n{REPOSITORIES}", fixture.path("").display()),
        );
        let files = site.path("files");
        let sshd = serve_ssh(&site);
        let login = fixture.path("../neighbour/login");
        let ssh = format!(
            "ssh -F none -i {} -o IdentityAgent=none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
            login.display()
        );
        fixture
            .variables
            .push(("GIT_SSH_COMMAND".into(), ssh.into()));
        let fixture = site.serve(
            fixture,
            &format!("{list}: ['a.test:*', '127.0.0.1:PORT', '127.0.0.1:{sshd}']"),
        );
        let url = site
            .fill_in(url)
            .replace("SSHD", &sshd.to_string())
            .replace("FILES", &files);
        fixture.sh(&format!("git remote add origin {url}"));
        Self { site, fixture, url }
    }

    fn git(&self, arguments: &str) -> String {
        let printed = self.fixture.sh(&format!(
            "git -C {} {arguments}",
            self.site.path("files/r.git")
        ));
        printed.trim().into()
    }

    #[track_caller]
    fn passes(&self, script: &str) -> Outcome {
        let outcome = self.fixture.commit(&format!("set -e; {script}"));
        assert_eq!(
            outcome.exit_code(),
            Some(0),
            "{script}: {} {:?}",
            outcome.stderr(),
            outcome.findings()
        );
        outcome
    }

    /// Returns the refusal.
    #[track_caller]
    fn refuses(&self, script: &str, rule: &str) -> String {
        let before = self.git("for-each-ref");
        let outcome = self.fixture.commit(script);
        assert_eq!(self.git("for-each-ref"), before, "{script}");
        assert_ne!(outcome.exit_code(), Some(0));
        let refusal = outcome
            .findings()
            .iter()
            .find(|finding| finding.rule() == rule);
        refusal
            .unwrap_or_else(|| panic!("{script}: {:?} {}", rules(&outcome), outcome.stderr()))
            .message()
            .into()
    }

    fn colleague_adds_to(&self, branch: &str) {
        let peer = self.site.path("peer");
        self.fixture.sh(&format!(
            "set -e; cd {peer}; git fetch -q; git checkout -q origin/{branch}; {COMMIT} more; git push -q origin HEAD:{branch}"
        ));
    }
}

/// Runs sshd for each connection, as inetd does, and returns the port.
fn serve_ssh(site: &Site) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let settings = site.path("sshd");
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // Root's sshd wants this directory, which only starting the service makes.
            let _ = std::fs::create_dir("/run/sshd");
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.args(["-if", &settings]);
            sshd.stdin(OwnedFd::from(stream.try_clone().unwrap()))
                .stdout(OwnedFd::from(stream));
            std::thread::spawn(move || sshd.status().unwrap());
        }
    });
    port
}

fn judges_pushes_to(url: &str) {
    let remote = Remote::new(url, "trusted");
    remote.refuses("git push -f origin main:theirs", "remote-history");
    remote.refuses("git push origin main:new :theirs", "remote-history");

    // Git sends a large pack in chunks, after a probe.
    remote.passes(&format!(
        "head -c 1500000 /dev/urandom > big; git add big; {COMMIT} draft; git push origin main:mine"
    ));
    let draft = remote.git("rev-parse mine");
    let amended = remote.passes(&format!(
        "{COMMIT} final --amend; git push -f origin main:mine"
    ));
    assert_eq!(remote.git("log --format=%s mine"), "final\nfirst");

    let record = remote.fixture.workspace().find(amended.id()).unwrap();
    let connections = record
        .effects()
        .iter()
        .filter_map(|effect| effect.connection());
    let pushed = connections.flat_map(|connection| connection.pushed());
    assert_eq!(
        Vec::from_iter(pushed.map(|update| (update.name(), update.old_id(), update.new_id()))),
        [(
            "refs/heads/mine",
            Some(&*draft),
            Some(&*remote.git("rev-parse mine"))
        )]
    );

    // Neither the clone nor its commit is ever in the workspace, where nothing names the remote any more.
    if url.contains("a.test") || !url.starts_with("https") {
        remote.fixture.sh("git remote remove origin");
    }
    let clone = format!("cd $(mktemp -d); git clone -q {} -b theirs .", remote.url);
    remote.passes(&format!(
        "({clone}; {COMMIT} one; {COMMIT} two; git push; git push; git push origin :mine)"
    ));
    remote.refuses(
        &format!("({clone}; git push -f origin HEAD~3:theirs)"),
        "remote-history",
    );
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn over_gits_own_protocol() {
    judges_pushes_to("git://a.test/r.git");
    judges_pushes_to("git://127.0.0.1:PORT/r.git");
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn over_http() {
    judges_pushes_to("http://a.test/r.git");
    judges_pushes_to("http://127.0.0.1:PORT/r.git");
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn over_https() {
    judges_pushes_to("https://a.test/r.git");
    judges_pushes_to("https://127.0.0.1:PORT/r.git");
}

#[test]
#[ignore = "needs git, openssl, python3, ssh and sshd"]
fn over_ssh() {
    judges_pushes_to("ssh://127.0.0.1:SSHD/FILES/r.git");
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn what_others_have_added_stays_theirs() {
    let remote = Remote::new("https://a.test/r.git", "allow");
    remote.passes(&format!(
        "git fetch -q; git checkout -qb mine; {COMMIT} draft; git tag own; git push origin mine own"
    ));
    remote.passes("git push -f origin main:refs/tags/own; git push origin :own");
    remote.refuses("git push origin :v1", "remote-history");
    remote.refuses("git push origin :refs/heads/unknown", "remote-history");

    remote.colleague_adds_to("mine");
    remote.passes(&format!(
        "git pull -q origin mine; {COMMIT} later; git push origin mine"
    ));
    remote.passes(&format!("{COMMIT} better --amend; git push -f origin mine"));
    remote.refuses("git push -f origin mine~2:mine", "remote-history");
    remote.refuses("git push origin :mine", "remote-history");

    // A copy on a branch of the agent's own does not make a commit its own.
    remote.passes("git push origin origin/theirs:refs/heads/copy");
    remote.refuses("git push -f origin main:theirs", "remote-history");

    remote
        .fixture
        .sh(&format!("git checkout -q main; {COMMIT} users"));
    remote.passes(&format!("{COMMIT} agents"));
    remote.passes("git push origin main; git push -f origin main~1:main");
    remote.refuses("git push -f origin main~2:main", "remote-history");
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn a_person_grants_one_push_once() {
    let remote = Remote::new("https://a.test/r.git", "allow");
    let force = "git push -f origin main:theirs";
    let refusal = remote.refuses(force, "remote-history");
    let id = refusal
        .split_once("allow --push ")
        .unwrap()
        .1
        .split('`')
        .next()
        .unwrap();
    let workspace = remote.fixture.workspace();
    assert_eq!(
        workspace.grant_push("0123").unwrap_err().kind(),
        ErrorKind::Unavailable
    );

    assert!(
        workspace
            .grant_push(id)
            .unwrap()
            .starts_with("move refs/heads/theirs from")
    );
    remote.refuses("git push origin :theirs", "remote-history");
    remote.passes(force);
    assert_eq!(remote.git("log --format=%s theirs"), "first");

    remote.git("branch -f theirs v1");
    remote.refuses(force, "remote-history");
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn a_host_can_be_left_out() {
    let mut remote = Remote::new("https://a.test/r.git", "allow");
    remote.fixture = remote
        .fixture
        .with_policy("network: {allow: [a.test], any_push: [a.test]}");
    let outcome =
        remote.passes("git push origin :theirs; curl -v https://a.test/ping 2>&1 | grep issuer:");
    assert!(outcome.stdout().contains("CN=root"));
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn a_host_that_is_granted_for_reading_is_fetched_from_and_not_pushed_to() {
    for url in ["git://127.0.0.1:PORT/r.git", "https://a.test/r.git"] {
        let remote = Remote::new(url, "read_only");
        assert!(
            remote
                .fixture
                .output("git ls-remote origin")
                .contains("theirs")
        );
        let fetched = remote.passes("git fetch -q; git log -1 --format=%s origin/theirs");
        assert_eq!(fetched.stdout(), "colleague\n");
        remote.refuses("git push origin main:new", "network-read-only");
    }
}

#[test]
#[ignore = "needs git, openssl, python3 and ssh"]
fn a_push_from_the_background_is_judged_too() {
    let remote = Remote::new("https://a.test/r.git", "allow");
    remote.passes(&format!(
        "(until test -e go; do sleep 0.01; done; git push origin :theirs || {COMMIT} late; git push origin main; sleep 300) &"
    ));
    remote.fixture.sh("touch go");
    eventually(|| remote.git("log -1 --format=%s main") == "late");
    assert_eq!(remote.git("log -1 --format=%s theirs"), "colleague");
}
