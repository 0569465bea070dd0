//! Notices a pooler that lends its connections by the transaction. A run's locks and settings would go to others.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::{Connected, Connector};
use crate::output::postgres::session::explain;

pub const IN_TRANSACTION_MODE: &str = "the destination is a pooler in transaction mode, such as PgBouncer or Supavisor, and a run \
    needs one session to itself; connect to the server directly, or to a pool with pool_mode = session";
/// A pool in session mode may have no second connection to lend.
const PATIENCE: Duration = Duration::from_secs(1);

/// The values of the first row. It prepares no statement, since the next message may reach another session.
pub async fn ask(client: &Client, statements: &str) -> Result<Vec<String>> {
    for message in client.simple_query(statements).await.map_err(explain)? {
        if let SimpleQueryMessage::Row(row) = message {
            return Ok((0..row.len()).map(|column| row.get(column).unwrap_or_default().to_owned()).collect());
        }
    }
    Ok(Vec::new())
}

/// Such a pooler gives a second client the idle session, or gives the first another one.
pub async fn refuse_transaction_mode(connector: &Connector, first: &Connected) -> Result<()> {
    const SESSION: &str = "SELECT pg_backend_pid(), inet_client_port()";
    let own = ask(&first.client, SESSION).await?;
    if first.own_port.is_some_and(|port| own.get(1) == Some(&port.to_string())) {
        return Ok(());
    }
    let of_second = async { ask(&connector.connect().await?.client, SESSION).await };
    let is_shared = matches!(tokio::time::timeout(PATIENCE, of_second).await, Ok(Ok(other)) if other == own);
    ensure!(!is_shared && ask(&first.client, SESSION).await? == own, IN_TRANSACTION_MODE);
    Ok(())
}
