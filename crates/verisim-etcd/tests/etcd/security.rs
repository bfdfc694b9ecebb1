//! An etcd that demands certificates and passwords.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use verisim_etcd::{Error, Guard, Outcome, Proposal, Query};
use verisim_etcd_client::{Client, Settings, Tls};

use crate::fixture::{PATIENCE, approved, committed, load};

/// etcd's gateway shows the server's certificate as a client, and refuses a client with a common name.
const MAKE_CERTIFICATES: &str = r#"
make() {
    name=$1; shift
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key -out $name.pem "$@"
}
leaf() { make "$@" -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE; }
make ca -subj /O=ca
make stranger -subj /O=stranger
leaf server -subj /O=server -addext subjectAltName=IP:127.0.0.2
leaf client -subj /O=client
leaf named -subj /CN=agent
"#;

const TLS: &str = "tls: {ca: ca.pem, certificate: client.pem, key: client.key}";
const LOGIN: &str = "login: {user: agent, password_file: password}";

struct Server(Child);

impl Server {
    fn start(directory: &Path) -> Result<(Self, String)> {
        let made = Command::new("sh")
            .args(["-ec", MAKE_CERTIFICATES])
            .current_dir(directory)
            .output()?;
        ensure!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        let url = format!(
            "https://{}",
            TcpListener::bind("127.0.0.2:0")?.local_addr()?
        );
        let flags = format!(
            "--pdeathsig KILL etcd --name=one --listen-client-urls={url} --advertise-client-urls={url} \
             --listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0 \
             --initial-cluster=one=unix://peer:0 --cert-file=server.pem --key-file=server.key \
             --trusted-ca-file=ca.pem --client-cert-auth --bcrypt-cost=4 --unsafe-no-fsync"
        );
        let child = Command::new("setpriv")
            .args(flags.split(' '))
            .current_dir(directory)
            .stderr(Stdio::null())
            .spawn()?;
        Ok((Self(child), url))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Lets `agent` write below `/app/` and `/verisim/`, and read below `/ops/`. Returns root's client.
fn enable_auth(directory: &Path, url: &str) -> Result<Client> {
    let read = |name| std::fs::read(directory.join(name));
    let tls = Some(Tls::new(
        &read("ca.pem")?,
        Some((&read("client.pem")?, &read("client.key")?)),
    )?);
    let settings = Settings {
        tls,
        patience: PATIENCE,
        ..Settings::plain(url, PATIENCE)
    };
    let client = Client::new(settings.clone())?;
    let send = |path: &str, request: Value| client.administer(&format!("auth/{path}"), &request);
    for name in ["root", "agent"] {
        send("user/add", json!({ "name": name, "password": "pass word" }))?;
        send("role/add", json!({ "name": name }))?;
        send("user/grant", json!({ "user": name, "role": name }))?;
    }
    let grants = [
        ("READWRITE", "L2FwcC8=", "L2FwcDA="),
        ("READWRITE", "L3ZlcmlzaW0v", "L3ZlcmlzaW0w"),
        ("READ", "L29wcy8=", "L29wczA="),
    ];
    for (kind, key, end) in grants {
        send(
            "role/grant",
            json!({ "name": "agent", "perm": { "permType": kind, "key": key, "range_end": end } }),
        )?;
    }
    send("enable", json!({}))?;
    Ok(Client::new(Settings {
        login: Some(("root".into(), "pass word".into())),
        ..settings
    })?)
}

#[test]
#[ignore = "needs etcd and openssl"]
fn certificates_passwords_and_permissions_all_count() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let home = directory.path();
    let (_server, url) = Server::start(home)?;
    let root = enable_auth(home, &url)?;
    std::fs::write(home.join("password"), "\u{feff}pass word\r\n")?;
    let open = |seconds: f32, more: &str| {
        let config = load(
            home,
            &format!("version: 1\nendpoints: [{url}]\ntimeout_seconds: {seconds}\n{more}"),
        )?;
        Guard::open(&config, home.join("state"), "task")
    };
    let puts = |prefix, count| {
        (0..count).fold(Proposal::new(), |all, n| {
            all.put(format!("{prefix}{n}"), "x")
        })
    };

    let mut guard = open(30.0, &format!("{TLS}\n{LOGIN}"))?;
    let attempt = committed(&mut guard, puts("/app/", 200));
    // This ends the guard's token.
    root.administer(
        "auth/user/changepw",
        &json!({ "name": "agent", "password": "pass word" }),
    )?;
    assert!(guard.undo(attempt.id())?[0].is_committed());

    assert!(matches!(
        guard.preview(&puts("/other/", 1)),
        Err(Error::Refused { .. })
    ));
    let few = guard.commit(approved(&guard, puts("/ops/", 1)))?;
    assert!(
        matches!(few.outcome(), Outcome::NotCommitted { cause } if cause.contains("permission denied"))
    );
    assert!(matches!(
        guard.commit(approved(&guard, puts("/ops/", 200))),
        Err(Error::Refused { .. })
    ));
    assert_eq!(guard.read(&Query::prefix("/ops/"))?.entries().len(), 0);

    let refusals = [
        (30.0, TLS.to_owned(), "user name is empty"),
        (
            30.0,
            format!("{TLS}\n{}", LOGIN.replace(": password", ": etcd.yaml")),
            "authentication failed",
        ),
        (
            30.0,
            format!("{}\n{LOGIN}", TLS.replace("client", "named")),
            "CommonName",
        ),
        (
            30.0,
            format!("{}\n{LOGIN}", TLS.replace("client.key", "named.key")),
            "does not suit",
        ),
        (
            2.0,
            format!("{}\n{LOGIN}", TLS.replace("ca.pem", "stranger.pem")),
            "invalid peer certificate",
        ),
        (0.3, format!("tls: {{ca: ca.pem}}\n{LOGIN}"), &url),
    ];
    for (seconds, more, cause) in refusals {
        let refusal = open(seconds, &more)
            .and_then(|guard| guard.preview(&puts("/app/", 1)))
            .unwrap_err();
        assert!(refusal.to_string().contains(cause), "{more}: {refusal}");
    }
    Ok(())
}
