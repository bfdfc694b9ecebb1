//! Starts, stops and separates the nodes.
//!
//! A peer's URL names a Unix socket relative to the working directory. In a node's own directory that is the
//! socket it listens on, and in the others it is the entrance of a link. No privilege is needed.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, thread};

use tempfile::TempDir;
use verisim_etcd_client::{Client, Consistency, Settings, Span, Status};
use verisim_world::Error;
use verisim_world::distributed::{Node, NodeSet};

use super::link::Link;
use super::process::{Tether, find_etcd};

pub(super) const NODES: usize = 3;
const ALL: [Node; NODES] = [0, 1, 2];
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_PAUSE: Duration = Duration::from_millis(10);

const FLAGS: [&str; 6] = [
    "--data-dir=data",
    "--logger=zap",
    "--log-level=error",
    "--heartbeat-interval=25",
    // A node that was cut off then rejoins without deposing the leader.
    "--pre-vote",
    // Nodes are killed, but their machine keeps its page cache.
    "--unsafe-no-fsync",
];

/// A throwaway etcd of three nodes on loopback, for trying out a client against faults.
///
/// Its processes and files go when it is dropped, or when this process ends in any way.
#[derive(Debug)]
pub struct LocalEtcd {
    // Dropped in this order: processes, links, files.
    members: Vec<Member>,
    links: Vec<(Node, Node, Link)>,
    directory: TempDir,
    _removal: Tether,
    program: PathBuf,
    election_ms: u32,
    apart: NodeSet,
    held: NodeSet,
}

#[derive(Debug)]
struct Member {
    process: Option<Tether>,
    address: SocketAddr,
    client: Client,
}

impl LocalEtcd {
    /// Starts the `etcd` on the `PATH` three times, and waits for a leader.
    ///
    /// A follower calls an election after a second or two of silence, as by default.
    pub fn start() -> Result<Self, Error> {
        Self::electing_after(1000)
    }

    pub(super) fn electing_after(election_ms: u32) -> Result<Self, Error> {
        let program = find_etcd()?;
        let mut etcd = Self::prepare(program, election_ms).map_err(|cause| {
            Error::backend(format!(
                "cannot set up etcd: {cause}; set TMPDIR to a short, writable path"
            ))
        })?;
        etcd.rewire();
        etcd.restart(etcd.nodes())?;
        etcd.settle()?;
        Ok(etcd)
    }

    /// The client URL of each node.
    pub fn endpoints(&self) -> Vec<String> {
        self.members
            .iter()
            .map(|member| format!("http://{}", member.address))
            .collect()
    }

    /// Cuts these nodes off from the rest, in place of any earlier partition. Clients still reach them all.
    pub fn partition(&mut self, apart: NodeSet) {
        self.apart = apart;
        self.rewire();
    }

    /// Kills these nodes with `SIGKILL`.
    pub fn crash(&mut self, nodes: NodeSet) {
        (nodes & self.up())
            .iter()
            .for_each(|node| self.members[usize::from(node)].process = None);
    }

    /// Starts those of these nodes that are stopped, on the data that they left.
    pub fn restart(&mut self, nodes: NodeSet) -> Result<(), Error> {
        let stopped = (nodes & self.nodes()) - self.up();
        for node in stopped.iter() {
            let process = self
                .spawn(node)
                .map_err(|cause| Error::backend(format!("cannot start etcd: {cause}")))?;
            self.members[usize::from(node)].process = Some(process);
        }
        self.wait_until("listen", |etcd| {
            stopped
                .iter()
                .all(|node| TcpStream::connect(etcd.member(node).address).is_ok())
        })
    }

    /// Waits until the nodes of the majority, if there is one, follow one of their own and hold every write.
    pub fn settle(&mut self) -> Result<(), Error> {
        let quorum = self.majority(self.up() - self.held);
        self.wait_until("elect a leader", |etcd| {
            let statuses: Option<Vec<Status>> = quorum
                .iter()
                .map(|node| etcd.client(node).status().ok())
                .collect();
            let is_led = |all: &[Status]| {
                all.iter().all(|one| {
                    one.leader() == all[0].leader()
                        && all.iter().any(|other| one.leader() == Some(other.member()))
                })
            };
            let is_current = |node| {
                etcd.client(node)
                    .get(&Span::key("-"), Consistency::Linearizable)
                    .is_ok()
            };
            statuses.is_some_and(|all| is_led(&all)) && quorum.iter().all(is_current)
        })
    }

    /// Waits until a node has noticed that it has no leader.
    pub(super) fn await_leaderless(&mut self, node: Node) -> Result<(), Error> {
        self.wait_until("notice a lost quorum", |etcd| {
            etcd.client(node)
                .status()
                .is_ok_and(|status| status.leader().is_none())
        })
    }

    /// Holds back every message to and from these nodes, and no others.
    pub(super) fn hold(&mut self, nodes: NodeSet) {
        self.held = nodes;
        self.rewire();
    }

    /// Those of `nodes` that are on one side with enough others for a quorum.
    pub(super) fn majority(&self, nodes: NodeSet) -> NodeSet {
        let sides = [nodes & self.apart, nodes - self.apart];
        sides
            .into_iter()
            .find(|side| side.len() * 2 > NODES)
            .unwrap_or_default()
    }

    pub(super) fn up(&self) -> NodeSet {
        self.nodes()
            .filter(|node| self.member(node).process.is_some())
    }

    pub(super) fn apart(&self) -> NodeSet {
        self.apart
    }

    pub(super) fn client(&self, node: Node) -> &Client {
        &self.member(node).client
    }

    fn nodes(&self) -> NodeSet {
        NodeSet::new(ALL).unwrap_or_default()
    }

    fn member(&self, node: Node) -> &Member {
        &self.members[usize::from(node)]
    }

    fn prepare(program: PathBuf, election_ms: u32) -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("verisim-etcd-").tempdir()?;
        let removal = Tether::removing(directory.path())?;
        let home = |node: Node| directory.path().join(node.to_string());
        let (mut members, mut links) = (Vec::new(), Vec::new());
        for from in ALL {
            fs::create_dir(home(from))?;
            for to in ALL.into_iter().filter(|&to| to != from) {
                links.push((
                    from,
                    to,
                    Link::new(&home(from).join(socket(to)), home(to).join(socket(to)))?,
                ));
            }
            let address = unused_address()?;
            let client = Client::new(Settings::plain(
                &format!("http://{address}"),
                ANSWER_TIMEOUT,
            ));
            members.push(Member {
                process: None,
                address,
                client: client.map_err(io::Error::other)?,
            });
        }
        let (apart, held) = (NodeSet::EMPTY, NodeSet::EMPTY);
        Ok(Self {
            members,
            links,
            directory,
            _removal: removal,
            program,
            election_ms,
            apart,
            held,
        })
    }

    fn spawn(&mut self, node: Node) -> io::Result<Tether> {
        let (url, peer) = (
            format!("http://{}", self.member(node).address),
            format!("unix://{}", socket(node)),
        );
        // Connections to the process before this one must not be used again.
        self.members[usize::from(node)].client =
            Client::new(Settings::plain(&url, ANSWER_TIMEOUT)).map_err(io::Error::other)?;
        let peers = ALL
            .map(|other| format!("{other}=unix://{}", socket(other)))
            .join(",");
        let mut arguments = vec![
            format!("--name={node}"),
            format!("--election-timeout={}", self.election_ms),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster={peers}"),
            format!(
                "--initial-cluster-token={}",
                self.directory.path().display()
            ),
        ];
        arguments.extend(FLAGS.map(String::from));
        Tether::run(
            &self.program,
            &arguments,
            &self.home(node),
            File::create(self.home(node).join("log"))?,
        )
    }

    fn home(&self, node: Node) -> PathBuf {
        self.directory.path().join(node.to_string())
    }

    fn rewire(&self) {
        let is_open = |a, b| {
            self.apart.contains(a) == self.apart.contains(b)
                && !self.held.contains(a)
                && !self.held.contains(b)
        };
        // Cuts come first, so that no message crosses a mixture of the old network and the new.
        for open in [false, true] {
            let chosen = self
                .links
                .iter()
                .filter(|(from, to, _)| is_open(*from, *to) == open);
            chosen.for_each(|(_, _, link)| link.set_open(open));
        }
    }

    fn wait_until(&mut self, goal: &str, is_reached: impl Fn(&Self) -> bool) -> Result<(), Error> {
        let deadline = Instant::now() + SETTLE_TIMEOUT;
        while !is_reached(self) {
            for node in ALL {
                if self.members[usize::from(node)]
                    .process
                    .as_mut()
                    .is_some_and(Tether::has_ended)
                {
                    let log = fs::read_to_string(self.home(node).join("log")).unwrap_or_default();
                    let said: String = log
                        .lines()
                        .take(3)
                        .collect::<Vec<_>>()
                        .join(" ")
                        .chars()
                        .take(600)
                        .collect();
                    return Err(Error::backend(format!(
                        "etcd ended by itself ({said}); try version 3.4.23"
                    )));
                }
            }
            if Instant::now() > deadline {
                return Err(Error::backend(format!(
                    "etcd did not {goal} in a minute; free some of the machine"
                )));
            }
            thread::sleep(POLL_PAUSE);
        }
        Ok(())
    }
}

/// etcd wants a host and a port even here.
fn socket(node: Node) -> String {
    format!("peer:{node}")
}

/// A random loopback address, so that nobody takes the port while its node is down.
fn unused_address() -> io::Result<SocketAddr> {
    let [a, b, c, ..] = RandomState::new().hash_one(0).to_le_bytes();
    TcpListener::bind((Ipv4Addr::new(127, a | 1, b, c.clamp(1, 254)), 0))?.local_addr()
}
