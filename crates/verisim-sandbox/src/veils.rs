//! Works out how each veiled path is kept from view.
//!
//! Under a layer, a directory in memory lies between the real one and the stage. It has a whiteout for each path that is
//! to be absent, an opaque directory for each that is to be empty, and a file for each that is to have other content. Any other path needs a mount.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Spec, Veil};

/// How an entry of a veil is written in the orders.
pub(crate) const DIRECTORY: u64 = 0;
pub(crate) const WHITEOUT: u64 = 1;
pub(crate) const FILE: u64 = 2;
pub(crate) const OPAQUE: u64 = 3;

pub(crate) struct Veils<'a> {
    /// For each layer, by relative path, with `None` for the directories on the way.
    pub(crate) in_layers: Vec<BTreeMap<&'a Path, Option<&'a Veil>>>,
    pub(crate) mounted: Vec<(&'a PathBuf, &'a Veil)>,
}

impl<'a> Veils<'a> {
    pub(crate) fn of(spec: &'a Spec) -> Self {
        let mut veils = Self {
            in_layers: vec![BTreeMap::new(); spec.layers.len()],
            mounted: Vec::new(),
        };
        for (path, veil) in &spec.veils {
            let Some((layer, relative)) = layer_showing(spec, path) else {
                veils.mounted.push((path, veil));
                continue;
            };
            let entries = &mut veils.in_layers[layer];
            for above in relative.ancestors().skip(1) {
                entries.entry(above).or_insert(None);
            }
            entries.insert(relative, Some(veil));
        }
        veils
    }
}

/// The position of the layer through which `path` is seen, and the path within that.
fn layer_showing<'a>(spec: &Spec, path: &'a Path) -> Option<(usize, &'a Path)> {
    let layers = spec.layers.iter().enumerate();
    let around = layers.filter(|(_, layer)| path.starts_with(&layer.root));
    let (index, layer) = around.max_by_key(|(_, layer)| &layer.root)?;
    let relative = path.strip_prefix(&layer.root).ok()?;
    // Of a split layer, only the top is certain to be no mount.
    let depth_max = if layer.split { 1 } else { usize::MAX };
    let is_shown = match &layer.only {
        Some(parts) => parts.iter().any(|part| relative.starts_with(part)),
        None => true,
    };
    (is_shown && (1..=depth_max).contains(&relative.iter().count())).then_some((index, relative))
}
