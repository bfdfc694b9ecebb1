//! Whatever a client sends, the proxy tries no name but the one that is granted. Nothing leaves this process.

#![no_main]

use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use verisim_egress::{Connector, Judge, Proxy, Refusal, Resolver, Settings};
use verisim_gate::Target;

const GRANTED: &str = "a.test";
static ENTRANCE: LazyLock<TcpListener> =
    LazyLock::new(|| TcpListener::bind("127.0.0.1:0").unwrap());
static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let serve = |mut stream: TcpStream| {
        drop(std::thread::spawn(move || {
            io::copy(&mut stream, &mut io::sink())
        }))
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(serve));
    address
});

struct Fake;

impl Judge for Fake {
    fn target(&self, target: &Target) -> Result<(), Refusal> {
        if target.host() == GRANTED {
            Ok(())
        } else {
            Err(Refusal::new("other", "No."))
        }
    }

    fn address(&self, _: &Target, _: SocketAddr) -> Result<(), Refusal> {
        Ok(())
    }

    fn first_contact(&self, _: &Target) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Resolver for Fake {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        assert_eq!(name, GRANTED);
        Ok(vec![SERVER.ip()])
    }
}

impl Connector for Fake {
    fn connect(&self, _: SocketAddr, _: Duration) -> io::Result<TcpStream> {
        TcpStream::connect(*SERVER)
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let settings = Settings::default().resolver(Fake).connector(Fake);
    let proxy = Proxy::new(
        ENTRANCE.try_clone().unwrap(),
        Vec::new(),
        &[],
        Arc::new(Fake),
        settings,
    )
    .unwrap();
    let Ok(mut client) = TcpStream::connect(ENTRANCE.local_addr().unwrap()) else {
        return;
    };
    let _ = client
        .write_all(bytes)
        .and_then(|()| client.shutdown(Shutdown::Write));
    for attempt in proxy.stop().iter().filter(|attempt| attempt.left) {
        assert_eq!(
            attempt.target.as_ref().map(Target::host).as_deref(),
            Some(GRANTED)
        );
    }
    let _ = client.read(&mut [0; 1024]);
});
