package idempotency

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"
)

var errTooLarge = errors.New("the response is larger than max-answer-size")

// response is what a handler wrote. It is sent only after it has been stored.
type response struct {
	status int
	header http.Header
	body   []byte
}

// final reports whether to store this response for repeats of the request. It is false for a status that may be transient, so that
// a repeat runs the handler again.
func (a response) final() bool {
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	case http.StatusConflict:
		return a.header.Get("Retry-After") == ""
	}
	return a.status < http.StatusInternalServerError
}

// storedHeader leaves out cookies, which are credentials, and headers that describe only one transmission.
func (a response) storedHeader() string {
	kept := a.header.Clone()
	for _, name := range []string{"Set-Cookie", "Date", "Connection"} {
		kept.Del(name)
	}
	encoded, _ := json.Marshal(kept) // lists of strings always encode
	return string(encoded)
}

func (a response) send(w http.ResponseWriter) {
	for name, values := range a.header {
		if name == "Set-Cookie" || name == "Vary" { // an outer middleware may have added values already
			values = append(w.Header()[name], values...)
		}
		w.Header()[name] = values
	}
	w.WriteHeader(a.status)
	if len(a.body) > 0 {
		_, _ = w.Write(a.body) // a client that disconnected gets the body by repeating the request
	}
}

// recorder is the http.ResponseWriter that a handler gets. It holds at most limit bytes.
type recorder struct {
	response
	pending http.Header // the headers that the handler sets; WriteHeader copies them to the response
	limit   int64
	// overflowTo receives a response that exceeds the limit, unbuffered. If it is nil, the write fails instead.
	overflowTo http.ResponseWriter
	overflow   bool
}

func newRecorder(limit int64, overflowTo http.ResponseWriter) *recorder {
	return &recorder{pending: http.Header{}, limit: limit, overflowTo: overflowTo}
}

func (r *recorder) Header() http.Header { return r.pending }

func (r *recorder) WriteHeader(status int) {
	if r.status != 0 || status < http.StatusOK {
		return
	}
	r.status, r.header = status, r.pending.Clone()
	r.limit -= int64(len(r.storedHeader()))
	r.checkLimit(0)
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	switch r.checkLimit(len(data)); {
	case !r.overflow:
		r.body = append(r.body, data...)
		return len(data), nil
	case r.overflowTo != nil:
		return r.overflowTo.Write(data)
	}
	return 0, errTooLarge
}

// checkLimit sets overflow if that many more bytes wouldn't fit, and then sends what is buffered to overflowTo, if there is one.
func (r *recorder) checkLimit(more int) {
	if r.overflow || int64(len(r.body)+more) <= r.limit {
		return
	}
	if r.overflow = true; r.overflowTo != nil {
		r.send(r.overflowTo)
	}
	r.body = nil
}

// problem is a response from the middleware itself, in RFC 9457's format.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	retryAfter time.Duration
}

func (p problem) send(w http.ResponseWriter) {
	p.Title = http.StatusText(p.Status)
	w.Header().Set("Content-Type", "application/problem+json")
	if p.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(p.retryAfter.Seconds()))))
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // fails only if the caller has left
}
