//! Access tokens, and new ones when they expire.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, redirect};
use serde_json::{Value, json};

use super::location::{OauthOptions, Patience};
use super::runtime::StallWatch;
use super::web::{self, checked_endpoint};
use crate::base::parallel::lock;
use crate::base::secret;

pub const GOOGLE_TOKEN_ENDPOINT: &str = "https://oauth2.googleapis.com/token";
const MICROSOFT_LOGIN: &str = "https://login.microsoftonline.com";
/// A token is given up when this share of its life has passed.
const USABLE_SHARE: f64 = 0.9;

pub type Form = Vec<(&'static str, String)>;

/// How a token is asked for.
pub struct Grant {
    pub url: String,
    /// Makes the fields of a request, but for the refresh token.
    pub form: Box<dyn Fn() -> Result<Form> + Send + Sync>,
    pub refresh_token: Option<String>,
    /// Set where the endpoint is a proxy that holds the client's secret. It takes JSON, with these headers.
    pub proxy_headers: Option<Vec<(String, String)>>,
    /// The settings to check when it is refused.
    pub settings: &'static str,
}

impl Grant {
    /// By a refresh token, if the options have one.
    pub fn by_refresh(options: &OauthOptions, url: String) -> Option<Self> {
        let mut form = vec![("grant_type", "refresh_token".to_owned())];
        form.extend(options.client_id.clone().map(|id| ("client_id", id)));
        form.extend(options.client_secret.clone().map(|secret| ("client_secret", secret)));
        Some(Self {
            url,
            form: Box::new(move || Ok(form.clone())),
            refresh_token: Some(options.refresh_token.clone()?),
            proxy_headers: options.client_id.is_none().then(|| options.headers.clone()),
            settings: "storage.refresh_token, client_id and client_secret",
        })
    }

    /// From Microsoft's identity platform, for the service at `resource`.
    pub fn of_microsoft(options: &OauthOptions, resource: &str) -> Result<Option<Self>> {
        let endpoint = options.token_endpoint.as_deref().unwrap_or(MICROSOFT_LOGIN);
        let mut url = checked_endpoint(endpoint).context("storage.token_endpoint")?;
        let names_only_host = url.matches('/').count() == 2;
        if names_only_host {
            url += &format!("/{}/oauth2/v2.0/token", options.tenant_id.as_deref().unwrap_or("common"));
        }
        if options.refresh_token.is_some() {
            return Ok(Self::by_refresh(options, url));
        }
        let (Some(id), Some(secret)) = (&options.client_id, &options.client_secret) else { return Ok(None) };
        if names_only_host && options.tenant_id.is_none() {
            bail!("storage.client_secret needs storage.tenant_id");
        }
        let form = vec![
            ("grant_type", "client_credentials".to_owned()),
            ("client_id", id.clone()),
            ("client_secret", secret.clone()),
            ("scope", format!("{resource}/.default")),
        ];
        let (form, settings) = (Box::new(move || Ok(form.clone())), "storage.tenant_id, client_id and client_secret");
        Ok(Some(Self { url, form, refresh_token: None, proxy_headers: None, settings }))
    }
}

struct Held {
    token: Option<String>,
    renew_at: Option<Instant>,
    grant: Option<Grant>,
}

pub struct Tokens {
    client: Client,
    watch: StallWatch,
    held: Mutex<Held>,
}

impl Tokens {
    /// `None` if there is neither a token nor a grant. With both, the token serves until it is refused.
    pub fn new(token: Option<&str>, grant: Option<Grant>, patience: Patience) -> Result<Option<Self>> {
        if token.is_none() && grant.is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            client: web::client(None)?.redirect(redirect::Policy::none()).build()?,
            watch: StallWatch::new(patience.timeout),
            held: Mutex::new(Held { token: token.map(|token| token.trim().to_owned()), renew_at: None, grant }),
        }))
    }

    /// It tries once. Others wait meanwhile, so that they share the new token.
    pub fn current(&self) -> Result<String> {
        let mut held = lock(&self.held);
        let is_due = held.token.is_none() || held.renew_at.is_some_and(|moment| moment <= Instant::now());
        if is_due && let Some(grant) = &mut held.grant {
            let (token, life) = self.ask(grant)?;
            held.token = Some(token);
            held.renew_at = life.and_then(|life| Instant::now().checked_add(life.mul_f64(USABLE_SHARE)));
        }
        held.token.clone().context("there is no access token")
    }

    /// Gives up a token that the server has refused. It returns whether another can be had.
    pub fn discard(&self, token: &str) -> bool {
        let mut held = lock(&self.held);
        if held.grant.is_some() {
            held.token.take_if(|current| current == token);
        }
        held.grant.is_some()
    }

    fn ask(&self, grant: &mut Grant) -> Result<(String, Option<Duration>)> {
        let mut form = (grant.form)()?;
        form.extend(grant.refresh_token.clone().map(|token| ("refresh_token", token)));
        let mut request = self.client.post(&grant.url);
        if let Some(headers) = &grant.proxy_headers {
            for (name, value) in headers {
                request = request.header(name, value);
            }
            let fields: Value = form.iter().map(|(name, value)| (*name, json!(value))).collect();
            request = request.header(CONTENT_TYPE, "application/json").body(fields.to_string());
        } else {
            let fields = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&form).finish();
            request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(fields);
        }
        let response = self.watch.send(request).context("cannot get an access token")?;
        let status = response.status();
        let reply = self.watch.json(response)?;
        let Some(token) = reply["access_token"].as_str().filter(|_| status.is_success()) else {
            let reason = reply["error_description"].as_str().or(reply["error"].as_str()).unwrap_or("no reason given");
            let reason = reason.lines().next().unwrap_or_default();
            bail!("the login was refused (HTTP {status}: {reason}); check {}", grant.settings);
        };
        secret::register(token);
        // A server may allow each refresh token only one use.
        if let (Some(old), Some(new)) = (&mut grant.refresh_token, reply["refresh_token"].as_str()) {
            secret::register(new);
            *old = new.to_owned();
        }
        let seconds = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        Ok((token.to_owned(), seconds.map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into())))))
    }
}
