package testsaga_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/testkit/testenv/testsaga"
	"github.com/resgen/resgen/templates/worker/lease"
	"github.com/resgen/resgen/templates/worker/saga"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// The tests run on synctest's clock, where these take no time.
const (
	pollInterval = time.Millisecond
	severalPolls = 10 * pollInterval
)

func TestOnlyTheAttemptsThatATestAsksForAreMade(t *testing.T) {
	sqlstoretest.SQLiteOnTestClock().Run(t, sqlstoretest.Bare, sqlstoretest.WithSetup(map[string]func(*testing.T, *checkout){
		"FinishTwice runs each step twice": func(t *testing.T, c *checkout) {
			c.Start("a", nil)
			if status, err := c.FinishTwice("a"); err != nil || status.State != saga.Completed {
				t.Fatalf("got %+v, %v", status, err)
			}
			c.wantAttempts(t, "reserve a", "reserve a", "charge a", "charge a")
		},
		"a saga that a step starts waits for the test": func(t *testing.T, c *checkout) {
			c.Start("a", "b")
			if status, err := c.Step("a"); err != nil || status.Step != "charge" {
				t.Fatalf("got %+v, %v", status, err)
			}
			c.wantAttempts(t, "reserve a")
			if status, err := c.Step("b"); err != nil || status.Step != "charge" {
				t.Fatalf("got %+v, %v", status, err)
			}
			c.wantAttempts(t, "reserve a", "reserve b")
		},
	}, newCheckout))
}

// checkout is a saga that records its attempts. If its data is an id, each step starts a saga with that id.
type checkout struct {
	*testsaga.Saga
	mu       sync.Mutex
	attempts []string
}

func newCheckout(t *testing.T, f *sqlstoretest.Fixture) *checkout {
	s := saga.New(f.Store, saga.Spec{Service: "orders", Name: "checkout", Steps: []string{"reserve", "charge"}}, saga.Settings{
		Concurrency: 2, StepTimeout: time.Minute, PollInterval: pollInterval,
		Settings: lease.Settings{Lease: time.Minute, MaxAttempts: 2, BackoffBase: time.Hour, BackoffMax: time.Hour},
		Sweep:    sweep.Settings{Retention: time.Hour, Interval: time.Hour, Batch: 1},
	}, f.Log)
	f.AwaitHealthy()
	database := &slowReply{}
	f.Store.Guard().SetObserver(database)

	c := &checkout{}
	define := func(name string) saga.Definition {
		return saga.Define(name, func(ctx context.Context, step *saga.Step, other *string) (err error) {
			c.mu.Lock()
			c.attempts = append(c.attempts, name+" "+step.ID)
			c.mu.Unlock()
			if *other != "" {
				_, err = s.Start(ctx, *other, nil)
			}
			time.Sleep(severalPolls)
			database.delayNext.Store(true)
			return err
		}, nil)
	}
	svc := service.New("orders", service.Settings{})
	svc.AddWorker(s.Name(), s.Worker(define("reserve"), define("charge")))
	c.Saga = testsaga.New(&testenv.Env{TB: t}, svc, f.Store, s)
	return c
}

func (c *checkout) wantAttempts(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(c.attempts, want) {
		t.Errorf("the attempts are %q, want %q", c.attempts, want)
	}
}

// slowReply delays the reply to one statement. The worker then polls between that statement and whatever its caller does next,
// which on a real database happens only now and then.
type slowReply struct {
	guard.Observer
	delayNext atomic.Bool
}

func (s *slowReply) Attempt(ctx context.Context, _ guard.Attempt) (context.Context, func(guard.Outcome)) {
	return ctx, func(guard.Outcome) {
		if s.delayNext.Swap(false) {
			time.Sleep(severalPolls)
		}
	}
}
