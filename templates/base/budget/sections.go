//resgen:optional

package budget

// The sections of the manifest, resgen.yaml, that only the rules of optional features read.
const (
	Idempotency = "idempotency"
	Jobs        = "jobs"
	Sagas       = "sagas"
	Routes      = "routes"
)
