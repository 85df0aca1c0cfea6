// Package oauth2standin fakes an OAuth2 token endpoint under `make run` and in tests.
package oauth2standin

import (
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/resgen/resgen/templates/dev/dev"
)

// Token is the access token that the fake issues.
const Token = "token-from-a-fake"

// New returns a fake server that issues Token to anyone. prefix is the prefix of the client's environment variables.
func New(component, prefix string) dev.Fake {
	issue := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"`+Token+`","token_type":"Bearer"}`) // fails only if the client has disconnected
	})
	return dev.Fake{
		Component:  component + " token",
		Variable:   prefix + "TOKEN_URL",
		Credential: prefix + "CLIENT_ID " + prefix + "CLIENT_SECRET",
		Label:      "a token endpoint that accepts any client",
		Start: func(string) (string, func(), error) {
			server := httptest.NewServer(issue)
			return server.URL, server.Close, nil
		},
	}
}
