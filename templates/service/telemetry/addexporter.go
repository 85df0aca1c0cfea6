//resgen:optional

package telemetry

// AddExporter makes later calls of New use this exporter too. `make run` uses it to serve /metrics in a project that otherwise only
// pushes metrics to a collector.
func AddExporter(exporter Exporter) { extraExporters = append(extraExporters, exporter) }
