// Package redisclienttest runs the conformance suite on a Redis client, against a server on loopback.
package redisclienttest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/redisclient"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// Constructor builds a client, as a project's generated constructor does.
type Constructor func(redisclient.Settings, *slog.Logger) (*redisclient.Client, error)

// Settings returns test settings for a client of the server at url.
func Settings(url string) redisclient.Settings {
	return redisclient.Settings{Settings: guardtest.Settings(), URL: url}
}

// Run tests the client that open builds. Each case gets its own miniredis and client.
func Run(t *testing.T, open Constructor) {
	guardtest.Run(t, open.onMiniredis)
}

func (open Constructor) onMiniredis(t *testing.T, limits guard.Settings) guardtest.Subject {
	return open.Subject(t, limits, miniredis.RunT(t).Addr(), new(guardtest.Script))
}

const key = "thing-under-test"

// Subject builds the client under test for the server at a host and port, behind a proxy that injects the script's faults. Its read
// is STRLEN and its write INCR.
func (open Constructor) Subject(t *testing.T, limits guard.Settings, server string, script *guardtest.Script) guardtest.Subject {
	link := guardtest.NewLink(t, server, &guardtest.Wire{Script: script, Marker: key, Replies: map[guardtest.Fault]string{
		guardtest.Throttle: "-LOADING the dataset is being loaded\r\n",
		guardtest.Decline:  "$-1\r\n", // a miss
	}})
	client := guardtest.Open(t, open, redisclient.Settings{Settings: limits, URL: "redis://" + link.Address}, guardtest.Log(t))
	subject := guardtest.Subject{
		Client: client, Server: script, Link: link, DeafToCancel: true,
		Read:  func(ctx context.Context) error { return client.StrLen(ctx, key).Err() },
		Write: func(ctx context.Context) error { return client.Incr(ctx, key).Err() },
	}
	if client.HasFallback() {
		subject.Fallback = guard.Custom
		client.SetFallback(func(context.Context, redis.Cmder, *guard.Error) error { return nil })
	}
	return subject
}
