//resgen:optional

package setting

// The keys of an adaptive concurrency limit.
const (
	KeyLatencyTarget = "latency-target"
	KeyMaxInFlight   = "max-in-flight"
	KeyMinConcurrent = "min-concurrent"
	KeyMinInFlight   = "min-in-flight"
)
