// Package ofrep reads flags from the bulk evaluation endpoint of an OpenFeature Remote Evaluation Protocol (OFREP) server.
package ofrep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/open-feature/go-sdk/openfeature"

	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/service/flags"
)

// BulkPath is the protocol's route that evaluates every flag for one context.
const BulkPath = "/ofrep/v1/evaluate/flags"

// Settings are read from the flag source's environment variables.
type Settings struct {
	flags.Limits
	tlsfiles.Files
	URL    string `env:"URL"`
	Token  string `env:"TOKEN"`   // optional
	APIKey string `env:"API_KEY"` // optional
}

type backend struct {
	settings Settings
	endpoint string
	client   *http.Client
	self     json.RawMessage // the evaluation context for reads that name no user or tenant
}

// Open returns the backend. Reads that name no user or tenant use the service's name as their targeting key.
func Open(service string, settings Settings) (flags.Backend, error) {
	base, err := url.Parse(settings.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New(settings.EnvPrefix + "URL is not an address; give one that starts with https:// or http://")
	case base.Scheme == "http" && settings.Files != (tlsfiles.Files{}):
		return nil, errors.New("it has TLS files and an http:// address; use https://, or unset them")
	}
	client, err := flags.HTTPClient(settings.Files, settings.Limits)
	if err != nil {
		return nil, err
	}
	// Accept the URL with or without /ofrep/v1/, since servers' documentation gives both forms.
	root, _, _ := strings.Cut(strings.TrimRight(base.Path, "/")+"/", "/ofrep/v1/")
	base.Path, base.RawPath = strings.TrimRight(root, "/")+BulkPath, ""
	self, err := json.Marshal(flags.Target{openfeature.TargetingKey: service})
	return &backend{settings: settings, endpoint: base.String(), client: client, self: self}, err
}

func (b *backend) Close() { b.client.CloseIdleConnections() }

func (b *backend) Load(ctx context.Context, wanted []flags.Declared) (flags.Definitions, error) {
	return b.LoadFor(ctx, b.self, wanted)
}

func (b *backend) LoadFor(ctx context.Context, target json.RawMessage, wanted []flags.Declared) (flags.Definitions, error) {
	evaluations, err := b.evaluate(ctx, target)
	if err != nil {
		return nil, err
	}
	byKey := map[string]evaluation{}
	for _, e := range evaluations {
		byKey[e.Key] = e
	}
	definitions := flags.Definitions{}
	for _, flag := range wanted {
		if e, exists := byKey[flag.Key]; exists && e.ErrorCode != openfeature.FlagNotFoundCode {
			definitions[flag] = e.define(flag.Type)
		}
	}
	return definitions, nil
}

func (b *backend) evaluate(ctx context.Context, target json.RawMessage) ([]evaluation, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.endpoint, bytes.NewReader(fmt.Appendf(nil, `{"context":%s}`, target)))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // not sent; it lets net/http retry the POST if an idle connection had closed
	if b.settings.Token != "" {
		request.Header.Set("Authorization", "Bearer "+b.settings.Token)
	}
	if b.settings.APIKey != "" {
		request.Header.Set("X-API-Key", b.settings.APIKey)
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		remedy := strings.ReplaceAll(remedies[response.StatusCode], "%s", b.settings.EnvPrefix)
		return nil, flags.WithRetryAfter(fmt.Errorf("the server answered %d%s", response.StatusCode, remedy), response.Header)
	}
	var bulk struct {
		Flags json.RawMessage `json:"flags"`
	}
	var evaluations []evaluation
	// A response with no flags field is an error. Treating it as an empty list would reset every flag to its default.
	if err = json.NewDecoder(response.Body).Decode(&bulk); err == nil {
		err = json.Unmarshal(bulk.Flags, &evaluations)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer is not a whole OFREP bulk evaluation: %w", err)
	}
	return evaluations, nil
}

// remedies holds the advice to add to the error for each status. %s stands for the prefix of the environment variables.
var remedies = map[int]string{
	http.StatusUnauthorized: "; check %sTOKEN or %sAPI_KEY",
	http.StatusForbidden:    "; check what %sTOKEN or %sAPI_KEY may read",
	http.StatusNotFound:     "; check that %sURL serves " + BulkPath,
}

// evaluation is the protocol's success or failure for one flag.
type evaluation struct {
	Key       string                `json:"key"`
	Value     json.RawMessage       `json:"value"`
	Variant   string                `json:"variant"`
	Reason    openfeature.Reason    `json:"reason"`
	ErrorCode openfeature.ErrorCode `json:"errorCode"`
}

func (e evaluation) define(as flags.Type) flags.Definition {
	if e.ErrorCode != "" {
		return flags.Definition{Err: fmt.Errorf("the server couldn't evaluate it: %s", e.ErrorCode)}
	}
	answer := flags.Answer{Variant: e.Variant, Reason: e.Reason}
	if len(e.Value) > 0 && string(e.Value) != "null" { // no value means that the flag's default applies
		var err error
		if answer.Value, err = as.FromJSON(e.Value); err != nil {
			return flags.Definition{Err: err}
		}
	}
	return flags.Constant(answer)
}
