//! libpq's URL: `postgresql://user:password@host:port,host:port/database?name=value&name=value`.
//!
//! A mistyped one may have its password anywhere, so no error repeats a part of it.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

const ESCAPE_THE_PASSWORD: &str =
    "percent-encode any / ? @ or & in the password of destination.url, or use destination.password";

fn decoded(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().ok().context("destination.url has a %-escape that is not UTF-8")?.into())
}

/// The parameters that it sets, in order. Of two with one name, the later one counts.
pub fn parse(url: &str, is_known: impl Fn(&str) -> bool) -> Result<Vec<(String, String)>> {
    let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
        bail!("destination.url must start with postgresql://");
    };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    ensure!(!database.contains('@'), ESCAPE_THE_PASSWORD);
    ensure!(
        ![user, servers, database].iter().any(|part| part.contains('=')),
        "destination.url has a parameter before its ?; write it as postgresql://user@host/database?name=value&name=value"
    );
    let (hosts, ports) = split_servers(servers)?;
    let mut parameters = Vec::new();
    for (name, value) in
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)]
    {
        if !value.is_empty() {
            parameters.push((name.to_owned(), decoded(value)?));
        }
    }
    // Until then, an unknown name cannot be a piece of a password that has an & or a ? in it.
    let mut may_be_in_password = login.is_empty() && query.contains('@');
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let (name, value) = match (decoded(name)?.as_str(), decoded(value)?) {
            ("ssl", value) if value == "true" => ("sslmode".to_owned(), "require".to_owned()),
            ("requiressl", value) => ("sslmode".to_owned(), if value == "1" { "require" } else { "prefer" }.to_owned()),
            (name, value) => (name.to_owned(), value),
        };
        if !is_known(&name) {
            let is_a_name = pair.contains('=') && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            ensure!(
                is_a_name && !may_be_in_password,
                "destination.url has an unknown parameter; {ESCAPE_THE_PASSWORD}"
            );
            bail!("destination.url has the parameter {name}, which libpq does not know");
        }
        ensure!(pair.contains('='), "{name} in destination.url has no value");
        may_be_in_password |= name.ends_with("password");
        parameters.push((name, value));
    }
    Ok(parameters)
}

/// From `a:1,[::1]:2` it makes `a,::1` and `1,2`.
fn split_servers(servers: &str) -> Result<(String, String)> {
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        let (host, port) = match server.strip_prefix('[') {
            Some(bracketed) => {
                let (host, rest) = bracketed.split_once(']').context("destination.url has a [ with no ]")?;
                (host, rest.strip_prefix(':').unwrap_or(rest))
            }
            None => server.split_once(':').unwrap_or((server, "")),
        };
        ensure!(
            port.bytes().all(|byte| byte.is_ascii_digit()),
            "the port of destination.url is no number; {ESCAPE_THE_PASSWORD}"
        );
        hosts.push(host);
        ports.push(port);
    }
    Ok((hosts.join(","), ports.join(",")))
}
