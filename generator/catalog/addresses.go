package catalog

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

// optionalEnvVar returns an optional setting that is read only from an environment variable, and is never in the manifest.
func optionalEnvVar(key string, as setting.Type, help string) *Setting {
	return &Setting{Key: key, Type: as, Place: Environment, Group: Addresses, Optional: true, Help: help}
}

// requiredSecret returns a secret that is read only from an environment variable. The process doesn't start without it.
func requiredSecret(key, help string) *Setting {
	return &Setting{Key: key, Type: setting.Secret, Place: Environment, Group: Addresses, Help: help}
}

// address returns the required setting for a dependency's URL.
func address(help string) *Setting { return requiredSecret(setting.KeyURL, help) }

// addressForm describes the syntax of a dependency's address, so that `resgen check` can reject a malformed one before the
// service starts. The kind's runtime package rejects every address that this rejects, and may reject more.
type addressForm struct {
	schemes []string
	// schemeOptional allows HOST:PORT with no scheme. list allows several addresses, separated by commas.
	schemeOptional, list bool
	// hostOptional is for a library that also reads hosts from other places, and so parses the authority by itself.
	hostOptional bool
	// keyValue allows a connection string of NAME=VALUE pairs, which isn't checked.
	keyValue bool
}

var webAddress = addressForm{schemes: []string{"http", "https"}}

// withAddressForm returns a copy of an address setting that checks the address's syntax.
func (s *Setting) withAddressForm(form addressForm) *Setting {
	return s.with(func(s *Setting) { s.Check = form.check })
}

// check validates an address. Its errors never quote the address, which may hold a password.
func (f addressForm) check(text string) error {
	if before, _, _ := strings.Cut(text, "://"); f.keyValue && strings.Contains(before, "=") {
		return nil
	}
	if f.list {
		return checkEach(strings.Split(text, ","), f.checkOne)
	}
	return f.checkOne(text)
}

func (f addressForm) checkOne(address string) error {
	address = strings.TrimSpace(address)
	scheme, rest, hasScheme := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); {
	case !hasScheme && !f.schemeOptional:
		return errors.New("has no scheme")
	case !hasScheme:
		rest = address
	case !slices.Contains(f.schemes, scheme):
		return errors.New("has a scheme that isn't known")
	case f.hostOptional, scheme == "unix":
		return nil
	case scheme == "dns": // gRPC's dns:///HOST
		rest = strings.TrimPrefix(rest, "/")
	}
	u, err := url.Parse("//" + rest)
	switch {
	case err != nil:
		return errors.New("is not a URL, or has a password that isn't percent-encoded")
	case u.Hostname() == "":
		return errors.New("has no host")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && err != nil {
		return errors.New("has a port that is out of range")
	}
	return nil
}
