//resgen:optional

package consumerdev

import (
	"maps"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/ordering"
)

// WithOrderingKey adds an ordering key to the sample curl command that `make run` prints for an ordered consumer.
func WithOrderingKey(input dev.Input) dev.Input {
	headers := map[string]string{ordering.HeaderKey: "first"}
	maps.Copy(headers, input.Headers)
	input.Headers = headers
	return input
}
