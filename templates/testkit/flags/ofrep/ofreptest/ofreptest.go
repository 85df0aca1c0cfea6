// Package ofreptest tests a feature flag source against a fake OFREP (OpenFeature Remote Evaluation Protocol) server on loopback,
// which hangs, drops connections and returns errors.
package ofreptest

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/resgen/resgen/templates/service/flags"
	"github.com/resgen/resgen/templates/service/flags/ofrep"
	"github.com/resgen/resgen/templates/testkit/flags/flagstest"
)

const token = "token-for-a-test"

// Run runs flagstest's conformance suite, and checks that the flag values for each target (a user or tenant) are cached.
func Run(t *testing.T) {
	flagstest.Run(t, flagstest.Fixture{Start: start, Faults: flagstest.ServerFaults()})
	t.Run("a target keeps its own value through a hang", func(t *testing.T) {
		t.Parallel()
		limits := flagstest.Limits
		limits.MaxTargets = 2
		store, source := start(t, limits)
		caller := flagstest.Declare(source, "caller", "default")
		flagstest.Start(t, source)
		ada, bob := flags.WithTarget(t.Context(), "ada", nil), flags.WithTarget(t.Context(), "bob", nil)
		flagstest.Eventually(t, "the server has answered for ada", func() bool { return caller.Value(ada) == "ada" })
		store.Break("a hang")
		if known, unknown := caller.Value(ada), caller.Value(bob); known != "ada" || unknown != "shop" {
			t.Errorf("got %q and %q, want ada's last value and the service's", known, unknown)
		}
	})
}

func start(t *testing.T, limits flags.Limits) (flagstest.Store, *flags.Source) {
	server := flagstest.StartServer(t, answer)
	settings := ofrep.Settings{Limits: limits, URL: server.URL, Token: token}
	settings.CAFile = server.CAFile
	return server, flagstest.Open(t, ofrep.Open, settings, limits)
}

// answer adds the flag "caller", whose value is the targeting key.
func answer(w http.ResponseWriter, r *http.Request, values map[string]any) {
	var request struct{ Context struct{ TargetingKey string } }
	if r.Method != http.MethodPost || r.URL.Path != ofrep.BulkPath || r.Header.Get("Authorization") != "Bearer "+token ||
		json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	values["caller"] = request.Context.TargetingKey
	var evaluations []map[string]any
	for key, value := range values {
		evaluations = append(evaluations, map[string]any{"key": key, "value": value, "reason": "STATIC"})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"flags": evaluations}) // the source may have disconnected
}
