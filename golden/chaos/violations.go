package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Outcome is what the database and the dead-letter queues hold after a chaos run.
type Outcome struct {
	Payments, Receipts         map[string]int // rows, by payment
	DeadPayments, DeadReceipts map[string]int // dead letters, by payment

	// Filed lists each account's receipt numbers in the order that they were stored. It is nil unless the run uses ordered delivery.
	Filed map[string][]int
	// Batches lists the batches that each run of the scheduled job committed, in commit order. The keys sort by the runs' due times.
	Batches map[string][]int
	// Steps lists the steps that each payment's saga committed, in commit order and separated by spaces.
	Steps map[string]string
}

// batchesPerRun must match the constant in testdata/ledger/internal/jobs/audit.
const batchesPerRun = 5

// Violation is a way in which a guarantee was broken.
type Violation string

// The violations. A payment is "booked", and a receipt is "filed", when its row is committed.
const (
	Lost          Violation = "lost"
	Twice         Violation = "done twice"
	Phantom       Violation = "done though it failed or was never sent"
	WronglyDead   Violation = "dead-lettered though not poison"
	PoisonMissing Violation = "poison but not among the dead letters"
	ReceiptLost   Violation = "booked but its receipt was lost"
	ReceiptTwice  Violation = "receipt filed twice"
	ReceiptAlone  Violation = "receipt filed though nothing was booked"
	ReceiptDead   Violation = "receipt dead-lettered"
	Stalled       Violation = "fault from which the service didn't recover in time"
	Unfinished    Violation = "run that stalled before its work was done"
	OutOfOrder    Violation = "receipt filed out of order"
	JobWrong      Violation = "run of the job with a batch repeated or missing"
	SagaWrong     Violation = "saga with a step repeated, missing or out of order"
)

// Violations lists the payments, receipts or runs that show each violation. It is empty if every guarantee held.
type Violations map[Violation][]string

// Check compares an outcome with the plan. A poison message may be dead-lettered more than once, since it is copied to the dead
// letters before it is removed from its queue.
func (p Plan) Check(o Outcome) Violations {
	sent := map[string]Payment{}
	ids := map[string]int{}
	for _, payment := range p.Payments {
		sent[payment.ID], ids[payment.ID] = payment, 0
	}
	for _, found := range []map[string]int{o.Payments, o.Receipts, o.DeadPayments, o.DeadReceipts} {
		maps.Copy(ids, found)
	}

	for id := range o.Steps {
		ids[id] = 0
	}

	violations := Violations{}
	violations.checkOrder(o.Filed)
	violations.checkJob(o.Batches)
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		payment, known := sent[id]
		healthy, booked, filed, dead := known && !payment.Poison, o.Payments[id], o.Receipts[id], o.DeadPayments[id] > 0
		for violation, broken := range map[Violation]bool{
			Lost:          healthy && booked == 0 && !dead,
			Twice:         booked > 1,
			Phantom:       !healthy && booked > 0,
			WronglyDead:   dead && !payment.Poison,
			PoisonMissing: payment.Poison && !dead,
			ReceiptLost:   booked > 0 && filed == 0 && o.DeadReceipts[id] == 0,
			ReceiptTwice:  filed > 1,
			ReceiptAlone:  filed > 0 && booked == 0,
			ReceiptDead:   o.DeadReceipts[id] > 0,
			SagaWrong:     o.Steps[id] != payment.steps(booked > 0),
		} {
			if broken {
				violations[violation] = append(violations[violation], id)
			}
		}
	}
	return violations
}

// steps is what a payment's saga must commit.
func (p Payment) steps(booked bool) string {
	switch {
	case !p.Saga || !booked:
		return ""
	case p.Refused:
		return "reserve release"
	}
	return "reserve confirm"
}

// checkOrder reports each receipt that was first filed after a later one.
func (v Violations) checkOrder(filed map[string][]int) {
	for _, account := range slices.Sorted(maps.Keys(filed)) {
		numbers := filed[account]
		for i, number := range numbers {
			if i > 0 && number < slices.Max(numbers[:i]) && !slices.Contains(numbers[:i], number) {
				v[OutOfOrder] = append(v[OutOfOrder], fmt.Sprintf("%s #%d", account, number))
			}
		}
	}
}

// checkJob reports each run of the job whose batches are repeated, missing or out of order. Only the last run may be unfinished.
func (v Violations) checkJob(batches map[string][]int) {
	runs := slices.Sorted(maps.Keys(batches))
	for i, run := range runs {
		sound := len(batches[run]) == batchesPerRun || i == len(runs)-1
		for position, batch := range batches[run] {
			sound = sound && batch == position
		}
		if !sound {
			v[JobWrong] = append(v[JobWrong], fmt.Sprint(run, " ", batches[run]))
		}
	}
}

func (v Violations) String() string {
	if len(v) == 0 {
		return "no violation"
	}
	const shown = 5
	var parts []string
	for _, violation := range slices.Sorted(maps.Keys(v)) {
		ids := v[violation]
		parts = append(parts, fmt.Sprintf("%d %s (such as %s)", len(ids), violation, strings.Join(ids[:min(len(ids), shown)], ", ")))
	}
	return strings.Join(parts, "; ")
}
