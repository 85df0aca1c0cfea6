package main

import (
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/profile"
	"github.com/resgen/resgen/generator/spec"
)

// readProfile returns nil if no file is named. A file that isn't a valid profile gives spec.Problems.
func (c *cli) readProfile(cmd *cobra.Command, file string) (*profile.Profile, error) {
	if file == "" && cmd.Flags().Changed("profile") { // as from an unset variable in a script
		return nil, usageErrorf("--profile is empty; name the profile's file, or leave the flag out")
	} else if file == "" {
		return nil, nil
	}
	data, err := c.readYAML("--profile", file)
	if err != nil {
		return nil, err
	}
	team, problems := profile.Parse(file, data)
	if len(problems) > 0 {
		return nil, problems
	}
	return team, nil
}

// profileUse applies a profile, a team's file of agreed timeouts, retry counts and limits, in one command. Without
// --profile the pointer is nil, and gaps, notes and replaceWithFlag do nothing.
type profileUse struct {
	*profile.Profile
	base *spec.Spec // as it was before the command
}

// useProfile reads the profile that a command's --profile names, and adds it to the invocation and the sources.
func (c *cli) useProfile(inv *invocation, sources *spec.Sources) error {
	team, err := c.readProfile(inv.answers.cmd, sources.ProfileFile)
	if team != nil {
		inv.profile = &profileUse{Profile: team, base: inv.base}
		sources.Profile = inv.profile
	}
	return err
}

// Answer returns the profile's value for a setting. It returns no optional value for a component that was complete before the command.
func (u *profileUse) Answer(q spec.Question) (spec.Value, bool) {
	if q.Setting.Optional && u.wasComplete(q.Component) {
		return spec.Value{}, false
	}
	return u.Profile.Answer(q)
}

func (u *profileUse) wasComplete(c *spec.Component) bool {
	was := u.base.Counterpart(c)
	return was != nil && isComplete(was)
}

func isComplete(c *spec.Component) bool {
	return !slices.ContainsFunc(c.Settings(), func(s *catalog.Setting) bool { return spec.Question{Component: c, Setting: s}.Open() })
}

// gaps returns a problem for each component with missing settings that the profile has no value for.
func (u *profileUse) gaps(s *spec.Spec) (problems spec.Problems) {
	if u == nil {
		return nil
	}
	for _, c := range s.All() {
		if gap := u.Gap(c); gap != "" {
			problems = append(problems, spec.Problem{At: spec.Origin{File: u.File}, Message: gap + "; add the numbers there, or give them as listed below"})
		}
	}
	return problems
}

// notes says how much a finished command took from the profile, and which kinds it lacked.
func (u *profileUse) notes(s *spec.Spec) []string {
	if u == nil {
		return nil
	}
	taken, lacking := 0, []string{}
	for _, c := range s.All() {
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); value.At.InProfile {
				taken++
			}
		}
		if lack := u.Lacks(c); lack != "" && !u.wasComplete(c) {
			lacking = append(lacking, u.File+" "+lack)
		}
	}
	if taken == 0 && len(lacking) == 0 {
		return []string{fmt.Sprintf("nothing was taken from %s, since a profile only fills in missing numbers; "+
			"\"resgen check --profile %s\" lists those that differ", u.File, shellescape.Quote(u.File))}
	}
	return append([]string{fmt.Sprintf("took %s from %s", plural(taken, "number"), u.File)}, lacking...)
}

// replaceWithFlag removes the profile's values from s and adds --profile to flags. Running the printed command then
// records the values' sources too.
func (u *profileUse) replaceWithFlag(s *spec.Spec, flags []string) (*spec.Spec, []string) {
	if u == nil {
		return s, flags
	}
	without := s.Clone()
	for _, c := range without.All() {
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); value.At.InProfile {
				c.Unset(key)
			}
		}
	}
	again := without.Clone()
	_ = again.Fill(spec.Sources{Profile: u}) // it fails only on --like
	filled := again.All()
	for i, c := range s.All() {
		// In a complete component, a difference means that the user unset or set an optional value, so --profile wouldn't
		// reproduce it.
		differs := func(s *catalog.Setting) bool { return c.Text(s.Key) != filled[i].Text(s.Key) }
		if isComplete(c) && slices.ContainsFunc(c.Settings(), differs) {
			return s, flags
		}
	}
	if flag := "--profile " + shellescape.Quote(u.File); !slices.Contains(flags, flag) {
		flags = append([]string{flag}, flags...)
	}
	return without, flags
}
