// Package appconfigtest tests a feature flag source against a fake Azure App Configuration server on loopback, with a fake credential.
package appconfigtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/resgen/resgen/templates/service/flags"
	"github.com/resgen/resgen/templates/service/flags/appconfig"
	"github.com/resgen/resgen/templates/testkit/flags/flagstest"
)

const token = "token-for-a-test"

type credential struct{}

func (credential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: token, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func open(_ string, settings appconfig.Settings) (flags.Backend, error) {
	return appconfig.OpenAs(credential{}, settings)
}

// Run runs flagstest's conformance suite on the App Configuration source.
func Run(t *testing.T) {
	flagstest.Run(t, flagstest.Fixture{
		Faults: flagstest.ServerFaults(),
		Start: func(t *testing.T, limits flags.Limits) (flagstest.Store, *flags.Source) {
			server := flagstest.StartServer(t, answer)
			return server, flagstest.Open(t, open, appconfig.Settings{Limits: limits, URL: server.URL, CAFile: server.CAFile}, limits)
		},
	})
}

// answer returns one flag per page, to test paging too.
func answer(w http.ResponseWriter, r *http.Request, values map[string]any) {
	query := r.URL.Query()
	if r.URL.Path != "/kv" || query.Get("key") != appconfig.KeyPrefix+"*" || query.Get("label") != "\x00" ||
		r.Header.Get("Authorization") != "Bearer "+token {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	page := map[string]any{"items": []any{}}
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return key <= query.Get("after") })
	if len(left) > 0 {
		page["items"] = []any{map[string]string{"key": appconfig.KeyPrefix + left[0], "value": feature(left[0], values[left[0]])}}
	}
	if len(left) > 1 {
		query.Set("after", left[0])
		page["@nextLink"] = "/kv?" + query.Encode()
	}
	w.Header().Set("Sync-Token", "id=dmFsdWU=;sn=1")
	_ = json.NewEncoder(w).Encode(page) // the source may have disconnected
}

func feature(key string, value any) string {
	if on, isBool := value.(bool); isBool {
		return fmt.Sprintf(`{"id":%q,"enabled":%t,"conditions":{"client_filters":[]}}`, key, on)
	}
	return fmt.Sprintf(`{"id":%q,"enabled":true,"variants":[{"name":"only","configuration_value":%#v}],"allocation":{"default_when_enabled":"only"}}`, key, value)
}
