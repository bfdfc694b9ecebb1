//! Real programs in a real sandbox, with nothing but the proxy's variables. The servers are the test's own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::{self, Child, Stdio};

use verisim_egress::{NODE_PRELOAD, Proxy, client_variables};
use verisim_sandbox::{Command, Host, Layer, Observer, Spec, Starting, Stream};

use crate::rig::{ByPolicy, PATIENCE, pong, server, summary};

const REPOSITORY: &str = "git init -q -b main work; git -C work -c user.name=t -c user.email=t@a.test commit -q \
                          --allow-empty -m first; git clone -q --bare work site/r.git; git -C site/r.git update-server-info";

/// Serves the files under `site`, with TLS to whoever starts with it.
const WEB_SERVER: &str = "
import functools, http.server as h, socket, ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('cert.pem', 'key.pem')
class Server(h.ThreadingHTTPServer):
    def finish_request(self, peer, address):
        if peer.recv(1, socket.MSG_PEEK) == bytes([22]):
            peer = tls.wrap_socket(peer, server_side=True)
        h.SimpleHTTPRequestHandler(peer, address, self, directory='site')
server = Server(('127.0.0.1', 0), None)
print(server.server_port, flush=True)
server.serve_forever()";

/// Starts the proxy at the first connection.
struct Lazily(Proxy, String);

impl Observer for Lazily {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.1.push_str(&String::from_utf8_lossy(bytes));
    }

    fn watched(&self) -> Vec<BorrowedFd<'_>> {
        self.0.watched()
    }

    fn readable(&mut self, _: &[usize]) {
        self.0.start().unwrap();
    }
}

struct Site {
    root: tempfile::TempDir,
    address: SocketAddr,
    server: Child,
}

impl Site {
    /// `a.test`, after `prepare` has run beside its files.
    fn new(prepare: &str) -> Self {
        let root = prepared(&format!(
            "printf pong > site/ping; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
             -out cert.pem -subj /CN=a.test -addext subjectAltName=DNS:a.test -days 2; {prepare}"
        ));
        let mut python = process::Command::new("/usr/bin/python3");
        python
            .args(["-c", WEB_SERVER])
            .current_dir(root.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = python.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            root,
            address: ([127, 0, 0, 1], port.parse().unwrap()).into(),
            server,
        }
    }

    #[track_caller]
    fn expect(&self, script: &str, expected: &str) {
        let (output, attempts) = run(self.root.path(), self.address, script);
        assert!(
            output.contains(expected),
            "{script}\n{output}\n{attempts:?}"
        );
        assert!(!attempts.is_empty(), "{script} did not use the proxy");
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server
            .kill()
            .and_then(|()| self.server.wait())
            .unwrap();
    }
}

fn prepared(script: &str) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let mut bash = process::Command::new("bash");
    bash.args(["-ec", &format!("mkdir site home; {script}")])
        .current_dir(root.path());
    let done = bash.env("HOME", root.path()).output().unwrap();
    assert!(
        done.status.success(),
        "{}",
        String::from_utf8_lossy(&done.stderr)
    );
    root
}

/// Runs `script` in `home`, with `a.test` and a loopback port granted. Both lead to `server`.
fn run(root: &Path, server: SocketAddr, script: &str) -> (String, Vec<String>) {
    let (scratch, home) = (tempfile::tempdir().unwrap(), root.join("home"));
    let spec = Spec::new(scratch.path()).layers([Layer::whole(&home)]);
    let mut sandbox = Starting::new(spec, Host::probe().unwrap())
        .unwrap()
        .ready()
        .unwrap();
    let listeners = sandbox.listen(&["127.0.0.1:81".parse().unwrap()]).unwrap();
    let preload = sandbox
        .provide("node.cjs", NODE_PRELOAD.as_bytes())
        .unwrap();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!(
        "/usr/bin:/bin:{toolchain}:{}",
        std::env::var("PATH").unwrap()
    );
    let mut variables = vec![
        ("PATH".into(), path.into()),
        ("CA".into(), root.join("cert.pem").into()),
    ];
    variables.extend(["HOME", "TMPDIR"].map(|name| (name.into(), home.clone().into())));
    variables.extend(client_variables(
        listeners.proxy.local_addr().unwrap(),
        &variables,
        Some(&preload),
    ));

    let judge = ByPolicy::allowing(&["a.test:*", "127.0.0.1:81"]);
    let proxy = Proxy::new(
        listeners.proxy,
        listeners.forwards,
        &[],
        judge.clone(),
        judge.settings(server),
    );
    let mut observer = Lazily(proxy.unwrap(), String::new());
    let command = Command::new(
        vec!["bash".into(), "-c".into(), script.into()],
        home,
        variables,
    );
    sandbox
        .run(&command.time_limit(Some(2 * PATIENCE)), &mut observer)
        .unwrap();
    let attempts = observer.0.stop().iter().map(summary).collect();
    drop(sandbox);
    // The overlay leaves directories that even their owner may not enter.
    process::Command::new("chmod")
        .args(["-R", "u+rwx"])
        .arg(scratch.path())
        .status()
        .unwrap();
    (observer.1, attempts)
}

#[test]
fn a_plain_socket_reaches_a_granted_port_and_nothing_else_leaves() {
    let (address, seen) = server(pong);
    let script = "exec 2>/dev/null; echo > /dev/udp/203.0.113.7/53 || echo no route; echo last > /dev/tcp/127.0.0.1/81";
    let (output, attempts) = run(prepared("").path(), address, script);
    assert_eq!(
        (&*output, &*attempts),
        (
            "no route\n",
            &["127.0.0.1:81 allowed x1 left".to_string()][..]
        )
    );
    assert_eq!(seen.recv_timeout(PATIENCE).unwrap(), b"last\n");
}

#[test]
fn the_users_own_settings_are_kept_and_not_repeated() {
    let proxy = "127.0.0.1:61080".parse().unwrap();
    let own = [
        ("GIT_SSH_COMMAND", "ssh -i key"),
        ("NODE_OPTIONS", "--no-warnings"),
        ("PIP_PROXY", "http://corp"),
    ];
    let own = own.map(|(name, value)| (name.into(), value.into()));
    let set = client_variables(proxy, &own, Some(Path::new("/p.cjs")));
    let value = |wanted: &str| {
        set.iter()
            .find(|(name, _)| name == wanted)
            .unwrap()
            .1
            .to_str()
            .unwrap()
    };
    assert!(value("GIT_SSH_COMMAND").contains("{ ssh -i key -o 'ProxyCommand="));
    assert_eq!(value("NODE_OPTIONS"), "--require \"/p.cjs\" --no-warnings");
    assert_eq!(value("PIP_PROXY"), "http://127.0.0.1:61080");
    assert_eq!(
        client_variables(proxy, &set, Some(Path::new("/p.cjs"))),
        set
    );
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn curl_works() {
    let site = Site::new("");
    let script = "c='curl -sS --cacert '$CA; $c http://a.test/ping https://a.test/ping http://127.0.0.1:81/ping; \
                  $c -x socks5h://${http_proxy#http://} https://a.test/ping http://a.test/ping";
    site.expect(script, &"pong".repeat(5));
    site.expect(
        "curl -s http://b.test/",
        "verisim: b.test:80 is not granted",
    );
    site.expect(
        "curl -sSk --connect-to b.test:443:a.test:443 https://b.test/ping",
        "access denied",
    );
}

#[test]
#[ignore = "needs git, openssl and python3"]
fn git_works_over_https() {
    Site::new(REPOSITORY).expect(
        "GIT_SSL_CAINFO=$CA git clone -q https://a.test/r.git && git -C r log --format=%s",
        "first",
    );
}

#[test]
#[ignore = "needs git, ssh and sshd"]
fn git_works_over_ssh() {
    let root = prepared(&format!(
        "{REPOSITORY}; for k in host home/key; do ssh-keygen -qt ed25519 -N '' -f $k; done"
    ));
    let at = root.path().display().to_string();
    let settings = format!(
        "HostKey {at}/host\nAuthorizedKeysFile {at}/home/key.pub\nStrictModes no\nUsePAM yes\n"
    );
    fs::write(
        root.path().join("sshd"),
        format!("{settings}SetEnv HOME={at}\n"),
    )
    .unwrap();
    // Root's sshd wants this directory, which only starting the service makes.
    let _ = fs::create_dir("/run/sshd");
    let settings = root.path().join("sshd");
    let (address, _) = server(move |stream| {
        let mut sshd = process::Command::new("/usr/sbin/sshd");
        sshd.arg("-if")
            .arg(&settings)
            .stdin(OwnedFd::from(stream.try_clone().unwrap()));
        sshd.stdout(OwnedFd::from(stream)).status().unwrap()
    });
    let script = format!(
        "git config --global core.sshCommand \"ssh -F none -i $HOME/key -o IdentityAgent=none -o StrictHostKeyChecking=no \
         -o UserKnownHostsFile=/dev/null\"; git clone -q a.test:{at}/site/r.git && git -C r push -q origin main:pushed; \
         git clone -q b.test:r.git other"
    );
    let (output, attempts) = run(root.path(), address, &script);
    assert!(
        root.path().join("site/r.git/refs/heads/pushed").exists(),
        "{output}"
    );
    assert!(
        output.contains("verisim: b.test:22 is not granted"),
        "{output}"
    );
    assert_eq!(
        attempts,
        [
            "a.test:22 allowed x3 left",
            "b.test:22 network-not-granted x1"
        ]
    );
}

#[test]
#[ignore = "needs openssl and python3-venv"]
fn python_and_pip_work() {
    let site = Site::new(
        "mkdir -p site/simple/demo demo-1.dist-info; echo 'print(6 * 7, \"installed\")' > demo.py; cd demo-1.dist-info; \
         printf 'Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\n' > METADATA; touch RECORD; \
         printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > WHEEL; cd ..; \
         /usr/bin/python3 -m zipfile -c site/simple/demo/demo-1-py3-none-any.whl demo.py demo-1.dist-info",
    );
    let urllib = "import urllib.request as r; print([r.urlopen(s + '://a.test/ping').read() for s in ('http', 'https')])";
    site.expect(
        &format!("SSL_CERT_FILE=$CA python3 -c \"{urllib}\""),
        "[b'pong', b'pong']",
    );
    let pip = "python3 -m venv v && PIP_CONFIG_FILE=/dev/null v/bin/pip install -q --disable-pip-version-check \
               --cert $CA -i https://a.test/simple demo && v/bin/python -m demo";
    site.expect(pip, "42 installed");
}

#[test]
#[ignore = "needs npm, openssl and python3"]
fn node_and_npm_work() {
    let site = Site::new(
        r#"mkdir package; echo '{"name": "demo", "version": "1.0.0"}' > package/package.json
        echo 'console.log(6 * 7, "installed")' > package/index.js; tar czf site/demo.tgz package
        echo '{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "demo",
        "version": "1.0.0", "dist": {"tarball": "https://a.test/demo.tgz"}}}}' > site/demo"#,
    );
    let node = |code: &str| format!("NODE_EXTRA_CA_CERTS=$CA node -e \"{code}\"; echo status $?");
    for scheme in ["http", "https"] {
        let url = format!("'{scheme}://a.test/ping'");
        site.expect(
            &node(&format!(
                "fetch({url}).then(r => r.text()).then(console.log)"
            )),
            "pong\nstatus 0",
        );
        site.expect(
            &node(&format!("{scheme}.get({url}, r => r.pipe(process.stdout))")),
            "pongstatus 0",
        );
    }
    let refused = node("fetch('https://b.test').catch(error => console.log(error.cause.message))");
    site.expect(&refused, "verisim: b.test:443 is not granted\nstatus 0");
    let npm = "echo {} > package.json; npm install --registry https://a.test --cafile $CA --no-audit \
               --no-update-notifier demo && node -e 'require(\"demo\")'";
    site.expect(npm, "42 installed");
}

#[test]
#[ignore = "needs openssl and python3"]
fn cargo_works() {
    let site = Site::new(
        r#"mkdir -p site/de/mo site/demo/1.0.0 demo-1.0.0/src home/src; touch demo-1.0.0/src/lib.rs home/src/lib.rs
        printf '[package]\nname = "demo"\nversion = "1.0.0"\n' > demo-1.0.0/Cargo.toml
        tar czf site/demo/1.0.0/download demo-1.0.0; sum=$(sha256sum < site/demo/1.0.0/download | cut -c-64)
        echo '{"name":"demo","vers":"1.0.0","deps":[],"features":{},"yanked":false,"cksum":"'$sum'"}' > site/de/mo/demo
        echo '{"dl": "https://a.test"}' > site/config.json
        printf '[package]\nname = "app"\n[dependencies]\ndemo = {version = "1", registry = "own"}\n' > home/Cargo.toml"#,
    );
    let script =
        "CARGO_REGISTRIES_OWN_INDEX=sparse+https://a.test/ CARGO_HTTP_CAINFO=$CA cargo fetch";
    site.expect(script, "Downloaded demo v1.0.0");
}
