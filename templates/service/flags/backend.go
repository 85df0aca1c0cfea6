package flags

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/open-feature/go-sdk/openfeature"

	"github.com/resgen/resgen/templates/base/setting"
)

// Backend fetches flags for a Source, from a file or a server.
type Backend interface {
	// Load makes one attempt to fetch the flags, and leaves out those that don't exist.
	Load(ctx context.Context, wanted []Declared) (Definitions, error)
	Close()
}

// Remote is a Backend that evaluates flags on its server, so each user or tenant (a Target) needs a separate request.
type Remote interface {
	// LoadFor is Load for a Target, given as JSON.
	LoadFor(ctx context.Context, target json.RawMessage, wanted []Declared) (Definitions, error)
}

// Driver builds a backend from its settings, with no I/O over the network.
type Driver[S any] func(service string, settings S) (Backend, error)

// Target is the user or tenant that a flag is read for: the attributes, with the key under openfeature.TargetingKey.
type Target = openfeature.FlattenedContext

// Declared is a flag that the service reads.
type Declared struct {
	Key  string
	Type Type
}

// Definitions is a snapshot of a backend's flags.
type Definitions map[Declared]Definition

// Definition holds the function that evaluates one flag, or the error that makes the flag invalid.
type Definition struct {
	Evaluate func(Target) Answer
	Err      error
}

// Answer is a flag's value for one target. A nil Value leaves the flag at its default.
type Answer struct {
	Value   any
	Variant string
	Reason  openfeature.Reason
}

// Constant defines a flag that has the same value for every target.
func Constant(answer Answer) Definition {
	return Definition{Evaluate: func(Target) Answer { return answer }}
}

// Type is a flag's type.
type Type string

// The types.
const (
	Bool   Type = "bool"
	String Type = "string"
	Int    Type = "int"
	Float  Type = "float"
)

func typeOf(value any) Type {
	switch value.(type) {
	case bool:
		return Bool
	case int64:
		return Int
	case float64:
		return Float
	default:
		return String
	}
}

// FromText parses a value of this type by the same rules as an environment variable.
func (t Type) FromText(text string) (any, error) {
	switch t {
	case Bool:
		value, err := setting.Bool.Parse(text)
		return value.Text == "true", err
	case Int:
		value, err := setting.Integer.Parse(text)
		return int64(value.Number), err
	case Float:
		value, err := setting.Decimal.Parse(text)
		return value.Number, err
	default:
		return text, nil
	}
}

// FromJSON reads a value of exactly this type, though a whole number may be written 3.0.
func (t Type) FromJSON(raw json.RawMessage) (any, error) {
	if whole, err := strconv.ParseInt(string(raw), 10, 64); t == Int && err == nil {
		return whole, nil
	}
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return nil, fmt.Errorf("its value can't be read: %w", err)
	}
	if number, ok := value.(float64); ok && t == Int && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
		return int64(number), nil
	}
	if _, isText := value.(string); typeOf(value) != t || t == String && !isText {
		return nil, fmt.Errorf("its value is not of the flag's type; give it one of type %s", t)
	}
	return value, nil
}

// throttled is a failure whose response had a Retry-After header.
type throttled struct {
	error
	until time.Time
}

func (t throttled) Unwrap() error { return t.error }

// WithRetryAfter adds the response's Retry-After, if it has one, to a backend's error. The Source then sends no
// request until that time has passed.
func WithRetryAfter(err error, header http.Header) error {
	// Azure App Configuration uses its own header, in milliseconds.
	if wait, bad := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); bad == nil {
		return throttled{err, time.Now().Add(wait)}
	}
	if wait, bad := time.ParseDuration(header.Get("Retry-After") + "s"); bad == nil {
		return throttled{err, time.Now().Add(wait)}
	}
	if until, bad := http.ParseTime(header.Get("Retry-After")); bad == nil {
		return throttled{err, until}
	}
	return err
}
