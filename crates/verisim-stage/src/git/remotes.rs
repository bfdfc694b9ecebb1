//! What git's settings say about other machines.

use std::path::PathBuf;

use verisim_gate::Places;

use super::location::Location;
use super::refs::Refs;
use super::settings::Settings;
use crate::view::Outlook;

/// Where git in a workspace pushes to, and whom it trusts there.
#[derive(Debug, Default)]
pub struct Remotes {
    /// The addresses of the remotes, and the beginnings that addresses are rewritten to.
    pub urls: Vec<String>,
    /// The files and directories of certificates.
    pub certificates: Vec<PathBuf>,
}

impl Remotes {
    /// Reads the real settings. Where the workspace is no repository, the user's still count.
    pub fn read(places: &Places) -> Self {
        let top = places.workspace();
        let location = Location::of_work_tree(Outlook::REAL, top).unwrap_or_else(|| Location {
            own: top.join(".git"),
            common: top.join(".git"),
        });
        let settings = Settings::read(&Refs::new(Outlook::REAL, location, None), Some(places));

        let mut remotes = Self::default();
        for (name, value) in &settings.in_force {
            let Some((section, rest)) = name.split_once('.') else {
                continue;
            };
            let (subsection, key) = rest.rsplit_once('.').unwrap_or(("", rest));
            match (section, key) {
                ("remote", "url" | "pushurl") => remotes.urls.push(value.clone()),
                ("url", "insteadof" | "pushinsteadof") => remotes.urls.push(subsection.into()),
                ("http", "sslcainfo" | "sslcapath") => {
                    remotes
                        .certificates
                        .extend(settings.possible_paths(name, top));
                }
                _ => {}
            }
        }
        remotes
    }
}
