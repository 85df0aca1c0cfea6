package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Idempotency holds middleware for the API's own routes that aren't safe to repeat.
var Idempotency = &Section{
	Key: budget.Idempotency, Noun: "idempotency", Summary: "middleware for requests repeated under an Idempotency-Key",
	Settings: idempotencySettings,
	Kinds: []*Kind{{Code: Code{
		Package: "idempotency", TestKit: "idempotency/idempotencytest", Stub: "worker/stubs/caller.go.tmpl",
	}}},
}

var idempotencySettings = []*Setting{
	linkTo(storeLink, setting.KeyStore, "the database that records keys and responses"),
	{
		Key: setting.KeyRequestTimeout, Type: setting.Duration, Group: Requests, Applies: not(servesAPI),
		Help: "the deadline of each keyed request to a server of your own", Advice: "just under the time that your callers wait",
	},
	{
		Key: setting.KeyMaxAnswerSize, Type: setting.Size, Group: Requests,
		Help: "the largest response, with its headers, that is stored for replay", Advice: "your largest response to a keyed route, with room to grow",
	},
	{
		Key: setting.KeyRetryAfter, Type: setting.Duration, Group: Requests,
		Help: "the Retry-After for a duplicate request while the original is in flight", Advice: "about as long as a keyed request takes; it is rounded up to seconds",
		Offers: []Offer{{Value: "1s", Source: "the shortest wait that Retry-After can state"}},
	},
	{
		Key: setting.KeyRetention, Type: setting.Duration, Group: Duplicates,
		Help: "how long a key and its response are remembered", Advice: "longer than any caller keeps retrying; tell them the figure",
		Offers: []Offer{{Value: "24h", Source: "how long Stripe's API keeps a key, at the least"}},
	},
	sweepInterval("records"),
	sweepBatch("records"),
}
