//! A witness exposes a host that was restored from a backup: `cargo run --example witness`. It needs `etcd`.

#![allow(clippy::print_stdout)]

use std::path::Path;

use anyhow::{Result, ensure};
use verisim_runtime::etcd::{Config, Witness};
use verisim_runtime::evidence::{Draft, Log, Verifier};
use verisim_runtime::simulation::oracle::real::distributed::LocalEtcd;
use verisim_runtime::simulation::world::distributed::NodeSet;

const HOSTS: [&str; 3] = ["web-1", "web-2", "web-3"];

fn main() -> Result<()> {
    let (mut etcd, directory) = (LocalEtcd::start()?, tempfile::tempdir()?);
    let home = |name: &str| directory.path().join(name);
    std::fs::write(
        home("etcd.yaml"),
        format!(
            "version: 1\nendpoints: {:?}\ntimeout_seconds: 30",
            etcd.endpoints()
        ),
    )?;
    let witness = Witness::new(&Config::load(home("etcd.yaml"))?)?;
    let work = |command: &str| {
        HOSTS.iter().try_for_each(|host| {
            let log = Log::open(&home(host))?;
            log.append(&Draft::new("exec", command))?;
            witness.publish(host, &log).map(drop)
        })
    };

    work("make")?;
    back_up(&home("web-2"), &home("backup"))?;
    etcd.crash(NodeSet::only(0));
    etcd.settle()?;
    work("make deploy")?;
    std::fs::rename(home("web-2"), home("lost"))?;
    std::fs::rename(home("backup"), home("web-2"))?;

    for host in HOSTS {
        let checked = Verifier::new()
            .checkpoint(witness.checkpoint(host)?)
            .verify_log(&Log::open(&home(host))?);
        match &checked {
            Ok(report) => println!("{host}: {} events verified", report.events),
            Err(error) => println!("{host}: {error}"),
        }
        ensure!(
            checked.is_err() == (host == "web-2"),
            "only the restored host should be exposed"
        );
    }
    Ok(())
}

fn back_up(log: &Path, backup: &Path) -> Result<()> {
    std::fs::create_dir(backup)?;
    for file in log.read_dir()? {
        let file = file?;
        std::fs::copy(file.path(), backup.join(file.file_name()))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn the_restored_host_is_exposed() -> Result<()> {
    main()
}
