// Package redact masks secrets in text before it leaves the process, such as an error from a library that quotes its
// input. The list of secrets is global, so that no logger or error path has to be given it.
package redact

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Mask replaces each secret.
const Mask = "[redacted]"

// distinctiveLength is the length from which text is unlikely to occur by chance. A shorter secret is masked only as
// a whole word; otherwise the password "a" would make every line unreadable.
const distinctiveLength = 8

var known struct {
	sync.RWMutex
	secrets []string // longest first, so that a URL is masked whole and not in parts
}

// Add registers each value as a secret, along with any password or query value inside it.
func Add(values ...string) {
	known.Lock()
	defer known.Unlock()
	for _, value := range values {
		for _, part := range sensitiveParts(strings.TrimSpace(value)) {
			known.secrets = append(known.secrets, encodings(part)...)
		}
	}
	slices.SortFunc(known.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	known.secrets = slices.Compact(known.secrets)
}

// String masks every registered secret in text, and the password and query values of any URL.
func String(text string) string {
	known.RLock()
	defer known.RUnlock()
	for _, secret := range known.secrets {
		if len(secret) >= distinctiveLength {
			text = strings.ReplaceAll(text, secret, Mask)
		} else if strings.Contains(text, secret) {
			text = maskWord(text, secret)
		}
	}
	return maskURLs(text)
}

func maskWord(text, word string) string {
	for from := 0; ; {
		offset := strings.Index(text[from:], word)
		if offset < 0 {
			return text
		}
		start, end := from+offset, from+offset+len(word)
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		from = start + 1
		if !inWord(before) && !inWord(after) {
			text, from = text[:start]+Mask+text[end:], start+len(Mask)
		}
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

var (
	// urlQuery matches a query after its "?", or in a url.URL encoded as JSON. It continues past an unescaped
	// space if another parameter follows, and excludes trailing punctuation and SQL placeholders such as "a=?,b=?".
	urlQuery = regexp.MustCompile(`((?:^|\S)\?|"RawQuery":")([^\s",)](?:[^"?\n]*&)?(?:\\.|[^\s"])*[^\s"\\:,;.)])`)
	// queryValue matches a parameter's value, or a query that is one long token.
	queryValue  = regexp.MustCompile(`(=)[^&]+|^[^=&]{8,}$`)
	urlPassword = regexp.MustCompile(`(://[^\s"/:@]*:)[^\s"/]+@`)
)

// maskURLs covers URLs built at run time, which nobody has registered. It masks every query value, because a
// parameter's name doesn't show whether it is a secret.
func maskURLs(text string) string {
	if strings.Contains(text, "?") || strings.Contains(text, `"RawQuery"`) {
		text = urlQuery.ReplaceAllStringFunc(text, func(match string) string {
			parts := urlQuery.FindStringSubmatch(match)
			return parts[1] + queryValue.ReplaceAllString(parts[2], "${1}"+Mask)
		})
	}
	if strings.Contains(text, "@") {
		text = urlPassword.ReplaceAllStringFunc(text, func(match string) string {
			if match == "://USER:PASSWORD@" { // the placeholders in a message that shows how to write a URL
				return match
			}
			return urlPassword.ReplaceAllString(match, "${1}"+Mask+"@")
		})
	}
	return text
}

// Error returns an error whose text is masked. errors.Is and errors.As still find err.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{err}
}

type maskedError struct{ cause error }

func (e maskedError) Error() string { return String(e.cause.Error()) }
func (e maskedError) Unwrap() error { return e.cause }

// WithText returns an error that prints only text, and in which errors.Is and errors.As still find the causes.
func WithText(text string, causes ...error) error {
	return fmt.Errorf("%s%.0w", text, cmp.Or(errors.Join(causes...), errors.New(text))) // a precision of zero prints nothing
}

// Attr masks a log attribute or message. Use it as slog.HandlerOptions.ReplaceAttr.
func Attr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString {
		return slog.String(attr.Key, String(attr.Value.String()))
	} else if kind != slog.KindAny {
		return attr
	}
	switch value := attr.Value.Any().(type) {
	case slog.Level:
	case error:
		return slog.String(attr.Key, String(fmt.Sprint(value))) // Sprint doesn't panic on a nil pointer
	case url.Values:
		return slog.String(attr.Key, String("?"+value.Encode()))
	default:
		encoded, err := json.Marshal(value)
		if err != nil {
			return slog.String(attr.Key, String(fmt.Sprintf("%+v", value)))
		}
		if masked := String(string(encoded)); masked != string(encoded) {
			return slog.String(attr.Key, masked) // as a string, since masking may have broken the JSON
		}
	}
	return attr
}

// Addresses are split with regular expressions instead of url.Parse, because the addresses that errors quote are mostly malformed.
var (
	// nextAddress separates the servers of a list such as "nats://a,nats://b".
	nextAddress = regexp.MustCompile(`,\s*[A-Za-z][A-Za-z0-9+.-]*://`)
	// pair matches a key=value setting in a URL's query, a libpq DSN or an Azure connection string.
	pair          = regexp.MustCompile(`([\w.-]+)\s*=\s*('(?:[^'\\]|\\.)*'|"[^"]*"|[^&;\s]+)`)
	credentialKey = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|sig|auth|cred|code`)
	// plainUser matches a login name, as opposed to a token. It isn't masked, since it is often the service's name, which logs need.
	plainUser = regexp.MustCompile(`^[a-z_-]*$`)
)

// sensitiveParts lists the value and whatever inside it a library might quote separately.
func sensitiveParts(value string) []string {
	parts := []string{value}
	for _, address := range nextAddress.Split(value, -1) {
		parts = append(parts, userinfoParts(address)...)
	}
	for _, match := range pair.FindAllStringSubmatch(value, -1) {
		whole, key, text := match[0], match[1], strings.Trim(match[2], `'"`)
		if credentialKey.MatchString(key) || len(text) >= distinctiveLength {
			parts = append(parts, text)
		} else {
			parts = append(parts, whole) // mask "connect_timeout=5", but not every 5
		}
	}
	return parts
}

func userinfoParts(address string) []string {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	var parts []string
	// A password or a query may contain an unescaped @, so the first or the last one could end the userinfo.
	for _, end := range []int{strings.Index(address, "@"), strings.LastIndex(address, "@")} {
		if end < 0 {
			continue
		}
		user, password, _ := strings.Cut(address[:end], ":")
		if password == "" && !plainUser.MatchString(user) {
			password = user // the username is a token
		}
		parts = append(parts, password)
		// A URL parser stops at an unescaped delimiter in a password, and its error quotes that piece as a bad port or host.
		parts = append(parts, strings.FieldsFunc(password, func(r rune) bool { return strings.ContainsRune("/?#@ ", r) })...)
	}
	return parts
}

// encodings lists the forms in which a secret may be printed: as given, decoded, encoded and quoted.
func encodings(secret string) []string {
	forms := []string{secret, url.QueryEscape(secret)}
	for _, unescape := range []func(string) (string, error){url.PathUnescape, url.QueryUnescape} {
		if decoded, err := unescape(secret); err == nil {
			forms = append(forms, decoded)
		}
	}
	for _, form := range forms {
		quoted := strconv.Quote(form)
		encoded, _ := json.Marshal(form) // a string always encodes
		forms = append(forms, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]))
	}
	return slices.DeleteFunc(forms, func(form string) bool { return strings.TrimSpace(form) == "" })
}
