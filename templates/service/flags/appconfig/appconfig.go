// Package appconfig reads feature flags from Azure App Configuration, and evaluates them in the process.
package appconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/azappconfig/v2"

	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/service/flags"
	"github.com/resgen/resgen/templates/worker/broker/azureidentity"
)

const (
	// KeyPrefix is the prefix of every feature flag's key in an App Configuration store.
	KeyPrefix = ".appconfig.featureflag/"
	// noLabel is the filter for key-values without a label.
	noLabel   = "\x00"
	noRetries = -1 // in the Azure SDKs, zero means the default number of retries
)

// Settings are read from the flag source's environment variables.
type Settings struct {
	flags.Limits
	URL      string `env:"URL"`
	Label    string `env:"LABEL"`       // optional
	ClientID string `env:"CLIENT_ID"`   // optional
	CAFile   string `env:"TLS_CA_FILE"` // optional
}

type backend struct {
	store  *azappconfig.Client
	pool   *http.Client
	label  string // escaped for use as a label filter
	prefix string // the prefix of the source's environment variables
}

// Open returns the backend, which authenticates with Azure workload identity or managed identity.
func Open(_ string, settings Settings) (flags.Backend, error) {
	identity, err := azureidentity.NewFor(settings.EnvPrefix, settings.ClientID)
	if err != nil {
		return nil, err
	}
	return OpenAs(identity, settings)
}

// filterSyntax escapes the characters that mean something in a label filter.
var filterSyntax = strings.NewReplacer(`\`, `\\`, "*", `\*`, ",", `\,`)

// OpenAs is Open with another credential.
func OpenAs(credential azcore.TokenCredential, settings Settings) (flags.Backend, error) {
	if strings.Contains(strings.ToLower(settings.URL), "secret=") {
		return nil, errors.New(settings.EnvPrefix + "URL is a connection string, and this signs in with an identity; give https://NAME.azconfig.io")
	}
	address := settings.URL
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "https" || endpoint.Host == "" {
		return nil, errors.New(settings.EnvPrefix + "URL is not a store's endpoint; give https://NAME.azconfig.io")
	}
	pool, err := flags.HTTPClient(tlsfiles.Files{CAFile: settings.CAFile}, settings.Limits)
	if err != nil {
		return nil, err
	}
	store, err := azappconfig.NewClient("https://"+endpoint.Host, credential, &azappconfig.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: storeTransport{pool, settings.EnvPrefix}, Retry: policy.RetryOptions{MaxRetries: noRetries},
	}})
	if err != nil {
		return nil, err
	}
	return &backend{store: store, pool: pool, prefix: settings.EnvPrefix, label: cmp.Or(filterSyntax.Replace(settings.Label), noLabel)}, nil
}

// storeTransport rejects a successful response with no Sync-Token, such as a proxy's page, because the SDK panics on it.
type storeTransport struct {
	pool   *http.Client
	prefix string // the prefix of the source's environment variables
}

func (c storeTransport) Do(request *http.Request) (*http.Response, error) {
	response, err := c.pool.Do(request)
	if err == nil && response.StatusCode < http.StatusBadRequest && response.Header.Get("Sync-Token") == "" {
		_ = response.Body.Close() // the body isn't needed
		return nil, fmt.Errorf("an answer of %d didn't come from App Configuration; check %sURL, and any proxy", response.StatusCode, c.prefix)
	}
	return response, err
}

func (b *backend) Close() { b.pool.CloseIdleConnections() }

// Load lists every flag that has the label. That takes one request for each page of results, however few flags are wanted.
func (b *backend) Load(ctx context.Context, wanted []flags.Declared) (flags.Definitions, error) {
	stored := map[string]string{}
	pages := b.store.NewListSettingsPager(azappconfig.SettingSelector{KeyFilter: new(KeyPrefix + "*"), LabelFilter: &b.label}, nil)
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(err, b.prefix)
		}
		for _, one := range page.Settings {
			if one.Key != nil && one.Value != nil {
				stored[*one.Key] = *one.Value
			}
		}
	}
	definitions := flags.Definitions{}
	for _, flag := range wanted {
		if text, exists := stored[KeyPrefix+flag.Key]; exists {
			evaluate, err := compile(flag, text)
			definitions[flag] = flags.Definition{Evaluate: evaluate, Err: err}
		}
	}
	return definitions, nil
}

// explain shortens the SDK's multi-line errors, and adds how to fix them. prefix is that of the environment variables to name.
func explain(err error, prefix string) error {
	if azureidentity.Refused(err) {
		return errors.New("the identity was refused; " + azureidentity.RemedyFor(prefix))
	}
	failure, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered {
		return err
	}
	remedy := ""
	if failure.StatusCode == http.StatusUnauthorized || failure.StatusCode == http.StatusForbidden {
		remedy = "; check that the identity has the role App Configuration Data Reader, and that the store admits this network"
	}
	return flags.WithRetryAfter(fmt.Errorf("the store answered %d%s", failure.StatusCode, remedy), failure.RawResponse.Header)
}
