package prompts

import (
	"errors"
	"slices"
	"testing"
)

var fromScratch = Options{AskComponents: true}

// addConsumer makes a consumer, and through its links a broker and a store.
const addConsumer = `
	What -> consumer
	name: -> order-placed
	idempotency: ->
	+ This has no default
	idempotency: -> inbox
	broker: -> +nats
	name: -> events
	queue: -> orders.placed
	key: ->
	store: -> +sqlite
	name: -> db
	readiness: ->
	readiness: -> startup
`

func TestTheModuleSuggestsTheName(t *testing.T) {
	s := fromFile(t, "kind=worker")
	abandon(t, s, Options{}, `
		module: -> https://example.com/mail
		+ is not a module path
		module: -> example.com/shop/mailer/v2
		+ Enter takes mailer
		name: ->
		admin-port: -> 9090`)
	expect(t, s, "name=mailer module=example.com/shop/mailer/v2")
}

func TestALinkCanAddItsTarget(t *testing.T) {
	s := fromFile(t, process)
	abandon(t, s, fromScratch, addConsumer+`
		+ client db (sqlite) broker events (nats) consumer order-placed (inbox)
		What else -> consumer
		name: -> refunds
		idempotency: -> natural
		broker: ->`)
	expect(t, s, `consumers.order-placed.store=db consumers.order-placed.key=message-id consumers.refunds.broker=events
		brokers.events.kind=nats brokers.events.readiness=degrade clients.db.readiness=startup`)
}

func TestEachNumberComesAfterThoseThatBoundIt(t *testing.T) {
	s := fromFile(t, identity)
	abandon(t, s, fromScratch, addConsumer)
	var paths []string
	for _, q := range newInterview(s, Options{}, nil).numberQuestions() {
		paths = append(paths, q.Path())
	}
	want := []string{
		"process.request-timeout", "consumers.order-placed.concurrency", "clients.db.total-timeout", "clients.db.max-concurrent",
		"brokers.events.timeout", "process.shutdown-grace", "process.kill-deadline",
	}
	if got := slices.DeleteFunc(paths, func(path string) bool { return !slices.Contains(want, path) }); !slices.Equal(got, want) {
		t.Errorf("asked in the order %v", got)
	}
}

func TestAnotherModeDropsTheStoreThatWasMadeForIt(t *testing.T) {
	s := fromFile(t, process)
	abandon(t, s, fromScratch, addConsumer+`
		What else -> ?
		What would -> order-placed
		Which setting? -> idempotency
		idempotency: -> natural
		+ dropped: store and client db (sqlite).
		What else -> <
		+ Broker events`)
	if problems := s.Validate(); s.Find("db") != nil || len(problems) > 0 {
		t.Errorf("db is %v; problems: %v", s.Find("db"), problems)
	}
}

func TestRenamingKeepsAnswersAndLinks(t *testing.T) {
	s := fromFile(t, process)
	abandon(t, s, fromScratch, addConsumer+`
		What else -> ?
		What would -> db
		Which setting? -> name
		name: -> Events
		+ would both be Events in Go
		name: -> ledger`)
	expect(t, s, "consumers.order-placed.store=ledger clients.ledger.readiness=startup")
}

func TestRemovingATargetAsksItsLinkAgain(t *testing.T) {
	s := fromFile(t, process)
	abandon(t, s, fromScratch, addConsumer+`
		What else -> remove
		Which one -> events
		broker: -> +nats
		name: -> <
		broker: -> +nats
		name: -> bus`)
	expect(t, s, "consumers.order-placed.broker=bus")
}

func TestNamesThatCannotWorkAreAskedAgain(t *testing.T) {
	s := fromFile(t, process+payments)
	abandon(t, s, fromScratch, `
		What else -> client
		name: -> payments
		+ There is a client "payments" already
		name: -> type
		+ Go keyword
		name: -> <
		What else -> broker
		name: -> request
		kind: -> nats
		+ would both read REQUEST_TIMEOUT
		name: -> requests`)
	expect(t, s, "brokers.requests.kind=nats")
}

func TestSafeDefaultsAreAskedOnlyOfComponentsWithoutAKind(t *testing.T) {
	s := fromFile(t, process+payments+"clients.stock.max-response-size=1MiB")
	abandon(t, s, Options{}, `
		+ Client stock
		kind: -> sqlite
		+ dropped: max-response-size
		readiness: ->
		attempt-timeout: -> 1s`)
	expect(t, s, "clients.payments.readiness= clients.stock.readiness=degrade")
}

func TestNoAtTheSummaryLeaves(t *testing.T) {
	abandon(t, fromFile(t, process), Options{Action: "Create ./orders"}, `
		Create ./orders? ->
		+ This has no default
		Create ./orders? -> no`)
}

func TestGoingBackTwiceFromTheFirstQuestionLeaves(t *testing.T) {
	asked := 0
	err := newInterview(fromFile(t, identity), Options{}, fake(func(*screen) (string, error) {
		if asked++; asked > 2 {
			t.Fatal("it asked a third time")
		}
		return backKey, nil
	})).run()
	if !errors.Is(err, ErrCancelled) || asked != 2 {
		t.Errorf("got %v after %d questions", err, asked)
	}
}
