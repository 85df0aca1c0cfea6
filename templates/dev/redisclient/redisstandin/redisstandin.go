// Package redisstandin fakes Redis under `make run`.
package redisstandin

import (
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/resgen/resgen/templates/dev/dev"
)

// New returns a fake that runs miniredis on loopback, which has most commands and keeps nothing between runs.
func New(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component,
		Variable:  variable,
		Label:     "miniredis, in memory",
		Start: func(string) (string, func(), error) {
			server, err := miniredis.Run()
			if err != nil {
				return "", nil, fmt.Errorf("listening on loopback: %w", err)
			}
			go advanceClock(server)
			return "redis://" + server.Addr(), server.Close, nil
		},
	}
}

// expiryUnit is the resolution of Redis's EXPIRE command.
const expiryUnit = time.Second

// advanceClock makes keys expire. In miniredis, time passes only when FastForward is called.
func advanceClock(server *miniredis.Miniredis) {
	for ticks := time.Tick(expiryUnit); ; {
		select {
		case <-ticks:
			server.FastForward(expiryUnit)
		case <-server.Ctx.Done(): // it has closed
			return
		}
	}
}
