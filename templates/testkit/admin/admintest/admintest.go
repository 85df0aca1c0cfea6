// Package admintest tests a running service's admin port as an operator would use it: it reads the status page, pauses and resumes
// consumers, and resets circuit breakers.
package admintest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/admin"
	"github.com/resgen/resgen/templates/service/service"
)

// Token is the bearer token that authorizes admin actions on a service that was started with Settings.
const Token = "a-token-for-tests-only"

// Settings returns environment variables that enable the admin actions and run every part of the service (a blank ROLE). They
// override the project's test.env.
func Settings() []string { return []string{"ADMIN_TOKEN=" + Token, "ADMIN_TOKEN_FILE=", "ROLE="} }

// Subject is a service that is ready, and the consumers and guards that its status page must show. A guard holds one dependency's
// retry policy and circuit breaker.
type Subject struct {
	Service   *service.Service
	Logs      func() string
	Guards    []*guard.Guard
	Consumers []string
}

// Run runs a subtest for each consumer and guard.
func Run(t *testing.T, s Subject) {
	t.Helper()
	if code, body := s.Request(t, http.MethodPost, "/breakers/any/reset", "wrong"); code != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d, want 401: %s", code, body)
	}
	var together sync.WaitGroup // each pause waits for an idle fetch to end
	for _, name := range s.Consumers {
		together.Go(func() { t.Run("pause "+name, func(t *testing.T) { s.pauseAndResume(t, name) }) })
	}
	together.Wait()
	for _, g := range s.Guards {
		t.Run("reset "+g.Name(), func(t *testing.T) { s.openAndReset(t, g) })
	}
	if _, page := s.Request(t, http.MethodGet, "/status", ""); strings.Contains(page+s.Logs(), Token) {
		t.Error("the token is in the status or the log")
	}
}

func (s Subject) pauseAndResume(t *testing.T, name string) {
	for _, step := range []struct{ action, state string }{{"pause", "paused"}, {"resume", "running"}} {
		s.Act(t, "/consumers/"+name+"/"+step.action)
		if got := s.Status(t).Consumers[name]; got == nil || got.State != step.state {
			t.Errorf("after %s the status has %+v, want the state %s", step.action, got, step.state)
		}
		if code, _ := s.Request(t, http.MethodGet, "/livez", ""); code != http.StatusOK {
			t.Errorf("after %s /livez answers %d", step.action, code)
		}
		if line := `"action":"` + step.action + `","name":"` + name + `"`; !strings.Contains(s.Logs(), line) {
			t.Errorf("the log has no line with %s", line)
		}
	}
}

// maxCalls is more failures than a breaker is likely to need.
const maxCalls = 10_000

func (s Subject) openAndReset(t *testing.T, g *guard.Guard) {
	calls := s.Status(t).Dependencies[g.Name()].CallStatus
	if calls == nil {
		t.Fatal("the status doesn't show its calls")
	}
	if calls.Breaker == nil {
		t.Skip("it has no breaker")
	}
	fail := func(context.Context) error { return guard.Broken(errors.New("an injected fault")) }
	for range maxCalls {
		if _ = g.Do(t.Context(), guard.Call{}, fail); g.Check(t.Context(), nil) != nil {
			break
		}
	}
	switch breaker := s.Status(t).Dependencies[g.Name()].Breaker; {
	case breaker.State == "closed":
		t.Skip("the project's limits admit too few calls to open the breaker here")
	case breaker.Cause == "", breaker.State == "open" && breaker.NextProbe.IsZero():
		t.Errorf("the status has %+v, want a cause and a next probe", breaker)
	}
	if got := s.Act(t, "/breakers/"+g.Name()+"/reset"); got.Breaker.State != "closed" {
		t.Errorf("after the reset the breaker is %+v, want it closed", got.Breaker)
	}
}

// Status returns the status page.
func (s Subject) Status(t *testing.T) (status admin.Status) {
	t.Helper()
	s.decode(t, http.MethodGet, "/status", "", &status)
	return status
}

// Act posts an admin action, such as /consumers/NAME/pause, with Token, and fails the test if it is refused.
func (s Subject) Act(t *testing.T, path string) (outcome admin.Outcome) {
	t.Helper()
	s.decode(t, http.MethodPost, path, Token, &outcome)
	return outcome
}

func (s Subject) decode(t *testing.T, method, path, token string, into any) {
	t.Helper()
	code, body := s.Request(t, method, path, token)
	if err := json.Unmarshal([]byte(body), into); err != nil || code != http.StatusOK {
		t.Fatalf("%s %s answered %d: %s", method, path, code, body)
	}
}

// Request sends a request to the admin port, with a token unless that is empty.
func (s Subject) Request(t *testing.T, method, path, token string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Service.Address(service.Admin).String()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}
