package grpcclient

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/resgen/resgen/templates/base/tlsfiles"
)

const addressForms = "write HOST:PORT for TLS, or http://HOST:PORT for none"

// parseAddress turns the client's URL setting into a gRPC target and its credentials. Its errors don't quote the address.
func parseAddress(text string, files tlsfiles.Files) (target string, _ credentials.TransportCredentials, err error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "https", text
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "https", "grpcs", "http":
		target, err = hostTarget(rest, scheme == "http")
	case "dns":
		target, err = hostTarget(strings.TrimPrefix(rest, "/"), false)
	case "unix":
		target = "unix://" + rest
	case "grpc":
		err = errors.New("starts with grpc://, which doesn't say whether to use TLS; " + addressForms)
	default:
		err = errors.New("has a scheme that isn't known; " + addressForms)
	}
	switch {
	case err != nil:
		return "", nil, err
	case plaintext(text):
		return target, insecure.NewCredentials(), nil
	}
	config, err := files.Config()
	return target, credentials.NewTLS(config), err
}

// plaintext reports whether an address asks for no TLS.
func plaintext(address string) bool {
	address = strings.ToLower(strings.TrimSpace(address))
	return strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "unix://")
}

func hostTarget(hostPort string, needsPort bool) (string, error) {
	u, err := url.Parse("//" + strings.TrimSuffix(hostPort, "/"))
	if err != nil || u.Hostname() == "" || u.User != nil || u.Path != "" || strings.ContainsAny(hostPort, "?#") {
		return "", errors.New("must be a host and a port alone; " + addressForms)
	}
	if u.Port() == "" && needsPort { // gRPC would default to 443
		return "", errors.New("has no port; " + addressForms)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("has a port that is out of range")
	}
	return "dns:///" + u.Host, nil
}
