//! A web server on loopback with a certificate of its own. As the user's upstream proxy, it stands for every name.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::fixture::Fixture;

/// `sign OPTIONS` makes `cert.pem`.
const CERTIFICATES: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=root -days 2
openssl req $key -keyout key.pem -out request -subj /CN=site
echo subjectAltName=DNS:a.test,DNS:b.test,DNS:localhost,IP:127.0.0.1 > extensions
sign() { openssl x509 -req -in request -extfile extensions -out cert.pem \"$@\"; }
sign -CA ca.pem -CAkey ca.key -CAcreateserial -days 2";

pub(crate) struct Site {
    pub(crate) port: u16,
    server: Child,
    directory: tempfile::TempDir,
}

impl Site {
    /// It serves `ping`, and whatever else `prepare` puts under `files`.
    pub(crate) fn new(fixture: &Fixture, prepare: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let place = directory.path().display();
        fixture.sh(&format!("set -e; cd {place}; mkdir files; touch log; printf pong > files/ping\n{CERTIFICATES}\n{prepare}"));
        let mut python = Command::new("/usr/bin/python3");
        python
            .args(["-c", include_str!("site.py")])
            .current_dir(directory.path());
        python.env_clear().envs(fixture.variables.clone());
        let mut server = python
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let port = lines.next().unwrap().unwrap().parse().unwrap();
        Self {
            port,
            server,
            directory,
        }
    }

    /// A project whose user trusts the site and goes through it. In `network`, `PORT` stands for its port.
    pub(crate) fn with_project(network: &str, prepare: &str) -> (Self, Fixture) {
        let fixture = Fixture::bare();
        let site = Self::new(&fixture, prepare);
        let fixture = site.serve(fixture, network);
        (site, fixture)
    }

    pub(crate) fn serve(&self, mut fixture: Fixture, network: &str) -> Fixture {
        let proxy = format!("http://127.0.0.1:{}", self.port);
        fixture.variables.push(("all_proxy".into(), proxy.into()));
        fixture
            .variables
            .push(("SSL_CERT_FILE".into(), self.path("ca.pem").into()));
        fixture.with_policy(&format!("network: {{{}}}", self.fill_in(network)))
    }

    pub(crate) fn fill_in(&self, text: &str) -> String {
        text.replace("PORT", &self.port.to_string())
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    /// Each request so far: its method, its host and path, and its login.
    pub(crate) fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("log")).unwrap();
        log.lines().map(String::from).collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
