//resgen:optional

package sqlstoretest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunThrottled tests the client-side throttling of the database client that open builds.
func RunThrottled(t *testing.T, open Constructor) {
	runWith(t, open, guardtest.Throttling, Cases{"some transactions are shed": func(t *testing.T, f *Fixture) {
		guardtest.WantSomeShed(t, f.transact)
	}})
}
