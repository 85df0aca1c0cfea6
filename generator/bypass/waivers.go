package bypass

import (
	"bytes"
	"go/ast"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

var waivable = []string{
	DefaultClient, ClientWithoutDeadline, CallWithoutDeadline, ServerWithoutTimeouts, MissingDrain, SleepRetryLoop, StackedRetries, DetachedContext,
	NilError,
}

var waiverComment = lazyregexp.New(`(?i)^//\s*resgen:\s*waive\b\s*([a-z-]*)[\s:,\pZ\p{Pd}/]*(.*)`)

// waiver is a //resgen:waive comment, which suppresses one finding.
type waiver struct {
	comment      *ast.Comment
	rule, reason string
	// line is the line that the waiver applies to: the comment's own if it follows code, and otherwise the
	// first below its comment group.
	line int
}

func (s *scan) readWaivers(f *gosource.File) (waivers []waiver) {
	for _, group := range f.Syntax.Comments {
		for _, comment := range group.List {
			parts := waiverComment.FindStringSubmatch(comment.Text)
			if parts == nil {
				continue
			}
			w := waiver{comment: comment, rule: strings.ToLower(parts[1]), reason: strings.TrimSpace(parts[2])}
			if w.line = s.Position(comment).Line; len(bytes.TrimSpace(s.LineBefore(comment))) == 0 {
				w.line = s.Position(group.List[len(group.List)-1]).Line + 1
			}
			switch {
			case !slices.Contains(waivable, w.rule):
				s.report(comment, BadWaiver, "this waiver names no rule of the scan; write //resgen:waive RULE REASON, and for the rule %s",
					names.Hint(w.rule, waivable))
			case !spec.IsReason(w.reason):
				s.report(comment, BadWaiver, "this waiver gives no reason, so it waives nothing; write //resgen:waive %s REASON", w.rule)
			default:
				waivers = append(waivers, w)
			}
		}
	}
	return waivers
}

func (s *scan) applyWaivers() {
	for _, file := range s.Files {
		for _, w := range s.readWaivers(file) {
			i := slices.IndexFunc(s.findings, func(f Finding) bool {
				return f.File == file.Name && f.Line == w.line && f.Rule == w.rule && f.Waiver == ""
			})
			if i >= 0 {
				s.findings[i].Waiver = w.reason
			} else {
				s.report(w.comment, UnusedWaiver, "line %d has no %s to waive; move the comment to the finding's line or just above it, or remove it", w.line, w.rule)
			}
		}
	}
}
