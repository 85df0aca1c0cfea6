// Package setting parses and formats the values that configure a service. It rejects text that could be read as two
// different numbers, such as "010" or "0,25".
package setting

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Type is a value's syntax and range.
type Type string

// The numeric types.
const (
	Duration       Type = "duration"         // above zero, with a unit
	DurationOrZero Type = "duration-or-zero" // as Duration, but 0s is allowed
	Count          Type = "count"            // a whole number from 1
	CountOrZero    Type = "count-or-zero"    // a whole number from 0
	Size           Type = "size"             // bytes, with a unit such as KiB or MB
	Fraction       Type = "fraction"         // strictly between 0 and 1
	Port           Type = "port"             // a TCP port
	PerPeriod      Type = "rate"             // a count per period, as in 100/s
)

// The other types.
const (
	Bool   Type = "bool"
	Name   Type = "name"   // a queue, stream or the like, in characters that no env file or shell reinterprets
	Text   Type = "text"   // one line of anything
	Secret Type = "secret" // like Text, but never printed; addresses are secrets, since they can hold passwords
)

// IsNumber reports whether the type is numeric.
func (t Type) IsNumber() bool { return numberTypes[t].parse != nil }

// Value is a parsed setting.
type Value struct {
	Text   string  // trimmed, and with no inner space if it is a number
	Number float64 // nanoseconds for a duration, bytes for a size, events per second for a rate
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:/@+=,-]*$`)

// Parse checks text against the type. Its errors say what to write instead, and never quote a Secret.
func (t Type) Parse(text string) (Value, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Value{}, fmt.Errorf("is empty; give %s", t.Describe())
	}
	if parse := numberTypes[t].parse; parse != nil {
		compact := spaceAtUnit.ReplaceAllString(text, "$1")
		number, err := parse(compact)
		if err != nil {
			return Value{}, fmt.Errorf("%q %w", text, err)
		}
		return Value{Text: compact, Number: number}, nil
	}
	switch {
	case t == Bool:
		truth, err := strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			return Value{}, fmt.Errorf("%q is neither true nor false; write one of those", text)
		}
		return Value{Text: strconv.FormatBool(truth)}, nil
	case t == Name && !plainName.MatchString(text):
		return Value{}, fmt.Errorf("%q has a character that env files or brokers treat specially; use %s", text, t.Describe())
	case strings.ContainsAny(text, "\x00\r\n"):
		return Value{}, errors.New("holds a line break or NUL; keep it to one line of text")
	}
	return Value{Text: text}, nil
}

// Describe says what a valid value looks like, to complete the phrase "give ...". It shows no sample number, which
// readers would take as a recommendation.
func (t Type) Describe() string {
	switch t {
	case Bool:
		return "true or false"
	case Name:
		return "letters, digits and _ . : / @ + = , -"
	}
	return cmp.Or(numberTypes[t].description, "a line of text")
}

// The keys of the settings that every project's validation rules use. Code uses these constants, so that a typo doesn't compile.
const (
	KeyAdminPort       = "admin-port"
	KeyAttemptTimeout  = "attempt-timeout"
	KeyBackground      = "background"
	KeyBackoffBase     = "backoff-base"
	KeyBackoffMax      = "backoff-max"
	KeyBreakerFailures = "breaker-failures"
	KeyBroker          = "broker"
	KeyConcurrency     = "concurrency"
	KeyDeadLetter      = "dead-letter"
	KeyDedupRetention  = "dedup-retention"
	KeyDeliveryLimit   = "delivery-limit"
	KeyDrainDelay      = "drain-delay"
	KeyGroup           = "group"
	KeyHandlerTimeout  = "handler-timeout"
	KeyIdempotency     = "idempotency"
	KeyJitter          = "jitter"
	KeyKeyLifetime     = "key-lifetime"
	KeyKillDeadline    = "kill-deadline"
	KeyMaxConcurrent   = "max-concurrent"
	KeyMaxDeliveries   = "max-deliveries"
	KeyMaxRetries      = "max-retries"
	KeyMaxWait         = "max-wait"
	KeyOutbox          = "outbox"
	KeyPort            = "port"
	KeyQueue           = "queue"
	KeyRateLimit       = "rate-limit"
	KeyRedriveWindow   = "redrive-window"
	KeyReplicas        = "replicas"
	KeyRequestTimeout  = "request-timeout"
	KeyRetriedBy       = "retried-by"
	KeyShutdownGrace   = "shutdown-grace"
	KeyStore           = "store"
	KeyStream          = "stream"
	KeyTimeout         = "timeout"
	KeyTotalTimeout    = "total-timeout"
	KeyURL             = "url"
)

const (
	maxPort  = math.MaxUint16 // RFC 9293, section 3.1: ports are 16 bits
	maxCount = math.MaxInt32  // fits an int on every platform
	maxBytes = 1 << 53        // the largest whole number that Value.Number holds exactly
	// maxDuration leaves room to add, double and jitter durations without overflowing time.Duration.
	maxDuration = time.Duration(math.MaxInt64 / 16)
)

var (
	wholeNumber   = regexp.MustCompile(`^[0-9]+$`)
	decimalNumber = regexp.MustCompile(`^([0-9]+\.?[0-9]*|\.[0-9]+)$`)
	leadingZero   = regexp.MustCompile(`^0[0-9]`)
	// spaceAtUnit leaves a space between digits alone, so that "1 0" is refused and not read as 10.
	spaceAtUnit  = regexp.MustCompile(`\s*([A-Za-zµ/]+)\s*`)
	inDays       = regexp.MustCompile(`^([0-9]{1,4})d(ays?)?$`)
	sizeWithUnit = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?[A-Za-z]+$`)
	zeroUnits    = regexp.MustCompile(`(h)0m0s$|(m)0s$`)
)

type parser func(text string) (float64, error)

type numberType struct {
	parse       parser
	description string
}

// numberTypes holds every numeric type. Files that only some projects have, such as cores.go, add their types in init.
var numberTypes = map[Type]numberType{
	Duration:       {positive(parseDuration), "a duration above zero, with a unit (ms, s, m, h)"},
	DurationOrZero: {unsigned(parseDuration), "a duration with a unit (ms, s, m, h), or 0s"},
	Count:          {positive(wholeUpTo(maxCount)), "a whole number from 1"},
	CountOrZero:    {unsigned(wholeUpTo(maxCount)), "a whole number from 0"},
	Size:           {positive(parseSize), "a size with a unit (B, KiB, MiB, kB, MB)"},
	Fraction:       {unsigned(parseFraction), "a fraction above 0 and below 1"},
	Port:           {positive(wholeUpTo(maxPort)), fmt.Sprint("a port from 1 to ", maxPort)},
	PerPeriod:      {parseRate, "a count per period (N/s, N/m, N/10s)"},
}

func positive(parse parser) parser {
	return func(text string) (float64, error) {
		number, err := unsigned(parse)(text)
		if text == "0" || err == nil && number == 0 {
			return 0, errors.New("is zero, which would let nothing through; give a value above zero")
		}
		return number, err
	}
}

// unsigned rejects a minus sign, and the forms that people and parsers read differently.
func unsigned(parse parser) parser {
	return func(text string) (float64, error) {
		switch {
		case strings.HasPrefix(text, "-"):
			return 0, errors.New("is negative; give a positive value")
		case strings.HasPrefix(text, "0,"):
			return 0, fmt.Errorf("has a comma; write %s", strings.Replace(text, ",", ".", 1))
		case strings.Contains(text, ","):
			return 0, fmt.Errorf("has a comma; write %s for a decimal, or %s for thousands",
				strings.Replace(text, ",", ".", 1), strings.ReplaceAll(text, ",", ""))
		case leadingZero.MatchString(text):
			return 0, errors.New("starts with a zero, which some tools read as octal; leave the zero out")
		}
		return parse(text)
	}
}

func parseDuration(text string) (float64, error) {
	if decimalNumber.MatchString(text) {
		return 0, fmt.Errorf("has no unit; write %[1]sms, %[1]ss, %[1]sm or %[1]sh", text)
	}
	if days := inDays.FindStringSubmatch(text); days != nil {
		count, _ := strconv.Atoi(days[1]) // at most four digits
		return 0, fmt.Errorf("is in days, and hours are the largest unit; write %dh", count*24)
	}
	duration, err := time.ParseDuration(text)
	if err != nil || strings.HasPrefix(text, "+") {
		return 0, errors.New("is not a duration; write a number and a unit (ms, s, m, h)")
	}
	if duration > maxDuration {
		return 0, fmt.Errorf("is too long; the most is %.0fh", math.Floor(maxDuration.Hours()))
	}
	return float64(duration), nil
}

func wholeUpTo(most uint64) parser {
	return func(text string) (float64, error) {
		if !wholeNumber.MatchString(text) {
			return 0, errors.New("is not a whole number; write digits only")
		}
		number, err := strconv.ParseUint(text, 10, 64)
		if err != nil || number > most {
			return 0, fmt.Errorf("is too large; the most is %d", most)
		}
		return float64(number), nil
	}
}

func parseSize(text string) (float64, error) {
	if decimalNumber.MatchString(text) {
		return 0, fmt.Errorf("has no unit; write %[1]sB, %[1]sKiB or %[1]sMiB", text)
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || !sizeWithUnit.MatchString(text) {
		return 0, errors.New("is not a size; write a number and a unit (B, KiB, MiB, kB, MB)")
	}
	if bytes > maxBytes {
		return 0, fmt.Errorf("is too large; the most is %s", humanize.IBytes(maxBytes))
	}
	return float64(bytes), nil
}

func parseFraction(text string) (float64, error) {
	fraction, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimalNumber.MatchString(text) || fraction <= 0 || fraction >= 1 {
		return 0, errors.New("is not a fraction above 0 and below 1; a quarter is written 0.25")
	}
	return fraction, nil
}

// Rate is a count of events in each period. The zero Rate means no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// UnmarshalText reads forms such as "100/s" and "5/10m".
func (r *Rate) UnmarshalText(text []byte) error {
	countText, periodText, _ := strings.Cut(string(text), "/")
	if !strings.ContainsAny(periodText, "0123456789") {
		periodText = "1" + periodText
	}
	count, countErr := positive(wholeUpTo(maxCount))(countText)
	period, periodErr := positive(parseDuration)(periodText)
	if countErr != nil || periodErr != nil || count > period {
		return errors.New("is not a rate; write a whole count, a slash and a period (N/s, N/m, N/10s)")
	}
	*r = Rate{Count: int(count), Per: time.Duration(period)}
	return nil
}

func parseRate(text string) (float64, error) {
	var rate Rate
	err := rate.UnmarshalText([]byte(text))
	return float64(rate.Count) / rate.Per.Seconds(), err
}

// Spacing returns the nanoseconds between evenly spaced events at the given rate.
func Spacing(perSecond float64) float64 { return math.Round(1e9 / perSecond) }

// FormatDuration formats nanoseconds without trailing zero units: "5m" rather than "5m0s".
func FormatDuration(nanoseconds float64) string {
	if nanoseconds >= math.MaxInt64 {
		return "centuries"
	}
	return zeroUnits.ReplaceAllString(time.Duration(math.Round(nanoseconds)).String(), "$1$2")
}

// Format writes a number of this type so that Parse reads it back.
func (t Type) Format(number float64) string {
	plain := strconv.FormatFloat(number, 'f', -1, 64)
	switch t {
	case Duration, DurationOrZero:
		return FormatDuration(number)
	case Size:
		short := strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(number)))
		if exact, err := parseSize(short); err == nil && exact == number {
			return short
		}
		return plain + "B"
	case PerPeriod:
		if number == math.Trunc(number) {
			return plain + "/s"
		}
		return "1/" + FormatDuration(Spacing(number))
	default:
		return plain
	}
}
