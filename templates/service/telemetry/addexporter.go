//resgen:optional

package telemetry

// AddExporter makes later calls of New use the exporter too. With it, `make run` serves /metrics in a project that pushes them.
func AddExporter(exporter Exporter) { extraExporters = append(extraExporters, exporter) }
