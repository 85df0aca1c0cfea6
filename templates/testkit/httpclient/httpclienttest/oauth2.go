//resgen:optional

package httpclienttest

import (
	"context"
	"log/slog"
	"net/http"
	"testing"

	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/httpclient"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
	"github.com/resgen/resgen/templates/testkit/oauth2client/oauth2clienttest"
)

// RunOAuth2 tests how the client that open builds gets its tokens. It returns a constructor to pass to the other suites. The
// clients that it builds have already fetched a token.
func RunOAuth2(t *testing.T, open func(httpclient.OAuth2Settings, *slog.Logger) (*httpclient.Client, error)) Constructor {
	oauth2clienttest.Run(t, func(t *testing.T, limits guard.Settings, s clientauth.OAuth2, log *slog.Logger, accepts func(string) bool) oauth2clienttest.Subject {
		settings := Settings(NewServer(t, func(w http.ResponseWriter, r *http.Request) {
			if !accepts(r.Header.Get("Authorization")) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}).URL)
		settings.Settings = limits
		client := guardtest.Open(t, open, httpclient.OAuth2Settings{Settings: settings, OAuth2: s}, log)
		return oauth2clienttest.Subject{Guard: client.Guard(), Tokens: client.OAuth2Tokens(), Write: func(ctx context.Context) error {
			return client.JSON(ctx, http.MethodPost, "/things", "thing", nil)
		}}
	})
	issuer := oauth2clienttest.NewIssuer(t)
	return func(s httpclient.Settings, log *slog.Logger) (*httpclient.Client, error) {
		client, err := open(httpclient.OAuth2Settings{Settings: s, OAuth2: issuer.Settings()}, log)
		if err == nil {
			oauth2clienttest.AwaitToken(client.OAuth2Tokens())
		}
		return client, err
	}
}
