//! `outbox-relay console`: serves the console on the user's own machine. The user signs in through
//! a link that works once.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::access::Gate;
use super::caller::random_token;
use super::link::OneTimeLink;
use crate::Outbox;
use outbox_config::Config;
use outbox_database::{access_advice, is_not_allowed};

pub async fn serve(config: &Config, port: u16, actor: String) -> Result<()> {
    let mut connectors = Vec::new();
    for database in config.databases() {
        connectors.push((
            database.name.clone(),
            outbox_database::connector(config, &database)?,
        ));
    }
    // With a single database, fail at once if it cannot be read. With several, the console itself
    // shows which of them cannot be read.
    if let [(_, connector)] = &connectors[..] {
        let database = Outbox::new(connector.clone(), 1, config.database_timeout);
        database.installed().await?;
        let advise = |error: anyhow::Error| match is_not_allowed(&error) {
            true => error.context(format!(
                "the console's user needs {}",
                access_advice("operator")
            )),
            false => error,
        };
        database
            .audit(&Default::default(), None, 1)
            .await
            .map_err(advise)?;
    }

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let code = random_token();
    // The code goes in the URL's fragment, which browsers do not send, so no server logs it.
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
