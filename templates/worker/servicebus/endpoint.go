package servicebus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/broker/azureidentity"
)

const (
	plainPort, securePort = "5672", "5671" // AMQP 1.0, section 2.8.19
	tokenScope            = "https://servicebus.azure.net//.default"
	noRetries             = -1 // in the Azure SDKs, zero means the default number
	hostFormatHint        = "write NAME.servicebus.windows.net"
)

// endpoint is where the namespace is, and how to sign in to it.
type endpoint struct {
	host, address string
	emulator      string // the emulator's connection string; if empty, credential and tls are used
	credential    azcore.TokenCredential
	tls           *tls.Config
}

func newEndpoint(s Settings) (e endpoint, err error) {
	text := strings.TrimSpace(s.URL)
	if strings.Contains(text, "=") {
		return emulatorEndpoint(text, s.EnvPrefix)
	}
	if !strings.Contains(text, "://") {
		text = "sb://" + text
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || !strings.Contains(parsed.Hostname(), ".") || parsed.User != nil:
		return e, errors.New(s.EnvPrefix + "URL is not a namespace's host; " + hostFormatHint)
	case strings.Trim(parsed.Path, "/") != "":
		return e, errors.New(s.EnvPrefix + "URL has a path, but each consumer and publisher names its own queue; " + hostFormatHint)
	}
	e.host = strings.ToLower(parsed.Hostname())
	switch parsed.Scheme {
	case "sb", "amqps":
		e.address = net.JoinHostPort(e.host, cmp.Or(parsed.Port(), securePort))
	case "https": // as the portal and Bicep's serviceBusEndpoint give it, with the port of the management API
		e.address = net.JoinHostPort(e.host, securePort)
	default:
		return e, errors.New(s.EnvPrefix + "URL has a scheme without TLS; " + hostFormatHint)
	}
	if e.tls, err = (broker.TLS{CAFile: s.CAFile}).ConfigFor(s.EnvPrefix); err != nil {
		return e, err
	}
	identity, err := azureidentity.NewFor(s.EnvPrefix, s.ClientID)
	e.credential = boundedCredential{identity, s.Settings}
	return e, err
}

func emulatorEndpoint(connection, prefix string) (e endpoint, err error) {
	fields := map[string]string{}
	var trimmed []string
	for field := range strings.SplitSeq(connection, ";") {
		name, value, _ := strings.Cut(field, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name != "" {
			fields[strings.ToLower(name)] = value
			trimmed = append(trimmed, name+"="+value)
		}
	}
	parsed, err := url.Parse(fields["endpoint"])
	emulated, _ := strconv.ParseBool(fields["usedevelopmentemulator"])
	// UseDevelopmentEmulator also turns TLS off, so it must not be accepted with a real namespace's key.
	if err != nil || !emulated || strings.Contains(strings.ToLower(parsed.Host), ".servicebus.") {
		return e, errors.New(prefix + "URL is a connection string, which is accepted only for the local emulator (UseDevelopmentEmulator=true); " +
			hostFormatHint + ", and give the service a managed or workload identity")
	}
	e = endpoint{
		host: parsed.Hostname(), address: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), plainPort)),
		emulator: strings.Join(trimmed, ";"),
	}
	if _, err := e.newClient(nil); err != nil { // err is left out, since its text can contain the connection string
		return e, errors.New(prefix + "URL is not a whole connection string; write " +
			"Endpoint=sb://HOST;SharedAccessKeyName=NAME;SharedAccessKey=KEY;UseDevelopmentEmulator=true")
	}
	return e, nil
}

// boundedCredential gives a deadline to the SDK's requests for a token, which have none.
type boundedCredential struct {
	azcore.TokenCredential
	settings broker.Settings
}

func (b boundedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	ctx, cancel := b.settings.Bound(ctx)
	defer cancel()
	return b.TokenCredential.GetToken(ctx, options)
}

// dial gets a token first, while the caller's context applies. The SDK then finds it in the credential's cache.
func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	if e.emulator != "" {
		return new(net.Dialer).DialContext(ctx, "tcp", e.address)
	}
	if _, err := e.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{tokenScope}}); err != nil {
		return nil, fmt.Errorf("get a token for the managed or workload identity: %w", err)
	}
	return (&tls.Dialer{Config: e.tls}).DialContext(ctx, "tcp", e.address)
}

func (e endpoint) newClient(options *azservicebus.ClientOptions) (*azservicebus.Client, error) {
	if e.emulator != "" {
		return azservicebus.NewClientFromConnectionString(e.emulator, options)
	}
	return azservicebus.NewClient(e.host, e.credential, options)
}
