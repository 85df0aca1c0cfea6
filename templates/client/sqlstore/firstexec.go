//resgen:optional

package sqlstore

// FirstExec is the first statement that the function passed to [Store.Hold] will run. If Hold's context has one under
// FirstExecKey, the driver's BeginExpiring may send it along with BEGIN, to save a round trip.
type FirstExec struct {
	Query string
	Args  []any
}

// FirstExecKey is the context key of a *FirstExec.
type FirstExecKey struct{}
