package httpclient

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// base is the client's parsed URL setting. The userinfo and query, which may be credentials, are separate. No error here quotes a URL.
type base struct {
	url   *url.URL
	user  *url.Userinfo
	query string
}

var (
	errFragment = errors.New("has a #, after which nothing would be sent; write it as %23, or escape values with url.PathEscape")
	// url.PathEscape doesn't escape dots, so an untrusted id could otherwise address another resource.
	errDotSegment = errors.New(`has a "." or ".." segment, which the server would resolve to another path`)
)

func parseBase(text string) (base, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil:
		return base{}, errors.New("is not a URL; write https://HOST/PATH, and percent-encode any password")
	case !isHTTP(u):
		return base{}, errors.New("must start with http:// or https:// and a host")
	case strings.Contains(text, "#"):
		return base{}, errFragment
	case hasDotSegment(u.Path):
		return base{}, errDotSegment
	case strings.Contains(u.RawQuery, " "):
		return base{}, errors.New("has a space in its query; write it as %20")
	}
	if number, err := strconv.ParseUint(port(u), 10, 16); err != nil || number == 0 {
		return base{}, errors.New("has a port that is out of range")
	}
	return base{url: keepEscapes(&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}), user: u.User, query: u.RawQuery}, nil
}

// parsePath parses a path with an optional query, or an absolute URL.
func parsePath(text string) (*url.URL, error) {
	if strings.Contains(text, "#") {
		return nil, errFragment
	}
	// Without the prefix, net/url would read "reports:export" as a scheme.
	prefix := ""
	if end := strings.IndexAny(text+"/", "/?"); end > 0 && !strings.HasPrefix(text[end-1:], "://") {
		prefix = "/"
	}
	u, err := url.Parse(prefix + text)
	if err != nil {
		return nil, errors.New("is malformed; escape values with url.PathEscape")
	}
	u.Path, u.RawPath = strings.TrimPrefix(u.Path, prefix), strings.TrimPrefix(u.RawPath, prefix)
	return u, nil
}

// resolve puts a relative URL under the base's path, whether or not it starts with a slash.
func (b base) resolve(ref *url.URL) (*url.URL, error) {
	switch {
	case ref == nil:
		return nil, errors.New("is missing")
	case !isHTTP(ref) && (ref.Scheme != "" || ref.Host != ""):
		// net/url has already lowercased what it parsed as a scheme, so a path such as "batchJobs:run" can't be recovered.
		return nil, errors.New("must start with http:// or https:// and a host, or be a path; start a path that has a colon with one slash")
	case ref.Fragment != "":
		return nil, errFragment
	case hasDotSegment(ref.Path), hasDotSegment(strings.ReplaceAll(strings.ToLower(ref.Opaque), "%2e", ".")):
		return nil, errDotSegment
	}
	if ref = keepEscapes(ref); isHTTP(ref) {
		return ref, nil
	}
	// Not URL.JoinPath, which would merge the slashes of "a//b".
	u := *b.url
	u.RawQuery = ref.RawQuery
	if ref.Path != "" {
		u.Path, u.RawPath = joinPath(b.url.Path, ref.Path), ""
		if b.url.RawPath != "" || ref.RawPath != "" {
			u.RawPath = joinPath(b.url.EscapedPath(), ref.EscapedPath())
			u.Path, _ = url.PathUnescape(u.RawPath) // both halves are valid; the slash between them may be beside a %2F
		}
	}
	return &u, nil
}

func joinPath(parent, child string) string {
	return strings.TrimSuffix(parent, "/") + "/" + strings.TrimPrefix(child, "/")
}

// hasDotSegment takes a decoded path. Some servers also split a path at a backslash, or ignore what follows a semicolon.
func hasDotSegment(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment, _, _ = strings.Cut(segment, ";"); segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// notInPath matches what RFC 3986, section 3.3, doesn't allow in a path.
var notInPath = regexp.MustCompile(`[^\w\-.~!$&'()*+,;=:@/%]+`)

// keepEscapes escapes the characters in u that need it, and keeps existing escapes. Given a path with both %2F and a character such
// as ü, net/url would turn the %2F into a real slash. It would also send a space in a query unescaped, which breaks the request.
func keepEscapes(u *url.URL) *url.URL {
	if u.RawPath == "" && !strings.Contains(u.RawQuery, " ") {
		return u
	}
	escaped := *u
	if u.RawPath != u.EscapedPath() {
		escaped.RawPath = notInPath.ReplaceAllStringFunc(u.RawPath, url.PathEscape)
	}
	escaped.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return &escaped
}

// healthURL resolves the health path. A leading slash means the host's root, since health endpoints are seldom under an API's prefix.
func (b base) healthURL(path string) (*url.URL, error) {
	ref, err := parsePath(path)
	if err != nil || ref.Scheme != "" || ref.Host != "" {
		return nil, errors.New("is not a path; write one such as /healthz")
	}
	if strings.HasPrefix(path, "/") {
		b.url = &url.URL{Scheme: b.url.Scheme, Host: b.url.Host}
	}
	return b.resolve(ref)
}

// withQuery adds the base's parameters that u doesn't set. It re-encodes nothing, as either query may be signed.
func (b base) withQuery(u *url.URL) *url.URL {
	if b.query == "" {
		return u
	}
	own, merged := u.Query(), *u
	for pair := range strings.SplitSeq(b.query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name, _ = url.QueryUnescape(name); !own.Has(name) {
			merged.RawQuery = strings.TrimPrefix(merged.RawQuery+"&"+pair, "&")
		}
	}
	return &merged
}

// pathWithoutBase removes the base URL's path, which may be a secret as in a webhook URL. under reports whether u had that prefix.
func (b base) pathWithoutBase(u *url.URL) (path string, under bool) {
	if rest, under := strings.CutPrefix(u.EscapedPath()+"/", joinPath(b.url.EscapedPath(), "")); under {
		return "/" + strings.TrimSuffix(rest, "/"), true
	}
	return u.EscapedPath(), false
}

// publicPrefix matches the base paths that can't be credentials, such as /api/v2.
var publicPrefix = regexp.MustCompile(`^(/(api|v\d{1,2}((alpha|beta)\d?)?))*/?$`)

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && (a.Host == b.Host || strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b))
}

// defaultPorts are from RFC 9110, sections 4.2.1 and 4.2.2.
var defaultPorts = map[string]string{"http": "80", "https": "443"}

func port(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }
