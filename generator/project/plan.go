package project

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/render"
)

// Action is what happens to one file.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Keep   Action = "keep" // the file is already up to date, or belongs to the user
)

// Change is what a plan does to one file. For resgen.yaml, go.mod and go.sum, Owner is render.SharedLines.
type Change struct {
	Path   string
	Action Action
	Owner  render.Owner

	before *diskFile
	after  []byte
}

// Plan is everything that a command would do to the folder.
type Plan struct {
	Changes []Change // sorted by path
	// Notes are steps that only the user can take, and things that they should know.
	Notes []string
	// OutdatedImports lists, as FILE:LINE, the user's imports that Want.RewriteImports would change.
	OutdatedImports []string

	session *Session
}

// Plan works out the changes that bring the folder to the state in want. It writes nothing.
// If any files prevent the change, the error is a Refusal that lists them all.
func (s *Session) Plan(want Want) (*Plan, error) {
	v, err := s.compare(want)
	if err != nil {
		return nil, err
	}
	p := &planner{comparison: v, plan: &Plan{session: s}, nextLock: newLock()}
	if v.lock.damage != "" && !want.Force {
		return nil, Refusal{{v.lockFile, v.lock.damage, "run `" + v.command + " --force`, which rebuilds it and every file that resgen owns"}}
	}
	if !want.IsRuntime {
		p.planManifest(s.manifest)
	}
	for _, file := range v.want.Output.Files {
		switch file.Owner {
		case render.Resgen:
			p.planOwned(file)
		case render.User, render.UserIfAbsent:
			p.planUserFile(file)
		case render.SharedLines:
			p.planLines(file)
		case render.Imported:
			p.write(p.read(file.Path), file.Owner, file.Data)
		}
	}
	p.planImports()
	p.planOrphans()
	p.planModule()
	p.write(p.read(v.lockFile), render.Resgen, p.nextLock.format(v.command, want.Generator))
	if err := p.refusal.orNil(); err != nil {
		return nil, err
	}
	p.noteRequiredEdits()
	p.noteLeftovers()
	p.noteUnusedModules()
	if !want.IsRuntime { // go.work needn't list the shared runtime module, since projects can use its published versions
		p.noteWorkspace()
	}
	slices.SortFunc(p.plan.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return p.plan, nil
}

// Changed reports whether applying the plan would write anything.
func (p *Plan) Changed() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Action != Keep })
}

// Diff shows the plan as a unified diff.
func (p *Plan) Diff() string {
	var diff strings.Builder
	for _, c := range p.Changes {
		from, to := "a/"+c.Path, "b/"+c.Path
		switch c.Action {
		case Keep:
			continue
		case Create:
			from = "/dev/null"
		case Delete:
			to = "/dev/null"
		}
		diff.WriteString(udiff.Unified(from, to, decodeText(c.before.data), decodeText(c.after)))
	}
	return diff.String()
}

type planner struct {
	*comparison
	plan     *Plan
	nextLock *lock
	refusal  Refusal
}

func (p *planner) refuse(obstacle Obstacle) { p.refusal = append(p.refusal, obstacle) }

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

// creates reports whether the plan so far creates the file.
func (p *planner) creates(name string) bool {
	return slices.ContainsFunc(p.plan.Changes, func(c Change) bool { return c.Action == Create && c.Path == name })
}

func (p *planner) record(file *diskFile, owner render.Owner, action Action, data []byte) {
	if obstacle := file.unwritable(); obstacle != nil && action != Keep {
		p.refuse(*obstacle)
		return
	}
	p.plan.Changes = append(p.plan.Changes, Change{Path: file.path, Action: action, Owner: owner, before: file, after: data})
}

// write plans to give a file this content, unless it has it already.
func (p *planner) write(file *diskFile, owner render.Owner, data []byte) {
	switch {
	case !file.exists:
		p.record(file, owner, Create, data)
	case file.obstacle == nil && sameText(file.data, data):
		p.record(file, owner, Keep, nil)
	default:
		p.record(file, owner, Update, withLineEndsOf(file.data, data))
	}
}

// planManifest writes the exact bytes of the new resgen.yaml, since they already have the user's encoding and line endings.
func (p *planner) planManifest(file *diskFile) {
	if file == nil {
		file = p.read(ManifestFile)
	}
	switch {
	case !file.exists:
		p.record(file, render.SharedLines, Create, p.want.Manifest)
	case bytes.Equal(file.data, p.want.Manifest):
		p.record(file, render.SharedLines, Keep, nil)
	case p.want.Fresh && !isSameFile(file.realPath, p.want.SpecFile):
		p.refuse(Obstacle{ManifestFile, "this folder has a manifest already", "pass it as --spec, or choose another folder with --dir"})
	default:
		p.record(file, render.SharedLines, Update, p.want.Manifest)
	}
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// planOwned plans a file that resgen rewrites on every change. It leaves the file alone if it is kept, that is, listed under keep:
// in resgen.yaml. Otherwise it refuses to overwrite the user's edits without --force.
func (p *planner) planOwned(wanted render.File) {
	file, hash := p.read(wanted.Path), hashOf(wanted.Data)
	recorded := p.lock.owned[wanted.Path]
	// For a kept file the lock records the hash of resgen's version, so that a change to that version can be reported.
	p.nextLock.owned[wanted.Path] = []string{hash}
	switch {
	case p.isKept(wanted.Path) && (file.exists || recorded != nil):
		if file.exists {
			p.record(file, render.User, Keep, nil)
			p.checkKeptFeatures(file, wanted)
		}
		if recorded != nil && !slices.Contains(recorded, hash) && !sameText(file.data, wanted.Data) {
			p.note("%s is kept, and resgen's version of it has changed; to see what yours lacks, "+
				"stop keeping it and run `%s --force --dry-run`", wanted.Path, p.command)
		}
	case p.isNewInOlderKeptPackage(wanted):
		p.note("%s wasn't added, since its folder is kept from an earlier resgen and may have that code in another file", wanted.Path)
	case !file.exists || file.obstacle != nil || sameText(file.data, wanted.Data) || p.isUnedited(file):
		p.write(file, render.Resgen, wanted.Data)
	case recorded == nil && !p.looksGenerated(file, wanted):
		p.refuse(foreignFileObstacle(wanted.Path))
	case p.want.Force:
		p.write(file, render.Resgen, wanted.Data)
	case recorded == nil:
		p.refuse(p.unrecorded(wanted.Path))
	default:
		p.refuse(p.edited(wanted.Path))
	}
}

// looksGenerated guesses whether resgen wrote a file that resgen.lock doesn't list, from its "Code generated" header.
// If resgen writes that file without a header, it guesses yes only when resgen.lock is missing or damaged.
func (p *planner) looksGenerated(file *diskFile, wanted render.File) bool {
	return hasHeader(file.data) || !hasHeader(wanted.Data) && !p.want.Fresh && !p.lock.isIntact()
}

func (p *planner) planUserFile(wanted render.File) {
	file := p.read(wanted.Path)
	p.nextLock.writtenOnce[wanted.Path] = true
	switch {
	case file.exists && p.want.Fresh && wanted.Owner == render.User && !sameText(file.data, wanted.Data):
		p.refuse(foreignFileObstacle(wanted.Path))
	case file.exists:
		p.record(file, wanted.Owner, Keep, nil)
	case p.lock.writtenOnce[wanted.Path]: // the user has renamed or deleted it
	case !p.want.Fresh && p.wasRenamed(wanted):
	case isStubTest(wanted) && !p.creates(strings.TrimSuffix(wanted.Path, "_test.go")+".go"):
	default:
		p.record(file, wanted.Owner, Create, wanted.Data)
	}
}

// isStubTest reports whether a file is the example test of a stub, a starter file for the user's code. The test may not work once
// the user has edited the stub, so it is created only together with the stub. The stub is planned first: x.go sorts before x_test.go.
func isStubTest(file render.File) bool {
	return file.Owner == render.UserIfAbsent && strings.HasSuffix(file.Path, "_test.go")
}

// planLines appends the missing lines to a file such as .gitignore, each with the comment above it.
func (p *planner) planLines(wanted render.File) {
	file := p.read(wanted.Path)
	if !file.exists || file.obstacle != nil {
		p.write(file, wanted.Owner, wanted.Data)
		return
	}
	present := map[string]bool{}
	for line := range strings.Lines(decodeText(normalizeText(file.data))) {
		present[strings.TrimSpace(line)] = true
	}
	var added, comment string
	for line := range strings.Lines(string(wanted.Data)) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "#"):
			comment += line + "\n"
		case line == "" || present[line]:
			comment = ""
		default:
			added, comment = added+comment+line+"\n", ""
		}
	}
	if added == "" {
		p.record(file, wanted.Owner, Keep, nil)
		return
	}
	if len(file.data) > 0 && !bytes.HasSuffix(file.data, []byte("\n")) {
		added = "\n" + added
	}
	p.record(file, wanted.Owner, Update, slices.Concat(file.data, withLineEndsOf(file.data, []byte(added))))
}

// planOrphans deletes the files that resgen wrote earlier and no longer generates, unless the user's code still needs them.
func (p *planner) planOrphans() {
	orphans := p.orphans()
	used := p.stillUsed(orphans)
	for _, file := range orphans {
		switch {
		case used[file.path] != nil:
			p.nextLock.owned[file.path] = []string{hashOf(file.data)}
		case p.want.Force || p.isUnedited(file):
			p.record(file, render.Resgen, Delete, nil)
		default:
			p.refuse(p.editedOrphan(file.path))
		}
	}
	p.noteStillUsed(used)
	if p.want.Fresh || p.lock.isIntact() && !p.want.Force {
		return
	}
	for _, file := range p.unrecordedFiles() {
		switch {
		case p.lock.isIntact(): // resgen.lock would list it if resgen had written it, so the user probably copied it
			p.note("%s has resgen's header, but resgen doesn't generate it; %s", file.path, deleteOrRemoveHeader)
		case p.want.Force:
			p.record(file, render.Resgen, Delete, nil)
		default:
			p.refuse(p.unrecorded(file.path))
		}
	}
}

const deleteOrRemoveHeader = "delete it, or remove the header to make it yours"

func (p *planner) planModule() {
	mod, sum := p.read(modFile), p.read(sumFile)
	for _, file := range []*diskFile{mod, sum} {
		if file.obstacle != nil {
			p.refuse(*file.obstacle)
			return
		}
	}
	if p.want.IsRuntime && !mod.exists && len(p.userFiles) > 0 {
		p.refuse(Obstacle{p.userFiles[0].Path, "belongs to another module, and a go.mod here would take it out of that module", "choose an empty folder with --dir"})
	}
	runtime := gomod.Runtime{Module: p.want.Output.Runtime.Module, Imports: p.want.Output.Runtime.Imports}
	result, err := gomod.Edit(p.want.Module, p.want.Output.Imports, runtime, mod.data, sum.data)
	if err != nil {
		p.refuse(moduleObstacle(err))
		return
	}
	p.write(mod, render.SharedLines, result.Mod)
	if len(result.Sum) > 0 {
		p.write(sum, render.SharedLines, result.Sum)
	}
	p.plan.Notes = append(p.plan.Notes, result.Notes...)
	if result.LacksRuntime && !p.findWorkspace().provides(runtime.Module) {
		p.note("go.mod doesn't require the runtime yet; run `go get %s@VERSION`. To use a folder instead, add it to go.work, "+
			"or run `go mod edit -replace %[1]s=DIR` and then `resgen sync`", runtime.Module)
	}
	createsGo := slices.ContainsFunc(p.plan.Changes, func(c Change) bool { return c.Action == Create && path.Ext(c.Path) == ".go" })
	if createsGo || !sameText(mod.data, result.Mod) {
		p.noteVendor()
	}
}

// noteLeftovers lists the user's files that belonged to removed components, and keep: entries that match no generated file.
func (p *planner) noteLeftovers() {
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(p.lock.writtenOnce)), func(name string) bool { return p.wanted[name] || !p.locate(name).exists })
	if len(left) > 0 {
		p.note("yours to delete, since nothing generated refers to them any more: %s", strings.Join(left, ", "))
	}
	if tests := slices.DeleteFunc(left, func(name string) bool { return !strings.HasSuffix(name, "_test.go") }); len(tests) > 0 {
		p.note("`go test` fails to compile until you delete the tests of what was removed: %s", strings.Join(tests, ", "))
	}
	for _, kept := range p.keep {
		if !slices.ContainsFunc(p.want.Output.Files, func(f render.File) bool { return f.Owner == render.Resgen && pathContains(kept, f.Path) }) {
			p.note("%s is listed as kept, but resgen generates no such file; correct the path, or remove it from the list", kept)
		}
	}
}
