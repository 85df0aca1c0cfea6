package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"example.com/bench/fleet/internal/deps"
	"example.com/bench/fleet/internal/platform/guard"
	"example.com/bench/fleet/internal/platform/httpclient"
)

const (
	callers         = 8
	pauseAfterError = 10 * time.Millisecond
)

// New serves GET /NAME, which calls that client as fast as its rate limit allows, until the request is cancelled. With ?handler,
// the calls are made as if from a message handler.
func New(d *deps.Deps) (http.Handler, error) {
	mux := http.NewServeMux()
	for name, client := range map[string]*httpclient.Client{
		"alone": d.Alone.Client, "cache-paced": d.CachePaced.Client, "cache-bursty": d.CacheBursty.Client, "db-paced": d.DBPaced.Client, "db-bursty": d.DBBursty.Client,
	} {
		mux.HandleFunc("GET /"+name, func(_ http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			if r.URL.Query().Has("handler") {
				ctx = guard.WithWork(ctx, guard.Work{Service: "fleet", Component: "handler", Key: "1"})
			}
			var calling sync.WaitGroup
			for range callers {
				calling.Go(func() { callUntilDone(ctx, client) })
			}
			calling.Wait()
		})
	}
	return mux, nil
}

func callUntilDone(ctx context.Context, client *httpclient.Client) {
	for ctx.Err() == nil {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, client.BaseURL(), nil) // the client has checked the URL
		if response, err := client.Do(request); err != nil {
			time.Sleep(pauseAfterError)
		} else {
			_ = response.Body.Close()
		}
	}
}
