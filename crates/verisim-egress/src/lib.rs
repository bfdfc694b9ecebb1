//! A sandbox's only way out to the network.
//!
//! A [`Proxy`] accepts connections on listeners inside the sandbox, asks a [`Judge`] before anything leaves,
//! and lists each [`Attempt`]. One listener speaks HTTP, CONNECT and SOCKS5; the others each lead to one
//! target. There is no async runtime: a connection has two threads, and an unused proxy has none.
//!
//! Most connections are tunnels. Those that the judge [inspects](Judge::inspects) must carry HTTP or git's protocol,
//! and their TLS ends at an [`Interceptor`], so that each request and each [`Push`] can be judged, and a
//! [`Credential`] put in.

mod answers;
mod attempts;
mod authority;
mod body;
mod cipher;
mod client;
mod credential;
mod descriptors;
mod dial;
mod fault;
mod git;
mod http;
mod hub;
mod intent;
mod interceptor;
mod java;
mod judge;
mod link;
mod mask;
mod parked;
mod proxy;
mod push;
mod roots;
mod session;
mod settings;
mod socks;
mod ssh;
mod tls;
mod upstream;
mod variables;
mod verifier;

pub use attempts::{Attempt, Outcome};
pub use authority::Authority;
pub use credential::Credential;
pub use interceptor::Interceptor;
pub use java::{java_keystore, java_options};
pub use judge::{Judge, Program, Refusal};
pub use parked::Parked;
pub use proxy::Proxy;
pub use push::{Push, RefUpdate};
pub use roots::{Roots, pem_bundle};
pub use settings::{Connector, Resolver, Settings};
pub use variables::{NODE_PRELOAD, client_variables, git_proxy_program};
