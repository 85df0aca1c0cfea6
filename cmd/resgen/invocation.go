package main

import (
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// invocation turns a spec's values back into a command line, for the user to repeat or resume the command.
type invocation struct {
	answers *answerFlags
	// head returns the command, its arguments, and the flags that don't give a setting's value.
	head func() []string
	// base is the spec that the command starts from: the project's manifest, or the --spec file.
	base *spec.Spec
	// target names the component that `add` adds.
	target string
	// profile is nil without --profile.
	profile *profileUse
}

// flag formats the flag that gives one setting's value. The value must already be quoted for the shell.
func (inv *invocation) flag(q spec.Question, value string) string {
	c := q.Component
	switch hasOwnFlag := (c.Section.Single || c.Name == inv.target) && slices.Contains(inv.answers.keysWithFlag[c.Section], q.Setting.Key); {
	case !hasOwnFlag:
		return "--set " + q.Path() + "=" + value
	case q.Setting.Type == setting.Bool:
		return "--" + q.Setting.Key + "=" + value
	default:
		return "--" + q.Setting.Key + " " + value
	}
}

// command returns a command line that gives every value in s that differs from the base, followed by the extra flags.
func (inv *invocation) command(s *spec.Spec, extra ...string) string {
	s, extra = inv.profile.replaceWithFlag(s, extra)
	words := []string{"resgen " + shellescape.QuoteCommand(inv.head())}
	for _, c := range s.All() {
		was := inv.base.Counterpart(c)
		declared := was == nil && inv.answers.cmd.Flags().Lookup(c.Section.Noun) != nil && inv.target == ""
		if declared {
			words = append(words, "--"+c.Section.Noun+" "+shellescape.Quote(nameAndKind(c)))
		}
		for _, key := range c.GivenKeys() {
			q := spec.Question{Component: c, Setting: c.Setting(key)}
			givenElsewhere := c == s.Project && (key == setting.KeyName || key == setting.KeyKind) ||
				key == c.Section.KindKey && was == nil && c.Name != inv.target
			if q.Setting == nil || givenElsewhere || was != nil && unchanged(was, c, key) {
				continue
			}
			value := c.Text(key)
			if linked := c.Linked(key); q.Setting.Link != nil && linked != nil && inv.target != "" && inv.base.Counterpart(linked) == nil {
				value = nameAndKind(linked)
			}
			words = append(words, inv.flag(q, shellescape.Quote(value)))
		}
	}
	return wrapCommand(slices.Concat(words, overrideFlags(s), extra))
}

// commandWithProposal is like invocation.command, but writes --accept-proposal in place of the proposed values, if that
// flag would reproduce them.
func (inv *invocation) commandWithProposal(s *spec.Spec, extra ...string) string {
	without, anyProposed := s.Clone(), false
	for _, c := range without.All() {
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); !value.Proposed() || value.At.File != "" {
				continue
			}
			anyProposed = true
			c.Unset(key)
			if was := inv.base.Counterpart(c); was != nil {
				if value, given := was.Given(key); given {
					c.Set(key, value)
				}
			}
		}
	}
	again := without.Clone()
	proposal.For(again, proposal.Options{}).Accept(spec.Origin{})
	if !anyProposed || inv.command(again) != inv.command(s) {
		return inv.command(s, extra...)
	}
	if !slices.Contains(extra, acceptFlag) {
		extra = append([]string{acceptFlag}, extra...)
	}
	return inv.command(without, extra...)
}

func nameAndKind(c *spec.Component) string {
	if c.Section.KindKey == "" || c.Kind() == nil {
		return c.Name
	}
	return c.Name + ":" + c.Kind().Name
}

// sourceFlags returns the flags such as --like and --defer, which a resumed command needs to fill in the remaining settings.
func sourceFlags(from spec.Sources) []string {
	var flags []string
	if from.Like != "" {
		flags = append(flags, "--like "+shellescape.Quote(from.Like))
	}
	if from.ProfileFile != "" {
		flags = append(flags, "--profile "+shellescape.Quote(from.ProfileFile))
	}
	if from.AcceptProposal {
		flags = append(flags, acceptFlag)
	}
	if from.LibraryDefaults {
		flags = append(flags, "--library-defaults")
	}
	if from.Defer {
		flags = append(flags, "--defer")
	}
	return flags
}

// commonFlags returns those of -C, --dry-run, --rewrite-imports and --force that were given.
func (c *cli) commonFlags() []string {
	var flags []string
	if c.workDir != "." {
		flags = append(flags, "-C", c.workDir)
	}
	if c.dryRun {
		flags = append(flags, "--dry-run")
	}
	if c.rewriteImports {
		flags = append(flags, "--rewrite-imports")
	}
	if c.force {
		flags = append(flags, "--force")
	}
	return flags
}
