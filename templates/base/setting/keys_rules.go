//resgen:optional

package setting

// The keys of the settings that only the validation rules of optional components use.
const (
	KeyDeclare           = "declare"
	KeyFallbackTimeout   = "fallback-timeout"
	KeyLease             = "lease"
	KeyMaxAttempts       = "max-attempts"
	KeyMaxTargets        = "max-targets"
	KeyRateLimitFallback = "rate-limit-fallback"
	KeyRateLimitStore    = "rate-limit-store"
	KeyRetention         = "retention"
	KeyRunTimeout        = "run-timeout"
	KeySessionTimeout    = "session-timeout"
	KeyStaleStore        = "stale-store"
	KeyStepTimeout       = "step-timeout"
)
