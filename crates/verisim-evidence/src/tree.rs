//! The Merkle tree of RFC 6962.
//!
//! Each leaf is stored with the hashes of the perfect subtrees that it completes: one more on average. Any
//! root or proof then takes a logarithmic number of reads.

use std::ops::Range;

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

fn node_hash(left: &Hash, right: &Hash) -> Hash {
    sha256(&[&[1], left, right])
}

/// The hashes to store with leaf `index`: its own, then each subtree that it completes, smallest first.
pub(crate) fn completed_by(
    tree: &impl Subtrees,
    index: u64,
    leaf: Hash,
) -> Result<Vec<Hash>, Error> {
    let mut hashes = vec![leaf];
    let mut right = leaf;
    for height in 0..index.trailing_ones() {
        right = node_hash(&tree.subtree(index - (1 << height), height)?, &right);
        hashes.push(right);
    }
    Ok(hashes)
}

pub(crate) fn root(tree: &impl Subtrees, size: u64) -> Result<Hash, Error> {
    if size == 0 {
        Ok(empty_root())
    } else {
        span_hash(tree, 0..size)
    }
}

/// The audit path of leaf `index`, which is less than `size`.
pub(crate) fn inclusion_proof(
    tree: &impl Subtrees,
    index: u64,
    size: u64,
) -> Result<Vec<Hash>, Error> {
    siblings(index..index + 1, size)
        .into_iter()
        .map(|span| span_hash(tree, span))
        .collect()
}

pub(crate) fn is_included(proof: &[Hash], index: u64, leaf: Hash, size: u64, root: &Hash) -> bool {
    index < size
        && climb(proof, index..index + 1, leaf, size).is_some_and(|(_, whole)| whole == *root)
}

/// The proof that the first `old_size` leaves, at most `size`, are unchanged.
pub(crate) fn consistency_proof(
    tree: &impl Subtrees,
    old_size: u64,
    size: u64,
) -> Result<Vec<Hash>, Error> {
    if old_size == 0 || old_size == size {
        return Ok(Vec::new());
    }
    // The verifier has the old root, so the subtree is left out where it is the whole of the old tree.
    let subtree = last_subtree(old_size);
    let spans = (subtree.start > 0)
        .then(|| subtree.clone())
        .into_iter()
        .chain(siblings(subtree, size));
    spans.map(|span| span_hash(tree, span)).collect()
}

pub(crate) fn is_consistent(
    proof: &[Hash],
    old_size: u64,
    old_root: &Hash,
    size: u64,
    root: &Hash,
) -> bool {
    if old_size == 0 {
        return proof.is_empty() && *old_root == empty_root();
    }
    if old_size >= size {
        return proof.is_empty() && (old_size, old_root) == (size, root);
    }
    let subtree = last_subtree(old_size);
    let start = if subtree.start == 0 {
        Some((old_root, proof))
    } else {
        proof.split_first()
    };
    start.and_then(|(hash, path)| climb(path, subtree, *hash, size)) == Some((*old_root, *root))
}

/// The right edge of a tree: enough to add leaves and know the root.
pub(crate) struct Frontier {
    size: u64,
    by_height: [Hash; 64],
}

impl Frontier {
    pub(crate) fn new() -> Self {
        Self {
            size: 0,
            by_height: [[0; 32]; 64],
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn push(&mut self, leaf: Hash) -> Result<Vec<Hash>, Error> {
        let hashes = completed_by(self, self.size, leaf)?;
        self.by_height[..hashes.len()].copy_from_slice(&hashes);
        self.size += 1;
        Ok(hashes)
    }
}

impl Subtrees for Frontier {
    /// The next leaf and the current root need only the newest subtree of each height.
    fn subtree(&self, _last_leaf: u64, height: u32) -> Result<Hash, Error> {
        Ok(self.by_height[height as usize])
    }
}

/// The hash of the node over `span`.
fn span_hash(tree: &impl Subtrees, span: Range<u64>) -> Result<Hash, Error> {
    let leaves = span.end - span.start;
    if leaves.is_power_of_two() {
        return tree.subtree(span.end - 1, leaves.ilog2());
    }
    let (left, right) = children(&span);
    Ok(node_hash(&span_hash(tree, left)?, &span_hash(tree, right)?))
}

/// Splits two or more leaves after the largest power of two that is less than their number.
fn children(span: &Range<u64>) -> (Range<u64>, Range<u64>) {
    let middle = span.start + (1 << (span.end - span.start - 1).ilog2());
    (span.start..middle, middle..span.end)
}

/// The largest perfect subtree that ends a tree of `size` leaves. It is a node of every larger tree too.
fn last_subtree(size: u64) -> Range<u64> {
    size - (1 << size.trailing_zeros())..size
}

/// The siblings on the way from `node` up to the root.
fn siblings(node: Range<u64>, size: u64) -> Vec<Range<u64>> {
    let mut found = Vec::new();
    let mut span = 0..size;
    while span != node {
        let (left, right) = children(&span);
        let (inner, sibling) = if node.end <= left.end {
            (left, right)
        } else {
            (right, left)
        };
        found.push(sibling);
        span = inner;
    }
    found.reverse();
    found
}

/// From a node's hash and its siblings': the root of the leaves up to that node's end, and of all `size`.
fn climb(path: &[Hash], node: Range<u64>, hash: Hash, size: u64) -> Option<(Hash, Hash)> {
    let spans = siblings(node.clone(), size);
    let step = |(prefix, whole): (Hash, Hash), (span, sibling): (&Range<u64>, &Hash)| {
        if span.start < node.start {
            (node_hash(sibling, &prefix), node_hash(sibling, &whole))
        } else {
            (prefix, node_hash(&whole, sibling))
        }
    };
    (spans.len() == path.len()).then(|| spans.iter().zip(path).fold((hash, hash), step))
}
