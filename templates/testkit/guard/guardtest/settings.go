// Package guardtest is the conformance suite for every kind of dependency. It injects faults, and counts the calls that reach the server.
package guardtest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// These values are for tests alone, so changing a project's settings can't break these tests.
// Never is a timeout that no test reaches. Brief is one that tests wait for, and they tolerate its expiring late.
const (
	Never = 10 * time.Minute
	Brief = 100 * time.Millisecond
	// Roomy is a size limit, in bytes, that no test reaches.
	Roomy = 1 << 20

	waitLimit            = time.Minute
	poll                 = 2 * time.Millisecond
	failuresNeverReached = 1 << 16
)

// Settings returns settings for tests: two quick retries, and no timeout that a test will reach.
func Settings() guard.Settings {
	return guard.Settings{
		AttemptTimeout: Never / 2, TotalTimeout: Never, FallbackTimeout: Never / 2,
		MaxRetries: 2, BackoffBase: time.Millisecond, BackoffMax: 2 * time.Millisecond, Jitter: 0.25,
		BreakerFailures: 5, BreakerOpen: Never, BreakerProbes: 1,
		MaxConcurrent: 4,
	}
}

// Log returns a logger for a client under test.
func Log(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// Eventually waits until condition returns nil.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(poll)
	}
}
