//resgen:optional Auth AuthHeader Credentials

package httpclient

import (
	"fmt"

	"github.com/resgen/resgen/templates/client/clientauth"
)

// authHeader returns the header that carries the credentials. Its error names the environment variable that is wrong.
func authHeader(spec Spec, s Settings) (clientauth.Header, error) {
	header, err := s.Credentials.Header(spec.Auth, spec.AuthHeader)
	if err != nil {
		return header, fmt.Errorf("%s%w", s.EnvPrefix, err)
	}
	return header, nil
}
