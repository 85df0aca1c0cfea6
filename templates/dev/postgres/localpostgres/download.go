package localpostgres

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"
	"github.com/gofrs/flock"

	"github.com/resgen/resgen/templates/base/redact"
)

const (
	version = embeddedpostgres.V18
	// downloadTimeout ends a download that has stalled, which the library would wait on for ever.
	downloadTimeout = 5 * time.Minute
)

// cacheFolder is replaced in tests.
var cacheFolder = readableCacheFolder

// download returns the cached folder of PostgreSQL's programs, and downloads them first if they aren't there.
func download(repository string) (bin string, err error) {
	cache, err := cacheFolder()
	installed := filepath.Join(cache, "resgen-postgres", string(version))
	if bin = filepath.Join(installed, "bin"); err == nil && !hasServer(bin) {
		err = install(installed, repository)
	}
	if err != nil {
		return "", fmt.Errorf("%w, since none is installed and the download failed (%w)", ErrUnavailable, redact.Error(err))
	}
	return bin, nil
}

// install downloads PostgreSQL, and creates folder atomically. If several test binaries start together, only one downloads.
func install(folder, repository string) error {
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return err
	}
	lock := flock.New(folder + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // exiting releases the lock too
	if hasServer(filepath.Join(folder, "bin")) {
		return nil
	}
	staging := folder + ".partial"
	if err := errors.Join(os.RemoveAll(folder), os.RemoveAll(staging)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }() // if this fails, the next download removes it

	// embeddedpostgres downloads only as part of starting a server. Its server can't be used: it doesn't run as root, and would
	// keep running if this process crashed. So pass an invalid encoding, which makes the step after the download, initdb, fail.
	config := embeddedpostgres.DefaultConfig().Version(version).Port(0).Encoding("none").Logger(io.Discard).
		CachePath(staging).RuntimePath(filepath.Join(staging, "run")).BinariesPath(filepath.Join(staging, "files"))
	if repository != "" {
		config = config.BinaryRepositoryURL(strings.TrimSuffix(repository, "/"))
	}
	fmt.Fprintf(os.Stderr, "Downloading PostgreSQL %s into %s. Set %s=off to do without.\n", version, folder, ChoiceVariable)
	ended := make(chan error, 1)
	go func() { ended <- embeddedpostgres.NewDatabase(config).Start() }()
	select {
	case err := <-ended:
		if !strings.HasPrefix(fmt.Sprint(err), "unable to init database") {
			return err
		}
		return os.Rename(filepath.Join(staging, "files"), folder)
	case <-time.After(downloadTimeout):
		return fmt.Errorf("it took longer than %s", downloadTimeout)
	}
}
