//resgen:optional

package guard

// BehindMesh returns the settings of a client whose retries and breaker are left to a service mesh. The client keeps
// its bulkhead, and makes one attempt that may take all of total-timeout.
func (s Settings) BehindMesh() Settings {
	return Settings{
		AttemptTimeout: s.TotalTimeout, TotalTimeout: s.TotalTimeout, FallbackTimeout: s.FallbackTimeout,
		BreakerOpen:   s.TotalTimeout, // there is no breaker, but other intervals, such as that of rejection logs, use it
		MaxConcurrent: s.MaxConcurrent, MaxWait: s.MaxWait, EnvPrefix: s.EnvPrefix,

		//resgen:with adaptive.go
		MinConcurrent: s.MinConcurrent, LatencyTarget: s.LatencyTarget,
	}
}
