//go:build linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/resgen/resgen/golden/bench/drive"
	"github.com/resgen/resgen/golden/support/harness"
)

const callers = 16

// dependency answers with a small JSON document, or with 503.
type dependency struct {
	mu      sync.Mutex
	failing float64 // the share of requests
	random  *rand.Rand
	reached int
}

func (d *dependency) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	d.mu.Lock()
	d.reached++
	fails := d.random.Float64() < d.failing
	d.mu.Unlock()
	if fails {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, `{"id":"sku-1042","currency":"EUR","cents":1999,"valid_until":"2030-01-01T00:00:00Z"}`)
}

func (d *dependency) fail(share float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = share
}

// takeCount returns how many requests came since it was last called.
func (d *dependency) takeCount() (reached int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	reached, d.reached = d.reached, 0
	return reached
}

// callFixture is a dependency, with a generated service and its peers to call it.
type callFixture struct {
	*dependency
	generated launcher
	peer      func(client string) launcher
}

func newCallFixture(b *testing.B) callFixture {
	d := &dependency{random: rand.New(rand.NewPCG(1, 1))}
	server := httptest.NewServer(d)
	b.Cleanup(server.Close)
	address := harness.Env{"PRICES_URL": server.URL}

	project := harness.Generate(b, harness.Recipe{ManifestFile: "testdata/caller.yaml", Edits: "testdata/caller"})
	project.Write(b, "internal/drive/drive.go", string(must(os.ReadFile("drive/drive.go"))(b)))
	binary, startPeer := project.Build(b), serving(b, "caller", project)
	return callFixture{
		dependency: d,
		generated:  func(env harness.Env) *harness.Process { return binary.Start(b, address.With(env)) },
		peer: func(client string) launcher {
			return func(env harness.Env) *harness.Process {
				return startPeer(address.With(env, harness.Env{"CLIENT": client}))
			}
		},
	}
}

func sendCalls(b *testing.B, p *harness.Process, workload drive.Workload) drive.Result {
	return must(tryCalls(b.Context(), p, workload))(b)
}

func tryCalls(ctx context.Context, p *harness.Process, workload drive.Workload) (outcome drive.Result, err error) {
	body, err := json.Marshal(workload)
	if err != nil {
		return outcome, err
	}
	status, answer := harness.Request(ctx, http.MethodPost, p.URL("/"), string(body))
	if status != http.StatusOK {
		return outcome, fmt.Errorf("the caller answered %d: %s", status, answer)
	}
	err = json.NewDecoder(strings.NewReader(answer)).Decode(&outcome)
	return outcome, err
}

func BenchmarkGet(b *testing.B) {
	const (
		pair               = "go-retryablehttp with gobreaker"
		deadline           = "net/http with a Timeout"
		cpuEach     metric = "caller CPU µs a call"
		wallEach    metric = "wall µs a call"
		allocations metric = "allocations a call"
	)
	c, workload := newCallFixture(b), drive.Workload{Callers: callers, CallsEach: size(200, 10)}
	calls := workload.Callers * workload.CallsEach
	client := func(name string, start launcher) candidate {
		p := start(nil)
		sendCalls(b, p, workload) // warms it up
		return candidate{name, func() sample {
			before, began := cpuUsed(b, p), time.Now()
			outcome := sendCalls(b, p, workload)
			if outcome.Succeeded != int64(calls) {
				b.Fatalf("%s: %d of %d calls succeeded", name, outcome.Succeeded, calls)
			}
			return sample{
				cpuEach: microsecondsEach(cpuUsed(b, p)-before, calls), wallEach: microsecondsEach(time.Since(began), calls),
				allocations: float64(outcome.Allocations) / float64(calls),
			}
		}}
	}
	metrics, guarded, baseline := []metric{cpuEach, wallEach, allocations}, client(resgen, c.generated), client(bare, c.peer("bare"))
	r := compare(b, 161, metrics, guarded, baseline)
	report("A guarded GET / bare, CPU", r.ratio(cpuEach, resgen, bare), atMost(1.15))
	report("A guarded GET / bare, wall time", r.ratio(wallEach, resgen, bare), atMost(1.2))
	r = compare(b, 41, metrics, guarded, baseline, client(deadline, c.peer("deadline")), client(pair, c.peer("retries and breaker")))
	note("  "+deadline+" / bare, CPU", r.ratio(cpuEach, deadline, bare))
	note("  "+pair+" / bare, CPU", r.ratio(cpuEach, pair, bare))
	report("A guarded GET / that pair, allocations", r.ratio(allocations, resgen, pair), atMost(1.15))
}

func BenchmarkAmplification(b *testing.B) {
	const (
		reaching  metric = "requests for each call"
		succeeded metric = "share of calls that succeed"
	)
	c, workload := newCallFixture(b), drive.Workload{Callers: size(600, 20), CallsEach: 1, Stagger: 5 * time.Millisecond}
	// The clients mostly wait, and only counts are taken. So each has its own dependency, and a round runs them all at once.
	var starts []func(*errgroup.Group)
	var round sync.Map // each client's sample, until it is read
	client := func(name string, failing float64, start launcher, env harness.Env) candidate {
		d := &dependency{failing: failing, random: rand.New(rand.NewPCG(1, 1))}
		server := httptest.NewServer(d)
		b.Cleanup(server.Close)
		starts = append(starts, func(running *errgroup.Group) {
			p := start(env.With(harness.Env{"PRICES_URL": server.URL}))
			running.Go(func() error {
				defer p.Kill()
				outcome, err := tryCalls(b.Context(), p, workload)
				calls := float64(workload.Callers)
				round.Store(name, sample{reaching: float64(d.takeCount()) / calls, succeeded: float64(outcome.Succeeded) / calls})
				return err
			})
		})
		return candidate{name, func() sample {
			if _, ran := round.Load(name); !ran {
				var running errgroup.Group
				for _, start := range starts {
					start(&running)
				}
				check(b, running.Wait())
			}
			result, _ := round.LoadAndDelete(name)
			return result.(sample)
		}}
	}
	// Five failures in a row are common when half of all fail. Twenty aren't, which leaves the retry budget to act alone.
	budget, tolerant := harness.Env{"PRICES_RETRY_BUDGET": "0.1"}, harness.Env{"PRICES_BREAKER_FAILURES": "20"}
	candidates := []candidate{
		client("down: resgen", 1, c.generated, nil),
		client("down: retries alone", 1, c.peer("retries"), nil),
		client("half failing: retries alone", 0.5, c.peer("retries"), nil),
		client("half failing: resgen", 0.5, c.generated, nil),
		client("half failing: resgen, retry-budget 0.1", 0.5, c.generated, budget),
		client("half failing: resgen, breaker-failures 20", 0.5, c.generated, tolerant),
		client("half failing: resgen, both", 0.5, c.generated, tolerant.With(budget)),
	}
	r := compare(b, 3, []metric{reaching, succeeded}, candidates...)
	report("Requests for each call, "+candidates[0].name, r[candidates[0].name][reaching], under(0.1))
	for _, other := range candidates[1:] {
		note("  "+other.name, r[other.name][reaching])
	}
}

// BenchmarkRecovery restores the dependency just after the breaker has opened, which is the worst moment.
func BenchmarkRecovery(b *testing.B) {
	const (
		setting        = "breaker-open"
		waited  metric = "ms from recovery to full service"
	)
	c, wave, open := newCallFixture(b), drive.Workload{Callers: callers, CallsEach: 1}, size(time.Second, 200*time.Millisecond)
	p := c.generated(harness.Env{"PRICES_BREAKER_OPEN": open.String()})
	r := compare(b, 7, []metric{waited},
		candidate{resgen, func() sample {
			c.fail(1)
			sendCalls(b, p, wave)
			c.fail(0)
			recovered := time.Now()
			if sendCalls(b, p, wave).Succeeded > 0 && !testing.Short() {
				b.Fatal("the breaker wasn't open when the dependency recovered")
			}
			p.Await("a wave of calls with no failure", func() bool { return sendCalls(b, p, wave).Succeeded == callers })
			return sample{waited: time.Since(recovered).Seconds() * 1e3}
		}},
		candidate{setting, func() sample { return sample{waited: open.Seconds() * 1e3} }},
	)
	report("Time to full service / breaker-open", r.ratio(waited, resgen, setting), atMost(1.2))
}
