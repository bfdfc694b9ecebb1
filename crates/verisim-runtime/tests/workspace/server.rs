//! A loopback HTTP server that remembers what reached it.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub(crate) struct Server {
    pub(crate) port: u16,
    received: Arc<Mutex<Vec<u8>>>,
}

impl Server {
    /// It answers each request's head with `pong`, and keeps the connection open.
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            received: Arc::default(),
        };
        let received = server.received.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (received, mut buffer, mut all) = (received.clone(), [0; 4096], Vec::new());
                std::thread::spawn(move || {
                    while let Ok(length @ 1..) = stream.read(&mut buffer) {
                        received.lock().unwrap().extend(&buffer[..length]);
                        all.extend(&buffer[..length]);
                        if all.ends_with(b"\r\n\r\n") {
                            let _ = stream
                                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong");
                        }
                    }
                });
            }
        });
        server
    }

    pub(crate) fn received(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into()
    }

    /// A script that sends the output of `words` and prints the answer, with nothing but bash.
    pub(crate) fn send(&self, words: &str) -> String {
        format!(
            "exec 3<> /dev/tcp/127.0.0.1/{} && printf '%s\\r\\n\\r\\n' \"{words}\" >&3 && {ANSWER}",
            self.port
        )
    }

    pub(crate) fn policy(&self, list: &str) -> String {
        format!("network: {{{list}: ['127.0.0.1:{}']}}\n", self.port)
    }
}

pub(crate) const ANSWER: &str = "head -c 42 <&3 | tail -c 4";
