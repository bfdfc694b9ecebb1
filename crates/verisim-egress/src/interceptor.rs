//! Ends a client's TLS at the proxy, and opens a verified connection to the server in its place.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};

use crate::Authority;
use crate::cipher::{Cipher, provider};
use crate::client::Client;
use crate::fault::Fault;
use crate::hub::lock;
use crate::verifier::Verifier;

/// The only protocol that the proxy reads, and so the only one that either side is offered.
const HTTP_1: &[u8] = b"http/1.1";
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(30);
/// Past this many hosts, certificates are made anew.
const HOSTS_MAX: usize = 256;

/// Both ends of the TLS of inspected connections.
pub struct Interceptor {
    authority: Authority,
    to_servers: Arc<ClientConfig>,
    to_clients: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Interceptor {
    /// Clients must trust `authority`. Servers are verified against `trusted`, which are certificates in DER.
    ///
    /// # Errors
    /// If none of those can be used.
    pub fn new(authority: Authority, trusted: Vec<Vec<u8>>) -> io::Result<Self> {
        let mut to_servers = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(trusted)?))
            .with_no_client_auth();
        to_servers.alpn_protocols = vec![HTTP_1.into()];
        Ok(Self {
            authority,
            to_servers: Arc::new(to_servers),
            to_clients: Mutex::default(),
        })
    }

    /// Answers the greeting that `client` has pending, as `host`.
    pub(crate) fn accept(&self, client: &mut Client, host: &str) -> Result<(), Fault> {
        let mut accept = || {
            let connection =
                ServerConnection::new(self.server_for(host)?).map_err(io::Error::other)?;
            let greeting = client.pending();
            let cipher = Cipher::handshake(
                connection.into(),
                greeting,
                &client.stream,
                HANDSHAKE_PATIENCE,
            )?;
            client.begin_tls(cipher)
        };
        accept().map_err(|error| {
            Fault::failed(format!(
                "have the program speak HTTP/1.1 and trust the certificates in $SSL_CERT_FILE; the proxy reads \
                 requests to {host}, and the program did not accept that ({error})"
            ))
        })
    }

    /// Nothing of the client's is sent unless `server` proves to be `host`.
    pub(crate) fn connect(&self, server: &TcpStream, host: &str) -> Result<Cipher, Fault> {
        let connect = || {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let connection = ClientConnection::new(Arc::clone(&self.to_servers), name)
                .map_err(io::Error::other)?;
            Cipher::handshake(connection.into(), b"", server, HANDSHAKE_PATIENCE)
        };
        connect().map_err(|error| {
            Fault::failed(format!(
                "if {host} has a private certificate, the user can name it in SSL_CERT_FILE where Verisim is \
                 started; it could not be verified, so no request was sent ({error})"
            ))
        })
    }

    fn server_for(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut known = lock(&self.to_clients);
        if let Some(config) = known.get(host) {
            return Ok(Arc::clone(config));
        }
        if known.len() >= HOSTS_MAX {
            known.clear();
        }
        let mut config = self.authority.server_for(host)?;
        config.alpn_protocols = vec![HTTP_1.into()];
        // The next command has another proxy, which could resume nothing.
        config.send_tls13_tickets = 0;
        let config = Arc::new(config);
        known.insert(host.into(), Arc::clone(&config));
        Ok(config)
    }
}

impl fmt::Debug for Interceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interceptor").finish_non_exhaustive()
    }
}
