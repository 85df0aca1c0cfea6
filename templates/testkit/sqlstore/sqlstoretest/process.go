//resgen:optional

package sqlstoretest

import (
	"context"
	"sync"
)

// Process is a running background worker, such as a job's, that represents one replica.
type Process struct {
	// Signal simulates SIGTERM: the worker takes no new work. EndGrace simulates the end of the shutdown grace period: work in
	// progress is cancelled.
	Signal, EndGrace func()
	// Wait waits for the worker to end, and returns its error.
	Wait func() error
}

// StartProcess runs a worker until it is stopped or the test ends. Signal cancels the worker's intake context, and EndGrace cancels
// its work context too.
func (f *Fixture) StartProcess(run func(intake, work context.Context) error) Process {
	work, endGrace := context.WithCancel(context.Background())
	intake, signal := context.WithCancel(work)
	result := make(chan error, 1)
	go func() { result <- run(intake, work) }()
	p := Process{Signal: signal, EndGrace: endGrace, Wait: sync.OnceValue(func() error { return <-result })}
	f.t.Cleanup(func() {
		f.Link.Heal()
		endGrace()
		_ = p.Wait() // a test that needs the result has checked it
	})
	return p
}
