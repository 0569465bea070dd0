//! Tells a refused certificate from a connection that broke.

use super::retry::temporary;
use crate::base::error::{causes, describe};

/// A connection can be tried again, but a certificate will be as wrong the next time.
pub fn connection_error(error: anyhow::Error) -> anyhow::Error {
    let is_refused = causes(&error).any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented)
        )
    });
    if is_refused { error } else { temporary(describe(&error)) }
}
