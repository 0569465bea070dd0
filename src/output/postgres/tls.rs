//! TLS to the server, with as much checking as `sslmode` asks for.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::tls::{Verification, client, read_certificates};

pub struct TlsOptions {
    pub verification: Verification,
    /// A file of certificates to trust. Without one, or with `system`, the system's are trusted.
    pub roots: Option<PathBuf>,
    /// The client's own certificate and key.
    pub login: Option<(PathBuf, PathBuf)>,
}

pub fn connector(options: &TlsOptions) -> Result<MakeRustlsConnect> {
    let is_used = |path: &&PathBuf| options.verification != Verification::None && path.as_os_str() != "system";
    let roots = options.roots.as_ref().filter(is_used).map(|path| read_certificates(path, "sslrootcert"));
    let builder = client(options.verification, roots.transpose()?)?;
    Ok(MakeRustlsConnect::new(match &options.login {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .ok()
                .with_context(|| format!("sslkey: cannot read {}", key.display()))?;
            builder.with_client_auth_cert(read_certificates(certificate, "sslcert")?, key)?
        }
    }))
}
