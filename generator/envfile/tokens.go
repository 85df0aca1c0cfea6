package envfile

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
)

// token is a piece of Bicep or Terraform.
type token struct {
	text string
	line int
}

// tokenize splits text into the pattern's matches, and leaves out comments.
func tokenize(pattern *lazyregexp.Regexp, text string) (tokens []token) {
	line := 1
	for _, match := range pattern.FindAllString(text, -1) {
		if !strings.HasPrefix(match, "//") && !strings.HasPrefix(match, "/*") && !strings.HasPrefix(match, "#") {
			tokens = append(tokens, token{match, line})
		}
		line += strings.Count(match, "\n")
	}
	return tokens
}

// after returns the tokens that follow the first occurrence of this sequence of texts, or nil.
func after(tokens []token, texts ...string) []token {
	for rest := tokens; len(rest) > len(texts); rest = rest[1:] {
		if slices.EqualFunc(rest[:len(texts)], texts, func(t token, text string) bool { return t.text == text }) {
			return rest[len(texts):]
		}
	}
	return nil
}

// entries splits the {...} object at the start of tokens into its entries, at line ends and commas that aren't nested. closed is false
// if the closing brace is missing. Anything but an object has no entries.
func entries(tokens []token) (all [][]token, closed bool) {
	if len(tokens) == 0 || tokens[0].text != "{" {
		return nil, true
	}
	var entry []token
	depth := 0
	for _, t := range tokens[1:] {
		if depth == 0 && (t.text == "\n" || t.text == "," || t.text == "}") {
			if len(entry) > 0 {
				all, entry = append(all, entry), nil
			}
			if t.text == "}" {
				return all, true
			}
			continue
		}
		switch t.text {
		case "{", "(", "[":
			depth++
		case "}", ")", "]":
			depth--
		}
		entry = append(entry, t)
	}
	return all, false
}

func joined(tokens []token) string {
	var text strings.Builder
	for _, t := range tokens {
		text.WriteString(strings.TrimSpace(t.text))
	}
	return text.String()
}
