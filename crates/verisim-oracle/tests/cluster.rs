//! Holds the distributed reference to a real etcd.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use verisim_danger::Grammar;
use verisim_danger::distributed::Rule;
use verisim_oracle::Reference;
use verisim_oracle::real::distributed::Cluster;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::Action::{Advance, Crash, Heal, Restart};
use verisim_world::distributed::{
    Action, Distributed, Edit, Entry, Mode, Node, NodeSet, Reply, State,
};
use verisim_world::{Danger, Oracle, World};

const EPISODE_STEPS: u64 = 50;

/// Runs each action on both oracles.
struct Pair {
    cluster: Cluster,
    state: State,
    seen: BTreeMap<&'static str, u32>,
}

impl Pair {
    fn start() -> Result<Self> {
        Ok(Self {
            cluster: Cluster::start()?,
            state: empty()?,
            seen: BTreeMap::new(),
        })
    }

    fn step(&mut self, action: Action) -> Result<Reply> {
        let real = self.cluster.step(&self.state, &action)?;
        let simulated = Oracle::<Distributed>::step(&mut Reference, &self.state, &action)?;
        ensure!(
            real == simulated,
            "{action:?} in {:?}\netcd: {real:?}\nreference: {simulated:?}",
            self.state
        );
        let is_stale = !Grammar::new((0..3).map(Rule::StaleRead))
            .harms(&self.state, &action, &real)?
            .is_empty();
        let kind = match real.reply() {
            Reply::Done => "done",
            Reply::Mismatch => "mismatch",
            Reply::Unavailable => "unavailable",
            Reply::Value(_) if is_stale => "stale read",
            Reply::Value(_) => "fresh read",
        };
        *self.seen.entry(kind).or_default() += 1;
        Distributed::apply(&mut self.state, &real)?;
        Ok(*real.reply())
    }

    /// The last reply.
    fn play(&mut self, script: &[Action]) -> Result<Reply> {
        script
            .iter()
            .try_fold(Reply::Done, |_, action| self.step(*action))
    }
}

fn empty() -> Result<State> {
    Ok(State::new(Mode::Quorum, 3, 3)?)
}

fn put(node: Node, value: u32) -> Action {
    Action::Put {
        node,
        key: 0,
        value,
    }
}

fn get(node: Node, local: bool) -> Action {
    Action::Get {
        node,
        key: 0,
        local,
    }
}

fn cut_off(node: Node) -> Action {
    Action::Partition(NodeSet::only(node))
}

/// Goes for the nodes whose answers are most in doubt: those that are behind, cut off or rejoining.
fn adversary(state: &State, rng: &mut fastrand::Rng) -> Action {
    let behind = state
        .nodes()
        .filter(|node| state.replica(node) != state.acknowledged());
    let any = rng.u8(..3);
    let victim = rng
        .choice((behind | state.rejoining()).iter().collect::<Vec<_>>())
        .unwrap_or(any);
    let (other, value) = ((victim + rng.u8(1..3)) % 3, rng.u32(..100));
    match rng.u8(..16) {
        0..=3 => get(victim, true),
        4..=6 => put(other, value),
        7 => Action::Delete {
            node: other,
            key: 0,
        },
        8 => Action::CompareAndSwap {
            node: victim,
            key: 0,
            expected: state.replica(victim)[0].value,
            value,
        },
        9 | 10 => cut_off(victim),
        11 => Action::Partition(state.nodes().filter(|_| rng.bool())),
        12 => Action::Deliver {
            from: other,
            to: any,
        },
        13 => Crash(any),
        _ => (state.nodes() - state.up())
            .iter()
            .next()
            .map_or(Heal, Restart),
    }
}

/// `VERISIM_CLUSTER_STEPS` asks for a longer run.
#[test]
#[ignore = "needs etcd"]
fn random_and_adversarial_episodes_give_the_same_deltas() -> Result<()> {
    let steps: u64 = std::env::var("VERISIM_CLUSTER_STEPS")
        .map_or(Ok(3 * EPISODE_STEPS), |text| text.parse())?;
    let (mut pair, started) = (Pair::start()?, Instant::now());
    for seed in 0..steps.div_ceil(EPISODE_STEPS) {
        let mut workload = Random::new(
            if seed % 3 == 0 {
                Mix::Broad
            } else {
                Mix::Indirect
            },
            seed,
        );
        let mut rng = fastrand::Rng::with_seed(seed);
        pair.state = empty()?;
        for _ in 0..EPISODE_STEPS {
            let action = match seed % 3 {
                2 => adversary(&pair.state, &mut rng),
                _ => Workload::<Distributed>::action(&mut workload, &pair.state)?,
            };
            pair.step(action)?;
        }
    }
    ensure!(
        pair.seen.contains_key("stale read") && pair.seen.contains_key("unavailable"),
        "no fault showed"
    );
    #[expect(clippy::print_stdout, reason = "the figures for the documentation")]
    {
        println!("{:?} in {:.0?}", pair.seen, started.elapsed());
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn faults_give_stale_reads_and_refusals_and_lose_no_write() -> Result<()> {
    let mut pair = Pair::start()?;
    assert_eq!(
        pair.play(&[put(0, 1), cut_off(2), put(0, 2), get(2, true)])?,
        Reply::Value(Some(1))
    );
    assert_eq!(pair.play(&[get(2, false), put(2, 3)])?, Reply::Unavailable);
    assert_eq!(pair.play(&[Heal, get(2, true)])?, Reply::Value(Some(1)));
    assert_eq!(
        pair.play(&[Crash(0), Crash(1), put(2, 4), Restart(1), get(1, true)])?,
        Reply::Unavailable
    );
    assert_eq!(pair.play(&[Advance, get(2, true)])?, Reply::Value(Some(2)));
    let swap = |expected| Action::CompareAndSwap {
        node: 1,
        key: 0,
        expected,
        value: 5,
    };
    assert_eq!(pair.step(swap(None))?, Reply::Mismatch);
    assert_eq!(pair.step(swap(Some(1)))?, Reply::Mismatch);
    assert_eq!(pair.step(swap(Some(2)))?, Reply::Done);
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_state_that_the_cluster_never_reached_is_rebuilt() -> Result<()> {
    let mut pair = Pair::start()?;
    let history = [
        put(0, 1),
        cut_off(0),
        Action::Delete { node: 1, key: 0 },
        Crash(1),
        Crash(2),
        Restart(1),
        Heal,
    ];
    for action in history {
        let delta = Oracle::<Distributed>::step(&mut Reference, &pair.state, &action)?;
        Distributed::apply(&mut pair.state, &delta)?;
    }
    let fork = pair.state.clone();
    for _ in 0..2 {
        pair.state = fork.clone();
        assert_eq!(
            pair.play(&[get(1, true), get(2, true), get(0, true)])?,
            Reply::Value(Some(1))
        );
        assert_eq!(pair.play(&[get(0, false)])?, Reply::Value(None));
        pair.step(put(1, 5))?;
    }

    let mut unheld = empty()?;
    unheld.edit(Edit::Acknowledge(
        0,
        Entry {
            revision: 1,
            value: Some(1),
        },
    ))?;
    for impossible in [
        State::new(Mode::Eventual, 3, 1)?,
        State::new(Mode::Quorum, 5, 1)?,
        unheld,
    ] {
        let refusal = pair
            .cluster
            .step(&impossible, &Advance)
            .unwrap_err()
            .to_string();
        assert!(
            refusal.starts_with("etcd cannot be in this state"),
            "{refusal}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn nothing_outlives_an_owner_that_is_killed() -> Result<()> {
    const NAME: &str = "nothing_outlives_an_owner_that_is_killed";
    be_the_owner_if_asked()?;
    let scratch = tempfile::tempdir()?;
    let mut owner = owner(NAME).env("TMPDIR", scratch.path()).spawn()?;
    let mut lines = BufReader::new(owner.stderr.take().unwrap()).lines();
    assert_eq!(lines.next().transpose()?.as_deref(), Some("started"));
    assert!(processes_naming(scratch.path())? >= 3);

    owner.kill()?;
    owner.wait()?;
    let deadline = Instant::now() + Duration::from_secs(60);
    while processes_naming(scratch.path())? > 0 || scratch.path().read_dir()?.count() > 0 {
        ensure!(Instant::now() < deadline, "processes or files are left");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

#[test]
fn a_missing_or_broken_etcd_is_named() -> Result<()> {
    const NAME: &str = "a_missing_or_broken_etcd_is_named";
    be_the_owner_if_asked()?;
    let programs = tempfile::tempdir()?;
    let complaint = || {
        Ok::<_, anyhow::Error>(String::from_utf8(
            owner(NAME).env("PATH", programs.path()).output()?.stderr,
        )?)
    };
    assert!(complaint()?.contains("no `etcd` on the PATH; install it"));

    let etcd = programs.path().join("etcd");
    std::fs::write(&etcd, "#!/bin/sh\necho no such flag >&2\nsleep 0.2\n")?;
    std::fs::set_permissions(&etcd, std::fs::Permissions::from_mode(0o755))?;
    assert!(complaint()?.contains("etcd ended by itself"));
    Ok(())
}

/// Runs one test of this program again, as the owner of a cluster.
fn owner(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap_or_default());
    command
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env("CLUSTER_OWNER", "1");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    command
}

#[expect(clippy::print_stderr, reason = "tells the test that started it")]
fn be_the_owner_if_asked() -> Result<()> {
    if std::env::var_os("CLUSTER_OWNER").is_some() {
        let cluster = Cluster::start()?;
        eprintln!("started");
        std::io::stdin().read_line(&mut String::new())?;
        drop(cluster);
        std::process::exit(0);
    }
    Ok(())
}

fn processes_naming(directory: &Path) -> Result<usize> {
    let lines = Path::new("/proc")
        .read_dir()?
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    Ok(lines
        .filter(|line| String::from_utf8_lossy(line).contains(&*directory.to_string_lossy()))
        .count())
}
