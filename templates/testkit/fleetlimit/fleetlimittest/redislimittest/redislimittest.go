// Package redislimittest lets fleetlimittest run its suite for shared rate limits on Redis.
package redislimittest

import (
	"context"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/redisclient"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// Start runs a miniredis until the test ends.
func Start(t *testing.T) func() fleetlimit.Store { return At(t, "redis://"+miniredis.RunT(t).Addr()) }

// At gives each replica a client of its own for the server at url.
func At(t *testing.T, url string) func() fleetlimit.Store {
	return func() fleetlimit.Store {
		client, err := redisclient.New(redisclient.Spec{Name: "store"}, redisclient.Settings{Settings: guardtest.Settings(), URL: url}, guardtest.Log(t))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close(context.Background()) }) // nothing is left to flush
		return client.RateLimitStore()
	}
}
