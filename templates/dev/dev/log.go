package dev

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// formatForTerminal rewrites a line of the service's JSON log for a person. Secrets have been masked by then.
func formatForTerminal(line []byte) []byte {
	var head, tail strings.Builder
	fields := json.NewDecoder(bytes.NewReader(line)) // a map would lose the fields' order
	for _, _ = fields.Token(); fields.More(); {
		raw, text := json.RawMessage{}, ""
		key, err := fields.Token()
		if err != nil || fields.Decode(&raw) != nil {
			return line
		}
		_ = json.Unmarshal(raw, &text) // it stays empty unless the value is a string
		switch at, err := time.Parse(time.RFC3339, text); {
		case key == "service":
		case key == "time" && err == nil:
			head.WriteString(at.Format(time.TimeOnly))
		case key == "level", key == "msg":
			fmt.Fprintf(&head, " %-5s", text)
		case key == "stack":
			fmt.Fprintf(&tail, "\n%s", text)
		case text == "", bytes.ContainsAny(raw, ` \`): // keep it quoted, so that it can't print line breaks or terminal escapes
			fmt.Fprintf(&tail, " %s=%s", key, raw)
		default:
			fmt.Fprintf(&tail, " %s=%s", key, text)
		}
	}
	return fmt.Appendln(nil, &head, &tail)
}
