package oauth2client

import (
	"time"

	"github.com/resgen/resgen/templates/client/clientauth"
)

// Age makes the current token older.
func Age(source clientauth.Tokens, by time.Duration) {
	t := source.(*tokens)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current.renewAt, t.current.usableUntil = t.current.renewAt.Add(-by), t.current.usableUntil.Add(-by)
}

// IsFetching reports whether a call to the token endpoint is in flight.
func IsFetching(source clientauth.Tokens) bool {
	t := source.(*tokens)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fetching != nil
}
