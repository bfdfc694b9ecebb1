//! The proxy beside a direct loopback connection, taking turns with it.
//!
//! The proxy is a process of its own, with a soft limit of 1024 descriptors. Its judge follows a policy and
//! reads an inotify descriptor for each question, as a task's does.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use rustix::fs::inotify;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use verisim_egress::{Judge, NODE_PRELOAD, Proxy, Refusal, Settings};
use verisim_gate::{Access, Places, Policy, Rule, Target};
use verisim_sandbox::{Host, Layer, Sandbox, Spec, Starting};

const CONNECTIONS: usize = 1000;
const STREAMS: usize = 9;
const STREAM_BYTES: usize = 256 << 20;
const CROWD: usize = 1000;
const CROWD_BYTES: usize = 256 << 10;
const BLOCK_BYTES: usize = 256 << 10;

fn main() {
    if let Some(server) = std::env::args()
        .nth(1)
        .and_then(|argument| argument.parse().ok())
    {
        return be_the_proxy(server);
    }
    limit_descriptors(getrlimit(Resource::Nofile).maximum);
    let server = serve();
    let (proxy, ways) = start_proxy(server);
    let names = ["direct", "forwarded", "CONNECT"];
    let mut spent = processor_seconds(&proxy);
    let mut lap = || {
        let before = std::mem::replace(&mut spent, processor_seconds(&proxy));
        spent - before
    };
    report(
        "connect and one round trip, ms",
        names,
        CONNECTIONS,
        |way| 1e3 * seconds(|| ask(&ways[way].open(), 0, 1)),
    );
    println!(
        "  the proxy's processor time: {:.3} ms a connection",
        1e3 * lap() / (2 * CONNECTIONS) as f64
    );
    for (title, up, down) in [
        ("upload, GB/s", STREAM_BYTES, 1),
        ("download, GB/s", 0, STREAM_BYTES),
    ] {
        report(title, names, STREAMS, |way| {
            STREAM_BYTES as f64 / 1e9 / seconds(|| ask(&ways[way].open(), up, down))
        });
        println!(
            "  the proxy's processor time: {:.3} s a GB",
            1e9 * lap() / (2 * STREAMS * STREAM_BYTES) as f64
        );
    }
    crowd(server);
    sandboxes(server);
}

fn crowd(server: SocketAddr) {
    let (proxy, [.., tunnel]) = start_proxy(server);
    let streams: Vec<_> = (0..CROWD).map(|_| tunnel.open()).collect();
    thread::scope(|scope| {
        for stream in &streams {
            scope.spawn(|| ask(stream, CROWD_BYTES, CROWD_BYTES));
        }
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap()
        .trim();
    println!("{CROWD} connections at once, 256 KiB each way on each: peak resident memory {peak}");
}

/// What grants cost a command that makes no connection.
fn sandboxes(server: SocketAddr) {
    let (host, lower) = (Host::probe().unwrap(), tempfile::tempdir().unwrap());
    let judge = Arc::new(ByPolicy::new(server));
    let unused_proxy = |sandbox: &Sandbox| {
        let listeners = sandbox.listen(&[server]).unwrap();
        sandbox
            .provide("node.cjs", NODE_PRELOAD.as_bytes())
            .unwrap();
        Proxy::new(
            listeners.proxy,
            listeners.forwards,
            &[],
            judge.clone(),
            Settings::default(),
        )
        .unwrap()
        .stop()
    };
    let names = [
        "no grants",
        "an unused grant",
        "inotify closed by the host",
        "inotify deposited",
    ];
    report("a sandbox's start and end, ms", names, 100, |way| {
        let scratch = tempfile::tempdir().unwrap();
        let spec = Spec::new(scratch.path()).layers([Layer::whole(lower.path())]);
        // Lets the last sandbox's teardown finish, which would otherwise be charged to this one.
        thread::sleep(std::time::Duration::from_millis(20));
        1e3 * seconds(|| {
            let sandbox = Starting::new(spec, host).unwrap().ready().unwrap();
            let watcher = (way >= 2).then(watcher);
            watcher.iter().for_each(|fd| {
                _ = inotify::add_watch(fd, lower.path(), inotify::WatchFlags::OPEN).unwrap()
            });
            match (way, &watcher) {
                (1, _) => drop(unused_proxy(&sandbox)),
                (3, Some(watcher)) => sandbox.deposit(watcher.as_fd(), None).unwrap(),
                _ => {}
            }
        })
    });
}

fn report<const N: usize>(
    title: &str,
    names: [&str; N],
    rounds: usize,
    mut measure: impl FnMut(usize) -> f64,
) {
    let mut samples = [const { Vec::new() }; N];
    (0..rounds * N).for_each(|turn| samples[turn % N].push(measure(turn % N)));
    samples
        .iter_mut()
        .for_each(|samples| samples.sort_by(f64::total_cmp));
    println!(
        "{title} (median of {rounds}, its ratio to the first, and the 10th to 90th percentile)"
    );
    for (name, own) in names.iter().zip(&samples) {
        let (median, low, high) = (own[rounds / 2], own[rounds / 10], own[rounds * 9 / 10]);
        println!(
            "  {name:28}{median:7.3}  {:5.2}x  {low:.3} to {high:.3}",
            median / samples[0][rounds / 2]
        );
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// In user and kernel mode, which /proc counts in hundredths of a second.
fn processor_seconds(process: &Child) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}

struct Way {
    address: SocketAddr,
    tunnel_to: Option<SocketAddr>,
}

impl Way {
    fn open(&self) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        if let Some(server) = self.tunnel_to {
            stream
                .write_all(format!("CONNECT {server} HTTP/1.1\r\n\r\n").as_bytes())
                .unwrap();
            let mut answer = [0; 64];
            let length = stream.read(&mut answer).unwrap();
            assert!(answer.starts_with(b"HTTP/1.1 200") && answer[..length].ends_with(b"\r\n\r\n"));
        }
        stream
    }
}

/// Sends `up` bytes, and has the server send `down`.
fn ask(mut stream: &TcpStream, up: usize, down: usize) {
    stream
        .write_all([up, down].map(usize::to_be_bytes).as_flattened())
        .unwrap();
    give(stream, up);
    take(stream, down);
}

fn give(mut stream: &TcpStream, bytes: usize) {
    static BLOCK: [u8; BLOCK_BYTES] = [7; BLOCK_BYTES];
    (0..bytes).step_by(BLOCK_BYTES).for_each(|done| {
        stream
            .write_all(&BLOCK[..BLOCK_BYTES.min(bytes - done)])
            .unwrap()
    });
}

fn take(mut stream: &TcpStream, bytes: usize) {
    let mut block = vec![0; BLOCK_BYTES.min(bytes)];
    (0..bytes).step_by(BLOCK_BYTES).for_each(|done| {
        stream
            .read_exact(&mut block[..BLOCK_BYTES.min(bytes - done)])
            .unwrap()
    });
}

fn serve() -> SocketAddr {
    let listener = listener();
    let address = listener.local_addr().unwrap();
    let answer = |mut stream: TcpStream| {
        let mut sizes = [[0; size_of::<usize>()]; 2];
        stream.read_exact(sizes.as_flattened_mut()).unwrap();
        take(&stream, usize::from_be_bytes(sizes[0]));
        give(&stream, usize::from_be_bytes(sizes[1]));
    };
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| drop(thread::spawn(move || answer(stream))))
    });
    address
}

fn listener() -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&listener, 4096).unwrap();
    listener
}

/// The proxy ends when its standard input closes.
fn start_proxy(server: SocketAddr) -> (Child, [Way; 3]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut child = command
        .arg(server.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut way = |tunnel_to| Way {
        address: lines.next().unwrap().unwrap().parse().unwrap(),
        tunnel_to,
    };
    (
        child,
        [
            Way {
                address: server,
                tunnel_to: None,
            },
            way(None),
            way(Some(server)),
        ],
    )
}

fn be_the_proxy(server: SocketAddr) {
    limit_descriptors(Some(1024));
    let (entrance, forward) = (listener(), listener());
    let targets = [(forward.local_addr().unwrap(), server.into())];
    println!("{}\n{}", targets[0].0, entrance.local_addr().unwrap());
    let judge = Arc::new(ByPolicy::new(server));
    let mut proxy = Proxy::new(
        entrance,
        vec![forward],
        &targets,
        judge,
        Settings::default(),
    )
    .unwrap();
    proxy.start().unwrap();
    io::read_to_string(io::stdin()).unwrap();
}

fn limit_descriptors(current: Option<u64>) {
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current,
            ..getrlimit(Resource::Nofile)
        },
    )
    .unwrap();
}

fn watcher() -> OwnedFd {
    inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap()
}

struct ByPolicy(Policy, OwnedFd);

impl ByPolicy {
    fn new(server: SocketAddr) -> Self {
        let mut policy = Policy::new(Places::new("/w".into(), None, Vec::new(), Vec::new()));
        policy.allow_host(server.to_string().parse().unwrap());
        Self(policy, watcher())
    }
}

impl Judge for ByPolicy {
    fn target(&self, target: &Target) -> Result<(), Refusal> {
        let has_read_secret = rustix::io::read(&self.1, &mut [0; 256]).is_ok();
        let is_allowed = self.0.network().access(target, has_read_secret) == Access::Allowed;
        is_allowed
            .then_some(())
            .ok_or_else(|| Refusal::new(Rule::NetworkNotGranted, "not allowed"))
    }

    fn address(&self, _: &Target, address: SocketAddr) -> Result<(), Refusal> {
        self.0
            .network()
            .refuses_address(address)
            .map_or(Ok(()), |kind| Err(Refusal::new(Rule::NetworkAddress, kind)))
    }

    fn first_contact(&self, _: &Target) -> Result<(), Refusal> {
        Ok(())
    }
}
