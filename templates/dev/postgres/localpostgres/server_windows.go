package localpostgres

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// processAttributes stops Ctrl-C from reaching the server, which must keep running while the service shuts down.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func readableCacheFolder() (string, error) { return os.UserCacheDir() }
func makeTemporaryFolder() (string, error) { return os.MkdirTemp("", "resgen-postgres-") }
func makeFolder(folder string) error       { return os.Mkdir(folder, 0o700) }

func run(pgCtl, folder, options string, temporary bool) (stop func(), err error) {
	if err := command(folder, pgCtl, "start", "--wait", "--pgdata", dataFolder, "--log", logFile, "--options", options).Run(); err != nil {
		return nil, fmt.Errorf("%w; see %s", err, filepath.Join(folder, logFile))
	}
	return func() { // nothing more can be done about a failure
		if command(folder, pgCtl, "stop", "--mode", "fast", "--pgdata", dataFolder).Run() == nil && temporary {
			_ = os.RemoveAll(folder)
		}
	}, nil
}
