//resgen:optional

package sdkclienttest

import (
	"testing"

	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// RunThrottled tests the client-side throttling of the client that open builds.
func RunThrottled(t *testing.T, open Constructor) {
	guardtest.RunThrottled(t, subjectOf(open))
}
