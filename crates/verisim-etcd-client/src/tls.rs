//! Certificates, checked before they are used.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::error::{Cause, Error};

/// Whom to trust, and how to prove who we are.
#[derive(Clone)]
pub struct Tls(pub(crate) TlsConfig);

impl Tls {
    /// Trusts the authorities in `ca` alone. `identity` is a certificate chain and its key. All are PEM.
    pub fn new(ca: &[u8], identity: Option<(&[u8], &[u8])>) -> Result<Self, Error> {
        let authorities = certificates("the certificate authority", ca)?;
        if RootCertStore::empty()
            .add_parsable_certificates(authorities.iter().cloned())
            .0
            == 0
        {
            return Err(Error::settings(
                "the certificate authority is damaged; copy it again",
            ));
        }
        let config = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider()))
            .root_certs(RootCerts::new_with_certs(&for_ureq(&authorities)))
            .client_cert(
                identity
                    .map(|(chain, key)| client_certificate(chain, key))
                    .transpose()?,
            );
        Ok(Self(config.build()))
    }
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

fn client_certificate(chain: &[u8], key_pem: &[u8]) -> Result<ClientCert, Error> {
    let chain = certificates("the client certificate", chain)?;
    // A parser's error can quote a line of its input, so none is kept for the private key.
    let no_key = || Error::settings("the client key has no PEM private key; give one, unencrypted");
    let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| no_key())?;
    // ureq would panic at the first request on a pair that rustls rejects.
    if let Err(source) = CertifiedKey::from_der(chain.clone(), key, &provider()) {
        let message = format!(
            "the client key does not suit its certificate ({source}); give an X.509 v3 certificate and its key"
        );
        return Err(Error::Settings(Cause::with_source(message, source)));
    }
    let key = PrivateKey::from_pem(key_pem).map_err(|_| no_key())?;
    Ok(ClientCert::new_with_certs(&for_ureq(&chain), key))
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let message = format!("{what} has no whole PEM certificate; check the file");
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    match found {
        Ok(found) if found.is_empty() => Err(Error::settings(message)),
        Ok(found) => Ok(found),
        Err(source) => Err(Error::Settings(Cause::with_source(message, source))),
    }
}

fn for_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect()
}

#[allow(
    deprecated,
    reason = "the evidence needs ring already; it lacks only post-quantum key exchange"
)]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
