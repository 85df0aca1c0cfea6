package servers

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ is one RabbitMQ node. Its queues survive Stop, Kill and Restart.
type RabbitMQ struct {
	*Process
	address url.URL

	epmdAddress, peerAddress string
}

// StartRabbitMQ starts a node for this test alone, which requires a password. Each config string is an extra line of its
// rabbitmq.conf. Starting takes several seconds, so share one node between subtests.
func StartRabbitMQ(t testing.TB, config ...string) *RabbitMQ {
	t.Helper()
	r, command := prepareRabbitMQ(t, "rabbit", rand.Text(), config...)
	r.Process = Start(t, command)
	return r
}

// prepareRabbitMQ starts epmd, Erlang's port mapper, for a node, and returns the node's command. The password is also
// its Erlang cookie.
func prepareRabbitMQ(t testing.TB, name, password string, config ...string) (*RabbitMQ, Command) {
	t.Helper()
	epmd := Find(t, "epmd", ".ci/tools/install rabbitmq")
	bin := filepath.Dir(epmd)
	dir, port, epmdPort, peerPort := t.TempDir(), FreePort(t), strconv.Itoa(FreePort(t)), FreePort(t)
	config = append(config,
		"listeners.tcp.1 = "+Address(port), "distribution.listener.interface = 127.0.0.1",
		"default_user = tester", "default_pass = "+password, "log.console = true", "log.console.level = warning")
	writeLines(t, filepath.Join(dir, "rabbitmq.conf"), 0o600, config...)
	writeLines(t, filepath.Join(dir, "plugins"), 0o600, "[].")
	writeLines(t, filepath.Join(dir, ".erlang.cookie"), 0o400, password)
	// Start epmd here, because one that Erlang starts itself keeps running after the node stops.
	Start(t, Command{Path: epmd, Args: []string{"-address", "127.0.0.1", "-port", epmdPort}, Ready: Listening("127.0.0.1:" + epmdPort)})

	r := &RabbitMQ{
		address:     url.URL{Scheme: "amqp", User: url.UserPassword("tester", password), Host: Address(port), Path: "/"},
		epmdAddress: "127.0.0.1:" + epmdPort, peerAddress: Address(peerPort),
	}
	return r, Command{
		// The script in bin is a wrapper that changes user and folder.
		Path: filepath.Join(bin, "..", "lib", "rabbitmq", "sbin", "rabbitmq-server"), Dir: dir,
		Env: []string{
			"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + dir,
			"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + epmdPort,
			"RABBITMQ_NODENAME=" + name + "@localhost", "RABBITMQ_DIST_PORT=" + strconv.Itoa(peerPort),
			"RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "plugins"),
			"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + dir,
			// Idle schedulers spin by default, which starves the tests.
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
			"RUNNING_UNDER_SYSTEMD=true", // the script then execs the node, so that signals reach it
		},
		Ready: func(context.Context) error {
			conn, err := amqp.Dial(r.URL())
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
}

// Address is the node's host and port.
func (r *RabbitMQ) Address() string { return r.address.Host }

// URL returns the node's AMQP URL, with an administrator's credentials.
func (r *RabbitMQ) URL() string { return r.address.String() }
