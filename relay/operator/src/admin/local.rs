//! `outbox-relay console`: the console on one's own machine, opened by a link that works once.

use std::net::Ipv4Addr;
use std::sync::Mutex;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::access::{ADMIN, Caller, Gate, random_token};
use super::problem::Problem;
use crate::Outbox;
use outbox_config::Config;

pub struct OneTimeLink {
    code: Mutex<Option<String>>,
    token: String,
    actor: String,
}

/// In constant time.
fn is_same(given: &str, secret: &str) -> bool {
    given.len() == secret.len() && openssl::memcmp::eq(given.as_bytes(), secret.as_bytes())
}

impl OneTimeLink {
    pub fn redeem(&self, code: &str) -> Result<String, Problem> {
        let redeemed = self
            .code
            .lock()
            .unwrap()
            .take_if(|secret| is_same(code, secret));
        redeemed
            .map(|_| self.token.clone())
            .ok_or_else(Self::ask_for_another)
    }

    pub fn check(&self, token: &str) -> Result<Caller, Problem> {
        let caller = Caller {
            subject: self.actor.clone(),
            scopes: vec![ADMIN.into()],
        };
        is_same(token, &self.token)
            .then_some(caller)
            .ok_or_else(Self::ask_for_another)
    }

    pub fn ask_for_another() -> Problem {
        Problem::unauthorized(
            "The console's link works once. Run outbox-relay console again for a new one.",
        )
    }
}

pub async fn serve(config: &Config, port: u16, actor: String) -> Result<()> {
    let connector = outbox_database::connector(config)?;
    let database = Outbox::new(connector.clone(), 1, config.database_timeout);
    database.installed().await?;
    database.audit(None, 1).await.with_context(|| {
        format!(
            "the console's user needs {}",
            outbox_database::access_advice("operator")
        )
    })?;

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
    let link = OneTimeLink {
        code: Mutex::new(Some(code)),
        token: random_token(),
        actor,
    };
    crate::listener::serve(listener, super::protected(connector, Gate::Link(link))).await;
    Ok(())
}
