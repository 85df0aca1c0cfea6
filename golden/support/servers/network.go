package servers

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// ClusterSize is the least number of nodes of which a majority survives the loss of one.
const ClusterSize = 3

// Client is passed to a Route in place of a node's index, for connections from the cluster's clients.
const Client = -1

// Route returns the address that node `from` should dial to reach node `to`, which listens on address. It may be a proxy's.
type Route = func(from, to int, address string) string

// Network carries a cluster's connections through loopback proxies, one for each source and destination. Unlike Link, which uses
// toxiproxy, it can delay data without losing any, as TCP does across a partition, and it can drop the reply to a chosen request.
type Network struct {
	t       testing.TB
	open    context.Context // ends with the test
	running sync.WaitGroup

	faults      atomic.Pointer[networkFaults]
	lostReplies atomic.Int64
}

type networkFaults struct {
	healed context.Context
	heal   context.CancelFunc

	separates  func(from, to int) bool
	losesReply func(request []byte) bool
}

// NewNetwork returns a network with no fault. Call it before the servers start, so that it outlives them.
func NewNetwork(t testing.TB) *Network {
	open, end := context.WithCancel(context.Background())
	n := &Network{t: t, open: open}
	t.Cleanup(func() {
		end()
		n.running.Wait()
	})
	return n
}

// Route is a [Route] through this network.
func (n *Network) Route(from, to int, address string) string {
	n.t.Helper()
	listener, err := net.Listen("tcp", Address(FreePort(n.t)))
	must(n.t, err)
	context.AfterFunc(n.open, func() { _ = listener.Close() })
	n.running.Go(func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			n.running.Go(func() { n.forward(caller, from, to, address) })
		}
	})
	return listener.Addr().String()
}

// Partition holds back everything between a node and its peers, until Heal. Clients still reach every node.
func (n *Network) Partition(node int) {
	n.replace(&networkFaults{separates: func(from, to int) bool { return from != Client && (from == node || to == node) }})
}

// LoseRepliesTo delivers each client request that contains text, and then closes the connection instead of forwarding the reply. It
// ignores case. The empty text matches every request.
func (n *Network) LoseRepliesTo(text string) {
	wanted := bytes.ToLower([]byte(text))
	n.replace(&networkFaults{losesReply: func(request []byte) bool { return bytes.Contains(bytes.ToLower(request), wanted) }})
}

// LostReplies is how many replies have been lost so far.
func (n *Network) LostReplies() int { return int(n.lostReplies.Load()) }

// Heal ends the fault, and delivers what a partition held back.
func (n *Network) Heal() { n.replace(nil) }

func (n *Network) replace(faults *networkFaults) {
	if faults != nil {
		faults.healed, faults.heal = context.WithCancel(n.open)
	}
	if earlier := n.faults.Swap(faults); earlier != nil {
		earlier.heal()
	}
}

func (n *Network) awaitPath(from, to int) {
	if faults := n.faults.Load(); faults != nil && faults.separates != nil && faults.separates(from, to) {
		<-faults.healed.Done()
	}
}

func (n *Network) forward(caller net.Conn, from, to int, address string) {
	defer func() { _ = caller.Close() }()
	n.awaitPath(from, to)
	server, err := new(net.Dialer).DialContext(n.open, "tcp", address)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = caller.Close(), server.Close() }
	defer context.AfterFunc(n.open, hangUp)()

	// pump copies data for as long as admit accepts it.
	pump := func(source, sink net.Conn, admit func([]byte) bool) {
		defer hangUp()
		for buffer := make([]byte, 32<<10); ; {
			size, err := source.Read(buffer)
			n.awaitPath(from, to) // a partition also delays the close of a connection
			if err != nil || !admit(buffer[:size]) {
				return
			}
			if _, err := sink.Write(buffer[:size]); err != nil {
				return
			}
		}
	}
	var loseReply atomic.Bool
	n.running.Go(func() {
		pump(caller, server, func(request []byte) bool {
			if faults := n.faults.Load(); from == Client && faults != nil && faults.losesReply != nil && faults.losesReply(request) {
				loseReply.Store(true)
			}
			return true
		})
	})
	pump(server, caller, func([]byte) bool {
		if loseReply.Load() {
			n.lostReplies.Add(1)
			return false
		}
		return true
	})
}
