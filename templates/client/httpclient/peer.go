//resgen:optional guard.Attempt

package httpclient

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// operationOf returns the method as a metric label. An unusual method becomes _OTHER, as in OpenTelemetry, to keep the set small.
func operationOf(method string) string {
	if idempotent(method) || method == http.MethodPost || method == http.MethodPatch {
		return method
	}
	return "_OTHER"
}

// peer describes a call's server and status for metrics and traces. It implements guard.Peer.
type peer struct{ call *call }

func (p peer) Status() string {
	if p.call.response == nil {
		return ""
	}
	return strconv.Itoa(p.call.response.StatusCode)
}

// URL is the request's, without its userinfo, its query's values and any base path that may be a credential.
func (p peer) URL() *url.URL {
	const mask = "REDACTED" // as OpenTelemetry's conventions spell it
	b, u := p.call.client.base, p.call.request.URL
	shown := &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	if path, under := b.pathWithoutBase(u); under && !publicPrefix.MatchString(b.url.Path) {
		shown.RawPath = "/" + mask + strings.TrimSuffix(path, "/")
		shown.Path, _ = url.PathUnescape(shown.RawPath)
	}
	query := url.Values{}
	for name, values := range u.Query() {
		if values[0] != "" { // a parameter with no value is left out, since its name may be a token
			query.Set(name, mask)
		}
	}
	shown.RawQuery = query.Encode()
	return shown
}
