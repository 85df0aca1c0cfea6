//resgen:optional

package redisclienttest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunFailureRate tests the failure-rate circuit breaker of the client that open builds.
func RunFailureRate(t *testing.T, open Constructor) {
	guardtest.RunFailureRate(t, open.onMiniredis)
}
