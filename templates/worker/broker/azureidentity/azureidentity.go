// Package azureidentity signs a workload in to Microsoft Entra ID, with no secret.
package azureidentity

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// RemedyFor says how to fix an error that Refused recognises. prefix starts the names of the broker's environment variables.
func RemedyFor(prefix string) string {
	return "check that the identity is assigned to this workload, and that " + prefix + "CLIENT_ID or AZURE_CLIENT_ID is its client id"
}

const noRetries = -1 // in the Azure SDKs, zero means the default number

// New returns a credential, and does no I/O. It uses workload identity where Kubernetes has mounted a token, and otherwise managed
// identity. It avoids DefaultAzureCredential, which would fall back to a developer's own login after a failure. clientID is optional.
func New(clientID string) (azcore.TokenCredential, error) { return NewFor("", clientID) }

// NewFor is New with errors that put a prefix, such as EVENTS_, before the name of the client id's variable.
func NewFor(prefix, clientID string) (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: noRetries}}
	clientID = cmp.Or(clientID, os.Getenv("AZURE_CLIENT_ID"))
	if os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "" {
		identity, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options, ClientID: clientID})
		if err != nil {
			return nil, fmt.Errorf("workload identity needs AZURE_TENANT_ID, and AZURE_CLIENT_ID or %sCLIENT_ID: %w", prefix, err)
		}
		return identity, nil
	}
	managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	if clientID != "" {
		managed.ID = azidentity.ClientID(clientID)
	}
	identity, err := azidentity.NewManagedIdentityCredential(managed)
	if err != nil {
		return nil, fmt.Errorf("managed identity: %w", err)
	}
	return identity, nil
}

// Refused reports whether Entra ID rejected the identity, as opposed to being unreachable.
func Refused(err error) bool {
	failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	return ok && failed.RawResponse != nil &&
		(failed.RawResponse.StatusCode == http.StatusBadRequest || failed.RawResponse.StatusCode == http.StatusUnauthorized)
}
