// Package sqsbroker is the adapter for Amazon SQS.
//
// The adapter creates no queues: the deployment must. The lease and the delay before a redelivery are both implemented with
// the message's visibility timeout. Credentials come from the AWS SDK's usual sources, such as a task's or a pod's role.
package sqsbroker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/logging"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Settings are read from an SQS broker's environment variables. URL is a queue's URL without the queue name.
type Settings struct {
	broker.Settings
	Region string `env:"REGION"` // optional
}

type client struct {
	settings Settings
	account  string // the URL that a queue's name is added to
	api      *sqs.Client
	http     *http.Client
	redact   broker.Redactor
	log      *slog.Logger

	open  context.Context // ends at Close
	close context.CancelFunc

	succeeded sync.Map               // the set of call values (action and queue) that have succeeded
	lastUsed  atomic.Pointer[string] // a queue that exists, for Check
}

// call is one action, as IAM spells it, on one queue.
type call struct{ action, queue string }

var (
	accountPath  = regexp.MustCompile(`^/[^/]+$`)
	regionInHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]{2,}(?:-[a-z]+)+-\d+)\.`)
)

// Open checks the settings, and leaves connecting to the first call.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	return open(name, s, log)
}

func open(name string, s Settings, log *slog.Logger, options ...func(*config.LoadOptions) error) (broker.Broker, error) {
	address, err := parseAddress(s.URL, s.EnvPrefix)
	if err != nil {
		return nil, err
	}
	region := s.Region
	if match := regionInHost.FindStringSubmatch(address.Hostname()); match != nil {
		region = match[1] // an endpoint accepts only its own region
	}

	ctx, cancel := s.Bound(context.Background())
	defer cancel()
	cfg, err := config.LoadDefaultConfig(ctx, append(options,
		config.WithRegion(region),
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithLogger(logging.Nop{}), // its own lines aren't JSON, and repeat what errors say
	)...)
	if err != nil {
		return nil, fmt.Errorf("the AWS SDK's configuration can't be read; check the AWS_ variables and the files that they name: %w", err)
	}
	if cfg.Region == "" {
		return nil, fmt.Errorf("%sURL names no region; set %[1]sREGION, or AWS_REGION", s.EnvPrefix)
	}

	c := &client{settings: s, account: address.String(), redact: broker.NewRedactor(address.String()), log: log.With("broker", name)}
	c.open, c.close = context.WithCancel(context.Background())
	// Use the SDK's transport, which has AWS_CA_BUNDLE applied, in a separate http.Client, so that Close can close its connections.
	transport := cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // there is one host
	c.http = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.api = sqs.NewFromConfig(cfg, func(o *sqs.Options) {
		o.BaseEndpoint, o.HTTPClient = aws.String(address.Scheme+"://"+address.Host), c.http
		o.EndpointOptions = sqs.EndpointResolverOptions{} // the URL alone chooses FIPS or dual-stack
		o.RetryMaxAttempts = 0                            // or AWS_MAX_ATTEMPTS would override the retryer
	})
	return c, nil
}

func parseAddress(text, prefix string) (*url.URL, error) {
	const form = "write https://sqs.REGION.amazonaws.com/ACCOUNT"
	address, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return nil, errors.New(prefix + "URL is not an SQS address; " + form)
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return nil, errors.New(prefix + "URL has a user or a query, but credentials come from the AWS_ variables or a role; " + form)
	case !accountPath.MatchString(address.Path):
		return nil, errors.New(prefix + "URL must end with the account's id, and no queue's name; " + form)
	}
	address.Host = strings.ToLower(address.Host)
	if address.Scheme == "http" && strings.Contains(address.Host, ".amazonaws.com") {
		return nil, errors.New(prefix + "URL would send messages to AWS unencrypted; " + form)
	}
	return address, nil
}

func (c *client) Settings() broker.Settings { return c.settings.Settings }

func (c *client) queueURL(queue string) *string { return aws.String(c.account + "/" + queue) }

// operation is the signature of the SDK's methods.
type operation[In, Out any] func(context.Context, *In, ...func(*sqs.Options)) (*Out, error)

// roundTrip makes one request within the broker's timeout.
func roundTrip[In, Out any](ctx context.Context, c *client, what call, send operation[In, Out], input *In) (*Out, error) {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	return roundTripUntil(ctx, c, what, send, input)
}

// roundTripUntil is roundTrip without the timeout. The caller sets the deadline on ctx.
func roundTripUntil[In, Out any](ctx context.Context, c *client, what call, send operation[In, Out], input *In) (*Out, error) {
	if c.open.Err() != nil {
		return nil, errors.New("the broker is closed")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	output, err := send(ctx, input)
	if err != nil {
		return nil, c.explain(what, err)
	}
	c.succeeded.LoadOrStore(what, true)
	if what.queue != "" {
		c.lastUsed.Store(&what.queue)
	}
	return output, nil
}

// Check asks about a queue that is in use, so that it needs no permission of its own. Even a refusal shows that SQS is
// up.
func (c *client) Check(ctx context.Context) (err error) {
	if queue := c.lastUsed.Load(); queue != nil {
		_, err = c.attributes(ctx, *queue)
	} else {
		_, err = roundTrip(ctx, c, call{action: "ListQueues"}, c.api.ListQueues, &sqs.ListQueuesInput{MaxResults: aws.Int32(1)})
	}
	if hasCode(err, denied, missingQueue) {
		return nil
	}
	return err
}

func (c *client) attributes(ctx context.Context, queue string) (map[string]string, error) {
	output, err := roundTrip(ctx, c, call{"GetQueueAttributes", queue}, c.api.GetQueueAttributes, &sqs.GetQueueAttributesInput{
		QueueUrl: c.queueURL(queue), AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return output.Attributes, nil
}

func (c *client) Close(context.Context) error {
	c.close()
	c.http.CloseIdleConnections()
	return nil
}
