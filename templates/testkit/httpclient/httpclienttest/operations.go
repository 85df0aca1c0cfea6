//resgen:optional

package httpclienttest

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/httpclient"
)

var pathParameter = regexp.MustCompile(`\{[^}]*\}`)

// RunOperations calls each operation of the client's OpenAPI document under a 503 and under a dropped connection.
// It counts the requests that reach the server, to check that only the operations that are safe to repeat are retried.
func RunOperations(t *testing.T, open Constructor) {
	t.Run("each operation is repeated only if that is safe", func(t *testing.T) {
		t.Parallel()
		server := NewServer(t)
		f := &fixture{T: t, server: server, settings: Settings(server.URL), open: open}
		f.start()
		table := f.client.Spec().Operations
		for _, listed := range table.All() {
			path := pathParameter.ReplaceAllString(listed.Path[:strings.IndexAny(listed.Path+"?", "?#")], "any-id")
			operation, found := table.Find(listed.Method, path)
			if !found { // its path has characters that are sent escaped
				operation = listed
			}
			for _, fault := range []http.HandlerFunc{Status(http.StatusServiceUnavailable), Drop} {
				f.checkOperation(fault, operation, path)
			}
		}
	})
}

func (t *fixture) checkOperation(fault http.HandlerFunc, o httpclient.OperationRule, path string) {
	t.server.Play(OK)
	t.want(t.get(), nil) // leaves a pooled connection, on which net/http is most likely to resend
	t.server.Play(fault, OK)
	err := t.client.JSON(guard.WithoutFallback(t.Context()), o.Method, path, nil, nil)
	arrivals := t.server.Arrivals()
	switch {
	case o.Retry == httpclient.RetryNever:
		if len(arrivals) != 1 || err == nil {
			t.Errorf("%s arrived %d times and returned %v, want one failure", o.Name, len(arrivals), err)
		}
	case !t.client.Spec().BehindMesh && (len(arrivals) != 2 || err != nil):
		t.Errorf("%s arrived %d times and returned %v, want a retry that succeeds", o.Name, len(arrivals), err)
	case o.Retry == httpclient.RetryWithKey:
		if first, last := arrivals[0].Header.Get(o.KeyHeader), arrivals[len(arrivals)-1].Header.Get(o.KeyHeader); first == "" || last != first {
			t.Errorf("%s had the keys %q and %q in %s, want the same one", o.Name, first, last, o.KeyHeader)
		}
	}
}
