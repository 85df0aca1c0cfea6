// Package deadletters is the command that lists a consumer's dead letters and sends them back to its queue.
package deadletters

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/resgen/resgen/templates/base/cmdline"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// The command's name and arguments, for service.AddCommand.
const (
	Name  = "dead-letters"
	Usage = "list|redrive CONSUMER [--key KEY]... [--json (list)] [--force (redrive)]"
)

// Consumer describes a consumer whose dead letters the command can list and redrive (send back to the queue).
type Consumer struct {
	Spec     consumer.Spec
	Settings consumer.Settings
	Broker   broker.Broker
}

type request struct {
	Consumer
	verb        string
	keys        []string // empty for every dead letter
	json, force bool
}

// Command returns the function that runs the command.
func Command(consumers ...Consumer) func(ctx context.Context, args []string, stdout io.Writer) error {
	return func(ctx context.Context, args []string, stdout io.Writer) error {
		r, err := parse(args, consumers)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", cmdline.ErrUsage, err)
		case r.verb == "list":
			return r.list(ctx, stdout)
		default:
			return r.redrive(ctx, stdout)
		}
	}
}

func parse(args []string, consumers []Consumer) (r request, err error) {
	if len(args) == 0 {
		return r, errors.New("say list or redrive")
	}
	flags := flag.NewFlagSet(Name, flag.ContinueOnError)
	flags.Func("key", "", func(key string) error {
		if key == "" {
			return errors.New("a key can't be empty; leave --key out to take every dead letter")
		}
		r.keys = append(r.keys, key)
		return nil
	})
	switch r.verb = args[0]; r.verb {
	case "list":
		flags.BoolVar(&r.json, "json", false, "")
	case "redrive":
		flags.BoolVar(&r.force, "force", false, "")
	default:
		return r, fmt.Errorf("%q is neither list nor redrive", r.verb)
	}

	words, err := cmdline.ParseFlags(flags, args[1:])
	if err != nil {
		return r, err
	}
	var names []string
	for _, c := range consumers {
		if len(words) == 1 && words[0] == c.Spec.Name {
			r.Consumer = c
			return r, nil
		}
		names = append(names, c.Spec.Name)
	}
	return r, fmt.Errorf("name one consumer (%s), not %q", strings.Join(names, ", "), words)
}

// each visits the dead letters that were asked for. The key is empty where a message has no usable one.
// keyErr names the keys that matched nothing.
func (r request) each(ctx context.Context, visit func(key string, d broker.DeadLetter) (redrive bool, err error)) (keyErr, brokerErr error) {
	missing := slices.Clone(r.keys)
	err := r.Broker.DeadLetters(ctx, consumer.Queue(r.Spec, r.Settings), func(d broker.DeadLetter) (bool, error) {
		key, _ := r.Spec.KeyOf(d.Message)
		if len(r.keys) > 0 && !slices.Contains(r.keys, key) {
			return false, nil
		}
		missing = slices.DeleteFunc(missing, func(wanted string) bool { return wanted == key })
		return visit(key, d)
	})
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	return fmt.Errorf("no dead letter of %s has the key %q; `%s list %[1]s` shows them all", r.Spec.Name, missing, Name), nil
}

// record is a line of --json. A body that isn't text is in BodyBase64 instead, so that no byte is altered.
type record struct {
	Key        string            `json:"key,omitempty"`
	ID         string            `json:"id,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	Deliveries int               `json:"deliveries,omitempty"`
	SentAt     time.Time         `json:"sent_at,omitzero"`
	DeadAt     time.Time         `json:"dead_at,omitzero"`
	NeedsForce bool              `json:"needs_force"`
	Headers    map[string]string `json:"headers,omitempty"`
	Body       string            `json:"body,omitempty"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
}

// list prints each dead letter as it comes, since there may be more than fit in memory.
func (r request) list(ctx context.Context, stdout io.Writer) error {
	count, encoder := 0, json.NewEncoder(stdout)
	encoder.SetEscapeHTML(false)
	keyErr, err := r.each(ctx, func(key string, d broker.DeadLetter) (bool, error) {
		count++
		if r.json {
			return false, encoder.Encode(r.record(key, d))
		}
		_, err := fmt.Fprintln(stdout, r.line(key, d))
		return false, err
	})
	if err = errors.Join(err, keyErr); err == nil && !r.json {
		_, err = fmt.Fprintf(stdout, "%s of %s\n", countOf(count), r.Spec.Name)
	}
	return err
}

func (r request) record(key string, d broker.DeadLetter) record {
	line := record{
		Key: key, ID: d.ID, Reason: d.Reason, Deliveries: d.Deliveries,
		SentAt: d.SentAt.UTC(), DeadAt: d.DeadAt.UTC(), NeedsForce: r.tooOld(d), Headers: d.Headers,
	}
	if utf8.Valid(d.Body) {
		line.Body = string(d.Body)
	} else {
		line.BodyBase64 = d.Body
	}
	return line
}

// line quotes or cleans what a producer wrote, which could otherwise hold terminal escape codes.
func (r request) line(key string, d broker.DeadLetter) string {
	when, which, note := "(time unknown)", "(no key)", ""
	if at := deadLetteredAt(d); !at.IsZero() {
		when = at.Format(time.RFC3339)
	}
	if key != "" {
		which = strconv.Quote(key)
	}
	if d.Deliveries > 0 {
		note = fmt.Sprintf("  delivery %d", d.Deliveries)
	}
	if r.tooOld(d) {
		note += "  (needs --force)"
	}
	return fmt.Sprintf("%s  %s%s  %s", when, which, note, broker.CleanReason(cmp.Or(d.Reason, "(no reason stored; see the service's log)")))
}

func countOf(n int) string { return fmt.Sprint(n, " ", english.PluralWord(n, "dead letter", "")) }

func (r request) redrive(ctx context.Context, stdout io.Writer) error {
	sent, left, target := 0, 0, r.Settings.Queue
	var sending bool // whether the last message visited was to be sent; a broker's error may be about that one
	keyErr, err := r.each(ctx, func(_ string, d broker.DeadLetter) (bool, error) {
		if sending = r.force || !r.tooOld(d); sending {
			sent, target = sent+1, cmp.Or(d.RedriveTo, target)
		} else {
			left++
		}
		return sending, nil
	})
	if sending && errors.Is(err, broker.ErrRejected) { // that one was certainly not sent
		sent, sending = sent-1, false
	}
	summary := fmt.Sprintf("sent %s back to %s", countOf(sent), target)
	if err != nil && sending {
		summary += ", but the last of them may not have been sent; it is safe to run this again"
	}
	_, printErr := fmt.Fprintln(stdout, summary)
	if left > 0 {
		err = errors.Join(err, fmt.Errorf(
			"left %s older than redrive-window (%s) or of unknown age: the key may have been forgotten, so the work could be done twice; "+
				"check that it wasn't done, then add --force", countOf(left), setting.FormatDuration(float64(r.Settings.RedriveWindow))))
	}
	return errors.Join(err, keyErr, printErr)
}

// tooOld reports whether d is older than redrive-window. That setting is optional for a consumer that stores no deduplication keys.
func (r request) tooOld(d broker.DeadLetter) bool {
	return r.Settings.RedriveWindow > 0 && time.Since(deadLetteredAt(d)) > r.Settings.RedriveWindow
}

// deadLetteredAt returns when d was dead-lettered, or else when it was sent. It is zero if the broker kept neither time.
func deadLetteredAt(d broker.DeadLetter) time.Time { return cmp.Or(d.DeadAt.UTC(), d.SentAt.UTC()) }
