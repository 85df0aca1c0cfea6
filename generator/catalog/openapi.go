package catalog

import (
	"errors"
	"strings"

	"github.com/resgen/resgen/templates/base/setting"
)

var openAPIChoice = Choice{"openapi", "as its OpenAPI document says, which also gives it typed methods"}

// UsesOpenAPI reports whether a client is generated from an OpenAPI document. That is so if idempotency is "openapi", or
// if the setting openapi is given and idempotency isn't. The interactive setup uses the first way, which saves other
// clients a question. Flags and manifests can use the second.
func UsesOpenAPI(client Answers) bool {
	return client.Text(setting.KeyKind) == "http" && (choseOpenAPI(client) || setsOpenAPIWithoutIdempotency(client))
}

var choseOpenAPI = hasValue(setting.KeyIdempotency, openAPIChoice.Value)

func setsOpenAPIWithoutIdempotency(a Answers) bool {
	return a.Named(setting.KeyOpenAPI) && !a.Named(setting.KeyIdempotency)
}

// mayHaveKeys reports whether any of an HTTP client's calls can carry an idempotency key.
func mayHaveKeys(a Answers) bool { return a.Text(setting.KeyIdempotency) == "key" || UsesOpenAPI(a) }

var openAPIDocument = &Setting{
	Key: setting.KeyOpenAPI, Type: setting.Text, Place: Structure, Check: checkDocumentPath,
	Help: "the file of its OpenAPI document, for typed methods and retry safety", Advice: "3.0 or 3.1, in YAML or JSON; a file outside the project is copied into it",
}

var openAPISettings = []*Setting{
	openAPIDocument.optional().when(not(isSet(setting.KeyIdempotency))),
	openAPIDocument.when(choseOpenAPI),
	{
		Key: setting.KeyOperations, Type: setting.Text, Place: Structure, Optional: true, List: true, Applies: UsesOpenAPI,
		Help: "the operations to generate, if not all of the document's", Advice: "their operationIds, with commas between",
	},
	{
		Key: setting.KeyRetrySafety, Type: setting.Text, Place: Structure, Optional: true, List: true, Applies: UsesOpenAPI,
		Help: "which operations may be retried, if not as the OpenAPI document implies", Advice: "OPERATION=idempotent|key|never, with commas between; POST=key covers a method",
	},
}

func checkDocumentPath(path string) error {
	if strings.Contains(path, "://") {
		return errors.New("is a URL, and resgen fetches nothing; download the document, and give its file")
	}
	return nil
}
