// Package sdkclienttest runs the conformance suite on an SDK client, against a server on loopback.
// A small fake replaces the vendor's library, so the classify function that you write for that library's errors needs its own test.
package sdkclienttest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sdkclient"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// Constructor builds a client, as a project's generated constructor does.
type Constructor = func(sdkclient.Settings, *slog.Logger) (*sdkclient.Client, error)

// Settings returns test settings, with url for the SDK.
func Settings(url string) sdkclient.Settings {
	return sdkclient.Settings{Settings: guardtest.Settings(), URL: url, Token: "test-token"}
}

// Run tests the client that open builds. Each case gets its own server and client.
func Run(t *testing.T, open Constructor) {
	guardtest.Run(t, subjectOf(open))
}

func subjectOf(open Constructor) guardtest.Start {
	return func(t *testing.T, limits guard.Settings) guardtest.Subject {
		script := new(guardtest.Script)
		link := guardtest.ServeHTTP(t, script)
		settings := Settings("http://" + link.Address)
		settings.Settings = limits
		client := guardtest.Open(t, open, settings, guardtest.Log(t))
		call := func(ctx context.Context) (bool, error) { return fetch(ctx, settings.URL) }
		answered := func(ok bool, err error) error {
			if err == nil && !ok {
				t.Error("the call succeeded without an answer")
			}
			return err
		}
		subject := guardtest.Subject{
			Client: client, Server: script, Link: link,
			Read:  func(ctx context.Context) error { return answered(sdkclient.Read(ctx, client, "read", call)) },
			Write: func(ctx context.Context) error { return answered(sdkclient.Write(ctx, client, "write", call)) },
		}
		if client.HasFallback() {
			subject.Fallback = guard.Custom
			client.SetFallback(func(_ context.Context, _ string, result any, _ *guard.Error) error {
				*result.(*bool) = true
				return nil
			})
		}
		return subject
	}
}

// fetch classifies its own errors, so the project's classify function never sees them.
func fetch(ctx context.Context, url string) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return false, err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return false, guard.Transient(err)
	}
	_ = resp.Body.Close() // the status is the whole answer
	if resp.StatusCode == http.StatusOK {
		return true, nil
	}
	if err = sdkclient.ByStatus(errors.New(resp.Status), resp.StatusCode, 0); guard.Classified(err) {
		return false, err
	}
	return false, guard.Neutral(err)
}
