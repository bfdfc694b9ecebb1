//! The task's certificate authority, and the files and variables by which its commands trust it.
//!
//! The key stays in the state directory, among the task's files. So do the bundles that are made from it, once for
//! each state of the user's own certificates. A name there begins with the version of its format.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use verisim_egress::{Authority, Roots, java_keystore, pem_bundle};
use verisim_gate::NetworkRules;
use verisim_sandbox::Sandbox;
use verisim_stage::{Remotes, digest_of};
use verisim_store::{TaskId, new_id};

use super::inspection;
use crate::runner::Runner;
use crate::shell::Variables;

const FORMAT_VERSION: u32 = 1;
const NODE_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";
const WGET_SETTINGS: &str = "/etc/wgetrc";

/// One task's files.
pub(super) struct Trust<'a> {
    pub(super) runner: &'a Runner,
    pub(super) task: &'a TaskId,
}

impl Trust<'_> {
    /// It is made at the first call.
    pub(super) fn authority(&self) -> io::Result<Authority> {
        Authority::from_key(&self.stored("authority", Authority::generate_key)?)
    }

    /// Has the next command in `sandbox` trust the authority beside all that the user trusts. Returns the path of
    /// a trust store, if the JVM needs one.
    pub(super) fn provide(
        &self,
        sandbox: &Sandbox,
        rules: &NetworkRules,
        variables: &mut Variables,
    ) -> io::Result<Option<PathBuf>> {
        let places = self.runner.policy.places();
        let remotes = Remotes::read(places);
        let mut roots = Roots::of_user(places);
        roots.paths.extend_from_slice(&remotes.certificates);
        // No server could be verified, and tools that bring their own certificates would lose those.
        if roots.paths.is_empty() {
            return Ok(None);
        }
        let bundle = self.provide_file(sandbox, "trust.pem", &roots, pem_bundle)?;
        self.point(variables, "SSL_CERT_FILE", &bundle);
        self.point(variables, "GIT_SSL_CAINFO", &bundle);

        // Node adds these to its own, and reads them at each start.
        let paths = Vec::from_iter(places.variable(NODE_VARIABLE).map(PathBuf::from));
        let extra = self.provide_file(sandbox, "extra.pem", &Roots { paths }, pem_bundle)?;
        self.point(variables, NODE_VARIABLE, &extra);

        // The rest overrides the tools' own settings, so it is left out where it is not needed.
        if !inspection::concerns_all_programs(rules, &remotes) {
            return Ok(None);
        }
        for name in Roots::TOOL_VARIABLES {
            self.point(variables, name, &bundle);
        }
        // Wget with GnuTLS reads no variable that names certificates.
        let mut settings = fs::read(WGET_SETTINGS).unwrap_or_default();
        settings.extend(format!("\nca_certificate = {}\n", bundle.display()).bytes());
        let settings = sandbox
            .provide("wgetrc", &settings)
            .map_err(io::Error::other)?;
        self.point(variables, "SYSTEM_WGETRC", &settings);

        self.provide_file(sandbox, "trust.jks", &roots, java_keystore)
            .map(Some)
    }

    /// A value that the task has set itself stays.
    fn point(&self, variables: &mut Variables, name: &str, file: &Path) {
        let users = self.runner.policy.places().variable(name);
        let current = variables
            .get(OsStr::new(name))
            .filter(|value| !value.is_empty());
        if current.is_none() || current.map(Path::new) == users {
            variables.insert(name.into(), file.into());
        }
    }

    fn provide_file(
        &self,
        sandbox: &Sandbox,
        name: &str,
        roots: &Roots,
        encode: fn(&[Vec<u8>]) -> Vec<u8>,
    ) -> io::Result<PathBuf> {
        let stored_name = format!("{}-{}", name.replace('.', "-"), fingerprint(roots));
        let content = self.stored(&stored_name, || {
            let mut certificates = vec![self.authority()?.certificate()?];
            certificates.extend(roots.certificates());
            Ok(encode(&certificates))
        })?;
        sandbox.provide(name, &content).map_err(io::Error::other)
    }

    /// The content of the task's file `name`. Of processes that make it at once, all get the first one's.
    fn stored(
        &self,
        name: &str,
        make: impl FnOnce() -> io::Result<Vec<u8>>,
    ) -> io::Result<Vec<u8>> {
        let path = self.path(name);
        match fs::read(&path) {
            // A power cut may leave that.
            Ok(content) if content.is_empty() => fs::remove_file(&path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            content => return content,
        }
        let content = make()?;
        let draft = self.path(&new_id().map_err(io::Error::other)?);
        let mut file = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        let placed = file
            .write_all(&content)
            .and_then(|()| fs::hard_link(&draft, &path));
        fs::remove_file(&draft)?;
        match placed {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => fs::read(&path),
            placed => placed.map(|()| content),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        let name = format!("{}.v{FORMAT_VERSION}-{name}", self.task);
        self.runner.store.files_of_tasks().join(name)
    }
}

/// Changes when any of the files does.
fn fingerprint(roots: &Roots) -> String {
    let mut states = Vec::new();
    for path in &roots.paths {
        let info = fs::metadata(path).ok();
        states.push((
            path,
            info.map(|info| (info.ino(), info.len(), info.ctime(), info.ctime_nsec())),
        ));
    }
    digest_of(format!("{states:?}").as_bytes()).to_string()
}
