package prompts

import (
	"strings"
	"testing"
)

const (
	fileStore = `clients.db.kind=sqlite clients.db.attempt-timeout=env clients.db.total-timeout=env clients.db.max-retries=0
		clients.db.breaker-failures=5 clients.db.breaker-open=5s clients.db.breaker-probes=1 clients.db.max-concurrent=8 `
	addPublisher = `
		What -> publisher
		name: -> shipments
		broker: -> +nats
		name: -> events
		queue: -> shipments.requested`
)

func TestAPublisherIsAskedAboutItsOutbox(t *testing.T) {
	s := fromFile(t, process+fileStore)
	abandon(t, s, fromScratch, addPublisher+`
		outbox: -> <
		queue: ->
		outbox: -> db`)
	expect(t, s, "publishers.shipments.outbox=db")

	s = fromFile(t, process+fileStore)
	abandon(t, s, fromScratch, addPublisher+`
		outbox: ->
		readiness: ->
		What -> done
		+ Publisher shipments
		attempt-timeout: -> 1s`)
	expect(t, s, "publishers.shipments.outbox=")
}

func TestAChoiceThatBreaksAnotherRuleIsNotOffered(t *testing.T) {
	s := fromFile(t, process+fileStore+`jobs.sweep.schedule=interval jobs.sweep.store=db jobs.sweep.interval=env
		jobs.sweep.run-timeout=env jobs.sweep.lease=env jobs.sweep.max-attempts=env jobs.sweep.backoff-base=env
		jobs.sweep.backoff-max=env jobs.sweep.jitter=env deploy.kubernetes.image=example.com/orders:1
		deploy.kubernetes.cpu-request=1 deploy.kubernetes.cpu-limit=1 deploy.kubernetes.memory-request=1GiB
		deploy.kubernetes.memory-limit=1GiB deploy.kubernetes.volume-size=1GiB`)
	abandon(t, s, Options{}, `
		replicas: -> 2
		+ db is a SQLite file
		- change split
		replicas: -> 1`)
}

func TestANumberWithNoOffersShowsNoList(t *testing.T) {
	sc := &screen{title: "cpu-limit", number: true, acceptText: func(string) error { return nil }}
	if drawn := shown(newForm(sc, newStyles(true), nil)); strings.Contains(drawn, "picks") {
		t.Error(drawn)
	}
}
