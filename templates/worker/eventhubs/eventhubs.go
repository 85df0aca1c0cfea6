// Package eventhubs connects the Kafka adapter to Azure Event Hubs, signing in with Microsoft Entra ID.
package eventhubs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/broker/azureidentity"
	"github.com/resgen/resgen/templates/worker/kafka"
)

// From Event Hubs' "Recommended configurations for Apache Kafka clients".
const (
	kafkaPort   = "9093"
	maxRequest  = 1_046_528                  // bytes; the service closes the connection on a larger one
	metadataAge = 180_000 * time.Millisecond // Azure drops a connection that is idle for 240s
)

const hostFormatHint = "write NAME.servicebus.windows.net"

// Settings are read from an Event Hubs broker's environment variables. URL is the namespace's host.
type Settings struct {
	broker.Settings
	ClientID string `env:"CLIENT_ID"`
	CAFile   string `env:"TLS_CA_FILE"`
}

// Open checks the settings and returns the broker. It signs in, as the workload's managed or workload identity, on first use.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	identity, err := azureidentity.NewFor(s.EnvPrefix, s.ClientID)
	if err != nil {
		return nil, err
	}
	return OpenAs(identity, name, s, log)
}

// OpenAs is Open with another credential.
func OpenAs(identity azcore.TokenCredential, name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	host, port, err := parseNamespace(s.URL, s.EnvPrefix)
	if err != nil {
		return nil, err
	}
	config, err := broker.TLS{CAFile: s.CAFile}.ConfigFor(s.EnvPrefix)
	if err != nil {
		return nil, err
	}
	// The SDK calls this for each new connection, and again before a session expires. The credential caches its token.
	signIn := oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		ctx, cancel := s.Bound(ctx)
		defer cancel()
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://" + host + "/.default"}})
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("get a token for the managed or workload identity: %w", err)
		}
		return oauth.Auth{Token: token.Token}, nil
	})
	address := net.JoinHostPort(host, port)
	return kafka.OpenCluster(name, s.Settings, kafka.Cluster{
		Options: []kgo.Opt{
			kgo.SeedBrokers(address), kgo.DialTLSConfig(cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})), kgo.SASL(signIn),
			kgo.MetadataMaxAge(metadataAge), kgo.ProducerBatchCompression(kgo.NoCompression()),
		},
		MaxRequest: maxRequest, Redactor: broker.NewRedactor(address), HeaderText: headerText,
		Remedy:      func(err error) string { return remedy(err, s.EnvPrefix) },
		TopicScoped: true, // needed when the identity's roles cover single event hubs, not the namespace
	}, log)
}

func parseNamespace(text, prefix string) (host, port string, err error) {
	if text = strings.TrimSpace(text); strings.Contains(text, "=") {
		return "", "", errors.New(prefix + "URL is a connection string; " + hostFormatHint + ", and give the service a managed or workload identity")
	}
	if !strings.Contains(text, "://") {
		text = "sb://" + text
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || !strings.Contains(parsed.Hostname(), ".") || parsed.User != nil || parsed.Scheme != "sb" && parsed.Scheme != "https":
		return "", "", errors.New(prefix + "URL is not a namespace's host; " + hostFormatHint)
	case strings.Trim(parsed.Path, "/") != "":
		return "", "", errors.New(prefix + "URL has a path, but each consumer and publisher names its own event hub; " + hostFormatHint)
	case parsed.Scheme == "https": // as the portal and Bicep give it, with the port of the management API
		return strings.ToLower(parsed.Hostname()), kafkaPort, nil
	}
	return strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), kafkaPort), nil
}

func remedy(err error, prefix string) string {
	switch {
	case azureidentity.Refused(err):
		return azureidentity.RemedyFor(prefix)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "check that the namespace is in the identity's tenant, and on the Standard tier or above"
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed):
		return "give the identity the roles Azure Event Hubs Data Receiver and Data Sender; a new role can take minutes to apply"
	}
	return ""
}
