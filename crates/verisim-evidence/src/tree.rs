//! The Merkle tree of RFC 6962.
//!
//! Each leaf is stored with the hashes of the perfect subtrees that it completes: one more on average. Any
//! root or proof then takes a logarithmic number of reads.

use ring::digest::{Context, SHA256};

use crate::Error;

pub(crate) type Hash = [u8; 32];

/// Where the hashes of perfect subtrees are kept.
pub(crate) trait Subtrees {
    /// The hash of the `2^height` leaves that end with `last_leaf`.
    fn subtree(&self, last_leaf: u64, height: u32) -> Result<Hash, Error>;
}

pub(crate) fn sha256(parts: &[&[u8]]) -> Hash {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    let mut hash = [0; 32];
    hash.copy_from_slice(context.finish().as_ref());
    hash
}

pub(crate) fn empty_root() -> Hash {
    sha256(&[])
}

pub(crate) fn leaf_hash(payload: &[u8]) -> Hash {
    sha256(&[&[0], payload])
}

pub(crate) fn node_hash(left: &Hash, right: &Hash) -> Hash {
    sha256(&[&[1], left, right])
}

/// The hashes to store with leaf `index`: its own, then each subtree that it completes, smallest first.
pub(crate) fn completed_by(tree: &impl Subtrees, index: u64, leaf: Hash) -> Result<Vec<Hash>, Error> {
    let mut hashes = vec![leaf];
    let mut right = leaf;
    for height in 0..index.trailing_ones() {
        right = node_hash(&tree.subtree(index - (1 << height), height)?, &right);
        hashes.push(right);
    }
    Ok(hashes)
}
