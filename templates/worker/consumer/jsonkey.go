//resgen:optional "json:

package consumer

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/resgen/resgen/templates/worker/broker"
)

// nestInJSON returns a message whose body holds only the key, at the path.
func nestInJSON(path, key string) broker.Message {
	var value any = key
	for _, step := range slices.Backward(strings.Split(path, ".")) {
		value = map[string]any{step: value}
	}
	body, _ := json.Marshal(value) // maps of strings always encode
	return broker.Message{Body: body}
}

// readJSONPath follows a path of field names and array indexes with dots between them.
func readJSONPath(body []byte, path string) (string, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF")) // RFC 8259, section 8.1, lets a parser ignore a byte order mark
	if !json.Valid(body) {                          // gjson's own check recurses, so a deeply nested body would overflow the stack
		return "", errors.New("the body is not JSON")
	}
	steps := strings.Split(path, ".")
	for i, step := range steps {
		steps[i] = gjson.Escape(step) // so that "@id" and "a*" are names, not queries
	}
	switch found := gjson.GetBytes(body, strings.Join(steps, ".")); found.Type {
	case gjson.Null:
		return "", nil
	case gjson.Number:
		return found.Raw, nil // a float64 would merge neighbouring ids above 2^53
	case gjson.String:
		if hasLoneSurrogate(found.Raw) {
			return "", errors.New("it is not valid Unicode")
		}
		return found.Str, nil
	default:
		return "", errors.New("it is neither a string nor a number")
	}
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// hasLoneSurrogate finds the escapes that all decode to U+FFFD, which would make different keys equal.
func hasLoneSurrogate(literal string) bool {
	return slices.ContainsFunc(jsonEscape.FindAllStringSubmatch(literal, -1), func(match []string) bool { return match[1] != "" })
}
