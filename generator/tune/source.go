package tune

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The limits on reading one /metrics page, so that a wrong address or file can't make the read go on forever.
const (
	maxPageSize  = 64 << 20
	fetchTimeout = 30 * time.Second
)

// IsURL reports whether a source is an address, and not a file.
func IsURL(source string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(source), "://")
	return found && (scheme == "http" || scheme == "https")
}

// Describe returns a file name or URL for use in messages. It removes a URL's credentials and query.
func Describe(source string) string {
	if !strings.Contains(source, "://") {
		return source
	}
	u, err := url.Parse(source)
	if err != nil {
		return "URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Fetch reads a /metrics page with one GET request.
func Fetch(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("isn't valid; write http://HOST:ADMIN_PORT/metrics")
	}
	request.Header.Set("Accept", "text/plain; version=0.0.4")
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // unwrapped, since url.Error quotes the URL
		return nil, fmt.Errorf("can't be reached (%w); check that the service runs, and that this is its admin port", failure.Err)
	}
	defer func() { _ = response.Body.Close() }() // only read from
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("answered %d %s; the page is at /metrics on the admin port, with process.telemetry set to prometheus or both",
			response.StatusCode, http.StatusText(response.StatusCode))
	}
	return Read(response.Body)
}

// Read reads a /metrics page, up to maxPageSize.
func Read(r io.Reader) ([]byte, error) {
	page, err := io.ReadAll(io.LimitReader(r, maxPageSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("can't be read (%w)", err)
	case len(page) > maxPageSize:
		return nil, fmt.Errorf("is over %d MiB; give the metrics of one service", maxPageSize>>20)
	}
	return page, nil
}
