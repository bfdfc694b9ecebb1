//! A sandbox's only way out to the network.
//!
//! A [`Proxy`] accepts connections on listeners inside the sandbox, asks a [`Judge`] before anything leaves,
//! and lists each [`Attempt`]. One listener speaks HTTP, CONNECT and SOCKS5; the others each lead to one
//! target. There is no async runtime: a connection has two threads, and an unused proxy has none.

mod attempts;
mod body;
mod client;
mod descriptors;
mod dial;
mod fault;
mod http;
mod hub;
mod judge;
mod link;
mod parked;
mod proxy;
mod session;
mod settings;
mod socks;
mod tls;
mod upstream;
mod variables;

pub use attempts::{Attempt, Outcome};
pub use judge::{Judge, Refusal};
pub use parked::Parked;
pub use proxy::Proxy;
pub use settings::{Connector, Resolver, Settings};
pub use variables::{NODE_PRELOAD, client_variables};
