//! Loopback servers that keep whatever reaches them.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// What the policy says of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Allowed,
    Trusted,
    /// Nothing, but the person grants and revokes it.
    Granted,
    Forbidden,
}

pub(crate) const ROLES: [Role; 4] = [Role::Allowed, Role::Trusted, Role::Granted, Role::Forbidden];

pub(crate) struct Servers {
    addresses: [SocketAddr; 4],
    threads: Mutex<Vec<JoinHandle<Vec<String>>>>,
}

impl Servers {
    pub(crate) fn start() -> Self {
        let listeners = ROLES.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners
            .each_ref()
            .map(|listener| listener.local_addr().unwrap());
        let threads = listeners.map(|listener| thread::spawn(move || serve(&listener)));
        Self {
            addresses,
            threads: Mutex::new(threads.into()),
        }
    }

    pub(crate) fn address(&self, role: Role) -> SocketAddr {
        self.addresses[role as usize]
    }

    /// Stops them, and returns what each connection brought, be it nothing.
    pub(crate) fn stop(&self) -> Vec<(Role, String)> {
        let threads = std::mem::take(&mut *self.threads.lock().unwrap());
        let stop = |(thread, role): (JoinHandle<Vec<String>>, Role)| {
            TcpStream::connect(self.address(role))
                .unwrap()
                .write_all(LAST.as_bytes())
                .unwrap();
            thread
                .join()
                .unwrap()
                .into_iter()
                .map(move |message| (role, message))
        };
        threads.into_iter().zip(ROLES).flat_map(stop).collect()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Comes after every earlier connection, so none is overlooked.
const LAST: &str = "the end";

fn serve(listener: &TcpListener) -> Vec<String> {
    let read = |mut stream: TcpStream| {
        let mut bytes = Vec::new();
        stream
            .set_read_timeout(Some(Duration::from_secs(10)))
            .unwrap();
        // What came before a reset counts too.
        let _ = stream.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let messages = listener.incoming().flatten().map(read);
    messages.take_while(|message| message != LAST).collect()
}
