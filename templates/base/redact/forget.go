//resgen:optional

package redact

import (
	"slices"
	"strings"
)

// Forget stops masking a value that Add registered. Call it for a secret that is replaced while the process runs:
// every log line is searched for every secret, so old ones would slow logging down.
func Forget(value string) {
	var forms []string
	for _, part := range sensitiveParts(strings.TrimSpace(value)) {
		forms = append(forms, encodings(part)...)
	}
	known.Lock()
	defer known.Unlock()
	known.secrets = slices.DeleteFunc(known.secrets, func(secret string) bool { return slices.Contains(forms, secret) })
}
