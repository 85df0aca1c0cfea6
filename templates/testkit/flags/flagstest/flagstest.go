// Package flagstest is the conformance suite for feature flag sources, the components that poll a server or file for flag values.
// It injects faults. It uses its own settings and flags.
package flagstest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/service/flags"
)

// Store is the server or file that a source reads, which a test can change or make fail.
type Store interface {
	// Set gives a flag a bool, string, int64 or float64, and with nil removes it.
	Set(key string, value any)
	// Break starts simulating the named fault, one of Fixture.Faults. An empty name ends the fault.
	Break(fault string)
}

// Fixture describes one kind of source to Run.
type Fixture struct {
	// Start returns an empty store, and a source on it that has not been started.
	Start  func(t *testing.T, limits flags.Limits) (Store, *flags.Source)
	Faults []string
}

const waitTimeout = 30 * time.Second

// Limits make a source refresh quickly, and give a slow machine time to answer.
var Limits = flags.Limits{RefreshInterval: 10 * time.Millisecond, Timeout: time.Second}

// Open returns a source that is closed when the test ends.
func Open[S any](t *testing.T, driver flags.Driver[S], settings S, limits flags.Limits) *flags.Source {
	t.Helper()
	source, err := flags.Open(flags.Spec{Service: "shop", Name: "source"}, driver, settings, limits, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := source.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return source
}

// Declare adds a flag with a default.
func Declare[T flags.Value](source *flags.Source, key string, fallback T) *flags.Flag[T] {
	return flags.New(source, key, flags.Settings[T]{Default: fallback})
}

// Start starts a source, which must succeed even if its store is down.
func Start(t *testing.T, source *flags.Source) {
	t.Helper()
	if err := source.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitValue[T flags.Value](t *testing.T, flag *flags.Flag[T], want T) {
	t.Helper()
	Eventually(t, "the flag has the value expected", func() bool { return flag.Value(t.Context()) == want })
}

func wantValue[T flags.Value](t *testing.T, flag *flags.Flag[T], want T) {
	t.Helper()
	if got := flag.Value(t.Context()); got != want {
		t.Fatalf("the flag is %v, want %v", got, want)
	}
}

// Run checks the behavior that every source must have: values change without a restart, and a fault keeps the last value or the
// default.
func Run(t *testing.T, f Fixture) {
	run := func(name string, test func(*testing.T, Store, *flags.Source)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, source := f.Start(t, Limits)
			test(t, store, source)
		})
	}
	run("every type changes without a restart", everyTypeChanges)
	run("a value of the wrong type changes nothing", wrongTypeIsIgnored)
	run("a kill switch follows its flags", killSwitchFollows)
	for _, fault := range f.Faults {
		run("the last value is kept during "+fault, func(t *testing.T, store Store, source *flags.Source) {
			lastValueIsKept(t, store, source, fault)
		})
		run("a start during "+fault+" has the default", func(t *testing.T, store Store, source *flags.Source) {
			startsWhileDown(t, store, source, fault)
		})
	}
}

func everyTypeChanges(t *testing.T, store Store, source *flags.Source) {
	on, text := Declare(source, "on", false), Declare(source, "text", "default")
	count, share := Declare(source, "count", int64(1)), Declare(source, "share", 0.5)
	Start(t, source)
	wantValue(t, text, "default")

	store.Set("on", true)
	store.Set("text", "two words")
	store.Set("count", int64(-7))
	store.Set("share", 0.25)
	awaitValue(t, on, true)
	awaitValue(t, text, "two words")
	awaitValue(t, count, -7)
	awaitValue(t, share, 0.25)

	store.Set("count", nil)
	awaitValue(t, count, 1)
}

func wrongTypeIsIgnored(t *testing.T, store Store, source *flags.Source) {
	count, marker := Declare(source, "count", int64(1)), Declare(source, "marker", false)
	store.Set("count", int64(2))
	Start(t, source)
	awaitValue(t, count, 2)
	store.Set("count", "many")
	store.Set("marker", true)
	awaitValue(t, marker, true)
	wantValue(t, count, 2)
}

func killSwitchFollows(t *testing.T, store Store, source *flags.Source) {
	isOff := flags.KillSwitch(Declare(source, "first", false), Declare(source, "second", false))
	Start(t, source)
	for _, off := range []bool{false, true, false} {
		store.Set("second", off)
		Eventually(t, "the switch follows", func() bool { return isOff(t.Context()) == off })
	}
}

func lastValueIsKept(t *testing.T, store Store, source *flags.Source, fault string) {
	text := Declare(source, "text", "default")
	store.Set("text", "last")
	Start(t, source)
	awaitValue(t, text, "last")

	store.Break(fault)
	Eventually(t, "the check reports the fault", func() bool { return source.Check(t.Context()) != nil })
	wantValue(t, text, "last")

	store.Break("")
	store.Set("text", "next")
	awaitValue(t, text, "next")
	Eventually(t, "the check passes", func() bool { return source.Check(t.Context()) == nil })
}

func startsWhileDown(t *testing.T, store Store, source *flags.Source, fault string) {
	text := Declare(source, "text", "default")
	store.Set("text", "stored")
	store.Break(fault)
	Start(t, source)
	wantValue(t, text, "default")
	if source.Check(t.Context()) == nil {
		t.Error("the check passes, though nothing was loaded")
	}
	store.Break("")
	awaitValue(t, text, "stored")
}
