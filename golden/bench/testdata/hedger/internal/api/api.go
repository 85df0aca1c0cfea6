package api

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"

	"example.com/bench/hedger/internal/deps"
	"example.com/bench/hedger/internal/platform/httpclient"
)

// New serves an endpoint that makes concurrent calls with the named client, and responds with the duration of each successful call.
func New(d *deps.Deps) (http.Handler, error) {
	clients := map[string]*httpclient.Client{"plain": d.Plain.Client, "hedged": d.Hedged.Client}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{client}/{callers}/{each}", func(w http.ResponseWriter, r *http.Request) {
		callers, _ := strconv.Atoi(r.PathValue("callers"))
		each, _ := strconv.Atoi(r.PathValue("each"))
		var mu sync.Mutex
		var took []time.Duration
		var running sync.WaitGroup
		for range callers {
			running.Go(func() {
				for range each {
					began := time.Now()
					if clients[r.PathValue("client")].JSON(r.Context(), http.MethodGet, "/", nil, new(struct{})) == nil {
						mu.Lock()
						took = append(took, time.Since(began))
						mu.Unlock()
					}
				}
			})
		}
		running.Wait()
		_ = json.NewEncoder(w).Encode(took)
	})
	return mux, nil
}
