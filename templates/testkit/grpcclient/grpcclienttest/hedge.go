//resgen:optional

package grpcclienttest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunHedged tests the hedging of the client that open builds.
func RunHedged(t *testing.T, open Constructor) {
	guardtest.RunHedged(t, subjectOf(open))
}
