package flags

import (
	"net/http"

	"github.com/resgen/resgen/templates/base/tlsfiles"
)

// HTTPClient returns a client for a flag backend, with its own connection pool. It follows no redirect, so credentials go to one
// address only. It sets no overall timeout: the context of each load has the deadline.
func HTTPClient(files tlsfiles.Files, limits Limits) (*http.Client, error) {
	config, err := files.ConfigFor(limits.EnvPrefix)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
			TLSHandshakeTimeout: limits.Timeout,
			MaxIdleConnsPerHost: limits.MaxTargets + 1,
			// This is long enough to keep the connection between polls, and closes the extra ones after a burst of requests.
			IdleConnTimeout: limits.RefreshInterval + limits.Timeout,
			// Without pings, every load would keep using a dead HTTP/2 connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: limits.RefreshInterval + limits.Timeout, PingTimeout: limits.Timeout},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
