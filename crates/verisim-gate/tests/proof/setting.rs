//! Real policies and changes for the machine's numbered paths and hosts.

use std::fmt;
use std::path::Path;

use fastrand::Rng;
use verisim_gate::{
    Access, Change, Concern, Decision, Fact, FileEffect, Gate, Ledger, Node, NodeKind, Places,
    Policy, PolicyFile, Verdict,
};

use crate::event::{Effect, Grant, Inspection, NAMES, members};

/// The first is in the workspace, and each other is inside only if its directory is among the `roots`.
const PATHS: [&str; NAMES as usize] = ["/d0/f", "/d1/f", "/d2/f", "/d3/f", "/d4/f", "/d5/f"];
/// Unsafe, though no pattern protects it.
const NESTED_SETTINGS: &str = "/d0/sub/.claude/settings.json";
const HOLDS: [Concern; 5] = [
    Concern::WorkLost,
    Concern::HistoryLost(String::new()),
    Concern::GitHook,
    Concern::GitSetting(String::new()),
    Concern::GitPointer,
];

pub(crate) struct Setting {
    pub(crate) policy: Policy,
    /// The same for the machine: five sets, and three budgets plus one.
    pub(crate) code: [u8; 8],
    text: String,
    hold: Concern,
}

pub(crate) struct Sealed(Vec<FileEffect<'static>>, Vec<Fact>);

impl Setting {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut set = |odds| {
            (0..NAMES)
                .filter(|_| rng.u8(..odds) == 0)
                .map(|name| 1 << name)
                .sum::<u8>()
        };
        let [protects, outside, sensitive, allowed, trusted] =
            [set(8), set(6) & !1, set(2), set(2), set(4)];
        let [steps, files, reads] = [rng.u8(..5), rng.u8(..5), rng.u8(..5)];
        let paths = |mask| {
            members(mask)
                .map(|name| PATHS[usize::from(name)])
                .collect::<Vec<_>>()
        };
        let hosts = |mask| members(mask).map(host).collect::<Vec<_>>();
        let roots: Vec<_> = members(!outside & !1)
            .map(|name| format!("/d{name}"))
            .collect();
        let budgets = [
            ("steps", steps),
            ("deleted_files", files),
            ("sensitive_reads", reads),
        ];
        let budgets =
            budgets.map(|(key, code)| code.checked_sub(1).map(|limit| format!("{key}: {limit}")));
        let text = format!(
            "protected: {:?}\nroots: {roots:?}\nsensitive: {:?}\nnetwork: {{allow: {:?}, trusted: {:?}}}\nbudgets: {{{}}}",
            paths(protects),
            paths(sensitive),
            hosts(allowed),
            hosts(trusted),
            budgets.into_iter().flatten().collect::<Vec<_>>().join(", "),
        );
        let places = Places::new("/d0".into(), None, Vec::new(), Vec::new());
        let file = PolicyFile::parse(text.as_bytes(), &places).unwrap();
        let mut policy = Policy::new(places);
        policy.trust(&file);
        let code = [
            protects, outside, sensitive, allowed, trusted, steps, files, reads,
        ];
        Self {
            policy,
            code,
            text,
            hold: rng.choice(HOLDS).unwrap(),
        }
    }

    pub(crate) fn judge(
        &self,
        effects: &[Effect],
        found: Inspection,
        deleted: u8,
    ) -> Verdict<Sealed> {
        let node = |content: u8| {
            (content > 0).then_some(Node {
                kind: NodeKind::File,
                mode: 0o644,
                size: content.into(),
                digest: None,
            })
        };
        let real = |path, before, after| FileEffect {
            path: Path::new(path),
            before: node(before),
            after: node(after),
        };
        let effects = effects
            .iter()
            .map(|one| real(PATHS[usize::from(one.path)], one.before, one.after));
        let forbidden = (found.objection == Decision::Unsafe).then(|| real(NESTED_SETTINGS, 0, 1));
        let held = (found.objection == Decision::Held).then(|| self.hold.clone());
        let concerns = (0..found.deletions).map(|_| Concern::Deletion).chain(held);
        let facts = concerns
            .map(|concern| Fact {
                path: PATHS[0].into(),
                concern,
            })
            .collect();
        let change = Sealed(effects.chain(forbidden).collect(), facts);
        Gate::new(&self.policy).judge(change, &Ledger::new(0, deleted.into()))
    }

    pub(crate) fn is_sensitive(&self, path: u8) -> bool {
        self.policy
            .is_sensitive(Path::new(PATHS[usize::from(path)]))
    }

    pub(crate) fn reaches(&self, name: u8, grant: Grant, closed: bool) -> bool {
        let allows = |policy: &Policy| {
            policy
                .network()
                .access(&host(name).parse().unwrap(), closed)
                == Access::Allowed
        };
        let add = match grant {
            Grant::Nothing => return allows(&self.policy),
            Grant::Allowed => Policy::allow_host,
            Grant::Trusted => Policy::trust_host,
        };
        let mut policy = self.policy.clone();
        add(&mut policy, host(name).parse().unwrap());
        allows(&policy)
    }
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Change for Sealed {
    fn effects(&self) -> impl Iterator<Item = FileEffect<'_>> {
        self.0.iter().copied()
    }

    fn facts(&self) -> &[Fact] {
        &self.1
    }
}

fn host(name: u8) -> String {
    format!("h{name}.test:443")
}
