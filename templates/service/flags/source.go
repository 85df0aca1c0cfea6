package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-feature/go-sdk/openfeature"
	"github.com/open-feature/go-sdk/openfeature/isolated"

	"github.com/resgen/resgen/templates/base/redact"
)

// Limits are the numeric settings of every flag source. They are read from environment variables.
type Limits struct {
	EnvPrefix       string        // the variables' prefix, such as FLAGS_, for error messages
	RefreshInterval time.Duration `env:"REFRESH_INTERVAL"`
	Timeout         time.Duration `env:"TIMEOUT"`     // zero for a backend that uses no network
	MaxTargets      int           `env:"MAX_TARGETS"` // users or tenants to cache for a Remote; with zero, targets are ignored
}

// Spec holds the names of the service and of the flag source.
type Spec struct{ Service, Name string }

var (
	errNotLoaded = errors.New("no flags have been loaded yet")
	errThrottled = errors.New("the source is throttling requests, and its Retry-After has not passed")
	errMissing   = errors.New("the source has no such flag")
)

// Source keeps one backend's flags up to date.
type Source struct {
	backend Backend
	limits  Limits
	log     *slog.Logger
	api     *openfeature.EvaluationAPI
	client  *openfeature.Client
	targets *targetCache // nil unless flags are fetched separately for each user or tenant

	mu       sync.Mutex
	declared []Declared // only appended to

	state                      atomic.Pointer[state]
	throttledUntil             atomic.Pointer[time.Time] // when the last Retry-After ends
	lastProblem                map[Declared]string       // what was last logged about each flag, so that it is logged once
	started, warnedOfEarlyRead atomic.Bool

	running context.Context
	stop    context.CancelFunc
	polling sync.WaitGroup
}

// state is the result of the loads so far. It is replaced atomically, so that reading a flag takes no lock.
type state struct {
	definitions Definitions
	err         error // of the last load
}

// Open validates the settings and returns a Source. No flags are fetched until Start.
func Open[S any](spec Spec, driver Driver[S], settings S, limits Limits, log *slog.Logger) (*Source, error) {
	if limits.RefreshInterval <= 0 {
		return nil, errors.New(limits.EnvPrefix + "REFRESH_INTERVAL must be above zero")
	}
	backend, err := driver(spec.Service, settings)
	if err != nil {
		return nil, redact.Error(err)
	}
	s := &Source{backend: backend, limits: limits, log: cmp.Or(log, slog.Default()).With("dependency", spec.Name), api: isolated.NewAPI(), lastProblem: map[Declared]string{}}
	s.running, s.stop = context.WithCancel(context.Background())
	s.state.Store(&state{err: errNotLoaded})
	if remote, ok := backend.(Remote); ok && limits.MaxTargets > 0 {
		s.targets = newTargetCache(s, remote)
	}
	if err := s.api.SetProviderAndWait(s.running, &provider{name: spec.Name, source: s}); err != nil {
		return nil, errors.Join(err, s.Close(context.Background()))
	}
	s.client = s.api.NewClient()
	return s, nil
}

// OpenFeature returns the client that the source's flags are read through. Use it to add hooks.
func (s *Source) OpenFeature() *openfeature.Client { return s.client }

func (s *Source) declare(flag Declared) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.declared, flag) {
		s.declared = append(s.declared, flag)
	}
}

func (s *Source) declaredFlags() []Declared {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.declared
}

// Start begins polling, and waits for the first load. If the source is down, its flags keep their defaults.
// A second call does nothing.
func (s *Source) Start(ctx context.Context) error {
	if s.started.Swap(true) {
		return nil
	}
	tried := make(chan struct{})
	s.polling.Go(func() {
		s.refresh()
		close(tried)
		for {
			select {
			case <-time.After(s.limits.RefreshInterval):
				s.refresh()
			case <-s.running.Done():
				return
			}
		}
	})
	select {
	case <-tried:
	case <-ctx.Done():
	}
	return nil
}

// Check returns the error of the last load. It sends no request.
func (s *Source) Check(context.Context) error { return s.state.Load().err }

// Close stops polling.
func (s *Source) Close(ctx context.Context) error {
	s.stop()
	stopped := make(chan struct{})
	go func() {
		s.polling.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
		return fmt.Errorf("a load of the flags hasn't returned: %w", ctx.Err())
	}
	s.backend.Close()
	return s.api.Shutdown(ctx)
}

func (s *Source) refresh() {
	before := s.state.Load()
	if s.isThrottled() {
		if before.err == nil { // the Retry-After came from a request for one user's or tenant's flags, not from a poll
			s.markDown(before, errThrottled)
		}
		return
	}
	wanted := s.declaredFlags()
	fresh, err := s.load(s.running, wanted, s.backend.Load)
	switch {
	case s.running.Err() != nil:
	case err != nil:
		s.markDown(before, err)
	default:
		if before.isDown() {
			s.log.Info("the flag source is up again")
		}
		s.logChanges(fresh, wanted)
		s.state.Store(&state{definitions: keepLastValid(fresh, before.definitions)})
	}
}

func (st *state) isDown() bool { return st.err != nil && !errors.Is(st.err, errNotLoaded) }

// markDown records a failed load and keeps the earlier definitions. It logs one warning for each outage.
func (s *Source) markDown(before *state, err error) {
	if !before.isDown() {
		s.log.Warn("the flag source is down, so flags keep their last values or defaults", "error", err)
	}
	s.state.Store(&state{definitions: before.definitions, err: err})
}

// load makes one attempt, and doesn't retry: the next refresh tries again.
func (s *Source) load(ctx context.Context, wanted []Declared, fetch func(context.Context, []Declared) (Definitions, error)) (Definitions, error) {
	if s.limits.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.limits.Timeout)
		defer cancel()
	}
	fresh, err := fetch(ctx, wanted)
	if err == nil {
		return fresh, nil
	}
	if wait, ok := errors.AsType[throttled](err); ok {
		s.throttledUntil.Store(&wait.until)
	}
	return nil, redact.Error(err)
}

func (s *Source) isThrottled() bool {
	until := s.throttledUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// keepLastValid replaces each invalid definition with the last valid one, so that a typo doesn't change a flag.
func keepLastValid(fresh, before Definitions) Definitions {
	for flag, definition := range fresh {
		if last, had := before[flag]; definition.Err != nil && had && last.Err == nil {
			fresh[flag] = last
		}
	}
	return fresh
}

// logChanges logs each flag that has become missing, invalid or valid since the last load.
func (s *Source) logChanges(fresh Definitions, wanted []Declared) {
	for _, flag := range wanted {
		definition, exists := fresh[flag]
		problem := ""
		if !exists {
			problem = errMissing.Error()
		} else if definition.Err != nil {
			problem = definition.Err.Error()
		}
		switch {
		case problem == s.lastProblem[flag]:
		case !exists:
			s.log.Info("a flag isn't in its source, and has its default", "flag", flag.Key)
		case definition.Err != nil:
			s.log.Warn("a flag is unusable, and keeps its last value or default", "flag", flag.Key, "error", problem)
		default:
			s.log.Info("a flag now has its value from its source", "flag", flag.Key)
		}
		s.lastProblem[flag] = problem
	}
}

// definitionsFor returns the target's own flags if there are any, and otherwise the polled ones, which are nil until the first load.
func (s *Source) definitionsFor(ctx context.Context, target Target) Definitions {
	if !s.started.Load() && !s.warnedOfEarlyRead.Swap(true) {
		s.log.Warn("a flag was read before its source started, so it gave its default; read flags in handlers, not in constructors")
	}
	if s.targets != nil && len(target) > 0 {
		if own := s.targets.definitions(ctx, target); own != nil {
			return own
		}
	}
	return s.state.Load().definitions
}
