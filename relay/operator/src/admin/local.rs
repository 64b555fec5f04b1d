//! `outbox-relay console`: the console on one's own machine, opened by a link that works once.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::access::Gate;
use super::caller::random_token;
use super::link::OneTimeLink;
use crate::Outbox;
use outbox_config::Config;

pub async fn serve(config: &Config, port: u16, actor: String) -> Result<()> {
    let mut connectors = Vec::new();
    for database in config.databases() {
        connectors.push((
            database.name.clone(),
            outbox_database::connector(config, &database)?,
        ));
    }
    // Of several, the console itself shows which cannot be read.
    if let [(_, connector)] = &connectors[..] {
        let database = Outbox::new(connector.clone(), 1, config.database_timeout);
        database.installed().await?;
        let advice = || {
            format!(
                "the console's user needs {}",
                outbox_database::access_advice("operator")
            )
        };
        database
            .audit(&Default::default(), None, 1)
            .await
            .with_context(advice)?;
    }

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let code = random_token();
    // After the #, the code reaches no server's log.
    println!(
        "http://{}{}/console/#link={code}",
        listener.local_addr()?,
        super::ROOT
    );
    eprintln!("Open this link; it works once. Ctrl-C closes the console.");
    let link = OneTimeLink::new(code, actor);
    crate::listener::serve(listener, super::protected(connectors, Gate::Link(link))).await;
    Ok(())
}
