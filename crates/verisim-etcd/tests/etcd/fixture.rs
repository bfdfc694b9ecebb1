//! A cluster, a state directory, and a client that goes around the guard.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use verisim_etcd::{Approved, Attempt, Change, Config, Guard, Proposal, Verdict};
use verisim_etcd_client::{Client, Consistency, KeyValue, Operation, Settings, Span, Txn};
use verisim_oracle::real::distributed::LocalEtcd;
use verisim_world::distributed::NodeSet;

/// Long enough for a starved machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Fixture {
    pub(crate) etcd: LocalEtcd,
    pub(crate) other: Client,
    directory: TempDir,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let etcd = LocalEtcd::start().unwrap();
        let settings = Settings {
            endpoints: etcd.endpoints(),
            patience: PATIENCE,
            ..Settings::plain("", PATIENCE)
        };
        Self {
            etcd,
            other: Client::new(settings).unwrap(),
            directory: tempfile::tempdir().unwrap(),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// With every endpoint.
    pub(crate) fn config(&self, more: &str) -> Config {
        self.config_of(
            &self.etcd.endpoints(),
            &format!("timeout_seconds: 30\n{more}"),
        )
    }

    pub(crate) fn config_of(&self, endpoints: &[String], more: &str) -> Config {
        load(
            self.directory.path(),
            &format!("version: 1\nendpoints: {endpoints:?}\n{more}"),
        )
        .unwrap()
    }

    pub(crate) fn guard(&self, more: &str) -> Guard {
        self.guard_of(&self.config(more))
    }

    pub(crate) fn guard_of(&self, config: &Config) -> Guard {
        Guard::open(config, self.path("state"), "task").unwrap()
    }

    pub(crate) fn put(&self, key: &str, value: &str) {
        self.write(vec![Operation::Put(key.into(), value.into(), 0)]);
    }

    pub(crate) fn delete(&self, key: &str) {
        self.write(vec![Operation::Delete(Span::key(key))]);
    }

    /// Puts `count` keys that begin with `prefix`.
    pub(crate) fn fill(&self, prefix: &str, count: usize, value_bytes: usize) {
        let put = |n| {
            Operation::Put(
                format!("{prefix}{n:05}").into(),
                vec![n as u8; value_bytes],
                0,
            )
        };
        let puts: Vec<_> = (0..count).map(put).collect();
        puts.chunks((1_000_000 / value_bytes).clamp(1, 128))
            .for_each(|chunk| self.write(chunk.into()));
    }

    pub(crate) fn write(&self, success: Vec<Operation>) {
        self.other
            .txn(&Txn {
                success,
                ..Txn::default()
            })
            .unwrap();
    }

    pub(crate) fn list(&self, prefix: &str) -> Vec<KeyValue> {
        self.other
            .get(&Span::prefix(prefix), Consistency::Linearizable)
            .unwrap()
            .kvs
    }

    /// Keys, values and leases, without revisions.
    pub(crate) fn contents(&self, prefix: &str) -> Vec<KeyValue> {
        self.list(prefix)
            .into_iter()
            .map(|found| KeyValue {
                mod_revision: 0,
                ..found
            })
            .collect()
    }

    pub(crate) fn value(&self, key: &str) -> Option<String> {
        let found = self
            .other
            .get(&Span::key(key), Consistency::Linearizable)
            .unwrap()
            .kvs
            .pop();
        found.map(|found| String::from_utf8(found.value).unwrap())
    }

    pub(crate) fn grant(&self, lease: i64) {
        self.other
            .administer(
                "lease/grant",
                &json!({ "ID": lease.to_string(), "TTL": "3600" }),
            )
            .unwrap();
    }

    pub(crate) fn revoke(&self, lease: i64) {
        self.other
            .administer("lease/revoke", &json!({ "ID": lease.to_string() }))
            .unwrap();
    }
}

pub(crate) fn load(directory: &Path, text: &str) -> Result<Config, verisim_etcd::Error> {
    std::fs::write(directory.join("etcd.yaml"), text).unwrap();
    Config::load(directory.join("etcd.yaml"))
}

pub(crate) fn nodes<const N: usize>(nodes: [u8; N]) -> NodeSet {
    NodeSet::new(nodes).unwrap()
}

#[track_caller]
pub(crate) fn approved(guard: &Guard, proposal: Proposal) -> Approved<Change> {
    match guard.preview(&proposal).unwrap() {
        Verdict::Safe(approved) => approved,
        other => panic!("not approved: {:?}", other.findings()),
    }
}

#[track_caller]
pub(crate) fn committed(guard: &mut Guard, proposal: Proposal) -> Attempt {
    let attempt = guard.commit(approved(guard, proposal)).unwrap();
    assert!(attempt.is_committed(), "{attempt:?}");
    attempt
}

/// The decision, then each rule with its keys.
#[track_caller]
pub(crate) fn judged(guard: &Guard, proposal: Proposal) -> String {
    let verdict = guard.preview(&proposal).unwrap();
    let findings = verdict
        .findings()
        .iter()
        .map(|finding| format!(" {}: {}", finding.rule(), finding.paths().join(",")));
    verdict.decision().to_string() + &findings.collect::<String>()
}
