package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

// authSettings are shared by HTTP and gRPC.
func authSettings() []*Setting {
	return slices.Concat([]*Setting{
		{
			Key: setting.KeyAuth, Type: setting.Text, Place: Structure, Default: "none",
			Help: "how the service authenticates, with credentials from the environment",
			Choices: []Choice{
				{"none", "it doesn't, or your own code or a client certificate does"},
				{"bearer", "a token in the Authorization header"},
				{"header", "a token in a header that you name"},
				{"basic", "a username and a password"},
				oauth2Choice,
			},
		},
		{
			Key: setting.KeyAuthHeader, Type: setting.Text, Place: Structure, Applies: hasValue(setting.KeyAuth, "header"), Check: checkHeaderName,
			Help: "the header that carries the token", Advice: "from the dependency's documentation, such as X-API-Key",
		},
	}, oauth2Settings, credentials, tlsFiles)
}

var credentials = append([]*Setting{
	credential(setting.KeyToken, "the token to authenticate with", "bearer", "header"),
	credential(setting.KeyUsername, "the username to authenticate with", "basic"),
	// Some providers take their key as the username, with no password.
	credential(setting.KeyPassword, "that user's password", "basic").optional(),
}, oauth2Credentials...)

// credential returns a secret that is required if the setting auth is one of the schemes.
func credential(key, help string, schemes ...string) *Setting {
	return requiredSecret(key, help).when(hasValue(setting.KeyAuth, schemes...))
}

var (
	tlsCAFile = optionalEnvVar(setting.KeyTLSCAFile, setting.Text, "a PEM file of roots to trust in place of the system's")
	tlsFiles  = []*Setting{
		tlsCAFile,
		optionalEnvVar(setting.KeyTLSCertFile, setting.Text, "the client's certificate for mutual TLS, as a PEM file"),
		optionalEnvVar(setting.KeyTLSKeyFile, setting.Text, "that certificate's key, as a PEM file"),
	}
	azureClientID = optionalEnvVar(setting.KeyClientID, setting.Text, "the client id of the identity to sign in as, if not AZURE_CLIENT_ID")
)

// checkToken allows the characters that are valid in both an HTTP token (RFC 9110) and a gRPC metadata key.
var checkToken = matching(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`,
	"must be a name alone, in letters, digits, dots, hyphens and underscores")

func checkHeaderName(text string) error {
	lower := strings.ToLower(text)
	transports := []string{"host", "connection", "content-length", "content-type", "te", "trailer", "transfer-encoding", "upgrade"}
	if slices.Contains(transports, lower) || strings.HasPrefix(lower, "grpc-") {
		return fmt.Errorf("%q belongs to the protocol itself; give the header that the dependency's documentation names", text)
	}
	return checkToken(text)
}
