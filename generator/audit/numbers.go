package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/check"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/templates/base/setting"
)

// Number is a timeout, a count or a size that the module sets.
type Number struct {
	Kind Kind `json:"kind"`
	// Value is formatted as in resgen.yaml, such as "5s". A duration whose unit isn't known is a bare number.
	Value string `json:"value"`
	// Name is the name of the constant, field, function, flag, variable or YAML key that sets it.
	Name   string `json:"name"`
	Source Source `json:"source"`
	File   string `json:"file"`
	Line   int    `json:"line"`

	// context holds more words that say what the number is for, such as the name of its struct or function.
	context string
}

func (n Number) where() string { return fmt.Sprintf("%s:%d", check.Printable(n.File), n.Line) }

// Source is the kind of place where a number is set.
type Source string

// The sources.
const (
	Constant    Source = "constant"
	Variable    Source = "variable"
	Field       Source = "field"
	Argument    Source = "argument"
	Loop        Source = "loop"
	FlagDefault Source = "flag"
	EnvDefault  Source = "env"
	Kubernetes  Source = "kubernetes"
)

// Kind is what a number controls.
type Kind string

// The kinds.
const (
	Timeout           Kind = "timeout"
	ConnectionTimeout Kind = "connection-timeout"
	ServerTimeout     Kind = "server-timeout"
	ServerIdleTimeout Kind = "server-idle-timeout"
	HealthTimeout     Kind = "health-timeout"
	DrainDelay        Kind = "drain-delay"
	ShutdownTimeout   Kind = "shutdown-timeout"
	TerminationGrace  Kind = "termination-grace"
	Retries           Kind = "retries"
	Attempts          Kind = "attempts"
	Backoff           Kind = "backoff"
	MaxBackoff        Kind = "max-backoff"
	BreakerFailures   Kind = "breaker-failures"
	BreakerDelay      Kind = "breaker-delay"
	PoolSize          Kind = "pool-size"
	IdlePoolSize      Kind = "idle-pool-size"
	Workers           Kind = "workers"
	Replicas          Kind = "replicas"
	MaxReplicas       Kind = "max-replicas"
	MaxUnavailable    Kind = "max-unavailable"
	CPURequest        Kind = "cpu-request"
	CPULimit          Kind = "cpu-limit"
	MemoryRequest     Kind = "memory-request"
	MemoryLimit       Kind = "memory-limit"
	ProbePeriod       Kind = "probe-period"
	ProbeTimeout      Kind = "probe-timeout"
	ProbeFailures     Kind = "probe-failures"
)

// kindPattern recognises one kind of number by its name.
type kindPattern struct {
	kind Kind
	name *lazyregexp.Regexp
}

// named returns a pattern that matches any of the alternatives in words, as whole words only.
func named(kind Kind, words string) kindPattern {
	return kindPattern{kind: kind, name: lazyregexp.New(`\b(` + words + `)\b`)}
}

// kindOf returns the kind of the first pattern that matches a name.
func kindOf(name string, patterns []kindPattern) (kind Kind, found bool) {
	for _, p := range patterns {
		if p.name.MatchString(name) {
			return p.kind, true
		}
	}
	return "", false
}

// These patterns match a number's name and the name of its type or package, after the function words has split them into words.
var (
	isTimeName = lazyregexp.New(`\b(timeouts?|deadline|backoff|back off|grace|(retry|drain|shutdown|breaker|circuit|reconnect)\b.*\b(delay|wait|interval|period|sleep|after|open|cooldown|duration)|` +
		`(conn|connection)\b.*\b(lifetime|idle time)|elapsed time)\b`)
	timeKinds = []kindPattern{
		named(TerminationGrace, `termination grace`),
		named(DrainDelay, `(drain|shutdown) (delay|sleep)|pre stop`),
		named(ShutdownTimeout, `shutdown|graceful|drain|stop timeout`),
		named(BreakerDelay, `breaker|gobreaker|circuit`),
		named(Timeout, `elapsed time|(retry|reconnect) timeout|max retry duration`),
		named(MaxBackoff, `max(imum)? (retry |reconnect )?(backoff|back off|delay|wait|interval)|(backoff|back off|retry|retry \w+) (max|cap)`),
		named(Backoff, `backoff|back off|retry|reconnect`),
		named(ServerIdleTimeout, `(server|fiber config|^http|^default|^)\s?idle timeout`),
		named(ConnectionTimeout, `dial|dialer|connect|conn|connection|handshake|header|idle|continue|keep ?alive|(server|fiber config|^default|^http|^)\s?read timeout`),
		named(HealthTimeout, `health|healthcheck|ping|readiness|liveness|probe`),
		named(ServerTimeout, `(server|handler|fiber config|middleware)\b.*\btimeout|timeout handler|^(default |http )?write timeout`),
		named(Timeout, `timeouts?|deadline`),
	}
	countKinds = []kindPattern{
		named(BreakerFailures, `(breaker|circuit)\b.*\b(threshold|failures)|consecutive (5 ?xx )?(failures|errors)`),
		named(Attempts, `attempts|max attempt|tries`),
		named(Retries, `retries|retry (count|max|limit|times)|max retry$|^retry$`),
		named(IdlePoolSize, `(idle|min) (conns|connections)|max idle$|min pool size`),
		named(Workers, `worker pool`),
		named(PoolSize, `pool (size|max)|max pool|max (open |active |db )?(conns|connections)|max open$`),
		named(Workers, `workers|worker (count|num)|concurrency|max (concurrent|in ?flight)|parallelism`),
	}
	// notASetting matches the names of codes and counters.
	notASetting = lazyregexp.New(`^(err|error|status|code|exit|event|state|type|kind)\b|\b(code|status|factor|multiplier|jitter|total count)$`)

	wordStart = lazyregexp.New(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	notLetter = lazyregexp.New(`[^a-z0-9]+`)
	unitWord  = lazyregexp.New(`\b(ms|msec|millis|milliseconds?|s|secs?|seconds?|mins|minutes?)$`)
)

// words splits names in any style: both HTTPClient.maxRetries and HTTP_CLIENT_MAX_RETRIES are "http client max retries".
func words(names ...string) string {
	spaced := wordStart.ReplaceAllString(strings.Join(names, " "), "$1$3 $2$4")
	return strings.TrimSpace(notLetter.ReplaceAllString(strings.ToLower(spaced), " "))
}

// classify returns the kind and value of a number, given its name and the type or package that the name belongs to. ok is false for
// anything but a whole number or a duration, so that other text, which may be a secret, is never shown.
func classify(owner, name, text string) (kind Kind, value string, ok bool) {
	own, all := words(name), words(owner, name)
	count, countErr := strconv.ParseUint(text, 10, 31)
	duration, durationErr := time.ParseDuration(text)
	isTime := isTimeName.MatchString(own) || countErr != nil && isTimeName.MatchString(all)
	patterns := timeKinds
	switch unit := unitWord.FindString(own); {
	case notASetting.MatchString(own):
		return "", "", false
	case countErr == nil && !isTime:
		patterns, all, value = countKinds, own, strconv.FormatUint(count, 10)
	case countErr == nil && count > 0 && unit == "":
		value = strconv.FormatUint(count, 10)
	case countErr == nil && count > 0:
		value = setting.FormatDuration(float64(count) * float64(unitOf(unit)))
	case durationErr == nil && duration > 0 && isTime:
		value = setting.FormatDuration(float64(duration))
	default:
		return "", "", false
	}
	kind, ok = kindOf(all, patterns)
	return kind, value, ok
}

func unitOf(word string) time.Duration {
	switch {
	case strings.HasPrefix(word, "s"):
		return time.Second
	case strings.HasPrefix(word, "min"):
		return time.Minute
	}
	return time.Millisecond
}

// Numbers lists the timeouts, counts and sizes in a module's Go source, Kubernetes files and env files, sorted by file and line.
// skipped lists the files that couldn't be read in full.
func Numbers(module *gosource.Module) (numbers []Number, skipped []string) {
	numbers, skipped = fileNumbers(module)
	numbers = append(numbers, goNumbers(module)...)
	for i, n := range numbers {
		numbers[i].Name = check.Printable(n.Name)
	}
	slices.SortStableFunc(numbers, func(a, b Number) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	return numbers, skipped
}
