package prompts

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

const (
	facts = identity + `process.caller-wait=5s process.peak-rate=100/s process.outage=1m process.kill-deadline=30s `
	tax   = `clients.tax.kind=http clients.tax.slow-latency=300ms `
)

var proposing = Options{Propose: true}

func TestEditingARowRecomputesWhatFollows(t *testing.T) {
	s := fromFile(t, facts+tax)
	complete(t, s, proposing, `
		Take these -> accept
		+ max-retries 3 saves 99%
		Take these -> change
		+ attempt-timeout: 600ms, proposed: 2 x slow-latency
		Which setting? -> attempt-timeout
		attempt-timeout: -> 3s
		+ What follows: max-retries 0 (was 3), breaker-window 15s (was 6s), max-concurrent 113 (was 225), max-wait 1s (was 310ms).
		+ attempt-timeout 3s typed by you
		Take these -> accept`)
	expect(t, s, "clients.tax.attempt-timeout=3s clients.tax.max-retries=0 clients.tax.backoff-base=")
	if valueAt(t, s, "clients.tax.attempt-timeout").Proposed() || !valueAt(t, s, "clients.tax.max-wait").Proposed() {
		t.Error("only the numbers of the proposal should be marked as proposed")
	}
}

func TestAnAcceptedTableComesBackOnlyIfItChanges(t *testing.T) {
	s := fromFile(t, facts+tax)
	complete(t, s, proposing, `
		Take these -> accept
		Take these -> accept
		Go ahead? -> change
		What would -> process
		Which setting? -> outage
		outage: -> 5m
		+ Client tax
		+ breaker-open 30s (was 6s)
		Take these -> change
		Which setting? -> max-concurrent
		max-concurrent: -> 10
		+ max-in-flight 20 (was 450)
		Take these -> accept
		Take these -> change
		Which setting? -> max-concurrent
		max-concurrent: -> propose
		+ max-in-flight 450 (was 20)
		Take these -> accept
		Take these -> accept`)
	expect(t, s, "process.max-in-flight=450 clients.tax.breaker-open=30s")
}

func TestConflictingFactsCanBeChanged(t *testing.T) {
	s := fromFile(t, facts+"clients.tax.kind=http")
	complete(t, s, proposing, `
		- leave it unset
		slow-latency: how long a call to tax -> 6s
		+ can have only 3.2s, and a slow answer takes 6s
		+ caller-wait: 5s tax.slow-latency: 6s
		Which of these -> caller-wait
		caller-wait: -> 20s
		Take these -> accept
		Take these -> accept`)
	expect(t, s, "process.request-timeout=18s")
}

func TestAskingOneByOneStaysAvailable(t *testing.T) {
	abandon(t, fromFile(t, identity), proposing, `
		caller-wait: -> each
		port: -> 8080`)

	s := fromFile(t, facts+tax)
	complete(t, s, proposing, `
		Take these -> accept
		Take these -> each
		attempt-timeout: -> 1s
		max-retries: -> 0
		total-timeout: -> 3s
		breaker-failures: -> 3
		breaker-open: -> 9s
		breaker-probes: -> 2
		max-concurrent: -> 500
		max-response-size: -> 1MiB`)
	expect(t, s, "clients.tax.breaker-open=9s clients.tax.max-wait= process.max-in-flight=450")
}

func TestTheFlagsConsentSkipsTheTablesAndOutranksDefer(t *testing.T) {
	s := fromFile(t, facts+"clients.tax.kind=http clients.tax.fallback=stale")
	complete(t, s, Options{Propose: true, Sources: spec.Sources{AcceptProposal: true, Defer: true}}, `slow-latency: -> 300ms`)
	expect(t, s, "clients.tax.attempt-timeout=600ms clients.tax.stale-max-size=env")
}

func TestARowThatNeedsAnotherCanBeChanged(t *testing.T) {
	s := fromFile(t, facts+"clients.tax.kind=http clients.tax.slow-latency=300ms")
	complete(t, s, Options{Propose: true}, `
		Take these -> accept
		Take these -> change
		Which setting? -> breaker-window
		breaker-window: -> 20s
		Take these -> accept`)
	expect(t, s, "clients.tax.breaker-window=20s clients.tax.breaker-failure-rate=0.8 clients.tax.throttle-failure-rate=0.5")
}

func TestOnlyAcceptedNumbersReachTheSpec(t *testing.T) {
	const turns = 60
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, random, turn := fromFile(t, facts+tax), rand.New(rand.NewPCG(seed, 0)), 0
			consents, accepted := seed%2 == 0, map[string]string{}
			err := newInterview(s, Options{Propose: true, AskComponents: true}, fake(func(sc *screen) (string, error) {
				if turn++; turn > turns {
					return "", ErrCancelled
				}
				answer := randomAnswer(random, sc)
				switch {
				case turn == 1, slices.Contains(sc.keys(), "done") && random.IntN(2) == 0:
					return "done", nil
				case len(sc.table) > 0 && !consents && answer == "accept":
					return "", nil
				case len(sc.table) > 0 && consents && random.IntN(4) > 0, answer == "accept":
					accepted[sc.heading] = screenText(sc)
					return "accept", nil
				}
				return answer, nil
			})).run()
			if !errors.Is(err, ErrCancelled) {
				t.Fatal(err)
			}
			for _, c := range s.All() {
				for _, key := range c.GivenKeys() {
					if value, _ := c.Given(key); value.Proposed() && !strings.Contains(accepted[capitalize(label(c))+": proposal"], key+" "+value.Text+" ") {
						t.Errorf("%s is %s, which the user never accepted", c.Path(key), value.Text)
					}
				}
			}
			checkValid(t, s)
		})
	}
}

// A new kind or section is covered as soon as the catalogue has it.
func TestEveryKindsProposalFitsAt80By24(t *testing.T) {
	for _, section := range catalog.Named() {
		for _, kind := range section.Kinds {
			t.Run(section.Noun+" "+kind.Name, func(t *testing.T) {
				s, turn := fromFile(t, facts), 0
				err := newInterview(s, Options{Propose: true, AskComponents: true}, fake(func(sc *screen) (string, error) {
					switch turn++; {
					case turn == 1:
						return section.Noun, nil
					case turn == 2 && section.NamedByKind(), turn == 3 && section.KindKey != "":
						return kind.Name, nil
					case sc.refused || sc.heading == "No proposal fits":
						t.Fatalf("refused: %s", screenText(sc))
					case strings.HasPrefix(sc.title, "slow-latency"):
						return "100ms", nil
					case len(sc.table) > 0:
						if drawn := shown(newForm(sc, newStyles(true), nil)); strings.Contains(drawn, "PgDn") {
							t.Errorf("the table scrolls:\n%s", drawn)
						}
						return "accept", nil
					}
					return finishingAnswer(sc, turn), nil
				})).run()
				if err != nil || len(s.Missing()) > 0 {
					t.Errorf("got %v, with %d questions open", err, len(s.Missing()))
				}
				checkValid(t, s)
			})
		}
	}
}
