//! Exports spans to an OpenTelemetry collector.
//!
//! Delivery only puts a span into a bounded queue, which drops it if it is full. Other threads do
//! the rest, so a collector that is slow or down holds up nothing.

mod spans;
mod variables;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, Key};
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Sampler, SdkTracer, SdkTracerProvider, SpanData, SpanExporter};
use tokio::runtime::Runtime;

pub use spans::Spans;

const NAME: &str = "outbox-relay";
/// At exit, how long to wait for the queued spans to be exported.
const LAST_SPANS: Duration = Duration::from_secs(1);

/// Set only if traces are on.
static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// A guard that, when dropped, waits up to `LAST_SPANS` for the queued spans to be exported.
pub struct Traces(SdkTracerProvider);

impl Drop for Traces {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(LAST_SPANS);
    }
}

/// A mistake in the variables must not stop delivery, so it only turns traces off.
pub fn start() -> Option<Traces> {
    if !variables::ask_for_traces() {
        return None;
    }
    let exporter = Exporter::new()
        .inspect_err(|error| tracing::warn!(error = format!("{error:#}"), "no traces are exported"))
        .ok()?;
    let provider = SdkTracerProvider::builder()
        // The application has decided which traces are sampled.
        .with_sampler(Sampler::AlwaysOn)
        .with_resource(resource())
        .with_batch_exporter(exporter)
        .build();
    let scope = InstrumentationScope::builder(NAME).with_version(env!("CARGO_PKG_VERSION"));
    _ = TRACER.set(provider.tracer_with_scope(scope.build()));
    Some(Traces(provider))
}

fn resource() -> Resource {
    let found = Resource::builder().build();
    match found.get(&Key::from_static_str("service.name")) {
        Some(name) if !name.as_str().starts_with("unknown_service") => found,
        _ => Resource::builder().with_service_name(NAME).build(),
    }
}

/// Logs when exports begin to fail, and not for each batch.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    /// For gRPC, which would otherwise use delivery's thread. It lives as long as the process.
    runtime: Option<&'static Runtime>,
    is_failing: AtomicBool,
}

impl Exporter {
    fn new() -> Result<Self> {
        let protocol = variables::get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
            .or(variables::get("OTEL_EXPORTER_OTLP_PROTOCOL"));
        let builder = opentelemetry_otlp::SpanExporter::builder();
        let (otlp, runtime) = match protocol.as_deref() {
            None | Some("http/protobuf") => (builder.with_http().build()?, None),
            Some("grpc") => {
                let runtime = tokio::runtime::Builder::new_multi_thread()
                    .worker_threads(1)
                    .enable_all()
                    .build()?;
                let runtime: &Runtime = Box::leak(runtime.into());
                let _inside = runtime.enter();
                let tls = ClientTlsConfig::new().with_enabled_roots();
                (
                    builder.with_tonic().with_tls_config(tls).build()?,
                    Some(runtime),
                )
            }
            Some(other) => anyhow::bail!("the protocol must be http/protobuf or grpc, not {other}"),
        };
        Ok(Exporter {
            otlp,
            runtime,
            is_failing: AtomicBool::new(false),
        })
    }
}

impl SpanExporter for Exporter {
    /// This runs on the batch processor's own thread, which may block.
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = match self.runtime {
            Some(runtime) => runtime.block_on(self.otlp.export(batch)),
            None => self.otlp.export(batch).await,
        };
        if let (false, Err(error)) = (self.is_failing.swap(result.is_err(), Relaxed), &result) {
            tracing::warn!(%error, "cannot export spans; they are dropped until that works again");
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
