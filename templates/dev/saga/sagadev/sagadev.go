// Package sagadev lets you start a saga by hand under `make run`, before you have written code that starts one.
package sagadev

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/saga"
)

// Input starts a saga. The request's Message-Id header is the saga's id, and the body is its data.
func Input(s *saga.Saga) dev.Input {
	return dev.Input{
		Name: s.Name(), Purpose: "a first " + s.Name() + " saga, with its id and data", Hint: "{}",
		Send: func(ctx context.Context, id string, _ map[string]string, body []byte) error {
			started, err := s.Start(ctx, id, json.RawMessage(body))
			if err == nil && !started {
				return fmt.Errorf("a saga has the id %q already; send another Message-Id", id)
			}
			return err
		},
	}
}
