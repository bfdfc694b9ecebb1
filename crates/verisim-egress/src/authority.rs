//! A certificate authority that only one task's commands trust. All of it follows from its key.

use std::{fmt, io};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::cipher::provider;

/// Signs the certificates that the proxy shows for inspected hosts.
pub struct Authority {
    key: KeyPair,
}

impl Authority {
    /// The key of a new authority, in PKCS #8. It must never enter a sandbox.
    ///
    /// # Errors
    /// If the system has no randomness.
    pub fn generate_key() -> io::Result<Vec<u8>> {
        Ok(new_key()?.serialize_der())
    }

    /// The authority that has this `key`.
    ///
    /// # Errors
    /// If it is not one that [`Authority::generate_key`] gave.
    pub fn from_key(key: &[u8]) -> io::Result<Self> {
        let key = KeyPair::try_from(key).map_err(io::Error::other)?;
        Ok(Self { key })
    }

    /// What clients have to trust, in DER.
    ///
    /// # Errors
    /// If the system has no randomness.
    pub fn certificate(&self) -> io::Result<Vec<u8>> {
        let certificate = own_params()
            .self_signed(&self.key)
            .map_err(io::Error::other)?;
        Ok(certificate.der().to_vec())
    }

    /// The settings of a server that passes for `host`, a name or an address, with those who trust this authority.
    ///
    /// # Errors
    /// If no certificate can have that name.
    pub fn server_for(&self, host: &str) -> io::Result<ServerConfig> {
        let mut names = vec![host.to_owned()];
        // A client that asks for `localhost` reaches the proxy with an address.
        if host
            .parse()
            .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        {
            names.push("localhost".into());
        }
        let mut params = CertificateParams::new(names).map_err(io::Error::other)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "Verisim proxy");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python demands it from 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let issuer = Issuer::new(own_params(), &self.key);
        let certificate = params.signed_by(&key, &issuer).map_err(io::Error::other)?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into())
            .map_err(io::Error::other)
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

fn new_key() -> io::Result<KeyPair> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)
}

fn own_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, "Verisim task authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}
