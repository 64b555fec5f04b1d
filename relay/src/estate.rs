//! All that a relay serves, and changing it while it runs.

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use outbox_config::Config;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::outlet::{Outlet, Outlets};
use crate::station::{Station, Terms};

/// What requests are answered from.
#[derive(Clone, Default)]
pub struct Current {
    pub stations: Vec<Arc<Station>>,
    pub admin: Router,
}

#[derive(Default)]
pub struct Estate {
    pub metrics: Arc<Metrics>,
    pub current: watch::Sender<Current>,
    pub running: JoinSet<Result<()>>,
    pub stopping: CancellationToken,
    outlets: Outlets,
}

impl Estate {
    /// Leaves alone what is the same, and on an error everything.
    pub fn apply(&mut self, config: &Config) -> Result<()> {
        config
            .warnings()
            .for_each(|warning| tracing::warn!("{warning}"));
        let former = self.current.borrow().stations.clone();
        let outlets = self.open_outlets(config)?;
        let station = |database| {
            let terms = Terms::new(config, database);
            match former.iter().find(|station| station.terms == terms) {
                Some(station) => Ok(station.clone()),
                None => Station::new(config, terms, &self.metrics, self.stopping.child_token())
                    .map(Arc::new),
            }
        };
        let stations: Vec<_> = config
            .databases()
            .into_iter()
            .map(station)
            .collect::<Result<_>>()?;
        let admin = admin_routes(config);

        for station in &former {
            retire(station, &stations, &outlets);
        }
        for station in &stations {
            station.follow(&outlets);
            if !former.iter().any(|other| Arc::ptr_eq(other, station)) {
                // One wrong database among many must not stop the others, nor must a reload.
                let may_give_up = former.is_empty() && station.name().is_none();
                self.running.spawn(station.clone().serve(may_give_up));
            }
        }
        self.outlets = outlets;
        self.current.send_replace(Current { stations, admin });
        Ok(())
    }

    /// Fails only if no destination is left to serve.
    fn open_outlets(&self, config: &Config) -> Result<Outlets> {
        let open = |name: &String| {
            (
                name.clone(),
                Outlet::open(config, name, self.outlets.get(name)),
            )
        };
        let outlets: Outlets = config.destinations.keys().map(open).collect();
        let mistakes: Vec<_> = outlets
            .values()
            .filter_map(|outlet| outlet.mistake())
            .collect();
        ensure!(mistakes.len() < outlets.len(), "{}", mistakes.join("\n"));
        for error in mistakes {
            tracing::warn!(error, "a destination is down until its settings are mended");
        }
        Ok(outlets)
    }

    /// Opens again each sink whose secrets or certificates have changed. Returns the errors of those that stay as they were.
    pub fn refresh(&mut self, config: &Config) -> Vec<String> {
        let mut errors = Vec::new();
        for (name, outlet) in &mut self.outlets {
            let new = Outlet::open(config, name, Some(outlet));
            match (new.mistake(), outlet.mistake()) {
                _ if Arc::ptr_eq(&new, outlet) => {}
                (Some(mistake), None) => errors.push(mistake.into()),
                _ => {
                    tracing::info!(destination = name, "a secret or a certificate has changed");
                    *outlet = new;
                }
            }
        }
        self.current
            .borrow()
            .stations
            .iter()
            .for_each(|station| station.follow(&self.outlets));
        errors
    }
}

/// Ends whatever of a station the new settings no longer have.
fn retire(station: &Arc<Station>, stations: &[Arc<Station>], outlets: &Outlets) {
    let successor = stations.iter().find(|other| other.name() == station.name());
    for name in station.destinations() {
        if successor.is_none() || !outlets.contains_key(&name) {
            station.metrics.forget_destination(&name);
        }
    }
    if successor.is_none() {
        station.metrics.forget();
    }
    if successor.is_none_or(|successor| !Arc::ptr_eq(successor, station)) {
        station.stopping.cancel();
    }
}

/// A mistake under `[admin]` keeps the API off, and must not stop delivery.
fn admin_routes(config: &Config) -> Router {
    let Some(admin) = &config.admin else {
        return Router::new();
    };
    outbox_operator::admin::routes(config, admin).unwrap_or_else(|error| {
        tracing::warn!(
            error = format!("{error:#}"),
            "the admin API and the console are off"
        );
        Router::new()
    })
}
