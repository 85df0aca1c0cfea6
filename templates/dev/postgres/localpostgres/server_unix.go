//go:build unix

package localpostgres

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// PostgreSQL refuses to run as root, so under root it runs as the user "nobody". That user can't enter root's home or a project
// inside it, so the programs and the data are kept under /var.
const (
	nobody    = 65534
	rootCache = "/var/cache"
	rootData  = "/var/tmp"
)

func isRoot() bool { return os.Geteuid() == 0 }

// processAttributes stops Ctrl-C from reaching the server, which must keep running while the service shuts down.
func processAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if isRoot() {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

func readableCacheFolder() (string, error) {
	if isRoot() {
		return rootCache, nil
	}
	return os.UserCacheDir()
}

func makeTemporaryFolder() (string, error) {
	if !isRoot() {
		return os.MkdirTemp("", "resgen-postgres-")
	}
	folder, err := os.MkdirTemp(rootData, "resgen-postgres-")
	if err != nil {
		return "", err
	}
	return folder, os.Chown(folder, nobody, nobody)
}

func makeFolder(folder string) error {
	if !isRoot() {
		return os.Mkdir(folder, 0o700)
	}
	target, err := makeTemporaryFolder()
	if err != nil {
		return err
	}
	return os.Symlink(target, folder)
}

// supervisor is a shell script that starts the server, and stops it when the script's standard input closes. That happens however
// this process exits, and a test binary has no other way to clean up after its last test. echo runs in a subshell, so that if this
// process has already exited, SIGPIPE kills only the subshell.
const supervisor = `
if "$1" start --wait --pgdata ` + dataFolder + ` --log ` + logFile + ` --options "$2" >/dev/null; then
	(echo started)
	read -r line
	"$1" stop --mode fast --pgdata ` + dataFolder + ` >/dev/null 2>&1
else
	tail -n 3 ` + logFile + `
fi 2>/dev/null
if [ "$3" = true ]; then rm -rf "$4"; fi`

func run(pgCtl, folder, options string, temporary bool) (stop func(), err error) {
	cmd := command(folder, "/bin/sh", "-c", supervisor, "postgres-supervisor", pgCtl, options, strconv.FormatBool(temporary), folder)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, err
	}
	stop = func() { _, _ = input.Close(), cmd.Wait() } // nothing more can be done about a failure
	lines := bufio.NewReader(output)
	if first, _ := lines.ReadString('\n'); first != "started\n" {
		rest, _ := io.ReadAll(lines)
		stop()
		return nil, errors.New(strings.TrimSpace(first + string(rest)))
	}
	return stop, nil
}
