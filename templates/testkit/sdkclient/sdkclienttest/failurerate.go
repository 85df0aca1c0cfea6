//resgen:optional

package sdkclienttest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunFailureRate tests the failure-rate circuit breaker of the client that open builds.
func RunFailureRate(t *testing.T, open Constructor) {
	guardtest.RunFailureRate(t, subjectOf(open))
}
