//! TLS through rustls, with the provider named so that nothing depends on process-wide settings.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::error::{Error, Result};

/// The PEM text that the user gave.
#[derive(Default)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<Vec<u8>>,
    /// A certificate chain and its private key.
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
}

pub(crate) struct Tls(tokio_rustls::TlsConnector);

impl TlsFiles {
    /// The TLS settings for a URL that asks for TLS, or does not.
    pub(crate) fn load(self, wanted: bool) -> Result<Option<Tls>> {
        if !wanted && (self.ca.is_some() || self.identity.is_some()) {
            return Err(Error::invalid("certificates were given, but the URL does not start with rediss"));
        }
        wanted.then(|| self.config()).transpose()
    }

    fn config(self) -> Result<Tls> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(pem) => certificates(pem)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(unusable("there is no CA certificate to trust; give one to `Builder::tls_ca`"));
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere in seconds")]
        let provider = Arc::new(crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_root_certificates(roots);
        let config = match &self.identity {
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_slice(without_bom(key))
                    .map_err(|_| unusable("the key is not PEM"))?;
                config.with_client_auth_cert(certificates(chain)?, key).map_err(unusable)?
            }
            None => config.with_no_client_auth(),
        };
        Ok(Tls(Arc::new(config).into()))
    }
}

impl Tls {
    pub(super) async fn secure(&self, host: &str, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.0.connect(name, stream).await
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(without_bom(pem)).collect::<Result<Vec<_>, _>>();
    certificates.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable("a certificate is not PEM text"))
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

fn unusable(cause: impl Display) -> Error {
    Error::invalid(format_args!("TLS cannot be set up: {cause}"))
}
