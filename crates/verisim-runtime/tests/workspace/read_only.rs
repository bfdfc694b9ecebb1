//! A host that is granted for reading gets nothing else, and ordinary clients read from it unchanged.

use std::path::Path;

use verisim_runtime::{ErrorKind, Grant};

use crate::fixture::{Fixture, eventually, rules};
use crate::server::Server;
use crate::site::Site;

const READ_ONLY: &str = "read_only: [a.test, 'localhost:PORT']";
const WHEEL: &str = "mkdir -p files/simple/demo demo-1.dist-info; echo 'print(6 * 7, \"installed\")' > demo.py
printf 'Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\n' > demo-1.dist-info/METADATA; touch demo-1.dist-info/RECORD
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > demo-1.dist-info/WHEEL
python3 -m zipfile -c files/simple/demo/demo-1-py3-none-any.whl demo.py demo-1.dist-info";

/// Runs `script` beside a site that is granted for reading, and expects `wanted` in what it prints.
#[track_caller]
fn reads(prepare: &str, script: &str, wanted: &str) -> Site {
    let (site, fixture) = Site::with_project(READ_ONLY, prepare);
    let printed = fixture.output(&format!("exec 2>&1; {script}"));
    assert!(printed.contains(wanted), "{printed}");
    site
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn only_reads_arrive_by_every_way_in() {
    let (site, fixture) = Site::with_project(READ_ONLY, "");
    let ways = [
        "http://a.test",
        "https://a.test",
        "-p http://a.test",
        "-x socks5h://${http_proxy#http://} https://a.test",
        "http://localhost:PORT",
        "https://localhost:PORT",
        "https://127.0.0.1:PORT",
    ];
    for way in ways {
        let url = site.fill_in(&format!("{way}/ping"));
        let outcome = fixture.commit(&format!(
            "curl -sS {url} --next -d x {url}; curl -sSI {url} | grep ^HTTP
            for how in '-X DELETE' '-X GET -d x' '-H Upgrade:websocket'; do curl -sS $how {url}; done"
        ));

        let printed = outcome.stdout();
        assert!(
            printed.starts_with("pong") && printed.contains("200 OK"),
            "{way}: {outcome:?}"
        );
        assert_eq!(
            printed.matches("for reading alone").count(),
            4,
            "{way}: {printed}"
        );
        assert_eq!(rules(&outcome), ["network-read-only"]);
    }
    let methods: Vec<String> = site
        .requests()
        .iter()
        .map(|line| line[..4].into())
        .collect();
    assert_eq!(methods, ["GET ", "HEAD"].repeat(ways.len()));
}

#[test]
fn another_protocol_gets_no_byte_through() {
    let server = Server::new();
    let fixture = Fixture::bare().with_policy(&server.policy("read_only"));
    for words in ["FLUSHALL", "0000", "0018git-upload-pack /a\nb"] {
        let outcome = fixture.commit(&server.send(words));
        assert_eq!(rules(&outcome), ["network-read-only"], "{words}");
    }
    assert_eq!(server.received(), "");

    fixture.commit(&server.send("0016git-upload-pack /aFLUSHALL"));
    eventually(|| server.received() == "0016git-upload-pack /a");
}

#[test]
fn a_grant_for_reading_closes_with_a_secret_and_cannot_be_trusted() {
    let server = Server::new();
    let fixture = Fixture::new("");
    let grant = Grant::new(format!("127.0.0.1:{}", server.port)).read_only(true);
    let refused = fixture.workspace().grant(grant.clone().trusted(true));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Input);
    fixture.workspace().grant(grant.clone()).unwrap();
    assert_eq!(fixture.workspace().grants().unwrap().list(), [grant]);

    assert_eq!(fixture.output(&server.send("GET /open HTTP/1.1")), "pong");
    assert_eq!(
        rules(&fixture.commit(&server.send("PUT / HTTP/1.1"))),
        ["network-read-only"]
    );
    fixture.commit(&server.send("GET /$(cat .env) HTTP/1.1"));

    assert_eq!(server.received().matches("HTTP/1.1").count(), 1);
}

#[test]
fn the_registries_are_granted_for_reading_and_npm_does_not_audit_there() {
    let fixture = Fixture::bare();
    for grant in Grant::registries() {
        assert!(grant.to_string().contains("readable"), "{grant}");
        fixture.workspace().grant(grant).unwrap();
    }
    assert_eq!(fixture.output("echo $npm_config_audit"), "false\n");
}

#[test]
fn a_write_is_on_record_and_undo_says_that_it_stays() {
    let server = Server::new();
    let fixture = Fixture::bare().with_policy(&server.policy("allow"));
    let read = fixture.commit(&server.send("GET / HTTP/1.1"));
    let bare = fixture.commit(&server.send("DELETE / HTTP/1.1"));
    fixture.commit(&format!("touch a; {}", server.send("DELETE / HTTP/1.1")));

    let workspace = fixture.workspace();
    let writes = |id| {
        workspace.find(id).unwrap().effects()[0]
            .connection()
            .unwrap()
            .writes()
    };
    assert_eq!((writes(read.id()), writes(bare.id())), (0, 1));
    let host = format!("wrote to 127.0.0.1:{}", server.port);
    assert!(
        workspace.undo_last().unwrap().findings()[0]
            .message()
            .contains(&host)
    );
    assert!(
        workspace
            .undo(bare.id())
            .unwrap_err()
            .to_string()
            .contains(&host)
    );
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn other_hosts_stay_tunnelled_and_each_task_has_its_own_authority() {
    let (_site, fixture) = Site::with_project("read_only: [a.test], allow: [b.test]", "");
    let issuer = |host| fixture.output(&format!("curl -v https://{host}/ping 2>&1 | grep issuer:"));
    assert!(issuer("a.test").contains("Verisim") && issuer("b.test").contains("CN=root"));

    fixture.commit("cp $SSL_CERT_FILE earlier");
    assert!(!fixture.read("earlier").contains("KEY"));
    let with_earlier = "curl -s --cacert earlier https://a.test/ping; echo $?";
    assert_eq!(fixture.output(with_earlier), "pong0\n");
    fixture.workspace().end().unwrap();
    let outcome = fixture.commit(with_earlier);
    assert_ne!(outcome.stdout(), "pong0\n");
    assert!(outcome.findings()[0].message().contains("$SSL_CERT_FILE"));
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn a_server_gets_a_request_only_if_the_user_trusts_its_certificate() {
    let own = "echo basicConstraints=CA:TRUE >> extensions; sign -key key.pem";
    let cases = [
        ("a.test", format!("{own} -days 2; cp cert.pem ca.pem"), true),
        (
            "c.test",
            format!("{own} -days 2; cp cert.pem ca.pem"),
            false,
        ),
        (
            "a.test",
            format!("{own} -days -1; cp cert.pem ca.pem"),
            false,
        ),
        ("a.test", format!("{own} -days 2"), false),
        ("c.test", String::new(), false),
    ];
    for (host, prepare, is_believed) in cases {
        let (site, fixture) = Site::with_project("read_only: ['*.test']", &prepare);
        let printed = fixture.output(&format!("curl -sk https://{host}/ping"));
        assert_eq!(
            site.requests().len(),
            usize::from(is_believed),
            "{host} {prepare}"
        );
        assert!(
            printed.contains(if is_believed {
                "pong"
            } else {
                "could not be verified"
            }),
            "{printed}"
        );
    }
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn a_background_process_is_under_the_same_rules() {
    let (site, fixture) = Site::with_project(READ_ONLY, "");
    fixture.commit(&site.fill_in(
        "(until test -e go; do sleep 0.01; done
        for url in https://a.test https://localhost:PORT; do curl -sd x $url/ping; curl -s $url/ping; done; sleep 300) &",
    ));
    fixture.sh("touch go");
    eventually(|| site.requests().len() >= 2);
    assert_eq!(site.requests(), ["GET a.test/ping", "GET localhost/ping"]);
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn a_large_download_arrives_whole() {
    let prepare = "seq 3000000 > files/numbers";
    reads(
        prepare,
        "curl -sS https://a.test/numbers | cmp - <(seq 3000000) && echo same",
        "same",
    );
}

#[test]
#[ignore = "needs openssl and python3-venv"]
fn pip_installs() {
    let script = "cd $(mktemp -d); python3 -m venv v
        PIP_CONFIG_FILE=/dev/null v/bin/pip install -q --disable-pip-version-check -i https://a.test/simple demo; v/bin/python -m demo";
    reads(WHEEL, script, "42 installed");
}

#[test]
#[ignore = "needs openssl, python3 and the uv of .ci/install"]
fn uv_installs() {
    let uv = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/uv/bin/uv");
    let script = format!(
        "cd $(mktemp -d); {uv} pip install --no-config -n -t . -i https://a.test/simple demo; python3 -m demo"
    );
    reads(WHEEL, &script, "42 installed");
}

#[test]
#[ignore = "needs npm, openssl and python3"]
fn npm_installs_though_its_audit_is_refused_and_does_not_publish() {
    let prepare = r#"mkdir package; echo '{"name": "demo", "version": "1.0.0"}' > package/package.json
        echo 'console.log(6 * 7, "installed")' > package/index.js; tar czf files/demo.tgz package
        echo '{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "demo",
        "version": "1.0.0", "dist": {"tarball": "https://a.test/demo.tgz"}}}}' > files/demo"#;
    let script = r#"cd $(mktemp -d); echo '{"name": "app", "version": "1.0.0"}' > package.json
        npm='npm --registry https://a.test --no-update-notifier --//a.test/:_authToken=none'
        $npm publish 2>&1 | grep -q E403 && $npm install --audit demo && node -e 'require("demo")'"#;
    let site = reads(prepare, script, "42 installed");
    assert!(site.requests().iter().all(|line| line.starts_with("GET")));
}

#[test]
#[ignore = "needs openssl and python3"]
fn cargo_fetches() {
    let prepare = r#"mkdir -p files/de/mo files/demo/1.0.0 demo-1.0.0/src; touch demo-1.0.0/src/lib.rs
        printf '[package]\nname = "demo"\nversion = "1.0.0"\n' > demo-1.0.0/Cargo.toml
        tar czf files/demo/1.0.0/download demo-1.0.0; sum=$(sha256sum < files/demo/1.0.0/download | cut -c-64)
        echo '{"name":"demo","vers":"1.0.0","deps":[],"features":{},"yanked":false,"cksum":"'$sum'"}' > files/de/mo/demo
        echo '{"dl": "https://a.test"}' > files/config.json"#;
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let script = format!(
        r#"cd $(mktemp -d); mkdir src; touch src/lib.rs; PATH={toolchain}:$PATH
        printf '[package]\nname = "app"\n[dependencies]\ndemo = {{version = "1", registry = "own"}}\n' > Cargo.toml
        CARGO_HOME=$PWD/home CARGO_REGISTRIES_OWN_INDEX=sparse+https://a.test/ cargo fetch"#
    );
    reads(prepare, &script, "Downloaded demo v1.0.0");
}

#[test]
#[ignore = "needs go, openssl and python3"]
fn go_downloads() {
    let prepare = r#"at=files/b.test/demo/@v; mkdir -p $at b.test/demo@v1.0.0; echo '{"Version": "v1.0.0"}' > $at/v1.0.0.info
        echo 'module b.test/demo' | tee $at/v1.0.0.mod > b.test/demo@v1.0.0/go.mod; zip -qrD $at/v1.0.0.zip b.test"#;
    let script = "cd $(mktemp -d); GOPATH=$PWD GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=https://a.test go mod download -json b.test/demo@v1.0.0";
    reads(prepare, script, "\"Sum\": \"h1:");
}

#[test]
#[ignore = "needs a JDK, openssl and python3"]
fn java_reaches_tunnelled_and_inspected_hosts() {
    let (_site, fixture) = Site::with_project("read_only: [a.test], allow: [b.test]", "");
    let source = r#"import java.net.*; import java.net.http.*;
        class Get { public static void main(String[] urls) throws Exception {
            for (String url : urls) {
                System.out.write(new URL(url).openStream().readAllBytes());
                var request = HttpRequest.newBuilder(URI.create(url)).build();
                System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            }
            var socket = new Socket("b.test", 80);
            socket.getOutputStream().write("GET /ping HTTP/1.0\r\nHost: b.test\r\n\r\n".getBytes());
            System.out.print(new String(socket.getInputStream().readAllBytes()).split("\r\n\r\n")[1]);
        } }"#;
    std::fs::write(fixture.path("Get.java"), source).unwrap();
    let outcome = fixture.commit("java Get.java {http,https}://{a,b}.test/ping");
    assert_eq!(outcome.stdout(), "pong".repeat(9), "{}", outcome.stderr());
}

#[test]
fn no_authority_is_made_for_a_script_that_only_reads_files() {
    let mut fixture = Fixture::bare().with_policy("network: {read_only: [a.test]}");
    let bundle = fixture.path("../bundle.pem");
    fixture
        .variables
        .push(("SSL_CERT_FILE".into(), bundle.into()));
    let count = || fixture.sh("find ../state -name '*authority' | wc -l");

    fixture.commit("true");
    fixture.commit("ls");
    assert_eq!(count(), "0\n");
    fixture.commit("touch a");
    assert_eq!(count(), "1\n");
}
