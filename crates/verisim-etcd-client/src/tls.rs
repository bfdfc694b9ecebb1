//! Certificates, checked before they are used.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::Error;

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
            return Err(Error::Settings(
                "the certificate authority is damaged; copy it again".into(),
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
    let no_key =
        || Error::Settings("the client key has no PEM private key; give one, unencrypted".into());
    let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| no_key())?;
    // ureq would panic at the first request on a pair that rustls rejects.
    CertifiedKey::from_der(chain.clone(), key, &provider()).map_err(|cause| {
        Error::Settings(format!(
            "the client key does not suit its certificate ({cause}); give an X.509 v3 certificate and its key"
        ))
    })?;
    Ok(ClientCert::new_with_certs(
        &for_ureq(&chain),
        PrivateKey::from_pem(key_pem).map_err(|_| no_key())?,
    ))
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem)
        .map(Result::ok)
        .collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        Error::Settings(format!(
            "{what} has no whole PEM certificate; check the file"
        ))
    })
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
