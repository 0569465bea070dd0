//! Every parameter of libpq, from the URL, else the service, else its `PG*` variable. The crates know few of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use self::Use::{Harmless, Obeyed, Refused};
use super::{files, url};
use crate::base::secret;

enum Use {
    Obeyed,
    /// It changes neither where the rows go nor how safely.
    Harmless,
    /// Any value but these.
    Refused(&'static [&'static str]),
}

/// Each with its variable.
const PARAMETERS: [(&str, &str, Use); 52] = [
    ("host", "PGHOST", Obeyed),
    ("hostaddr", "PGHOSTADDR", Obeyed),
    ("port", "PGPORT", Obeyed),
    ("dbname", "PGDATABASE", Obeyed),
    ("user", "PGUSER", Obeyed),
    ("service", "PGSERVICE", Obeyed),
    ("servicefile", "PGSERVICEFILE", Obeyed),
    ("password", "PGPASSWORD", Obeyed),
    ("passfile", "PGPASSFILE", Obeyed),
    ("channel_binding", "PGCHANNELBINDING", Obeyed),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Obeyed),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Obeyed),
    ("options", "PGOPTIONS", Obeyed),
    ("application_name", "PGAPPNAME", Obeyed),
    ("fallback_application_name", "", Obeyed),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Obeyed),
    ("keepalives", "", Obeyed),
    ("keepalives_idle", "", Obeyed),
    ("keepalives_interval", "", Obeyed),
    ("keepalives_count", "", Obeyed),
    ("tcp_user_timeout", "", Obeyed),
    ("sslmode", "PGSSLMODE", Obeyed),
    ("sslnegotiation", "PGSSLNEGOTIATION", Obeyed),
    ("sslrootcert", "PGSSLROOTCERT", Obeyed),
    ("sslcrl", "PGSSLCRL", Obeyed),
    ("sslcrldir", "PGSSLCRLDIR", Obeyed),
    ("sslcert", "PGSSLCERT", Obeyed),
    ("sslkey", "PGSSLKEY", Obeyed),
    ("sslpassword", "", Obeyed),
    ("sslsni", "PGSSLSNI", Obeyed),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Obeyed),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Obeyed),
    // The tap sends UTF-8, and says so.
    ("client_encoding", "PGCLIENTENCODING", Harmless),
    ("sslcompression", "PGSSLCOMPRESSION", Harmless),
    ("sslkeylogfile", "", Harmless),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", Harmless),
    // A server that asks for Kerberos gets no login at all.
    ("krbsrvname", "PGKRBSRVNAME", Harmless),
    ("gsslib", "PGGSSLIB", Harmless),
    ("gssdelegation", "PGGSSDELEGATION", Harmless),
    ("gssencmode", "PGGSSENCMODE", Refused(&["disable", "prefer"])),
    ("sslcertmode", "PGSSLCERTMODE", Refused(&["disable", "allow"])),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Refused(&["3.0"])),
    ("replication", "", Refused(&["false", "off", "no", "0"])),
    ("require_auth", "PGREQUIREAUTH", Refused(&[])),
    // Only a socket in a folder has a peer, so it is refused where one is used.
    ("requirepeer", "PGREQUIREPEER", Obeyed),
    ("scram_client_key", "", Refused(&[])),
    ("scram_server_key", "", Refused(&[])),
    ("oauth_issuer", "", Refused(&[])),
    ("oauth_client_id", "", Refused(&[])),
    ("oauth_client_secret", "", Refused(&[])),
    ("oauth_scope", "", Refused(&[])),
    ("oauth_ca_file", "PGOAUTHCAFILE", Harmless),
];

struct Setting {
    value: String,
    /// Its name for messages, with where it was set.
    origin: String,
}

pub struct Settings(BTreeMap<String, Setting>);

fn is_known(name: &str) -> bool {
    PARAMETERS.iter().any(|(known, ..)| *known == name)
}

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(Some(name).filter(|name| !name.is_empty())?)?;
    Some(value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}

pub fn in_home(path: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(path)).filter(|path| path.exists())
}

impl Settings {
    pub fn gather(url: Option<&str>) -> Result<Self> {
        let mut settings = Self(BTreeMap::new());
        for (name, value) in url::parse(url.unwrap_or("postgresql://"), is_known)?.into_iter().rev() {
            settings.fill_in(&name, value, format!("{name} in destination.url"));
        }
        settings.fill_in_variables(|name| name.starts_with("service"));
        if let Some(service) = settings.get("service").map(str::to_owned) {
            let lines = files::service(&service, settings.get("servicefile"));
            for (name, value) in lines.with_context(|| settings.origin("service").to_owned())? {
                ensure!(is_known(&name) && name != "service", "the service {service} cannot have the parameter {name}");
                settings.fill_in(&name, value, format!("{name} of the service {service}"));
            }
        }
        settings.fill_in_variables(|_| true);
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            settings.fill_in("sslmode", "require".to_owned(), "PGREQUIRESSL".to_owned());
        }
        settings.check()?;
        Ok(settings)
    }

    fn fill_in(&mut self, name: &str, value: String, origin: String) {
        if name.ends_with("password") {
            secret::register(&value);
        }
        self.0.entry(name.to_owned()).or_insert(Setting { value, origin });
    }

    fn fill_in_variables(&mut self, is_wanted: impl Fn(&str) -> bool) {
        for (name, in_environment, _) in PARAMETERS.iter().filter(|(name, ..)| is_wanted(name)) {
            if let Some(value) = variable(in_environment) {
                self.fill_in(name, value, (*in_environment).to_owned());
            }
        }
    }

    fn check(&self) -> Result<()> {
        for (name, _, usage) in &PARAMETERS {
            let (Some(value), origin) = (self.get(name), self.origin(name)) else { continue };
            match usage {
                Refused([]) => bail!("{origin} is not supported; remove it"),
                Refused(allowed) if !allowed.contains(&value) => {
                    bail!("{origin} is supported only as {}", allowed.join(" or "))
                }
                _ => {}
            }
            // Messages show these values, and so does the server in its own.
            let lower = value.to_lowercase();
            let is_url = lower.contains("://") && ["host", "dbname", "user"].contains(name);
            let holds_login = is_url || lower.contains("password=") || lower.contains("pwd=");
            ensure!(
                name.ends_with("password") || !holds_login,
                "{origin} seems to hold a URL or a password; parameters are set apart by &"
            );
        }
        Ok(())
    }

    /// An empty value stands for the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn origin<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, |setting| &setting.origin)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse =
            |value: &str| value.trim().parse().ok().with_context(|| format!("{} is no number", self.origin(name)));
        self.get(name).map(parse).transpose()
    }

    /// The first of the choices is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let value = self.get(name).unwrap_or(choices[0].0);
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        Ok(found.with_context(|| format!("{} must be one of {}", self.origin(name), words()))?.1)
    }

    /// The file that is named, or else the usual one if it exists.
    pub fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).or_else(|| in_home(usual))
    }
}
