package servicetest

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/resgen/resgen/templates/service/service"
)

// Attach is the type of httpserver.Attach, which serves a handler as the service's API. It is passed in so that a project with no
// API needs no copy of that package.
type Attach func(*service.Service, http.Handler)

// API checks how the API behaves at shutdown and at its limits.
func API(t *testing.T, attach Attach) {
	t.Run("a request in flight at SIGTERM completes with its context intact", func(t *testing.T) {
		a := startAPI(t, attach, Settings())
		answer := a.hold()
		a.Terminate()
		Eventually(t, "the port to close", func() bool {
			conn, err := net.Dial("tcp", a.Service.Address(service.API).String())
			return err != nil || conn.Close() != nil
		})
		a.release()
		wantStatus(t, Receive(t, "the answer", answer), http.StatusNoContent)
		a.WantExit(service.ExitOK)
	})

	t.Run("during the drain delay it is live, not ready, and still serving", func(t *testing.T) {
		settings := Settings()
		settings.DrainDelay = longWait
		a := startAPI(t, attach, settings)
		wantStatus(t, a.Get(service.Admin, "/readyz"), http.StatusOK)
		a.Terminate()
		a.AwaitStatus("/readyz", http.StatusServiceUnavailable)
		wantStatus(t, a.Get(service.Admin, "/livez"), http.StatusOK)
		wantStatus(t, a.Get(service.API, "/"), http.StatusOK)
		wantStatus(t, a.Get(service.API, "/"), http.StatusOK) // on a new connection
		a.Terminate()
		a.WantExit(service.ExitInterrupted)
	})

	t.Run("a stuck handler is abandoned, and named", func(t *testing.T) {
		settings := Settings()
		settings.ShutdownGrace = shortWait
		a := startAPI(t, attach, settings)
		answer := a.hold()
		a.Terminate()
		a.WantExit(service.ExitFailed, "abandoned", "GET /hold")
		if got := Receive(t, "the request to fail", answer); got.Err == nil {
			t.Errorf("the abandoned request was answered: %+v", got)
		}
	})

	t.Run("past max-in-flight it answers 503, and recovers", func(t *testing.T) {
		a := startAPI(t, attach, Settings())
		var held []<-chan Answer
		for range maxInFlight {
			held = append(held, a.hold())
		}
		wantStatus(t, a.Get(service.API, "/"), http.StatusServiceUnavailable)
		wantStatus(t, a.Get(service.Admin, "/livez"), http.StatusOK)
		a.release()
		for _, answer := range held {
			wantStatus(t, Receive(t, "the answer", answer), http.StatusNoContent)
		}
		wantStatus(t, a.Get(service.API, "/"), http.StatusOK)
	})

	t.Run("a body past the limit is 413, and a panic 500", func(t *testing.T) {
		a := startAPI(t, attach, Settings())
		wantStatus(t, a.do(http.MethodPost, service.API, "/", strings.Repeat("x", bodyLimit)), http.StatusOK)
		wantStatus(t, a.do(http.MethodPost, service.API, "/", strings.Repeat("x", bodyLimit+1)), http.StatusRequestEntityTooLarge)
		for range maxInFlight + 1 { // enough to reach the concurrency limit, if a panic leaked its slot
			wantStatus(t, a.Get(service.API, "/panic"), http.StatusInternalServerError)
		}
	})
}

type api struct {
	*Process
	entered chan struct{}
	release func()
}

func startAPI(t *testing.T, attach Attach, settings service.Settings) *api {
	t.Helper()
	released, release := context.WithCancel(t.Context())
	a := &api{entered: make(chan struct{}, maxInFlight), release: release}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("on purpose") })
	mux.HandleFunc("/hold", func(w http.ResponseWriter, r *http.Request) {
		a.entered <- struct{}{}
		<-released.Done()
		if err := r.Context().Err(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	svc := service.New("test", settings)
	attach(svc, mux)
	a.Process = Start(t, svc).AwaitReady()
	return a
}

// hold returns once a request is inside a handler, where it stays until release.
func (a *api) hold() <-chan Answer {
	a.t.Helper()
	answer := make(chan Answer, 1)
	go func() { answer <- a.Get(service.API, "/hold") }()
	Receive(a.t, "the handler", a.entered)
	return answer
}

func wantStatus(t *testing.T, got Answer, want int) {
	t.Helper()
	if got.Err != nil || got.Status != want {
		t.Errorf("got %+v, want status %d", got, want)
	}
}
