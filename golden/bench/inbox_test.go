//go:build linux

package bench

import (
	"bytes"
	"crypto/rand"
	"os"
	"testing"
	"time"

	watermill "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/resgen/resgen/golden/support/harness"
	"github.com/resgen/resgen/golden/support/servers"
)

const (
	rate          metric = "messages a second"
	cpuPerMessage metric = "consumer CPU µs a message"
	cpuOfAll      metric = "with the servers' CPU"

	stream, queue = "orders", "orders.placed"
	retention     = 168 * time.Hour // testdata/inbox.yaml's
)

var ledger = harness.Shared(harness.Recipe{ManifestFile: "testdata/inbox.yaml", Edits: "testdata/inbox"})

// consumerFixture is a NATS server and a PostgreSQL server, for one consumer at a time to drain a backlog.
type consumerFixture struct {
	b         *testing.B
	postgres  *servers.Postgres
	js        jetstream.JetStream
	env       harness.Env
	generated launcher
	backlog   int
}

func newConsumerFixture(b *testing.B) *consumerFixture {
	here := must(os.Getwd())(b)
	b.Chdir(checkout) // whose go.mod has the server
	broker := servers.StartNATS(b)
	b.Chdir(here)
	conn := must(nats.Connect(broker.URL()))(b)
	b.Cleanup(conn.Close)
	binary := ledger(b)
	return &consumerFixture{
		b: b, postgres: servers.StartPostgres(b), js: must(jetstream.New(conn))(b), backlog: size(6000, 100),
		env:       harness.Env{"EVENTS_URL": broker.URL(), "PLACED_QUEUE": queue, "PLACED_STREAM": stream},
		generated: func(env harness.Env) *harness.Process { return binary.Launch(b, env) },
	}
}

type database struct {
	b    *testing.B
	url  string
	conn *pgx.Conn
}

// database creates a database with the generated store's tables, and a table for the handler's effects.
func (c *consumerFixture) database() database {
	db := database{b: c.b, url: c.postgres.Database(c.b)}
	db.conn = must(pgx.Connect(c.b.Context(), db.url))(c.b)
	db.exec("CREATE TABLE effects (message_key TEXT NOT NULL, body BYTEA NOT NULL, at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp())")
	c.fill()
	p := c.generated(c.env.With(harness.Env{"DB_URL": db.url}))
	defer p.Kill()
	p.AwaitReady()
	return db
}

func (db database) exec(statement string, args ...any) {
	db.b.Helper()
	must(db.conn.Exec(db.b.Context(), statement, args...))(db.b)
}

func (db database) number(query string, args ...any) (result float64) {
	db.b.Helper()
	check(db.b, db.conn.QueryRow(db.b.Context(), query, args...).Scan(&result))
	return result
}

// fill recreates the stream, with a backlog in it.
func (c *consumerFixture) fill() jetstream.Stream {
	b := c.b
	_ = c.js.DeleteStream(b.Context(), stream) // it doesn't exist at first; any other failure shows in the count of effects
	filled := must(c.js.CreateStream(b.Context(), jetstream.StreamConfig{
		Name: stream, Subjects: []string{queue}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage,
	}))(b)
	body := bytes.Repeat([]byte("x"), 256)
	for i := range c.backlog {
		id := rand.Text()
		header := nats.Header{jetstream.MsgIDHeader: {id}, watermill.WatermillUUIDHdr: {id}}
		must(c.js.PublishMsgAsync(&nats.Msg{Subject: queue, Header: header, Data: body}))(b)
		if i%1000 == 0 || i == c.backlog-1 {
			<-c.js.PublishAsyncComplete()
		}
	}
	return filled
}

// drain starts a consumer on a fresh backlog, once prepare has run. The rate is from the database's clock, and leaves
// out the first tenth of the messages, during which the pool connects.
func (c *consumerFixture) drain(db database, start launcher, env harness.Env, prepare func()) sample {
	b, backlog := c.b, c.fill()
	db.exec("TRUNCATE effects")
	prepare()
	before := cpuOfDescendants(b)
	p := start(c.env.With(env, harness.Env{"DB_URL": db.url}))
	defer p.Kill()
	p.Await("the backlog to be acknowledged", func() bool { return must(backlog.Info(b.Context()))(b).State.Msgs == 0 })
	cpu, all := cpuUsed(b, p), cpuOfDescendants(b).since(before)
	if effects := db.number("SELECT count(*) FROM effects"); int(effects) != c.backlog {
		b.Fatalf("%d messages had %.0f effects", c.backlog, effects)
	}
	return sample{
		cpuPerMessage: microsecondsEach(cpu, c.backlog), cpuOfAll: microsecondsEach(all, c.backlog),
		rate: db.number(`SELECT (count(*) - 1) / extract(epoch FROM max(at) - min(at))
			FROM (SELECT at FROM effects ORDER BY at OFFSET $1) AS warm`, c.backlog/10),
	}
}

func BenchmarkInbox(b *testing.B) {
	const loop, router, prefetching = "plain loop", "Watermill", ", prefetching"
	c := newConsumerFixture(b)
	db, prefetch := c.database(), harness.Env{"PREFETCH": "true"}
	consumer := func(name string, start launcher, env harness.Env) candidate {
		return candidate{name, func() sample { return c.drain(db, start, env, func() { db.exec("TRUNCATE resgen_inbox") }) }}
	}
	startLoop, startRouter := peer(b, "plainloop", ledger(b).Project), peer(b, "watermill", ledger(b).Project)
	metrics, generated := []metric{rate, cpuPerMessage, cpuOfAll}, consumer(resgen, c.generated, nil)
	r := compare(b, 15, metrics, generated, consumer(router, startRouter, nil))
	report("Inbox consumer / Watermill, messages a second", r.ratio(rate, resgen, router), atLeast(1.1))
	note("  its CPU with the servers' / Watermill's", r.ratio(cpuOfAll, resgen, router))
	r = compare(b, 6, metrics, generated, consumer(router+prefetching, startRouter, prefetch),
		consumer(loop, startLoop, nil), consumer(loop+prefetching, startLoop, prefetch))
	report("Inbox consumer / Watermill that prefetches", r.ratio(rate, resgen, router+prefetching), atLeast(1.1))
	report("Inbox consumer / plain loop", r.ratio(rate, resgen, loop), atLeast(0.9))
	note("  / plain loop that prefetches", r.ratio(rate, resgen, loop+prefetching))
}

func BenchmarkSweep(b *testing.B) {
	const (
		none, steady, behind        = "no rows", "a million rows, expiring as new ones come", "a million rows, all expired"
		swept                metric = "rows swept for each message"
	)
	c, million := newConsumerFixture(b), size(1_000_000, 1000)
	empty, full := c.database(), c.database()
	count := func() int { return int(full.number("SELECT count(*) FROM resgen_inbox")) }
	// The same rows serve both cases: they are past the manifest's retention, and within twice that.
	withRows := func(name string, env harness.Env, prepare func()) candidate {
		return candidate{name, func() sample {
			full.exec("DELETE FROM resgen_inbox WHERE recorded_at NOT BETWEEN $1 AND $2",
				time.Now().Add(-retention*7/4).UnixMilli(), time.Now().Add(-retention).UnixMilli())
			full.exec(`INSERT INTO resgen_inbox SELECT 'ledger', 'placed', upper(md5(random()::text)), $2::bigint + n
				FROM generate_series(1, $1::int) AS n`, million-count(), time.Now().Add(-retention*3/2).UnixMilli())
			full.exec("VACUUM ANALYZE resgen_inbox") // or autovacuum would do it during some candidate's run
			result := c.drain(full, c.generated, env, prepare)
			result[swept] = float64(million+c.backlog-count()) / float64(c.backlog)
			return result
		}}
	}
	pace := time.Millisecond // between messages, as last measured
	r := compare(b, 5, []metric{rate, swept},
		candidate{none, func() sample {
			result := c.drain(empty, c.generated, nil, func() { empty.exec("TRUNCATE resgen_inbox") })
			pace = time.Duration(float64(time.Second) / result[rate])
			return result
		}},
		withRows(steady, harness.Env{"PLACED_DEDUP_RETENTION": (2 * retention).String()}, func() {
			full.exec(`UPDATE resgen_inbox SET recorded_at = extract(epoch FROM statement_timestamp()) * 1000 - $2::float8 + n * $3::float8
				FROM (SELECT ctid AS place, row_number() OVER () AS n FROM resgen_inbox LIMIT $1) AS chosen WHERE ctid = place`,
				c.backlog, 2*retention.Seconds()*1e3, pace.Seconds()*1e3)
		}),
		withRows(behind, nil, func() {}),
	)
	report("Inbox with "+steady+" / none", r.ratio(rate, steady, none), atLeast(0.8))
	report("Inbox with "+behind+" / none", r.ratio(rate, behind, none), atLeast(0.8))
}
