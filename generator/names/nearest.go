package names

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that text is most likely a typo of.
func Nearest(text string, candidates []string) (string, bool) {
	typed := Package(text)
	best, least := "", len(typed)/3+2 // with this many edits or more, it is a different word
	for _, candidate := range candidates {
		known := Package(candidate)
		if len(typed)-len(known) >= least {
			continue // too long to be near, and expensive to compare
		}
		// A typo keeps most of the word: "orders" is not a typo of "worker".
		if distance := levenshtein.ComputeDistance(typed, known); distance < least && 2*distance < max(len(typed), len(known)) {
			best, least = candidate, distance
		}
	}
	return best, best != ""
}

// Hint returns advice for a word that isn't among the candidates: the likely typo, or else the list of candidates.
func Hint(text string, candidates []string) string {
	if nearest, ok := Nearest(text, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}
