//! A download over HTTPS through an inspected host, beside a tunnelled one and taking turns with it.
//!
//! The client, the proxy and the server are threads of this process. None of the others keeps what it is sent, so the
//! peak of memory shows whether the proxy does.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConnection, StreamOwned};
use verisim_egress::{
    Authority, Credential, Interceptor, Judge, Program, Proxy, Refusal, Settings,
};
use verisim_gate::Target;

const HOST: &str = "127.0.0.1";
const ROUNDS: usize = 9;
const BLOCK_BYTES: usize = 256 << 10;
/// What is downloaded, and how many bytes a second the server gives at most.
const LINES: [(&str, usize, Option<f64>); 3] = [
    ("32 MiB at 1 Gbit/s", 32 << 20, Some(125e6)),
    ("32 MiB at full speed", 32 << 20, None),
    ("512 MiB at full speed", 512 << 20, None),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Tunnelled,
    Inspected,
    Masked,
}

struct Fixed(Way, Arc<Interceptor>);

fn main() {
    let key = Authority::generate_key().unwrap();
    let authority = || Authority::from_key(&key).unwrap();
    let certificate = authority().certificate().unwrap();
    let interceptor = Arc::new(Interceptor::new(authority(), vec![certificate.clone()]).unwrap());
    let ways = [Way::Tunnelled, Way::Inspected, Way::Masked];
    let proxies = ways.map(|way| start_proxy(Fixed(way, Arc::clone(&interceptor))));

    let mut roots = RootCertStore::empty();
    roots.add(certificate.into()).unwrap();
    let client = Arc::new(client_trusting(roots));

    for (title, bytes, speed) in LINES {
        let server = serve(&authority(), bytes, speed);
        let mut samples = ways.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (own, (_, entrance)) in samples.iter_mut().zip(&proxies) {
                let started = Instant::now();
                download(&client, *entrance, server, bytes);
                own.push(started.elapsed());
            }
        }
        let medians = samples.map(|mut own| {
            own.sort();
            own[ROUNDS / 2].as_secs_f64()
        });
        println!("{title} (median of {ROUNDS}, and its time to the first's)");
        for (way, median) in ways.iter().zip(medians) {
            let name = format!("{way:?}");
            println!(
                "  {name:12}{:7.3} GB/s  {:5.2}x",
                bytes as f64 / 1e9 / median,
                median / medians[0]
            );
        }
        println!("  peak resident memory so far: {}", peak_memory());
    }
}

#[expect(deprecated, reason = "the proxy uses ring too")]
fn client_trusting(roots: RootCertStore) -> ClientConfig {
    let provider = rustls::crypto::ring::default_provider();
    ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn start_proxy(judge: Fixed) -> (Proxy, SocketAddr) {
    let listener = TcpListener::bind((HOST, 0)).unwrap();
    let entrance = listener.local_addr().unwrap();
    let mut proxy = Proxy::new(
        listener,
        Vec::new(),
        &[],
        Arc::new(judge),
        Settings::default(),
    )
    .unwrap();
    proxy.start().unwrap();
    (proxy, entrance)
}

/// Answers every request with so many `bytes`.
fn serve(authority: &Authority, bytes: usize, speed: Option<f64>) -> SocketAddr {
    let config = Arc::new(authority.server_for(HOST).unwrap());
    let listener = TcpListener::bind((HOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let block = vec![7; BLOCK_BYTES];
        for socket in listener.incoming().flatten() {
            socket.set_nodelay(true).unwrap();
            let mut stream =
                StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            skip_head(&mut BufReader::new(&mut stream));
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {bytes}\r\n\r\n").unwrap();
            let started = Instant::now();
            for sent in (0..bytes).step_by(BLOCK_BYTES) {
                if let Some(speed) = speed {
                    let due = Duration::from_secs_f64(sent as f64 / speed);
                    thread::sleep(due.saturating_sub(started.elapsed()));
                }
                stream.write_all(&block).unwrap();
            }
            stream.flush().unwrap();
        }
    });
    address
}

fn download(config: &Arc<ClientConfig>, proxy: SocketAddr, server: SocketAddr, bytes: usize) {
    let mut socket = TcpStream::connect(proxy).unwrap();
    socket.set_nodelay(true).unwrap();
    write!(socket, "CONNECT {server} HTTP/1.1\r\n\r\n").unwrap();
    skip_head(&mut BufReader::new(&socket));

    let connection = ClientConnection::new(Arc::clone(config), HOST.try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(connection, socket);
    write!(stream, "GET / HTTP/1.1\r\nHost: {server}\r\n\r\n").unwrap();
    let mut answer = BufReader::with_capacity(BLOCK_BYTES, stream);
    skip_head(&mut answer);
    let received = io::copy(&mut answer.take(bytes as u64), &mut io::sink()).unwrap();
    assert_eq!(received, bytes as u64);
}

fn skip_head(stream: &mut impl BufRead) {
    while stream.read_line(&mut String::new()).unwrap() > "\r\n".len() {}
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.unwrap().trim().into()
}

impl Judge for Fixed {
    fn target(&self, _: &Target) -> Result<(), Refusal> {
        Ok(())
    }

    fn address(&self, _: &Target, _: SocketAddr) -> Result<(), Refusal> {
        Ok(())
    }

    fn first_contact(&self, _: &Target) -> Result<(), Refusal> {
        Ok(())
    }

    fn inspects(&self, _: &Target, _: Program) -> bool {
        self.0 != Way::Tunnelled
    }

    fn interceptor(&self, _: &Target) -> Result<Arc<Interceptor>, Refusal> {
        Ok(Arc::clone(&self.1))
    }

    fn credentials(&self, _: &Target) -> Vec<Credential> {
        match self.0 {
            Way::Masked => Vec::from_iter(Credential::new(
                "TOKEN",
                "a-value-of-an-ordinary-length-0123456789",
            )),
            _ => Vec::new(),
        }
    }
}
