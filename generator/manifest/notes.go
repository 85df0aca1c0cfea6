package manifest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

var (
	// computedNote matches the source comments whose text isn't in package catalog. They cite another component's value, a
	// line of a profile, a line of the user's Go code, or a measured percentile.
	computedNote = regexp.MustCompile(`^(as [A-Za-z][A-Za-z0-9_-]*|profile .+:[0-9]+|from .+ at .+:[0-9]+(, \w+ the first attempt)?|p[0-9.]+ of [0-9,]+ .*)$`)
	quantity     = regexp.MustCompile(`[0-9][0-9a-zµ.]*`)
)

// annotate returns the trailing comment for a changed value, given the old trailing comment. resgen's note on where the
// old value came from is removed. The user's own comment stays, after any new note.
func (it *item) annotate(old string) string {
	gap, text, commented := strings.Cut(old, "#")
	if !commented {
		return Comment(it.given.Note)
	}
	first, userComment, hasUserComment := strings.Cut(text, " #")
	if it.isGeneratedNote(strings.TrimSpace(first)) {
		if old = ""; hasUserComment {
			old = gap + "#" + userComment
		}
	}
	note := Comment(it.given.Note)
	if note == "" {
		return old
	}
	if old != "" {
		old = " " + strings.TrimLeft(old, " \t")
	}
	return gap + note[1:] + old
}

// isGeneratedNote reports whether a comment is one that resgen writes beside this setting.
func (it *item) isGeneratedNote(note string) bool {
	if it.component == nil || it.setting == nil || !it.setting.Type.IsNumber() {
		return false
	}
	if strings.HasPrefix(note, spec.ProposedNote) || computedNote.MatchString(note) {
		return true
	}
	offers := slices.Clone(it.setting.Offers)
	if it.setting.Derive != nil {
		derived, _ := it.setting.Derive(it.component) // only its wording matters
		offers = append(offers, derived)
	}
	// Numbers are ignored, since those in a derived value's note change with the settings that it is derived from.
	return slices.ContainsFunc(offers, func(offer catalog.Offer) bool {
		return note != "" && quantity.ReplaceAllString(offer.Source, "0") == quantity.ReplaceAllString(note, "0")
	})
}

// proposedNote returns the note in a trailing comment if it starts with "proposed: ", and otherwise an empty string.
func proposedNote(comment string) string {
	note, _, _ := strings.Cut(strings.TrimLeft(comment, "# \t"), " #")
	if !strings.HasPrefix(note, spec.ProposedNote) {
		return ""
	}
	return strings.TrimSpace(note)
}
