// Package profiling serves Go's runtime profiles on the admin port, at the paths that `go tool pprof` knows.
//
// It doesn't use net/http/pprof, because importing that also adds the profiles to http.DefaultServeMux, which a public
// server may be serving.
package profiling

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/service/service"
)

const root = "/debug/pprof/"

// recording is a profile that is collected over a period.
type recording struct {
	start func(io.Writer) error
	stop  func()
	// period is the default for a request that gives none. It matches net/http/pprof's default, which `go tool pprof` relies on.
	period time.Duration
}

var recordings = map[string]recording{
	"profile": {pprof.StartCPUProfile, pprof.StopCPUProfile, 30 * time.Second},
	"trace":   {trace.Start, trace.Stop, time.Second},
}

// Attach adds the profiles to the admin port.
func Attach(svc *service.Service) {
	svc.HandleAdmin("GET "+root+"{name...}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Go-Pprof", "1") // with this, `go tool pprof` prints the text of an error
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		name := r.PathValue("name")
		if each, isRecording := recordings[name]; isRecording {
			each.serve(w, r, svc)
		} else if profile := pprof.Lookup(name); profile != nil {
			serveSnapshot(w, r, profile)
		} else if name == "" {
			_, _ = io.WriteString(w, root+strings.Join(names(), "\n"+root)+"\n")
		} else {
			http.Error(w, fmt.Sprintf("there is no profile named %q; choose from %s", name, strings.Join(names(), ", ")), http.StatusNotFound)
		}
	}))
}

func names() []string {
	all := []string{"profile", "trace"}
	for _, profile := range pprof.Profiles() {
		all = append(all, profile.Name())
	}
	return all
}

func (c recording) serve(w http.ResponseWriter, r *http.Request, svc *service.Service) {
	period := c.period
	if seconds := r.FormValue("seconds"); seconds != "" {
		_, notNumber := strconv.ParseFloat(seconds, 64) // "1m" would otherwise become "1ms"
		if period, _ = time.ParseDuration(seconds + "s"); notNumber != nil || period <= 0 {
			http.Error(w, fmt.Sprintf("seconds is %q; give a number above zero", seconds), http.StatusBadRequest)
			return
		}
	}
	// The admin port's write timeout would cut a long recording short, so extend it by the length of the recording.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(period).Add(svc.Settings().KillDeadline))

	w.Header().Set("Content-Type", "application/octet-stream")
	if err := c.start(w); err != nil {
		http.Error(w, fmt.Sprintf("%v; wait for the other recording to end", err), http.StatusConflict)
		return
	}
	defer c.stop()
	svc.Log().Info("profiling", "profile", r.PathValue("name"), "period", period, "from", r.RemoteAddr)
	select {
	case <-time.After(period):
	case <-r.Context().Done():
	}
}

func serveSnapshot(w http.ResponseWriter, r *http.Request, profile *pprof.Profile) {
	if r.FormValue("seconds") != "" {
		http.Error(w, "seconds applies only to profile and trace; for a difference, save two profiles and use go tool pprof -diff_base", http.StatusBadRequest)
		return
	}
	debug, debugErr := wholeNumber(r, "debug")
	collect, collectErr := wholeNumber(r, "gc")
	if err := cmp.Or(debugErr, collectErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if collect > 0 {
		runtime.GC()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if debug > 0 {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	_ = profile.WriteTo(w, debug) // fails only if the caller has gone
}

// wholeNumber parses a query parameter as a non-negative integer. It returns zero if the parameter is absent.
func wholeNumber(r *http.Request, parameter string) (int, error) {
	text := cmp.Or(r.FormValue(parameter), "0")
	if n, err := strconv.Atoi(text); err == nil && n >= 0 {
		return n, nil
	}
	return 0, fmt.Errorf("%s is %q; give a whole number, such as 1", parameter, text)
}
