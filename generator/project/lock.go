package project

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// lockFormat is the version of resgen.lock that this resgen reads and writes.
const lockFormat = 1

const lockHeader = "# Written by resgen; commit it. After a merge conflict here, run `%s --force`.\n"

// lock is the content of resgen.lock. It records the files that resgen wrote, so that resgen knows which it may overwrite.
type lock struct {
	// generator is the version of the resgen that last wrote the project.
	generator string
	// owned holds the hash of each file that resgen rewrites on every change, by path. After a merge conflict a file may have two.
	owned map[string][]string
	// writtenOnce holds the paths of the user's files, which resgen creates and never writes again.
	writtenOnce map[string]bool
	// runtimes holds the path of the shared module that provides resgen's library packages, if the project uses one,
	// and the path of any earlier such module that the user's code still imports.
	runtimes []string

	missing bool
	// damage says why the lock may be incomplete. The entries that could be read are still valid.
	damage string
}

func newLock() *lock { return &lock{owned: map[string][]string{}, writtenOnce: map[string]bool{}} }

func (l *lock) isIntact() bool { return !l.missing && l.damage == "" }

var (
	conflictMarker = regexp.MustCompile(`^(<{7}|={7}|>{7}|\|{7})`)
	hashShape      = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// parseLock parses a lock file, and records any damage in the result. It returns a Refusal, which --force can't override,
// if a newer resgen wrote the file or if it lists a path that resgen doesn't manage.
func parseLock(name string, data []byte, generator string) (*lock, Refusal) {
	l := newLock()
	var refusal Refusal
	hasFormat := false
	for i, line := range strings.Split(string(normalizeText(data)), "\n") {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		hash, ownedPath, _ := strings.Cut(rest, " ")
		format, _ := strconv.Atoi(rest)
		checkPath := func(path string) bool {
			if !isRenderable(path) {
				refusal = append(refusal, Obstacle{
					name, fmt.Sprintf("line %d names %q, which is outside what resgen manages", i+1, path), "remove that line",
				})
			}
			return isRenderable(path)
		}
		switch {
		case word == "" || word[0] == '#':
		case word == "format" && format > lockFormat:
			return nil, Refusal{newerLock(name, fmt.Sprintf("format %d; this one reads %d", format, lockFormat))}
		case word == "format" && format == lockFormat:
			hasFormat = true
		case word == "generator":
			if l.generator = rest; isNewer(rest, generator) {
				return nil, Refusal{newerLock(name, rest+"; this is "+generator)}
			}
		case word == "owned" && hashShape.MatchString(hash):
			if checkPath(ownedPath) {
				l.owned[ownedPath] = append(l.owned[ownedPath], hash)
			}
		case word == "runtime" && rest != "":
			l.runtimes = append(l.runtimes, rest)
		case word == "user":
			l.writtenOnce[rest] = checkPath(rest)
		case conflictMarker.MatchString(word):
			l.damage = "has a merge conflict"
		default:
			l.damage = cmp.Or(l.damage, fmt.Sprintf("line %d is damaged", i+1))
		}
	}
	if !hasFormat {
		l.damage = cmp.Or(l.damage, "lacks its format line")
	}
	return l, refusal
}

func newerLock(name, detail string) Obstacle {
	return Obstacle{name, "a newer resgen wrote this project (" + detail + ")", "upgrade resgen"}
}

// isNewer is false if either version is a development build, since those can't be ordered.
func isNewer(version, than string) bool {
	version, than = "v"+strings.TrimPrefix(version, "v"), "v"+strings.TrimPrefix(than, "v")
	return semver.IsValid(than) && semver.Compare(version, than) > 0
}

// isRenderable reports whether a path is one that a rendered file can have.
func isRenderable(path string) bool {
	first, _, _ := strings.Cut(strings.ToLower(path), "/")
	return isProjectPath(path) && !slices.Contains([]string{ManifestFile, LockFile, modFile, sumFile, stagingDir}, first)
}

// format writes one line for each file, sorted by path, so that git can merge what two branches added.
func (l *lock) format(command, generator string) []byte {
	text := fmt.Appendf(nil, lockHeader+"format %d\ngenerator %s\n", command, lockFormat, cmp.Or(generator, "unknown"))
	for _, module := range slices.Compact(slices.Sorted(slices.Values(l.runtimes))) {
		text = fmt.Appendf(text, "runtime %s\n", module)
	}
	text = append(text, '\n')
	paths := slices.AppendSeq(slices.Collect(maps.Keys(l.owned)), maps.Keys(l.writtenOnce))
	slices.Sort(paths)
	for _, path := range paths {
		if l.writtenOnce[path] {
			text = fmt.Appendf(text, "user %s\n", path)
		} else {
			text = fmt.Appendf(text, "owned %s %s\n", l.owned[path][0], path)
		}
	}
	return text
}
