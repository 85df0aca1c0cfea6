package main

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/resgen/resgen/generator/check"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

// path resolves a path from the command line against the directory given by -C.
func (c *cli) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.workDir, name)
}

// realPath returns a file's path in the same form as a session's root: absolute, with symbolic links in its folder resolved.
func realPath(file string) string {
	file, _ = filepath.Abs(file) // Abs fails only without a working directory, and finding the project has already used that
	if folder, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
		return filepath.Join(folder, filepath.Base(file))
	}
	return file
}

// openProject opens the project that contains the working directory.
func (c *cli) openProject(ctx context.Context) (*project.Session, error) {
	root, err := project.Find(c.workDir)
	if errors.Is(err, project.ErrNoProject) {
		return nil, noProjectError(err)
	} else if err != nil {
		return nil, err
	}
	return c.open(ctx, root)
}

func noProjectError(err error) error {
	return usageErrorf("%w; go to a project, create one with \"resgen new\", or adopt a Go module with \"resgen init\"", err)
}

func (c *cli) open(ctx context.Context, root string) (*project.Session, error) {
	return project.Open(ctx, root, func() { c.warnf("resgen: waiting for another resgen that is using %s\n", root) })
}

// closeSession closes the session. A failure is only a warning: the command's work is done by now, and the project's lock
// ends with the process.
func (c *cli) closeSession(session *project.Session) {
	if err := session.Close(); err != nil {
		c.warnf("resgen: %v\n", err)
	}
}

// unreadableManifest returns the problems if no setting at all could be read. Listing every missing setting would then be noise.
func unreadableManifest(s *spec.Spec, problems spec.Problems) error {
	for _, component := range s.All() {
		if len(component.GivenKeys()) > 0 {
			return nil
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return problems
}

// readManifest returns the text of resgen.yaml. It holds the project's lock only while it reads.
func (c *cli) readManifest(ctx context.Context) ([]byte, error) {
	session, err := c.openProject(ctx)
	if err != nil {
		return nil, err
	}
	defer c.closeSession(session)
	return session.Manifest()
}

// parseValid parses a manifest, and returns the problems for which `resgen sync` would refuse it.
func parseValid(text []byte) (*spec.Spec, spec.Problems) {
	s, problems := check.Complete(project.ManifestFile, text)
	if len(problems) == 0 {
		problems, _ = s.Budget()
	}
	return s, problems
}

// readYAML reads the manifest or profile that a flag names.
func (c *cli) readYAML(flag, file string) ([]byte, error) {
	text, err := manifest.ReadFile(c.path(file))
	if err != nil {
		return nil, unreadableFile(flag, file, err)
	}
	return text, nil
}

// readEnvFiles reads the --env-file files. It returns syntax errors separately from read errors, since a report lists them
// as findings.
func (c *cli) readEnvFiles(paths []string) (files []envfile.File, syntaxErrors spec.Problems, err error) {
	for _, path := range paths {
		file, err := envfile.Read(c.path(path), path)
		if problems, ok := errors.AsType[spec.Problems](err); ok {
			syntaxErrors = append(syntaxErrors, problems...)
		} else if err != nil {
			return nil, nil, unreadableFile("--env-file", path, err)
		}
		files = append(files, file)
	}
	return files, syntaxErrors, nil
}

func unreadableFile(flag, path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return usageErrorf("%s %q can't be read (%w); check the path", flag, path, err)
}
