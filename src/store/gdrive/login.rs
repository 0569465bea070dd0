//! Google's ways to an access token.

use anyhow::{Context, Result, anyhow, bail};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::base::secret;
use crate::store::location::{GdriveOptions, OauthOptions};
use crate::store::oauth::{GOOGLE_TOKEN_ENDPOINT, Grant};
use crate::value::Nanos;

const SCOPE: &str = "https://www.googleapis.com/auth/drive.readonly";
/// It never quotes the key, or what was meant to be one.
const UNREADABLE: &str = "cannot read the Google credentials; storage.service_account takes a JSON key or its path";

pub fn grant(options: &GdriveOptions) -> Result<Option<Grant>> {
    let login = &options.login;
    let Some(key) = options.service_account.as_deref().map(str::trim) else {
        return Ok(Grant::by_refresh(
            login,
            login.token_endpoint.as_deref().unwrap_or(GOOGLE_TOKEN_ENDPOINT).to_owned(),
        ));
    };
    let text = if key.starts_with('{') { Some(key.to_owned()) } else { std::fs::read_to_string(key).ok() };
    let key: Value = text.and_then(|text| serde_json::from_str(&text).ok()).context(UNREADABLE)?;
    let field = |name: &str| key[name].as_str().map(str::to_owned);
    let url = login.token_endpoint.clone().or(field("token_uri")).unwrap_or_else(|| GOOGLE_TOKEN_ENDPOINT.to_owned());
    match key["type"].as_str() {
        Some("service_account") | None => {
            let (account, pem) = field("client_email").zip(field("private_key")).context(UNREADABLE)?;
            of_service_account(account, &pem, url).map(Some)
        }
        Some("authorized_user") => {
            let hidden = |name| field(name).inspect(|value| secret::register(value));
            let (client_secret, refresh_token) = (hidden("client_secret"), hidden("refresh_token"));
            let user = OauthOptions { client_id: field("client_id"), client_secret, refresh_token, ..login.clone() };
            Ok(Grant::by_refresh(&user, url))
        }
        Some(_) => bail!("only a service account's key or a user's login is supported; else give storage.access_token"),
    }
}

fn of_service_account(account: String, pem: &str, url: String) -> Result<Grant> {
    let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok().context(UNREADABLE)?;
    let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok().context(UNREADABLE)?;
    let audience = url.clone();
    let form = move || {
        let now = Nanos::now().seconds();
        let claims = json!({"iss": account, "scope": SCOPE, "aud": audience, "iat": now, "exp": now + 3600});
        let grant_type = "urn:ietf:params:oauth:grant-type:jwt-bearer".to_owned();
        Ok(vec![("grant_type", grant_type), ("assertion", signed(&claims, &key)?)])
    };
    let settings = "storage.service_account, and this machine's clock";
    Ok(Grant { url, form: Box::new(form), refresh_token: None, proxy_headers: None, settings })
}

/// A JSON web token.
fn signed(claims: &Value, key: &RsaKeyPair) -> Result<String> {
    let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let text = format!("{}.{}", encode(&json!({"alg": "RS256", "typ": "JWT"})), encode(claims));
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature)
        .map_err(|_| anyhow!(UNREADABLE))?;
    let token = format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
    secret::register(&token);
    Ok(token)
}
