// Package chaos injects faults into three replicas of a generated worker, and into the servers that they use. It checks
// that no work is lost, done twice or done out of order. The non-test files make the plan and check the outcome; the runs
// are in the tests, under the tag integration. docs/testing.md describes the method.
package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Payment is the body of a message.
type Payment struct {
	ID      string  `json:"id"`
	Account string  `json:"account"`           // the ordering key of the receipt message that it causes
	Seconds float64 `json:"seconds"`           // how long its transaction stays open
	Saga    bool    `json:"saga,omitempty"`    // starts a saga
	Refused bool    `json:"refused,omitempty"` // the saga's second step refuses it
	Flaky   bool    `json:"flaky,omitempty"`   // fails on its first delivery
	Poison  bool    `json:"poison,omitempty"`  // fails on every delivery
}

// Fault is a way to disturb the system.
type Fault string

// The faults for single servers.
const (
	Kill              Fault = "SIGKILL"
	Terminate         Fault = "SIGTERM"
	CutStore          Fault = "store cut off"
	CutBroker         Fault = "broker cut off"
	LoseStoreReplies  Fault = "store's replies lost"
	LoseBrokerReplies Fault = "broker's replies lost"
	RestartStore      Fault = "store restarted"
	RestartBroker     Fault = "broker restarted"
)

// The additional faults for clusters. "Leader" is the broker's leader node, and "primary" is the database's primary.
const (
	Freeze            Fault = "SIGSTOP"
	KillLeader        Fault = "leader killed"
	FreezeLeader      Fault = "leader frozen"
	PartitionLeader   Fault = "leader partitioned"
	KillPrimary       Fault = "primary killed"
	FreezePrimary     Fault = "primary frozen"
	PartitionPrimary  Fault = "primary partitioned"
	LoseCommitReplies Fault = "replies to COMMIT lost"
)

// A plan uses every fault of one of these lists in random order before it repeats any entry, so even the shortest run has them all.
var (
	faultCycle   = []Fault{Kill, Kill, Kill, Terminate, CutStore, CutBroker, LoseStoreReplies, LoseBrokerReplies, RestartStore, RestartBroker}
	clusterCycle = []Fault{
		Kill, Freeze, KillLeader, FreezeLeader, PartitionLeader, LoseBrokerReplies, KillPrimary, FreezePrimary, PartitionPrimary, LoseCommitReplies,
	}
)

// Round is a batch of the messages, and the fault that is injected while they are handled.
type Round struct {
	Messages []Payment
	Fault    Fault
	// After is how many payments must be committed before the fault is injected. It is low enough to be reached while some payments
	// from earlier rounds are still delayed, so that faults overlap with recoveries.
	After int
	Lasts time.Duration
}

// Plan is everything that the random seed determines. Which work a fault interrupts depends on the machine's timing.
type Plan struct {
	Payments   []Payment
	Duplicated []string // ids
	Rounds     []Round
}

// NewPlan makes a plan in which a fifth of the payments are sent twice, one in 50 is flaky and one in 100 is poison.
// One in ten starts a saga, and a fifth of those are compensated.
func NewPlan(seed uint64, payments int, cycle []Fault, faults int) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	plan := Plan{Payments: make([]Payment, payments)}
	type send struct {
		Payment
		at float64
	}
	var sends []send
	for i, rank := range random.Perm(payments) {
		p := Payment{
			ID: fmt.Sprintf("payment-%05d", i), Seconds: random.Float64() * 0.04,
			Account: fmt.Sprintf("account-%02d", i/3%40), // consecutive payments share an account, so that their receipts race
			Poison:  rank < payments/100, Flaky: rank%50 == 49, Saga: rank%10 == 3, Refused: rank%50 == 13,
		}
		if random.IntN(20) == 0 {
			p.Seconds = 0.3
		}
		plan.Payments[i] = p
		sends = append(sends, send{p, float64(i)})
		if rank >= payments-payments/5 {
			// Half of the duplicates are sent right after their originals, and half at a random later time.
			gap := float64(random.IntN(2)) * random.Float64() * float64(payments-i)
			sends = append(sends, send{p, float64(i) + gap})
			plan.Duplicated = append(plan.Duplicated, p.ID)
		}
	}
	slices.SortStableFunc(sends, func(a, b send) int { return cmp.Compare(a.at, b.at) })

	share := float64(payments) / float64(faults)
	var order []int
	for i := range faults {
		if len(order) == 0 {
			order = random.Perm(len(cycle))
		}
		plan.Rounds = append(plan.Rounds, Round{
			Fault: cycle[order[0]],
			After: int(share * max(float64(i)-random.Float64()/2, 0.1)),
			Lasts: 200*time.Millisecond + time.Duration(random.Int64N(int64(time.Second))),
		})
		order = order[1:]
	}
	for _, s := range sends {
		round := &plan.Rounds[min(int(s.at/share), faults-1)]
		round.Messages = append(round.Messages, s.Payment)
	}
	return plan
}
