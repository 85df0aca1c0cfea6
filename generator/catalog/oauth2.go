package catalog

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

var oauth2Choice = Choice{"oauth2", "OAuth2 client credentials, exchanged for tokens that are renewed"}

// UsesOAuth2 reports whether a client gets access tokens from a token endpoint.
func UsesOAuth2(client Answers) bool { return client.Text(setting.KeyAuth) == oauth2Choice.Value }

var oauth2Credentials = []*Setting{
	credential(setting.KeyTokenURL, "the token endpoint, with http:// or https://", oauth2Choice.Value).withAddressForm(webAddress),
	credential(setting.KeyClientID, "the OAuth2 client's id", oauth2Choice.Value),
	credential(setting.KeyClientSecret, "the OAuth2 client's secret", oauth2Choice.Value),
}

var oauth2Settings = onlyWhen(UsesOAuth2,
	&Setting{
		Key: setting.KeyScopes, Type: setting.Text, Optional: true, AlwaysPrompt: true, List: true, Check: checkScopes,
		Help: "the OAuth2 scopes to ask for", Advice: "from the dependency's documentation, with commas or spaces between",
	},
	&Setting{
		Key: setting.KeyTokenParams, Type: setting.Text, Optional: true, Check: checkTokenParams,
		Help: "more parameters of the token request", Advice: "NAME=VALUE with & between, such as audience=https://api.example.com",
	},
	&Setting{
		Key: setting.KeyTokenTimeout, Type: setting.Duration, Group: Attempts, Optional: true,
		Help: "the deadline of one attempt to get a token, if not attempt-timeout", Advice: "a little above the token endpoint's slowest healthy answers",
	},
)

// checkScopes follows RFC 6749, section 3.3. It also rejects characters that have a special meaning in an env file.
func checkScopes(list string) error {
	if strings.ContainsFunc(list, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune("\"'\\$`", r) }) {
		return fmt.Errorf("%q has a character that a scope can't; use printable ASCII, with no quote, backslash or $", list)
	}
	return nil
}

// checkTokenParams validates token-params. Its errors never quote the value, in case it holds a secret.
func checkTokenParams(query string) error {
	params, err := url.ParseQuery(query)
	for name, values := range params {
		if name == "scope" || name == "client_id" || name == "client_secret" {
			return errors.New("can't hold scope, client_id or client_secret; set scopes, and give the other two in their variables")
		}
		if values[0] == "" {
			err = errors.ErrUnsupported
		}
	}
	if err != nil || checkScopes(query) != nil {
		return errors.New("must be NAME=VALUE pairs with & between, percent-encoded as in a URL, such as audience=https://api.example.com")
	}
	return nil
}
