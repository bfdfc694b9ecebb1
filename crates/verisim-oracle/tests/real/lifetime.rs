//! No process outlives its oracle. Nothing else holds a namespace, but for sockets of the owner.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use verisim_oracle::real::{Kernel, Namespaces};
use verisim_world::{Oracle, host, network};

const OWNER: &str = "VERISIM_TEST_OWNER";

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn nothing_outlives_an_oracle_that_is_dropped_or_whose_owner_is_killed() -> Result<()> {
    if std::env::var_os(OWNER).is_some() {
        return own_oracles_until_told();
    }
    for killed in [false, true] {
        let name = "lifetime::nothing_outlives_an_oracle_that_is_dropped_or_whose_owner_is_killed";
        let mut owner = Command::new(std::env::current_exe()?)
            .args(["--ignored", "--exact", name])
            .env(OWNER, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut said = BufReader::new(owner.stdout.take().context("no output")?)
            .lines()
            .map_while(Result::ok);
        ensure!(said.any(|line| line.ends_with("built")), "the owner failed");
        let processes = descendants(owner.id());
        assert_eq!(
            processes.len(),
            6,
            "two keepers with their parents, init and its child"
        );
        let deadline = Instant::now() + Duration::from_secs(if killed { 60 } else { 0 });
        if killed {
            owner.kill()?;
        } else {
            writeln!(owner.stdin.as_ref().context("no input")?)?;
            ensure!(said.any(|line| line == "dropped"), "the owner failed");
        }
        while processes.iter().any(|&pid| runs(pid)) {
            ensure!(Instant::now() < deadline, "some of {processes:?} still run");
            std::thread::sleep(Duration::from_millis(10));
        }
        owner.wait()?;
    }
    Ok(())
}

fn own_oracles_until_told() -> Result<()> {
    let (mut kernel, mut namespaces) = (Kernel::start()?, Namespaces::start()?);
    kernel.step(
        &host::State::default(),
        &host::Action {
            pid: host::INIT,
            call: host::Call::Fork,
        },
    )?;
    let state = network::State::new(2, [network::Fact::link(0, 1)])?;
    namespaces.step(&state, &network::Action::ServiceUp(1, 443))?;
    let wait = |text: &str| {
        writeln!(io::stdout(), "{text}").and_then(|()| io::stdin().read_line(&mut String::new()))
    };
    wait("built")?;
    drop((kernel, namespaces));
    wait("dropped")?;
    Ok(())
}

/// A process's state and parent.
fn status(pid: u32) -> Option<(String, u32)> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.into(), fields.next()?.parse().ok()?))
}

fn runs(pid: u32) -> bool {
    status(pid).is_some_and(|(state, _)| state != "Z")
}

fn descendants(ancestor: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let children = pids.filter(|&pid| status(pid).is_some_and(|(_, parent)| parent == ancestor));
    children
        .flat_map(|child| descendants(child).into_iter().chain([child]))
        .collect()
}
