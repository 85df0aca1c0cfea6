// Package drive serves an endpoint that generates load: it makes HTTP calls with a given client. The generated service and the
// programs that it is compared with both use it.
package drive

import (
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Workload says how many GET requests to send to the dependency: Callers goroutines send CallsEach each.
type Workload struct {
	Callers   int
	CallsEach int
	// Stagger is the time from one caller's start to the next one's.
	Stagger time.Duration
}

// Result is what a Workload measured.
type Result struct {
	Succeeded   int64
	Allocations uint64
	// LastFailure is when the last call to fail ended. It is the Unix epoch if none failed.
	LastFailure time.Time
}

// Do sends one request with the client under test.
type Do func(*http.Request) (*http.Response, error)

// Handler runs the Workload in each request's body against url, and responds with the Result.
func Handler(do Do, url string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var workload Workload
		if err := json.NewDecoder(r.Body).Decode(&workload); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(workload.run(do, url)) // the benchmark reports a truncated response
	}
}

func (w Workload) run(do Do, url string) Result {
	var succeeded, lastFailure atomic.Int64
	var callers sync.WaitGroup
	before, start := allocations(), time.Now()
	for i := range w.Callers {
		time.Sleep(time.Until(start.Add(time.Duration(i) * w.Stagger)))
		callers.Go(func() {
			for range w.CallsEach {
				if get(do, url) {
					succeeded.Add(1)
				} else {
					lastFailure.Store(time.Now().UnixNano())
				}
			}
		})
	}
	callers.Wait()
	return Result{Succeeded: succeeded.Load(), Allocations: allocations() - before, LastFailure: time.Unix(0, lastFailure.Load())}
}

func get(do Do, url string) (succeeded bool) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
