//! A blocking client for etcd's JSON gateway, which says of every failed write whether it may have happened.
//!
//! It contacts the endpoints that it is given and nothing else: no proxy, redirect or discovered member.

mod client;
mod error;
mod tls;
mod transport;
mod wire;

pub use client::{Client, Consistency, Pages, Settings};
pub use error::{Cause, Error};
pub use tls::Tls;
pub use wire::{Compare, KeyValue, Operation, Page, Span, Status, Txn, TxnReply};
