package main

import (
	"context"
	"os"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/audit"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

// revision is one command's change to an existing project.
type revision struct {
	answers *answerFlags
	// head is the command and its arguments. target names the component that the command's setting flags apply to.
	head   []string
	target string
	// action labels the final confirmation of the interactive setup, and headline is printed on success.
	action, headline string
	// change edits s, which starts as a copy of before.
	change func(before, s *spec.Spec) spec.Problems
	// consequences, if set, says what the change leaves for the user to do.
	consequences func(before, after *spec.Spec) []string
	// explainError, if set, adds advice to the error of a change that can't be made.
	explainError func(err error, before, after *spec.Spec) error
	// offerRewrite asks, at a terminal, whether to update the user's imports of the runtime packages if they have moved.
	offerRewrite bool
}

// revise applies a revision. It locks the project from reading its manifest to writing its files, so that two runs can't
// lose each other's change.
func (c *cli) revise(ctx context.Context, r revision) error {
	session, err := c.openProject(ctx)
	if err != nil {
		return err
	}
	defer c.closeSession(session)
	original, err := session.Manifest()
	if err != nil {
		return err
	}
	base, problems := manifest.Parse(project.ManifestFile, original)
	if err := unreadableManifest(base, problems); err != nil {
		return err
	}

	base.ModuleOffers = audit.Offers(os.DirFS(session.Root()))
	documents := c.useDocuments(base, session.Root())
	s := base.Clone()
	head := append(r.head, c.commonFlags()...)
	result, err := c.resolve(ctx, draft{
		spec: s, problems: append(problems, r.change(base, s)...), action: r.action,
		invocation: &invocation{answers: r.answers, base: base, target: r.target, head: func() []string { return head }},
		preflight:  func() error { return c.preflight(session, s, project.Want{}) },
	})
	if err != nil && r.explainError != nil {
		return r.explainError(err, base, s)
	} else if err != nil {
		return err
	}
	if err := documents.planCopies(s, session.Root(), r.head[0] != "add"); err != nil {
		return err
	}
	text, err := manifest.Update(original, s)
	if err != nil {
		return err
	}
	want, err := generator.Want(s, text)
	if err != nil {
		return err
	}
	documents.addTo(&want, &result, s)
	if r.consequences != nil {
		result.notes = append(result.notes, r.consequences(base, s)...)
	}
	result.headline, result.offerRewrite = r.headline, r.offerRewrite
	return c.write(ctx, session, want, result)
}

func unchanged(was, now *spec.Component, key string) bool { return was.Text(key) == now.Text(key) }
