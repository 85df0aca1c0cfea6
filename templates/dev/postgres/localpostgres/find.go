// Package localpostgres runs a real PostgreSQL for `make run` and for tests, without Docker.
package localpostgres

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// ChoiceVariable may be "off", "download", or the folder that holds PostgreSQL's programs.
	ChoiceVariable = "LOCAL_POSTGRES"
	// RepositoryVariable may hold the URL of a Maven repository to download from, in place of Maven Central.
	RepositoryVariable = "LOCAL_POSTGRES_REPOSITORY"
)

// ErrUnavailable means that PostgreSQL is turned off or couldn't be downloaded. Any other error from Find is a wrong setting.
var ErrUnavailable = errors.New("there is no PostgreSQL to run")

// usualFolders are where packages put the server's programs, which they often leave off PATH.
var usualFolders = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin", "/Applications/Postgres.app/Contents/Versions/*/bin",
	`C:\Program Files\PostgreSQL\*\bin`,
}

// Find returns the folder of PostgreSQL's programs: the first on PATH, or else the newest in usualFolders, or else a download that
// is kept in the user's cache. It reads ChoiceVariable and RepositoryVariable through getenv.
func Find(getenv func(string) string) (bin string, err error) {
	switch choice := strings.TrimSpace(getenv(ChoiceVariable)); strings.ToLower(choice) {
	case "off":
		return "", fmt.Errorf("%w, since %s is off", ErrUnavailable, ChoiceVariable)
	case "":
		folders := slices.Concat(filepath.SplitList(os.Getenv("PATH")), newestFirst(usualFolders))
		if i := slices.IndexFunc(folders, hasServer); i >= 0 {
			return folders[i], nil
		}
		fallthrough
	case "download":
		return download(strings.TrimSpace(getenv(RepositoryVariable)))
	default:
		if !hasServer(choice) {
			return "", fmt.Errorf("%s must be off, download, or the full path of a folder that holds initdb, pg_ctl and postgres", ChoiceVariable)
		}
		return choice, nil
	}
}

// hasServer reports whether folder has all three programs. Some client-only packages include initdb and pg_ctl, but not postgres.
func hasServer(folder string) bool {
	return filepath.IsAbs(folder) && !slices.ContainsFunc([]string{"initdb", "pg_ctl", "postgres"}, func(program string) bool {
		_, err := exec.LookPath(filepath.Join(folder, program))
		return err != nil
	})
}

var versionInPath = regexp.MustCompile(`(\d+)[\d.]*\D*$`)

func newestFirst(patterns []string) (folders []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well formed
		folders = append(folders, found...)
	}
	major := func(folder string) (version int) {
		if match := versionInPath.FindStringSubmatch(folder); match != nil {
			version, _ = strconv.Atoi(match[1]) // it holds only digits
		}
		return version
	}
	slices.SortStableFunc(folders, func(a, b string) int { return cmp.Compare(major(b), major(a)) })
	return folders
}
