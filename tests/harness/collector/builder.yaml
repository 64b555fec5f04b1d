# An OpenTelemetry Collector that receives OTLP and prints what it gets. tests/setup has the project's builder make it.
dist: { name: collector, output_path: collector }
receivers: [{ gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0 }]
exporters: [{ gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0 }]
