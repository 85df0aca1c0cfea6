package gomod

import (
	"go/version"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"
)

// mergeSides resolves a git merge conflict in go.mod. It keeps every requirement of either branch, at the higher version, as the
// go command would. If the branches differ in anything but requirements and the go line, the user must resolve the conflict.
func mergeSides(conflicted []byte) ([]byte, error) {
	refusal := &FileError{"go.mod", "has a merge conflict over more than requirements", "keep what you want of both sides, and remove the marker lines"}
	oursText, theirsText := sides(string(conflicted))
	ours, oursErr := parse(oursText)
	theirs, theirsErr := parse(theirsText)
	if oursErr != nil || theirsErr != nil || !slices.Equal(otherDirectives(ours), otherDirectives(theirs)) {
		return nil, refusal
	}
	if theirs.Go != nil && (ours.Go == nil || version.Compare("go"+theirs.Go.Version, "go"+ours.Go.Version) > 0) {
		if err := ours.AddGoStmt(theirs.Go.Version); err != nil {
			return nil, refusal
		}
	}
	var merged []*modfile.Require
	for _, r := range slices.Concat(ours.Require, theirs.Require) {
		i := slices.IndexFunc(merged, func(other *modfile.Require) bool { return other.Mod.Path == r.Mod.Path })
		if i < 0 {
			merged = append(merged, &modfile.Require{Mod: r.Mod, Indirect: r.Indirect})
			continue
		}
		if merged[i].Indirect = merged[i].Indirect && r.Indirect; semver.Compare(r.Mod.Version, merged[i].Mod.Version) > 0 {
			merged[i].Mod = r.Mod
		}
	}
	ours.SetRequireSeparateIndirect(merged)
	ours.Cleanup()
	return modfile.Format(ours.Syntax), nil
}

// sides rebuilds each branch's file. The common ancestor, which git's diff3 style shows too, belongs to neither.
func sides(text string) (ours, theirs []byte) {
	inOurs, inTheirs := true, true
	for line := range strings.Lines(text) {
		if conflictMarker.MatchString(line) {
			inOurs, inTheirs = line[0] == '<' || line[0] == '>', line[0] == '=' || line[0] == '>'
			continue
		}
		if inOurs {
			ours = append(ours, line...)
		}
		if inTheirs {
			theirs = append(theirs, line...)
		}
	}
	return ours, theirs
}

// otherDirectives lists what a file says apart from its requirements and its go line, sorted.
func otherDirectives(file *modfile.File) []string {
	var directives []string
	add := func(tokens []string) {
		if tokens[0] != "require" && tokens[0] != "go" {
			directives = append(directives, strings.Join(tokens, " "))
		}
	}
	for _, statement := range file.Syntax.Stmt {
		switch statement := statement.(type) {
		case *modfile.Line:
			add(statement.Token)
		case *modfile.LineBlock:
			for _, line := range statement.Line {
				add(slices.Concat(statement.Token, line.Token))
			}
		}
	}
	slices.Sort(directives)
	return directives
}
