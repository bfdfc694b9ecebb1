//! The certificates that the user trusts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use verisim_gate::Places;

/// Where Debian, Fedora, openSUSE and Alpine keep their bundles.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const FILE_BYTES_MAX: u64 = 4 << 20;
const FILES_IN_DIRECTORY_MAX: usize = 2048;
/// Makes a line of 64 letters.
const PEM_LINE_BYTES: usize = 48;

/// Files and directories of certificates in PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roots {
    /// Any of them may be missing.
    pub paths: Vec<PathBuf>,
}

impl Roots {
    /// The variables by which single tools are told whom to trust. They outrank those tools' own settings.
    pub const TOOL_VARIABLES: [&str; 5] = [
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "PIP_CERT",
        "CARGO_HTTP_CAINFO",
        "npm_config_cafile",
    ];

    /// `SSL_CERT_FILE` or else the system's bundle, and what the user's other variables name.
    pub fn of_user(places: &Places) -> Self {
        let mut system = SYSTEM_BUNDLES.into_iter().map(Path::new);
        let bundle = places
            .variable("SSL_CERT_FILE")
            .or_else(|| system.find(|path| path.is_file()));
        let mut paths = Vec::from_iter(bundle.map(PathBuf::from));
        if let Some(directories) = places.variable("SSL_CERT_DIR") {
            paths.extend(std::env::split_paths(directories));
        }
        let others = ["GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "NODE_EXTRA_CA_CERTS"];
        for name in others.into_iter().chain(Self::TOOL_VARIABLES) {
            paths.extend(places.variable(name).map(PathBuf::from));
        }
        Self { paths }
    }

    /// Each certificate once, in DER. Whatever else the files hold, such as a key, is left out.
    pub fn certificates(&self) -> Vec<Vec<u8>> {
        let mut certificates = BTreeSet::new();
        for path in &self.paths {
            let Ok(entries) = fs::read_dir(path) else {
                certificates.extend(certificates_in(path));
                continue;
            };
            for entry in entries.flatten().take(FILES_IN_DIRECTORY_MAX) {
                certificates.extend(certificates_in(&entry.path()));
            }
        }
        certificates.into_iter().collect()
    }
}

/// The file in which OpenSSL and most others expect these `certificates`, which are in DER.
pub fn pem_bundle(certificates: &[Vec<u8>]) -> Vec<u8> {
    let mut text = String::new();
    for certificate in certificates {
        text.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in certificate.chunks(PEM_LINE_BYTES) {
            BASE64_STANDARD.encode_string(line, &mut text);
            text.push('\n');
        }
        text.push_str("-----END CERTIFICATE-----\n");
    }
    text.into()
}

fn certificates_in(path: &Path) -> Vec<Vec<u8>> {
    let mut text = Vec::new();
    // Opening a pipe would block.
    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        // What cannot be read vouches for nobody.
        let _ = file.take(FILE_BYTES_MAX).read_to_end(&mut text);
    }
    let certificates = CertificateDer::pem_slice_iter(&text).map_while(Result::ok);
    certificates
        .map(|certificate| certificate.to_vec())
        .collect()
}
