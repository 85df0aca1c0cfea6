package catalog

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Webhooks receive events from an external provider, such as Stripe. A webhook's kind is how the provider signs the
// events. Its handler has the same settings as a consumer.
var Webhooks = &Section{
	Key: budget.Webhooks, Noun: "webhook", Summary: "an endpoint for a provider's signed events, and their handler", Role: true,
	KindKey: setting.KeySignature, KindHelp: "how the provider signs its requests",
	Kinds: []*Kind{standardWebhook, hmacWebhook}, Settings: slices.Concat(webhookSettings, handlingSettings()),
}

var webhookSettings = []*Setting{
	linkTo(storeLink, setting.KeyStore, "the database that holds the events"),
	{
		Key: setting.KeyIdempotency, Type: setting.Text, Place: Structure, Default: inboxMode.Name,
		Help:    "what keeps an event from having a second effect after a crash",
		Choices: []Choice{{inboxMode.Name, inboxMode.Summary}, {externalMode.Name, externalMode.Summary}},
	},
	{
		Key: setting.KeyPath, Type: setting.Text, Place: Structure, Optional: true, Applies: servesAPI, Check: checkWebhookPath,
		Help: "the path that the provider posts to, if not /webhooks/NAME",
	},
	maxRequestSize.when(not(servesAPI)).with(func(s *Setting) { s.Help = "the largest event that a server of your own accepts" }),
	{
		Key: setting.KeyPollInterval, Type: setting.Duration, Group: Handling,
		Help: "how often to look for retries, and for events that another replica stored", Advice: "how late such an event may be handled",
	},
	redriveWindow,
	{
		Key: setting.KeyDedupRetention, Type: setting.Duration, Group: Duplicates,
		Help: "how long a handled event's id is remembered", Advice: "longer than the provider retries or resends, which is often days",
	},
	sweepInterval("records"),
	sweepBatch("records"),
	requiredSecret(setting.KeySecret, "the signing secret that the provider shows"),
	optionalEnvVar(setting.KeyPreviousSecret, setting.Secret, "a second secret that is accepted during a rotation"),
}

// handlingSettings are the settings of a consumer that don't concern its broker.
func handlingSettings() []*Setting {
	ofBroker := []string{setting.KeyBroker, setting.KeyQueue, setting.KeyKey, setting.KeyOrdered}
	return append(slices.DeleteFunc(slices.Clone(consumerSettings), func(s *Setting) bool { return slices.Contains(ofBroker, s.Key) }), deliveryLimit)
}

var tolerance = &Setting{
	Key: setting.KeyTolerance, Type: setting.Duration, Group: Requests,
	Help: "how far a signature's time may be from now, either way", Advice: "above any clock error and delay in transit, and no more",
	Offers: []Offer{{Value: "5m", Source: "the Standard Webhooks library's default", Library: true}},
}

var standardWebhook = &Kind{
	Name: "standard", Summary: "Standard Webhooks, with the headers webhook-id and webhook-signature",
	Settings: []*Setting{tolerance},
	Code:     Code{Package: "webhook/standardsignature", TestKit: "webhook/webhooktest"},
}

var hmacWebhook = &Kind{
	Name: "hmac", Summary: "an HMAC-SHA256 in a header that you name, as GitHub and Stripe send",
	Settings: []*Setting{
		{
			Key: setting.KeySignatureHeader, Type: setting.Text, Place: Structure, Check: checkHeaderName,
			Help: "the header that carries the signature", Advice: "from the provider's documentation, such as Stripe-Signature",
		},
		{
			Key: setting.KeyKey, Type: setting.Text, Place: Structure, Check: checkEventKey,
			Help: "where an event's id is: header:NAME or json:PATH", Advice: "prefer an id in the body, since the signature covers the body",
		},
		{
			Key: setting.KeyTimestamp, Type: setting.Text, Place: Structure, Optional: true, AlwaysPrompt: true, Check: checkTimestampSource,
			Help: "where the signed time is, if one is signed: header:NAME or field:NAME", Advice: "field:t for a signature header of the form t=TIME,v1=HEX",
		},
		{
			Key: setting.KeySignedPrefix, Type: setting.Text, Place: Structure, Default: "{timestamp}.", Applies: isSet(setting.KeyTimestamp), Check: checkSignedPrefix,
			Help: "what the provider signs before the body", Advice: "from its documentation, with {timestamp} for the time",
		},
		tolerance.when(isSet(setting.KeyTimestamp)),
	},
	Code: Code{Package: "webhook", TestKit: "webhook/webhooktest"},
}

// WebhookPath is where the API serves a webhook.
func WebhookPath(webhook Answers) string {
	return cmp.Or(webhook.Text(setting.KeyPath), "/webhooks/"+webhook.Budget().Name)
}

var (
	plainPath            = lazyregexp.New(`^(/[\w.~-]+)+/?$`)
	checkTimestampSource = matching(`^(header|field):[A-Za-z0-9][\w.-]*$`,
		"doesn't say where a time is; write header:NAME, or field:NAME for a field of the signature's header")
)

func checkWebhookPath(text string) error {
	if !plainPath.MatchString(text) || path.Clean(text) != strings.TrimSuffix(text, "/") {
		return fmt.Errorf("%q is not a path; write it as /webhooks/payments, with no method, host, query or wildcard", text)
	}
	return nil
}

func checkEventKey(text string) error {
	if !strings.Contains(text, ":") || checkKeySource(text) != nil {
		return fmt.Errorf("%q doesn't say where an id is; write header:NAME, or json:PATH with dots between field names", text)
	}
	return nil
}

func checkSignedPrefix(text string) error {
	if others := strings.Replace(text, "{timestamp}", "", 1); others == text || strings.ContainsAny(others, "{}") {
		return fmt.Errorf("%q must hold {timestamp} once and no other braces, as v0:{timestamp}: does; the body follows it", text)
	}
	return nil
}
