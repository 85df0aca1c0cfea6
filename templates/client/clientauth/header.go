//resgen:optional clientauth.Header

package clientauth

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/resgen/resgen/templates/base/redact"
)

// The schemes.
const (
	Bearer Scheme = "bearer" // RFC 6750
	Basic  Scheme = "basic"  // RFC 7617
	Named  Scheme = "header" // the bare token, in a header whose name the dependency chooses
)

// Header is an HTTP header. Its Name is empty if there is nothing to send.
type Header struct{ Name, Value string }

// Header returns the header that carries the credentials in the given scheme. name is the header's name, and only Named uses
// it. An error about a value starts with its variable's name, such as TOKEN, so that the caller can put the prefix before it.
func (c Credentials) Header(scheme Scheme, name string) (Header, error) {
	switch scheme {
	case Bearer:
		// Tokens are often copied along with the word "Bearer".
		if word, rest, _ := strings.Cut(c.Token, " "); strings.EqualFold(word, string(Bearer)) && rest != "" {
			c.Token = strings.TrimSpace(rest)
			redact.Add(c.Token)
		}
		return Header{"Authorization", "Bearer " + c.Token}, checkToken(c.Token)
	case Named:
		return Header{name, c.Token}, checkToken(c.Token)
	case Basic:
		if c.Username == "" || strings.Contains(c.Username, ":") {
			return Header{}, errors.New("USERNAME must be set and hold no colon; the password has a variable of its own")
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
		redact.Add(encoded)
		return Header{"Authorization", "Basic " + encoded}, nil
	case "":
		return Header{}, nil
	}
	return Header{}, fmt.Errorf("credentials have the unknown scheme %q", scheme)
}

func checkToken(token string) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("TOKEN must be set and hold only printable ASCII; look for a stray or invisible character")
	}
	return nil
}
