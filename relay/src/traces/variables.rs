//! OpenTelemetry's standard variables, as far as they turn traces on and off.

pub fn get(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

/// The standard's own default is to export to localhost, which would surprise whoever has set nothing.
pub fn ask_for_traces() -> bool {
    let has_endpoint = get("OTEL_EXPORTER_OTLP_ENDPOINT")
        .or(get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .is_some();
    let is_chosen =
        get("OTEL_TRACES_EXPORTER").map_or(has_endpoint, |names| names.contains("otlp"));
    is_chosen && get("OTEL_SDK_DISABLED").as_deref() != Some("true")
}
