// Package flagfile reads flags from a file of KEY=VALUE lines, such as a mounted ConfigMap. Unlike an environment variable, the
// file can be changed without restarting the process.
package flagfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/open-feature/go-sdk/openfeature"

	"github.com/resgen/resgen/templates/service/flags"
)

// Settings are read from the flag source's environment variables.
type Settings struct {
	flags.Limits
	File string `env:"FILE"` // empty leaves every flag at its default
}

// Open returns the backend. The file needn't exist yet.
func Open(_ string, settings Settings) (flags.Backend, error) {
	return file{settings.File, settings.EnvPrefix}, nil
}

type file struct{ path, prefix string }

func (file) Close() {}

// Load opens the file by its path each time, since Kubernetes and editors replace a file rather than write to it.
func (f file) Load(_ context.Context, wanted []flags.Declared) (flags.Definitions, error) {
	definitions := flags.Definitions{}
	if f.path == "" {
		return definitions, nil
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("%sFILE can't be read: %w", f.prefix, err)
	}
	entries, err := parse(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	for _, flag := range wanted {
		if found := entries[normalize(flag.Key)]; len(found) > 1 {
			definitions[flag] = flags.Definition{Err: fmt.Errorf("lines %d and %d both set it; remove one", found[0].line, found[1].line)}
		} else if len(found) == 1 {
			definitions[flag] = found[0].define(flag.Type)
		}
	}
	return definitions, nil
}

type entry struct {
	line int
	text string // after the equals sign
}

func parse(text string) (map[string][]entry, error) {
	switch {
	case text == "":
		return nil, errors.New("is empty, as a file is while it is being written; to set no flag, leave a comment in it")
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, errors.New("is not UTF-8; save it as that")
	}
	entries := map[string][]entry{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if !found || len(strings.Fields(key)) != 1 {
			return nil, fmt.Errorf("line %d is not KEY=VALUE; write it so, or start it with #", i+1)
		}
		if value = withoutComment(value); value != "" {
			entries[normalize(key)] = append(entries[normalize(key)], entry{line: i + 1, text: value})
		}
	}
	return entries, nil
}

var separators = strings.NewReplacer("-", "", "_", "")

// normalize maps new-checkout, NEW_CHECKOUT and newCheckout to the same key.
func normalize(key string) string { return strings.ToLower(separators.Replace(strings.TrimSpace(key))) }

// A comment starts at a # after a space, outside quotes.
var comment = regexp.MustCompile(`\s#.*`)

var quoted = regexp.MustCompile(`^("[^"]*"|'[^']*')\s*(#.*)?$`)

func withoutComment(value string) string {
	if match := quoted.FindStringSubmatch(strings.TrimSpace(value)); match != nil {
		return match[1]
	}
	return strings.TrimSpace(comment.ReplaceAllString(value, ""))
}

func (e entry) define(as flags.Type) flags.Definition {
	text := e.text
	if quoted.MatchString(text) {
		text = text[1 : len(text)-1]
	} else if strings.ContainsAny(text[:1], `"'`) {
		return flags.Definition{Err: fmt.Errorf("line %d: its quotes don't enclose the value; close them at its end", e.line)}
	}
	value, err := as.FromText(text)
	if err != nil {
		return flags.Definition{Err: fmt.Errorf("line %d: %w", e.line, err)}
	}
	return flags.Constant(flags.Answer{Value: value, Reason: openfeature.StaticReason})
}
