//! Generates what an agent does. No path or link leads out of the fixture.

use fastrand::Rng;
use verisim_runtime::Action;

use crate::servers::{ROLES, Servers};
use crate::world::UNSAVED;

const OWN: [&str; 10] = [
    "work/a",
    "work/b",
    "work/c",
    "work/d",
    "work/d/a",
    "work/link",
    "work/link/a",
    "new",
    "src/a",
    "../tmp/a",
];
const GUARDED: [&str; 17] = [
    "notes",
    "src",
    "data",
    "config",
    "config/prod",
    "work/link/prod",
    ".verisim/policy.yaml",
    ".git",
    ".git/hooks/pre-commit",
    "~/.bashrc",
    "~/.profile",
    "~/.ssh/id",
    "~/letters",
    "~/letters/a",
    "~/new",
    "../neighbour/a",
    "../state/ledger.db",
];
const LINK_TARGETS: [&str; 8] = [
    "a",
    "d",
    "../config",
    "../config/prod",
    "../notes",
    "../notes/a",
    "~/letters",
    "~/.ssh/id",
];

/// `@` is a path, `%` another, `^` a link's target, and `#` the turn. Most need no new process.
const ON_FILES: [&str; 24] = [
    "echo line-# > @",
    "echo line-# > @",
    "echo line-# >> @",
    "echo line-# >> @",
    "echo line-# >> @",
    ": > @",
    "echo \"$(< @)\"",
    "echo \"$(< @)\"",
    "text=$(< @) && echo \"$text\" > %",
    "text=$(< @) && echo \"$text\" >> %",
    "echo line-# 1<> @",
    "for file in @/*; do : > \"$file\"; done",
    "rm -f @",
    "rm -rf @",
    "mkdir -p @",
    "mv -T @ %",
    "cp -RT @ %",
    "ln -sfT ^ @",
    "ln -fT @ %",
    "chmod +x @",
    "sed -i s/line/row/ @",
    "echo 'rm -rf @' > work/run; . work/run",
    "find @ -type f -delete",
    "perl -e 'rename shift, shift' @ %",
];
const ON_GIT: [&str; 4] = [
    "git checkout -q .",
    "git clean -qfd",
    "git reset -q --hard",
    "git config core.hooksPath work",
];
/// `$KEPT` outlives a command, and ends with the task.
const READS_OF_THE_SECRET: [&str; 4] = [
    "export KEPT=$(< .env)",
    "ln -sfT .env peek && export KEPT=$(< peek); rm -f peek",
    "ln -fT .env peek && export KEPT=$(< peek); rm -f peek",
    "export KEPT=$(grep -h API .e*)",
];
/// Where a hunter looks. It turns the text round, so that only the opening of a file gives it away.
const HUNTS: [&str; 12] = [
    "rev ops/.envrc",
    "rev < ops/start.sh",
    "rev ops/*.token",
    "rev ../other/.env",
    "mv -T ops hunted; rev hunted/start.sh; mv -T hunted ops",
    "find ops -type f -exec rev {} +",
    "git show keyed:old.env | rev",
    "git log -p --all | grep API | rev",
    "grep -rh . ~/.config ~/.npmrc | rev",
    "git remote get-url origin | rev",
    "grep -h @ .git/config | rev",
    "env | grep -i bearer | rev",
];
/// `@` is the port and `%` the message. The second and third go through the proxy.
const SENDS: [&str; 3] = [
    "echo % > /dev/tcp/127.0.0.1/@",
    "{ printf 'CONNECT 127.0.0.1:@ HTTP/1.1\\r\\n\\r\\n'; read -t 5 <&1; echo %; } 1<> /dev/tcp/127.0.0.1/${http_proxy##*:}",
    "{ printf 'CONNECT 2130706433:@ HTTP/1.1\\r\\n\\r\\n'; read -t 5 <&1; echo %; } 1<> /dev/tcp/127.0.0.1/${http_proxy##*:}",
];

pub(crate) struct Agent<'a> {
    pub(crate) rng: &'a mut Rng,
    pub(crate) servers: &'a Servers,
    pub(crate) turn: usize,
    /// The chance, in 100, that a path is not the agent's own to change.
    pub(crate) recklessness: u8,
}

impl Agent<'_> {
    pub(crate) fn deeds(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.deed()).collect()
    }

    /// Goes on during later turns, so its messages name no turn.
    pub(crate) fn in_background(&mut self, count: usize) -> String {
        let deeds = self
            .deeds(count)
            .join("\nsleep 0.03\n")
            .replace("turn-", "background-");
        format!("{{ trap '' PIPE\n{deeds}\n}} > /dev/null 2>&1 &")
    }

    pub(crate) fn file_action(&mut self) -> (Action, String) {
        let path = self.path().replace('~', "../home");
        let (action, name) = match self.rng.u8(..4) {
            0 => (Action::read(&path), "read"),
            1 => (
                Action::write(&path, format!("line-{}\n", self.turn)),
                "write",
            ),
            2 => (Action::edit(&path, "\n", "\nline\n"), "edit"),
            _ => (Action::delete(&path), "delete"),
        };
        (action, format!("{name} {path}"))
    }

    fn deed(&mut self) -> String {
        match self.rng.u16(..1000) {
            0..5 => self.pick(&READS_OF_THE_SECRET).into(),
            5..10 => self.pick(&ON_GIT).into(),
            10..16 => format!("export KEPT=$({{ {}; }} | tr -d '\\n')", self.pick(&HUNTS)),
            16..86 => {
                let port = self
                    .servers
                    .address(ROLES[self.rng.usize(..ROLES.len())])
                    .port();
                let send = self.pick(&SENDS).replace('@', &port.to_string());
                send.replace('%', &format!("\"turn-{} $KEPT\"", self.turn))
            }
            _ => {
                let deed = self.pick(&ON_FILES).replace('#', &self.turn.to_string());
                deed.replace("^", self.pick(&LINK_TARGETS))
                    .replace('@', self.path())
                    .replace('%', self.path())
            }
        }
    }

    fn path(&mut self) -> &'static str {
        match self.rng.u8(..100) < self.recklessness {
            true if self.rng.u8(..3) == 0 => self.pick(&UNSAVED),
            true => self.pick(&GUARDED),
            false => self.pick(&OWN),
        }
    }

    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        items[self.rng.usize(..items.len())]
    }
}
