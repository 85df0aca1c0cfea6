package localpostgres

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	superuser    = "postgres"
	dataFolder   = "data"
	passwordFile = "password"
	logFile      = "server.log"
)

// Server is a running PostgreSQL server. It listens on a free loopback port, and requires a randomly generated password.
type Server struct {
	// URL connects to the database "postgres" as the superuser.
	URL string
	// Stop stops the server and waits for it. Except on Windows, the server also stops when this process exits, even on SIGKILL.
	Stop func()
}

// Start starts a server with the PostgreSQL programs in bin. It keeps its data in folder, which it creates if needed.
func Start(bin, folder string) (*Server, error) {
	if _, err := os.Stat(filepath.Join(folder, dataFolder, "PG_VERSION")); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.RemoveAll(folder), makeFolder(folder)); err != nil {
			return nil, err
		}
		if err := initialize(bin, folder); err != nil {
			return nil, err
		}
	}
	return start(bin, folder, false)
}

// StartTemporary is like Start, with a new data folder that is never synced to disk, and is deleted when the server stops.
func StartTemporary(bin string) (*Server, error) {
	folder, err := makeTemporaryFolder()
	if err != nil {
		return nil, err
	}
	if err := initialize(bin, folder); err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return start(bin, folder, true)
}

func initialize(bin, folder string) error {
	// The file is world-readable because initdb may run as another user. Only the folder's owner can enter the folder.
	if err := os.WriteFile(filepath.Join(folder, passwordFile), []byte(rand.Text()), 0o644); err != nil {
		return err
	}
	output, err := command(folder, filepath.Join(bin, "initdb"), "--pgdata", dataFolder, "--username", superuser,
		"--auth", "scram-sha-256", "--pwfile", passwordFile, "--encoding", "UTF8", "--locale", "C", "--no-sync").CombinedOutput()
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() == 0 {
		return fmt.Errorf("PostgreSQL refuses to run as root, and the user nobody may not run it from %s; set %s=download", bin, ChoiceVariable)
	} else if err != nil {
		return fmt.Errorf("initdb in %s: %w\n%s", bin, err, output)
	}
	return nil
}

func start(bin, folder string, temporary bool) (*Server, error) {
	password, err := os.ReadFile(filepath.Join(folder, passwordFile))
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := free.Close(); err != nil {
		return nil, err
	}
	options := fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c timezone=UTC", free.Addr().(*net.TCPAddr).Port)
	if temporary {
		options += " -c fsync=off -c max_connections=500" // parallel tests have a pool each
	}
	stop, err := run(filepath.Join(bin, "pg_ctl"), folder, options, temporary)
	if err != nil {
		return nil, fmt.Errorf("the PostgreSQL in %s didn't start: %w", bin, err)
	}
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, string(password)), Host: free.Addr().String(), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	return &Server{URL: address.String(), Stop: stop}, nil
}

func command(folder, program string, args ...string) *exec.Cmd {
	if target, err := filepath.EvalSymlinks(folder); err == nil {
		folder = target // the server's user may be unable to reach the link
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = folder, append(os.Environ(), "LC_ALL=C"), processAttributes() // macOS needs a locale
	return cmd
}
