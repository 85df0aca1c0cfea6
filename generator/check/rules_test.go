package check

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates"
)

var validSpec = sync.OnceValues(func() (*spec.Spec, spec.Problems) {
	text, err := os.ReadFile("testdata/sound.yaml")
	if err != nil {
		panic(err)
	}
	return Complete("resgen.yaml", text)
})

// changed is the sound manifest after changes: PATH=VALUE, PATH= to unset, +NAME to add a publisher or a platform,
// +SECTION.NAME to add another component, and -NAME to remove a component or section.
func changed(t *testing.T, changes string) *spec.Spec {
	t.Helper()
	base, problems := validSpec()
	s := base.Clone()
	for change := range strings.FieldsSeq(changes) {
		if name, removes := strings.CutPrefix(change, "-"); removes {
			for _, c := range s.All() {
				if c.Name == name || c.Section.Key == name {
					s.Remove(c)
				}
			}
			continue
		}
		if name, adds := strings.CutPrefix(change, "+"); adds {
			section := catalog.Publishers
			if catalog.Deploy.KindNamed(name) != nil {
				section = catalog.Deploy
			} else if key, own, inSection := strings.Cut(name, "."); inSection {
				section, name = catalog.SectionByKey(key), own
			}
			must[*spec.Component](t)(s.Add(section, name, s.In(catalog.Deploy)[0].At))
			continue
		}
		path, value, _ := strings.Cut(change, "=")
		c, key, err := s.Locate(path)
		if err != nil {
			t.Fatal(err)
		}
		was, given := c.Given(key)
		if !given && (c.Section == catalog.Webhooks || c.Section == catalog.Routes) {
			was.At = c.At
		}
		if c.Unset(key); value != "" {
			c.Set(key, spec.Value{Text: value, At: was.At})
		}
	}
	for _, c := range s.All() { // a change of kind leaves settings behind
		for _, key := range c.GivenKeys() {
			if c.Setting(key) == nil && !strings.Contains(changes, c.Path(key)+"=") {
				c.Unset(key)
			}
		}
	}
	if problems = append(problems, s.Validate()...); len(problems) > 0 {
		t.Fatal(problems)
	}
	return s
}

const (
	alerting     = "process.telemetry=prometheus process.alerts=true "
	pushing      = "process.telemetry=otlp process.alerts=true process.metric-interval=1m "
	onSQLite     = "clients.db.kind=sqlite "
	hedged       = "clients.payments.retry-budget=0.1 clients.payments.hedge-delay="
	inOrder      = "consumers.placed.ordered=true consumers.placed.partitions="
	placing      = "+placing publishers.placing.broker=events publishers.placing.queue=orders.placed "
	byRate       = "clients.payments.breaker-failure-rate=0.8 clients.payments.breaker-window=2s clients.payments.breaker-min-calls=20 "
	adaptiveAPI  = "process.adaptive-limit=true process.latency-target=1s process.min-in-flight=4 "
	adaptiveDB   = "clients.db.adaptive-limit=true clients.db.latency-target=500ms clients.db.min-concurrent=1 "
	sharedLimit  = "clients.payments.rate-limit-store=cache clients.payments.rate-limit=60/s "
	staleInCache = "clients.payments.fallback=stale clients.payments.stale-store=cache "
)

// ruleCases tests each rule at its boundary, with changes that just break it and changes that just satisfy it.
const (
	webhook = "+webhooks.hook webhooks.hook.signature=standard webhooks.hook.store=db webhooks.hook.dedup-retention=2h "
	route   = "+routes.feed routes.feed.kind="
)

var ruleCases = []struct {
	rule          string
	level         Level
	fails, passes string
}{
	{"distinct-ports", Error, "process.port=9090", "process.port=9091"},
	{"request-within-grace", Error, "process.request-timeout=21s", "process.request-timeout=20s"},
	{"shutdown-within-kill-deadline", Error, "process.kill-deadline=27s", "process.kill-deadline=28s"},
	{"backoff-order", Error, "brokers.events.backoff-base=5s", "brokers.events.backoff-base=4s"},

	{"attempt-within-total", Error, "clients.db.attempt-timeout=2s", "clients.db.attempt-timeout=1999ms"},
	{"retries-within-total", Error, "clients.payments.total-timeout=12749ms", "clients.payments.total-timeout=12750ms"},
	{"total-within-request", Error, "clients.payments.total-timeout=15s", "clients.payments.total-timeout=15s clients.payments.background=true"},
	{"fallback-within-request", Error, "clients.payments.fallback-timeout=2s", "clients.payments.fallback-timeout=1999ms"},
	{"breaker-outlasts-one-call", Warning, "clients.payments.breaker-failures=3", "clients.payments.breaker-failures=4"},
	{"min-calls-above-retries", Warning, byRate + "clients.payments.breaker-min-calls=3", byRate + "clients.payments.breaker-min-calls=4"},
	{"window-outlasts-attempt", Warning, byRate + "clients.payments.breaker-window=1s", byRate + "clients.payments.breaker-window=1001ms"},
	{"deliveries-outlast-window", Warning, byRate + "clients.payments.breaker-window=8251ms", byRate + "clients.payments.breaker-window=8250ms"},
	{"throttle-before-breaker", Error, byRate + "clients.payments.throttle-failure-rate=0.8", byRate + "clients.payments.throttle-failure-rate=0.79"},
	{"attempt-within-handler", Warning, "consumers.label.handler-timeout=1s", "consumers.label.handler-timeout=2s"},
	{"store-within-fallback", Warning, staleInCache + "clients.payments.fallback-timeout=100ms", staleInCache + "clients.payments.fallback-timeout=101ms"},
	{"dapr-repeats-writes", Warning, "clients.payments.retried-by=dapr clients.payments.idempotency=none", "clients.payments.retried-by=dapr"},
	{"hedge-within-attempt", Error, hedged + "1s", hedged + "999ms"},
	{"hedge-has-time", Warning, hedged + "501ms", hedged + "500ms"},
	{"breaker-opens-before-dead-letter", Warning, inOrder + "4 consumers.placed.max-deliveries=4", inOrder + "4"},
	{"order-needs-fifo", Error, "consumers.audit.ordered=true", "consumers.audit.ordered=true consumers.audit.queue=audit.fifo"},
	{"order-needs-deduplication", Warning, "consumers.viewed.ordered=true", inOrder + "4"},
	{"concurrency-within-partitions", Warning, inOrder + "3", inOrder + "4"},
	{"ordered-at-both-ends", Error, placing + inOrder + "4", placing + inOrder + "4 publishers.placing.ordered=true"},
	{"ordered-at-both-ends", Warning, placing + "publishers.placing.ordered=true", placing + "publishers.placing.ordered=true publishers.placing.queue=other"},
	{"hedge-has-slot", Error, hedged + "50ms clients.payments.max-concurrent=1", hedged + "50ms clients.payments.max-concurrent=2"},
	{"token-within-total", Warning, "clients.payments.auth=oauth2 clients.payments.token-timeout=1m", "clients.payments.auth=oauth2 clients.payments.token-timeout=1s"},
	{"min-within-max", Error, adaptiveAPI + "process.max-in-flight=3", adaptiveAPI + "process.max-in-flight=4"},
	{"target-within-timeout", Warning, adaptiveDB + "clients.db.attempt-timeout=500ms", adaptiveDB + "clients.db.attempt-timeout=501ms"},
	{"target-covers-latency", Warning, adaptiveDB + "clients.db.slow-latency=501ms", adaptiveDB + "clients.db.slow-latency=500ms"},
	{"target-covers-latency", Warning, adaptiveAPI + "process.slow-latency=1001ms", adaptiveAPI + "process.slow-latency=1s"},
	{"wait-covers-replicas", Warning, sharedLimit + "clients.payments.max-wait=116ms", sharedLimit + "clients.payments.max-wait=117ms"}, // 6 replicas
	{"permit-within-total", Warning, sharedLimit + "clients.cache.attempt-timeout=13s", sharedLimit + "clients.cache.attempt-timeout=12s"},
	{"fallback-within-rate-limit", Error, sharedLimit + "clients.payments.rate-limit-fallback=61/s", sharedLimit + "clients.payments.rate-limit-fallback=60/s"},
	{"fallbacks-within-rate-limit", Warning, sharedLimit + "clients.payments.rate-limit-fallback=11/s", sharedLimit + "clients.payments.rate-limit-fallback=10/s"},
	{"wait-covers-pace", Warning, "clients.payments.max-wait=99ms", "clients.payments.max-wait=100ms"},

	{"flag-within-request", Error, "flag-sources.toggles.timeout=1m", "flag-sources.toggles.timeout=1m flag-sources.toggles.max-targets=0"},
	{
		"flag-polls-within-quota", Warning,
		"flag-sources.toggles.kind=appconfig flag-sources.toggles.refresh-interval=719ms", // 6 replicas
		"flag-sources.toggles.kind=appconfig flag-sources.toggles.refresh-interval=720ms",
	},

	{"handler-within-grace", Warning, "consumers.label.handler-timeout=21s", "consumers.label.handler-timeout=20s"},
	{"delivery-limit-is-backstop", Error, "consumers.placed.delivery-limit=5", "consumers.placed.delivery-limit=6"},
	{"retention-covers-redrive", Error, "consumers.placed.dedup-retention=72h1m", "consumers.placed.dedup-retention=72h2m"},
	{"key-covers-redrive", Warning, "clients.payments.key-lifetime=72h1m", "clients.payments.key-lifetime=72h2m"},
	{"pool-above-handlers", Error, "consumers.placed.concurrency=20", "consumers.placed.concurrency=19"},
	{"sqlite-one-writer", Warning, onSQLite, onSQLite + "consumers.placed.concurrency=1"},
	{"broker-limit", Error, "consumers.paid.lease=301s", "consumers.paid.lease=5m"},
	{"broker-name", Error, "consumers.label.queue=amq.labels", "consumers.label.queue=amqp.labels"},
	{"dead-letters-apart", Error, "consumers.label.dead-letter=labels", "consumers.label.dead-letter=failed"},
	{"one-reader-per-queue", Error, "consumers.pack.queue=labels", "consumers.audit.queue=labels"},
	{"ack-within-consumer-timeout", Warning, "consumers.label.handler-timeout=30m", "consumers.label.handler-timeout=29m"},
	{"session-within-cluster-range", Warning, "consumers.viewed.session-timeout=5s", "consumers.viewed.session-timeout=6s"},
	{"breaker-opens-before-dead-letter", Warning, "consumers.viewed.max-deliveries=4", "consumers.viewed.max-deliveries=5"},
	{"hubs-within-standard-tier", Warning, "brokers.topics.kind=eventhubs" + onTopics("label", "pack", "audit", "paid", "refunded"), "brokers.topics.kind=eventhubs" + onTopics("label", "pack", "audit", "paid")},
	{"commits-within-hub-limit", Warning, "brokers.topics.kind=eventhubs consumers.viewed.delivery-limit=20", "consumers.viewed.delivery-limit=20"},
	{"redrive-within-retention", Warning, "consumers.audit.redrive-window=337h", "consumers.audit.redrive-window=336h"},

	{"retention-covers-tolerance", Error, webhook + "webhooks.hook.tolerance=1h", webhook + "webhooks.hook.tolerance=59m"},
	{"handler-within-grace", Warning, webhook + "webhooks.hook.handler-timeout=21s", webhook + "webhooks.hook.handler-timeout=20s"},
	{"request-within-grace", Error, route + "request routes.feed.request-timeout=21s", route + "request routes.feed.request-timeout=20s"},
	{"stream-ends-within-grace", Error, route + "stream routes.feed.write-timeout=20s", route + "stream routes.feed.write-timeout=19s"},
	{"retention-covers-request", Error, "idempotency.keys.retention=17s", "idempotency.keys.retention=18s"},
	{"lease-covers-renewals", Error, "sagas.checkout.lease=5s", "sagas.checkout.lease=6s"},
	{"release-within-kill-deadline", Error, "clients.db.total-timeout=5s", "clients.db.total-timeout=4s"},
	{"pool-above-leases", Error, "sagas.checkout.concurrency=16", "sagas.checkout.concurrency=15"},
	{"step-within-grace", Warning, "sagas.checkout.step-timeout=21s", "sagas.checkout.step-timeout=20s"},
	{"key-covers-attempts", Warning, "clients.payments.key-lifetime=1m", "clients.payments.key-lifetime=2m"},

	{"alert-outlasts-retries", Warning, alerting + "consumers.label.alert-age=1m", alerting + "consumers.label.alert-age=2m"},
	{"alert-outlasts-retries", Warning, alerting + "sagas.checkout.alert-age=2m", alerting + "sagas.checkout.alert-age=10m"},
	{"alert-window-holds-samples", Error, alerting + "process.alert-window=1999ms", alerting + "process.alert-window=2s"},
	{"alert-window-holds-samples", Error, pushing + "process.alert-window=119s", pushing + "process.alert-window=2m"},
	{"alert-window-within-burn", Error, alerting + "process.alert-window=5m process.availability-period=59h", alerting + "process.alert-window=5m process.availability-period=60h"},
	{"burn-rate-reachable", Warning, alerting + "process.availability-target=0.93", alerting + "process.availability-target=0.94"},

	{"go-memory-within-limit", Error, "deploy.kubernetes.go-memory-limit=2GiB", "deploy.kubernetes.go-memory-limit=1GiB"},
	{"request-within-limit", Error, "deploy.kubernetes.cpu-request=1001m", "deploy.kubernetes.cpu-request=1"},
	{"platform-limit", Error, "deploy.kubernetes.probe-period=1500ms", "deploy.kubernetes.probe-period=2s"},
	{"probe-within-startup", Error, "deploy.kubernetes.startup-timeout=4s", "deploy.kubernetes.startup-timeout=5s"},
	{"replicas-order", Error, "deploy.kubernetes.max-replicas=2", "deploy.kubernetes.max-replicas=3"},
	{"evictions-possible", Error, "deploy.kubernetes.max-unavailable=0", "deploy.kubernetes.max-unavailable=1"},
	{"evictions-leave-a-replica", Warning, "deploy.kubernetes.max-unavailable=3", "deploy.kubernetes.max-unavailable=2"},
	{"nothing-to-split", Warning, "deploy.kubernetes.split=true -consumers -sagas", "deploy.kubernetes.split=true -consumers"},
	{"queue-to-scale-on", Error, "deploy.kubernetes.autoscale=queue -consumers", "deploy.kubernetes.autoscale=queue"},
	{"partitions-unwatched", Warning, "deploy.kubernetes.autoscale=queue " + inOrder + "2", "deploy.kubernetes.autoscale=queue " + inOrder + "1"},
	{"one-namespace-watched", Warning, "deploy.kubernetes.autoscale=queue consumers.paid.broker=west", "deploy.kubernetes.autoscale=queue"},
	{"sqlite-one-replica", Error, onSQLite + "-kubernetes", onSQLite + "-kubernetes deploy.containerapps.replicas=1"},
	{"sqlite-ephemeral", Warning, onSQLite, onSQLite + "-containerapps"},
	{"grace-period-cap", Warning, "process.kill-deadline=601s", "process.kill-deadline=600s"},
	{"readiness-restarts", Warning, "clients.db.readiness=require", "clients.db.readiness=require -containerapps"},
	{"mounted-file-misspelt", Warning, "deploy.kubernetes.mounted-files=PAYMENTS_CA_FILE", "deploy.kubernetes.mounted-files=PAYMENTS_TLS_CA_FILE"},
	{"dapr-policy-unused", Warning, "clients.payments.retried-by=dapr", "clients.payments.retried-by=dapr -containerapps"},
	{"policy-deployed", Warning, byPolicy, byPolicy + "-kubernetes"},
	{"policy-deployed", Warning, byPolicy + "-deploy", "-deploy"},
	{"policy-repeats-writes", Warning, byPolicy + "clients.payments.idempotency=none", byPolicy + "clients.payments.idempotency=key"},
	{"retries-within-total", Error, byPolicy + "clients.payments.backoff-max=1m", byPolicy + "clients.payments.backoff-max=1s"},
	{"platform-limit", Error, byPolicy + "clients.payments.breaker-open=1500ms", byPolicy + "clients.payments.breaker-open=2s"},
	{"request-within-gateway", Error, behindGateway + "process.request-timeout=20s", behindGateway + "process.request-timeout=19s"},
	{"platform-limit", Error, behindGateway + "deploy.containerapps.gateway-timeout=241s", behindGateway + "deploy.containerapps.gateway-timeout=240s"},
	{"gateway-reaches-ingress", Error, behindGateway + "deploy.containerapps.ingress=", behindGateway},
	{"queue-alerts-cover", Warning, withQueueAlerts, withQueueAlerts + "-placed -label -pack -viewed -audit"},
	{"platform-limit", Error, withQueueAlerts + "deploy.containerapps.queue-alert-window=10m", withQueueAlerts + "deploy.containerapps.queue-alert-window=1440m"},
	{"platform-limit", Error, "deploy.containerapps.format=terraform deploy.containerapps.replicas=301", "deploy.containerapps.replicas=301"},
	{"platform-limit", Error, "deploy.containerapps.format=terraform process.kill-deadline=601s", "process.kill-deadline=601s"},
	{"platform-limit", Error, scraped + "deploy.containerapps.cpu-limit=4 deploy.containerapps.memory-limit=8GiB", scraped},
	{"alert-window-holds-samples", Error, scraped + "process.alerts=true process.alert-window=119s", scraped + "process.alerts=true process.alert-window=2m"},
	{"kill-within-stop-limit", Error, onAppService + "process.kill-deadline=121s", onAppService + "process.kill-deadline=120s"},
	{"spare-instance", Warning, onAppService + "deploy.appservice.replicas=1", onAppService},
	{"platform-limit", Error, onAppService + "deploy.appservice.replicas=4", onAppService + "deploy.appservice.replicas=4 deploy.appservice.plan=s1"},
	{"platform-limit", Error, onAppService + "deploy.appservice.probe-failures=1", onAppService},
	{"platform-limit", Error, onAppService + "clients.payments.retried-by=dapr", onAppService},

	{deferredValue, Note, "clients.payments.backoff-max=env", "clients.db.backoff-max=env"},
	{readinessRequire, Warning, "clients.db.readiness=require", onSQLite + "clients.db.readiness=require"},
	{readinessRequire, Warning, "brokers.events.readiness=require", "brokers.events.readiness=startup"},
	{quotaExceeded, Error, sharedLimit + "clients.payments.rate-limit=61/s", sharedLimit},
	{quotaExceeded, Error, "clients.payments.rate-limit=11/s", "clients.payments.rate-limit=100/m clients.payments.quota-rate=10/s"},
	{quotaExceeded, Error, "clients.db.quota-connections=125", "clients.db.quota-connections=126"},
	{quotaExceeded, Error, "deploy.kubernetes.split=true", "deploy.kubernetes.split=true deploy.kubernetes.max-replicas=3"},
	{quotaExceeded, Error, "deploy.containerapps.replicas=7", "deploy.containerapps.replicas=6"},
	{quotaExceeded, Error, "-deploy clients.payments.rate-limit=61/s", "-deploy clients.payments.rate-limit=60/s"},
	{quotaUnknown, Note, "-deploy clients.db.quota-connections= clients.db.max-concurrent=100", "-deploy clients.db.quota-connections= clients.db.max-concurrent=99"},
	{quotaUnknown, Note, "clients.db.quota-connections=", "clients.db.quota-connections=126"},
	{quotaUnenforced, Warning, "clients.payments.rate-limit=", "clients.payments.rate-limit=env"},
	{burstRefused, Warning, "process.max-in-flight=17", "process.max-in-flight=17 clients.db.max-wait=100ms"},
	{
		burstRefused, Warning, // 16 requests on 4 free slots
		"clients.db.max-concurrent=8 clients.db.slow-latency=100ms clients.db.max-wait=299ms",
		"clients.db.max-concurrent=8 clients.db.slow-latency=100ms clients.db.max-wait=300ms",
	},
	{burstRefused, Warning, "clients.db.max-concurrent=19", "clients.db.max-concurrent=19 clients.db.max-wait=env"},
	{burstRefused, Warning, "clients.payments.max-concurrent=15", "clients.payments.max-concurrent=15 clients.payments.background=true"},

	{breakerCheck, Warning, "clients.payments.retried-by=mesh", "clients.payments.retried-by=dapr"},
	{retryCheck, Warning, "clients.payments.max-retries=2", "clients.payments.max-retries=5"},
	{retryCheck, Warning, "clients.payments.max-retries=6", "clients.payments.max-retries=6 kind=worker"},
	{retryCheck, Warning, "clients.payments.backoff-base=999ms", "clients.payments.backoff-base=2s"},
	{bulkheadCheck, Warning, "kind=adopted -deploy", "kind=worker"},
	{bulkheadCheck, Warning, "-deploy", "-kubernetes"},
	{bulkheadCheck, Warning, "deploy.kubernetes.max-unavailable=3", "deploy.kubernetes.max-unavailable=2"},
	{bulkheadCheck, Warning, "deploy.containerapps.replicas=1", "deploy.containerapps.replicas=2"},
	{degradeCheck, Warning, "clients.cache.background=", staleInCache + "clients.cache.background="},
	{degradeCheck, Warning, "clients.payments.fallback=none", "clients.payments.fallback=none clients.payments.readiness=startup"},
	{levelingCheck, Warning, "-consumers", "-consumers bursty=false"},
}

func find(r Report, rule string) (Finding, bool) {
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Rule == rule }); i >= 0 {
		return r.Findings[i], true
	}
	return Finding{}, false
}

func TestEachRuleFailsAndPasses(t *testing.T) {
	for _, c := range ruleCases {
		t.Run(c.rule, func(t *testing.T) {
			t.Parallel()
			if f, found := find(checked(changed(t, c.fails), Options{}), c.rule); !found || f.Level != c.level || f.File != "resgen.yaml" || f.Line == 0 {
				t.Errorf("%s: want a placed %s; got %+v", c.fails, c.level, f)
			}
			if f, found := find(checked(changed(t, c.passes), Options{}), c.rule); found {
				t.Errorf("%s: %s", c.passes, f.Message)
			}
		})
	}
}

// ruleInSource matches the id in a budget.Finding or budget.Order literal.
var ruleInSource = regexp.MustCompile(`\bRule: +"([a-z-]*[a-z])"`)

// rulesIn finds the ids of the validation rules in a tree of Go source.
func rulesIn(tree fs.FS) (ids []string) {
	// A tree that can't be read yields no rules, which fails the test.
	_ = fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			source, _ := fs.ReadFile(tree, path)
			for _, match := range ruleInSource.FindAllSubmatch(source, -1) {
				ids = append(ids, string(match[1]))
			}
		}
		return nil
	})
	return ids
}

// A new validation rule needs a line in summaries, a row in docs/reference/check.md and a case in ruleCases.
func TestEveryRuleIsListed(t *testing.T) {
	tested := map[string]bool{}
	for _, c := range ruleCases {
		tested[c.rule] = true
	}
	inRuntime, inGenerator := rulesIn(templates.FS), rulesIn(os.DirFS(".."))
	if !slices.Contains(inRuntime, "broker-name") || !slices.Contains(inGenerator, "platform-limit") {
		t.Fatalf("rules are missing from %v and %v", inRuntime, inGenerator)
	}
	for _, rule := range slices.Concat(inRuntime, inGenerator) {
		if !tested[rule] {
			t.Errorf("ruleCases has no case for %s", rule)
		}
		if summaries[rule] == "" {
			t.Errorf("summaries has no line for %s", rule)
		}
	}
	manual := string(must[[]byte](t)(os.ReadFile("../../docs/reference/check.md"))) + string(must[[]byte](t)(os.ReadFile("../../docs/reference/deployment.md")))
	for rule := range summaries {
		if !regexp.MustCompile(`(?m)^\|[^|]*` + "`" + rule + "`").MatchString(manual) {
			t.Errorf("docs/reference/check.md has no row for %s", rule)
		}
	}
}

// onTopics returns the changes that move consumers to the broker named topics.
func onTopics(consumers ...string) (changes string) {
	for _, name := range consumers {
		changes += " consumers." + name + ".broker=topics consumers." + name + ".session-timeout=45s"
	}
	return changes
}
